package discharge

import (
	"slices"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// addResults files each measure's last reading as abnormal or not.
func (c *Content) addResults(rows []models.Observation, patient clinical.Patient, policies ...*rules.Policy) {
	c.AbnormalResults = []LastResult{}
	c.OtherResults = []LastResult{}
	for _, definition := range clinical.InUse().Measures() {
		i := slices.IndexFunc(rows, func(row models.Observation) bool { return row.Measure == definition.Measure })
		if i < 0 {
			continue
		}
		r := chart.Reading(rows[i])
		result := LastResult{
			ID: r.ID, Measure: r.Measure, Value: r.Value, Comparator: r.Comparator, Unit: r.Unit(), Display: r.Display(),
			EffectiveAt: r.At, Source: r.Source, Flag: r.Flag,
			Interpretation: interpret(r, patient.SituationAt(r.At), policies...),
			AfterDischarge: rows[i].RecordedAt.After(c.Stay.DischargedAt),
		}
		if result.Interpretation != "" {
			c.AbnormalResults = append(c.AbnormalResults, result)
		} else {
			c.OtherResults = append(c.OtherResults, result)
		}
	}
}

// interpret takes the worst that any of the policies makes of a result. So a ward's wider limits, like a
// patient's own thresholds, quieten pages and make no result normal for whoever reads next.
func interpret(reading clinical.Reading, situation clinical.Situation, policies ...*rules.Policy) Interpretation {
	reading.Flag = clinical.Unflagged // a result with only a date is not scored, but is still high or low
	mildestFirst := reading.Measure.Definition().Codes()
	switch {
	case slices.Index(mildestFirst, reading.Value.Code) > 0:
		return Abnormal
	case !reading.Value.IsNumber(), !reading.Scorable():
		return ""
	}
	var found []Interpretation
	tables := []*clinical.ScoreTable{clinical.NationalTable(situation.Population())}
	for _, policy := range policies {
		found = append(found, byThresholds(&reading, policy.LimitsFor(reading.Measure, situation)))
		tables = append(tables, policy.Tables(situation)...)
	}
	for _, table := range tables {
		// The thresholds cover NEWS2's parameters. Any other score may be all that knows what is normal.
		if table.Name != clinical.NEWS2 {
			found = append(found, byScore(&reading, table, situation))
		}
	}
	for _, worst := range []Interpretation{CriticallyLow, CriticallyHigh, Low, High} {
		if slices.Contains(found, worst) {
			return worst
		}
	}
	return ""
}

func interpretationOf(side clinical.Side, isCritical bool) Interpretation {
	switch {
	case side == clinical.Low && isCritical:
		return CriticallyLow
	case side == clinical.Low:
		return Low
	case isCritical:
		return CriticallyHigh
	default:
		return High
	}
}

func byThresholds(reading *clinical.Reading, limits clinical.Limits) Interpretation {
	for _, side := range []clinical.Side{clinical.Low, clinical.High} {
		if grade := limits.Grade(side, reading.Amount()); grade > 0 {
			return interpretationOf(side, grade >= clinical.CriticalGrade)
		}
	}
	return ""
}

// byScore takes a value that has points as abnormal, and as critical if those points alone ask for an urgent review.
func byScore(reading *clinical.Reading, table *clinical.ScoreTable, situation clinical.Situation) Interpretation {
	for _, parameter := range table.Parameters {
		points := parameter.Points(reading, situation)
		if points == 0 {
			continue
		}
		row := parameter.Row(reading.Measure, "", situation)
		mildest := slices.MinFunc(row.Bands, func(a, b clinical.Band) int { return a.Points - b.Points })
		side := clinical.Low
		if reading.Amount().InexactFloat64() >= row.Edges(reading.Measure)[slices.Index(row.Bands, mildest)] {
			side = clinical.High
		}
		if points >= table.RedAt {
			situation.Red = []clinical.Measure{reading.Measure}
		}
		return interpretationOf(side, table.Judge(points, situation).Severity.Above(clinical.Warning))
	}
	return ""
}
