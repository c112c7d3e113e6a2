package rules

import (
	"fmt"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

const lowerBoundNote = "A lower bound: the missing parameters can only raise it."

// summed adds to a score what remains of it once unsustained monitor values are left out.
type summed struct {
	// score is nil when no reading is fresh.
	score          *clinical.Score
	sustainedTotal int
	readings       []*clinical.Reading
	recheck        Recheck
}

// tableScore is an early warning score at one moment.
type tableScore struct {
	summed
	table *clinical.ScoreTable
	// shown goes by every value, and sustained by those that count toward an alert.
	shown, sustained clinical.Verdict
	// parts are in the order of the table's parameters.
	parts []scoredPart
}

// scoredPart is one parameter's share.
type scoredPart struct {
	// readings are empty when the parameter has no value.
	readings          []*clinical.Reading
	points, sustained int
	// settled is true of a value that is verified, or has been watched for long enough to judge.
	settled bool
	recheck Recheck
	note    string
	// needs is a measure without which the points are a lower bound.
	needs clinical.Measure
}

// score is the one scorer of every early warning score.
func (v *vitals) score(m Moment, table *clinical.ScoreTable, policy *Policy) tableScore {
	situation := m.Situation
	situation.OnOxygen = v.isOnOxygen(m.At, policy)
	situation.Consciousness = v.consciousness(m.At, policy)

	result := tableScore{table: table, parts: make([]scoredPart, len(table.Parameters))}
	score := newScore(table.Name, m.At)
	total := 0
	var red, sustainedRed []clinical.Measure
	for i := range table.Parameters {
		parameter := &table.Parameters[i]
		part := v.scorePart(parameter, m.At, situation, policy)
		result.parts[i] = part
		result.readings = append(result.readings, v.describePart(score, parameter, part, policy)...)
		result.recheck = sooner(result.recheck, part.recheck)
		total += part.points
		result.sustainedTotal += part.sustained
		if part.points >= table.RedAt {
			red = append(red, parameter.Measure)
		}
		if part.sustained >= table.RedAt {
			sustainedRed = append(sustainedRed, parameter.Measure)
		}
	}
	if len(score.Parts) == 0 {
		return tableScore{table: table}
	}

	score.Red = len(red) > 0
	situation.Red = red
	result.shown = table.Judge(total, situation)
	situation.Red = sustainedRed
	result.sustained = table.Judge(result.sustainedTotal, situation)

	score.Total = &total
	score.Risk = result.shown.Risk
	score.Severity = result.shown.Severity
	score.Response = result.shown.Response
	score.Complete = len(score.Missing) == 0
	score.Note = noteOn(score)
	if table.Name == clinical.NEWS2 {
		score.SpO2Scale = situation.SpO2Scale
	}
	result.score = score
	return result
}

func (v *vitals) scorePart(parameter *clinical.Parameter, at time.Time, situation clinical.Situation, policy *Policy) scoredPart {
	grade := func(r *clinical.Reading) int { return parameter.Points(r, situation) }
	switch {
	case parameter.Measure == clinical.OnOxygen:
		return scoreOxygen(parameter, v.oxygen.values(at, policy), situation)
	case parameter.Measure == clinical.ACVPU && v.comaStandsIn(at, policy):
		points := grade(v.coma.total)
		return scoredPart{readings: v.coma.readings, points: points, sustained: points, settled: true, note: "from GCS"}
	}
	return scoreSeries(v.of(parameter.Measure).recent, at, policy, grade)
}

func scoreSeries(recent series, at time.Time, policy *Policy, grade grader) scoredPart {
	value := fresh(recent.latest(), at, policy.Freshness)
	if value == nil {
		return scoredPart{}
	}
	part := scoredPart{
		readings:  []*clinical.Reading{value},
		points:    grade(value),
		sustained: recent.sustained(policy.Sustain, at, policy, grade),
		settled:   recent.held(policy.Sustain, at, policy) != nil,
	}
	if part.sustained < part.points {
		part.recheck = recent.recheck(policy.Sustain, part.sustained, policy, grade)
	}
	return part
}

// scoreOxygen takes whichever of the device, the flow and the concentration scores most.
func scoreOxygen(parameter *clinical.Parameter, values []*clinical.Reading, situation clinical.Situation) scoredPart {
	var part scoredPart
	most, isExact := -1, false
	for _, value := range values {
		points := parameter.Points(value, situation)
		if weight := points + gradeOxygen(value); weight >= most {
			most = weight
			part.readings = []*clinical.Reading{value}
			part.points = points
		}
		row := parameter.Row(value.Measure, value.Value.Code, situation)
		if row != nil && row.Needs != "" {
			part.needs = row.Needs
		} else if points > 0 {
			isExact = true
		}
	}
	if isExact {
		part.needs = ""
	}
	part.sustained = part.points
	part.settled = len(values) > 0
	return part
}

// describePart writes a parameter into the score, and returns the entries that it cited.
func (v *vitals) describePart(score *clinical.Score, parameter *clinical.Parameter, part scoredPart, policy *Policy) []*clinical.Reading {
	name := clinical.PartName(parameter.Measure)
	addsPoints := len(parameter.Rows) > 0
	if len(part.readings) == 0 {
		if addsPoints {
			score.Missing = append(score.Missing, name)
		}
		absence := fresh(v.of(parameter.Measure).recent.absence, score.At, policy.Freshness)
		if absence == nil {
			return nil
		}
		score.Parts = append(score.Parts, clinical.Part{Name: name, Note: absence.Display(), Readings: clinical.Cite(score.At, absence)})
		return []*clinical.Reading{absence}
	}
	if part.needs != "" {
		score.Missing = append(score.Missing, clinical.PartName(part.needs))
	}
	if addsPoints && v.isCarried(part.readings[0], score.At) {
		score.Carried = append(score.Carried, name)
	}
	score.Parts = append(score.Parts, clinical.Part{Name: name, Points: &part.points, Note: part.note, Readings: clinical.Cite(score.At, part.readings...)})
	return part.readings
}

func noteOn(score *clinical.Score) string {
	if !score.Complete {
		return lowerBoundNote
	}
	if len(score.Carried) == 0 {
		return ""
	}
	return fmt.Sprintf("Complete only with values from an earlier set, up to %s old.", DescribeSpan(score.OldestValue()))
}
