package rules

import (
	"fmt"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// The NEWS2 parameters. Oxygen comes first because SpO2 scale 2 depends on it.
const (
	oxygenParameter = iota
	respirationParameter
	spo2Parameter
	systolicParameter
	pulseParameter
	consciousnessParameter
	temperatureParameter
	parameterCount
)

// parameterMeasures lists what can stand for each parameter; the first names it.
var parameterMeasures = [parameterCount][]clinical.Measure{
	oxygenParameter:        {clinical.OnOxygen, clinical.OxygenFlow, clinical.FiO2},
	respirationParameter:   {clinical.RespiratoryRate},
	spo2Parameter:          {clinical.SpO2},
	systolicParameter:      {clinical.SystolicBP},
	pulseParameter:         {clinical.HeartRate},
	consciousnessParameter: {clinical.ACVPU},
	temperatureParameter:   {clinical.Temperature},
}

// NEWS2 keeps the National Early Warning Score 2.
func NEWS2(policy *Policy) Scorer {
	reads := lookback(policy.seriesLookback(), gcsMeasures...)
	for _, measures := range parameterMeasures {
		reads.including(lookback(policy.seriesLookback(), measures...), 0)
	}
	return Scorer{Name: NEWS2Scorer, Score: clinical.NEWS2, Lookback: reads, Start: func() Tracker {
		return &news2Tracker{policy: policy, reads: reads}
	}}
}

type news2Tracker struct {
	policy *Policy
	reads  Lookback
	recent [parameterCount]series
	// attempted is each parameter's latest verified reading, a refusal included.
	attempted [parameterCount]*clinical.Reading
	coma      comaAssessment
}

// summed adds to a score what remains of it once unsustained monitor values are left out.
type summed struct {
	score          *clinical.Score
	sustainedTotal int
	readings       []*clinical.Reading
}

type news2Result struct {
	summed
	sustainedRed bool
	sustained    [parameterCount]int
	// settled parameters have a value that is verified, or has been watched for long enough to judge.
	settled [parameterCount]bool
}

const lowerBoundNote = "A lower bound: the missing parameters can only raise it."

func (t *news2Tracker) Clone() Tracker { return new(*t) }

func (t *news2Tracker) Observe(m Moment) Assessment {
	result, changed := t.advance(m)
	if !changed || result.score == nil {
		return Assessment{At: m.At}
	}
	return Assessment{At: m.At, Score: result.score, Round: t.round(m), Findings: []clinical.Finding{t.finding(result)}}
}

// advance takes in a moment and scores it. The score is nil when no reading is
// fresh, and changed is false when the moment holds nothing that NEWS2 uses.
func (t *news2Tracker) advance(m Moment) (result news2Result, changed bool) {
	for parameter, measures := range parameterMeasures {
		t.recent[parameter] = t.recent[parameter].with(m.worst(t.grader(parameter, m), measures...), t.policy)
		for _, measure := range measures {
			for _, reading := range m.Readings {
				if reading.Measure == measure && reading.Verified() {
					t.attempted[parameter] = reading
				}
			}
		}
	}
	if coma := assessGCS(m); coma.total != nil {
		t.coma, t.attempted[consciousnessParameter] = coma, coma.readings[0]
	}
	changed = m.has(t.reads) || m.Settings.SpO2Scale != m.Before.SpO2Scale || m.Settings.Pregnant != m.Before.Pregnant
	return t.score(m), changed
}

func (t *news2Tracker) grader(parameter int, m Moment) func(*clinical.Reading) int {
	switch parameter {
	case oxygenParameter:
		return gradeOxygen
	case respirationParameter:
		return respirationBands.grade
	case spo2Parameter:
		oxygen := t.current(oxygenParameter, m.At)
		return spo2Bands(m.Settings.SpO2Scale, oxygen != nil && gradeOxygen(oxygen) > 0).grade
	case systolicParameter:
		return systolicBands.grade
	case pulseParameter:
		return pulseBands.grade
	case consciousnessParameter:
		return gradeACVPU
	default:
		return temperatureBands.grade
	}
}

func (t *news2Tracker) current(parameter int, at time.Time) *clinical.Reading {
	return fresh(t.recent[parameter].latest(), at, t.policy.Freshness)
}

// comaStandsIn reports whether GCS gives the level of consciousness: when there
// is no ACVPU, and when a later GCS shows that "alert" no longer holds.
func (t *news2Tracker) comaStandsIn(at time.Time) bool {
	if fresh(t.coma.total, at, t.policy.Freshness) == nil {
		return false
	}
	acvpu := t.current(consciousnessParameter, at)
	return acvpu == nil || t.coma.total.At.After(acvpu.At) && t.coma.points() < fullyConscious
}

func (t *news2Tracker) score(m Moment) news2Result {
	score := newScore(clinical.NEWS2, m.At)
	result := news2Result{summed: summed{score: score}}
	total := 0
	for parameter, measures := range parameterMeasures {
		part := clinical.Part{Name: clinical.PartName(measures[0])}
		var points, sustained int
		var readings []*clinical.Reading
		if parameter == consciousnessParameter && t.comaStandsIn(m.At) {
			readings, part.Note, result.settled[parameter] = t.coma.readings, "from GCS", true
			if t.coma.points() < fullyConscious {
				points, sustained = redPoints, redPoints
			}
		} else if reading := t.current(parameter, m.At); reading != nil {
			grade := t.grader(parameter, m)
			readings, result.settled[parameter] = []*clinical.Reading{reading}, t.recent[parameter].held(t.policy.Sustain) != nil
			points, sustained = grade(reading), t.recent[parameter].sustained(t.policy.Sustain, grade)
		} else {
			score.Missing = append(score.Missing, part.Name)
			if attempt := fresh(t.attempted[parameter], m.At, t.policy.Freshness); attempt != nil && attempt.Value.IsAbsent() {
				part.Note, part.Readings = attempt.Display(), clinical.Cite(m.At, attempt)
				score.Parts, result.readings = append(score.Parts, part), append(result.readings, attempt)
			}
			continue
		}
		part.Points, part.Readings = &points, clinical.Cite(m.At, readings...)
		score.Parts, result.readings = append(score.Parts, part), append(result.readings, readings...)
		result.sustained[parameter] = sustained
		total, score.Red = total+points, score.Red || points == redPoints
		result.sustainedTotal, result.sustainedRed = result.sustainedTotal+sustained, result.sustainedRed || sustained == redPoints
	}
	if len(score.Parts) == 0 {
		return news2Result{}
	}
	if reason := whyNEWS2DoesNotApply(m); reason != "" {
		unscored := newScore(clinical.NEWS2, m.At)
		unscored.Risk, unscored.Note = clinical.RiskUnscored, reason
		return news2Result{summed: summed{score: unscored, readings: result.readings}}
	}
	score.Total, score.Complete, score.SpO2Scale = &total, len(score.Missing) == 0, max(m.Settings.SpO2Scale, clinical.Scale1)
	score.Risk, score.Response = news2Risk(total, score.Red), news2Response(total, score.Red)
	if !score.Complete {
		score.Note = lowerBoundNote
	}
	return result
}

func whyNEWS2DoesNotApply(m Moment) string {
	switch {
	case m.Patient.YoungerThan(adultAge, m.At):
		return "NEWS2 does not apply under 16: use a paediatric score."
	case m.Settings.Pregnant:
		return "NEWS2 does not apply in pregnancy: use an obstetric score."
	default:
		return ""
	}
}

func (t *news2Tracker) finding(result news2Result) clinical.Finding {
	score := result.score
	risk := news2Risk(result.sustainedTotal, result.sustainedRed)
	finding := clinical.Finding{
		Rule: clinical.RuleNEWS2, At: score.At, Severity: news2Severity[risk],
		Level: result.sustainedTotal, Step: t.policy.NEWS2WorseBy,
		Conclusive: score.Complete && allVerified(result.readings), Readings: result.readings, Score: score,
	}
	if finding.Severity == clinical.Normal {
		return finding
	}
	bound := ""
	if !score.Complete || result.sustainedTotal < *score.Total {
		bound = "at least "
	}
	finding.Summary = fmt.Sprintf("NEWS2 %s%d, %s risk", bound, result.sustainedTotal, risk)
	finding.Response = news2Response(result.sustainedTotal, result.sustainedRed)
	return finding
}
