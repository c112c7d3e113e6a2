package rules

import (
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

const lowerBoundNote = "A lower bound: the missing parameters can only raise it."

// tally is a score's sums at one moment. That is all that most rules need: only a score that will be read is written out.
type tally struct {
	total int
	// sustainedTotal is what remains once unsustained monitor values are left out.
	sustainedTotal int
	complete       bool
	// readings are the entries that the score cites. There is no score without any.
	readings []*clinical.Reading
	recheck  Recheck
}

func (t *tally) add(part scoredPart) {
	t.total += part.points
	t.sustainedTotal += part.sustained
	t.recheck = sooner(t.recheck, part.recheck)
	switch {
	case part.coma != nil:
		t.readings = append(t.readings, part.coma.readings...)
	case part.value != nil:
		t.readings = append(t.readings, part.value)
	}
}

// tableTally is that of an early warning score.
type tableTally struct {
	tally
	// counted are each parameter's sustained points, or unsettled, in the table's order.
	counted []int8
}

// unsettled stands for a parameter with no value, or with one that has not been watched for long enough to judge.
const unsettled = -1

// tableScore is an early warning score written out.
type tableScore struct {
	tally
	table *clinical.ScoreTable
	// score is nil when no reading is fresh.
	score *clinical.Score
	// shown goes by every value, and sustained by those that count toward an alert.
	shown, sustained clinical.Verdict
	// redValues are those that have kept up the highest points.
	redValues []*clinical.Reading
}

// scoredPart is one parameter's share.
type scoredPart struct {
	// value is nil when the parameter has none.
	value *clinical.Reading
	// coma is set when a GCS stands in. The value is then its first reading.
	coma              *comaAssessment
	points, sustained int
	// settled is true of a value that is verified, or has been watched for long enough to judge.
	settled bool
	recheck Recheck
	// needs is a measure without which the points are a lower bound.
	needs clinical.Measure
}

func comaPart(coma *comaAssessment, points int) scoredPart {
	return scoredPart{value: coma.readings[0], coma: coma, points: points, sustained: points, settled: true}
}

func (p *scoredPart) describe(name clinical.PartName, at time.Time) clinical.Part {
	if p.coma != nil {
		return clinical.Part{Name: name, Points: new(p.points), Readings: clinical.Cite(at, p.coma.readings...)}
	}
	return clinical.Part{Name: name, Points: new(p.points), Readings: clinical.Cite(at, p.value)}
}

func (v *vitals) situation(m *Moment, policy *Policy) clinical.Situation {
	situation := m.Situation
	situation.OnOxygen = v.oxygen.isOn(m.At, policy)
	situation.Consciousness = v.consciousness(m.At, policy)
	return situation
}

// tally is the one scorer of every early warning score.
func (v *vitals) tally(m *Moment, policy *Policy) tableTally {
	situation := v.situation(m, policy)
	parameters := m.table.Parameters
	sums := tableTally{counted: make([]int8, len(parameters))}
	sums.complete = true
	sums.readings = make([]*clinical.Reading, 0, len(parameters))
	for i := range parameters {
		parameter := &parameters[i]
		part := v.scorePart(parameter, m.At, situation, policy)
		sums.add(part)
		if absence := v.absenceBehind(parameter, part, m.At, policy); absence != nil {
			sums.readings = append(sums.readings, absence)
		}
		if missingFrom(parameter, part) != "" {
			sums.complete = false
		}
		sums.counted[i] = unsettled
		if part.settled {
			sums.counted[i] = int8(part.sustained) //nolint:gosec // A parameter has a few points at most.
		}
	}
	return sums
}

// missingFrom names the measure for want of which a parameter's points are a lower bound, if there is one.
func missingFrom(parameter *clinical.Parameter, part scoredPart) clinical.Measure {
	if part.value == nil && len(parameter.Rows) > 0 {
		return parameter.Measure
	}
	return part.needs
}

// absenceBehind is the entry that says why a parameter has no value, if there is one.
func (v *vitals) absenceBehind(parameter *clinical.Parameter, part scoredPart, at time.Time, policy *Policy) *clinical.Reading {
	if part.value != nil {
		return nil
	}
	return fresh(v.of(parameter.Measure).recent.absence(), at, policy.Freshness)
}

// writeOut gives the score behind the moment's tally, with its parts and its verdicts.
func (v *vitals) writeOut(m *Moment, sums tally, policy *Policy) tableScore {
	table := m.table
	result := tableScore{tally: sums, table: table}
	if len(sums.readings) == 0 {
		return result
	}
	situation := v.situation(m, policy)
	score := newScore(table.Name, m)
	score.Parts = make([]clinical.Part, 0, len(table.Parameters))
	var red, sustainedRed []clinical.Measure
	for i := range table.Parameters {
		parameter := &table.Parameters[i]
		part := v.scorePart(parameter, m.At, situation, policy)
		v.describePart(score, parameter, part, policy)
		if part.points >= table.RedAt {
			red = append(red, parameter.Measure)
		}
		if part.sustained >= table.RedAt {
			sustainedRed = append(sustainedRed, parameter.Measure)
			result.redValues = append(result.redValues, part.value)
		}
	}

	score.Red = len(red) > 0
	situation.Red = red
	result.shown = table.Judge(sums.total, situation)
	situation.Red = sustainedRed
	result.sustained = table.Judge(sums.sustainedTotal, situation)

	score.Total = new(sums.total)
	score.Risk = result.shown.Risk
	score.Severity = result.shown.Severity
	score.Response = result.shown.Response
	score.Complete = sums.complete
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
		return v.scoreOxygen(parameter, at, situation, policy)
	case parameter.Measure == clinical.ACVPU && v.comaStandsIn(at, policy):
		return comaPart(v.coma.latest, grade(v.coma.latest.total))
	case parameter.Measure == clinical.GCSTotal && v.coma.total(at, policy.Freshness) != nil:
		return comaPart(v.coma.latest, grade(v.coma.latest.total))
	case parameter.Measure == clinical.GCSTotal:
		return scoredPart{}
	}
	return scoreSeries(v.of(parameter.Measure).recent, at, policy, grade)
}

