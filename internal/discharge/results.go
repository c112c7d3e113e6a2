package discharge

import (
	"slices"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// addResults files each measure's last reading as abnormal or not.
func (c *Content) addResults(rows []models.Observation, hospital *rules.Policy, patient clinical.Patient) {
	c.AbnormalResults = []LastResult{}
	c.OtherResults = []LastResult{}
	for _, definition := range clinical.InUse().Measures() {
		i := slices.IndexFunc(rows, func(row models.Observation) bool { return row.Measure == definition.Measure })
		if i < 0 {
			continue
		}
		r := chart.Reading(rows[i])
		result := LastResult{
			ID: r.ID, Measure: r.Measure, Value: r.Value, Comparator: r.Comparator, Unit: r.Unit(),
			EffectiveAt: r.At, Source: r.Source, Flag: r.Flag,
			Interpretation: interpret(r, hospital, patient.SituationAt(r.At)),
			AfterDischarge: rows[i].RecordedAt.After(c.Stay.DischargedAt),
		}
		if result.Interpretation != "" {
			c.AbnormalResults = append(c.AbnormalResults, result)
		} else {
			c.OtherResults = append(c.OtherResults, result)
		}
	}
}

var normalCodes = map[clinical.Measure]clinical.Code{
	clinical.ACVPU: clinical.Alert, clinical.OxygenDevice: clinical.Air, clinical.RespiratoryDistress: clinical.NoDistress,
}

// interpret ignores a patient's own thresholds: they quieten pages, and make no result normal for whoever reads next.
func interpret(reading clinical.Reading, hospital *rules.Policy, situation clinical.Situation) Interpretation {
	reading.Flag = clinical.Unflagged // a result with only a date is not scored, but is still high or low
	normal, hasNormalCode := normalCodes[reading.Measure]
	switch {
	case reading.Value.Code == clinical.Yes, hasNormalCode && reading.Value.Code != normal:
		return Abnormal
	case !reading.Value.IsNumber(), !reading.Scorable():
		return ""
	}
	found := []Interpretation{byThresholds(&reading, hospital.LimitsFor(reading.Measure, situation))}
	// The thresholds are an adult's. For anyone else, it is their score that knows what is normal.
	if table := clinical.NationalTable(situation.Population()); table.Name != clinical.NEWS2 {
		found = append(found, byScore(&reading, table, situation))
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
		bands := parameter.Row(reading.Measure, "", situation).Bands
		isAboveNormal := slices.ContainsFunc(bands, func(band clinical.Band) bool {
			return band.Points == 0 && reading.Charted() >= band.From
		})
		side := clinical.Low
		if isAboveNormal {
			side = clinical.High
		}
		if points >= table.RedAt {
			situation.Red = []clinical.Measure{reading.Measure}
		}
		return interpretationOf(side, table.Judge(points, situation).Severity.Above(clinical.Warning))
	}
	return ""
}