func scoreSeries(recent series, at time.Time, policy *Policy, grade grader) scoredPart {
	value := policy.stillGood(recent.latest(), at)
	if value == nil {
		return scoredPart{}
	}
	part := scoredPart{value: value, points: grade(value), settled: recent.isSettled(at, policy)}
	if part.points > 0 {
		part.sustained = recent.sustained(policy.Sustain, at, policy, grade)
	}
	if part.sustained < part.points {
		part.recheck = recent.recheck(policy.Sustain, part.sustained, policy, grade)
	}
	return part
}

// scoreOxygen takes whichever of the device, the flow and the concentration scores most.
func (v *vitals) scoreOxygen(parameter *clinical.Parameter, at time.Time, situation clinical.Situation, policy *Policy) scoredPart {
	var part scoredPart
	most, isExact := -1, false
	for value := range v.oxygen.values(at, policy) {
		points := parameter.Points(value, situation)
		if weight := points + gradeOxygen(value); weight >= most {
			most = weight
			part.value = value
			part.points = points
		}
		row := parameter.Row(value.Measure, value.Value.Code, situation)
		switch {
		case gradeOxygen(value) == 0 && value.Value.IsNumber():
			// Air needs no more said about it.
		case row != nil && row.Needs != "":
			part.needs = row.Needs
		case points > 0, value.Value.IsNumber():
			isExact = true
		}
	}
	if isExact {
		part.needs = ""
	}
	part.sustained = part.points
	part.settled = part.value != nil
	return part
}

// describePart writes a parameter into the score.
func (v *vitals) describePart(score *clinical.Score, parameter *clinical.Parameter, part scoredPart, policy *Policy) {
	name := clinical.PartName(parameter.Measure)
	if missing := missingFrom(parameter, part); missing != "" {
		score.Missing = append(score.Missing, clinical.PartName(missing))
	}
	if absence := v.absenceBehind(parameter, part, score.At, policy); absence != nil {
		score.Parts = append(score.Parts, clinical.Part{Name: name, Note: absence.Display(), Readings: clinical.Cite(score.At, absence)})
	}
	if part.value == nil {
		return
	}
	if len(parameter.Rows) > 0 && v.isCarried(part.value, score.At) {
		score.Carried = append(score.Carried, name)
	}
	described := part.describe(name, score.At)
	if part.coma != nil && parameter.Measure == clinical.ACVPU {
		described.Note = "from GCS"
	}
	score.Parts = append(score.Parts, described)
}

func noteOn(score *clinical.Score) string {
	if !score.Complete {
		return lowerBoundNote
	}
	if len(score.Carried) == 0 {
		return ""
	}
	return "Complete only with values from an earlier set, up to " + DescribeSpan(score.OldestValue()) + " old."
}
