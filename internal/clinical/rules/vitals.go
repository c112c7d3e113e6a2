package rules

import (
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// parameterMeasures name the parameters of every early warning score. All are followed
// for every patient, since the primary score can change between one set and the next.
var parameterMeasures = func() (measures []clinical.Measure) {
	for _, table := range clinical.ScoreTables {
		for _, parameter := range table.Parameters {
			if !slices.Contains(measures, parameter.Measure) {
				measures = append(measures, parameter.Measure)
			}
		}
	}
	return measures
}()

// parameterOf names the parameter that a measure can stand for.
func parameterOf(measure clinical.Measure) clinical.Measure {
	switch {
	case slices.Contains(oxygenMeasures[:], measure):
		return clinical.OnOxygen
	case slices.Contains(gcsMeasures, measure):
		return clinical.ACVPU
	default:
		return measure
	}
}

// vitalsLookback is what a vitals needs.
func vitalsLookback(policy *Policy) Lookback {
	return lookback(policy.seriesLookback(), slices.Concat(parameterMeasures, oxygenMeasures[:], gcsMeasures)...)
}

// vitals is the latest state of each parameter. It is never changed in place, so copies of a tracker may share one.
type vitals struct {
	// byParameter is in the order of parameterMeasures.
	byParameter []vital
	oxygen      oxygenWatch
	coma        comaAssessment
}

type vital struct {
	recent series
	// attempt is the latest entry by a person, a refusal included. previousAttemptAt is the time of the one before it.
	attempt           *clinical.Reading
	previousAttemptAt time.Time
}

func (v *vitals) of(parameter clinical.Measure) *vital {
	return &v.byParameter[slices.Index(parameterMeasures, parameter)]
}

// observe takes in a moment. Of two values at one time, the one that the table scores higher counts.
func (v *vitals) observe(m Moment, table *clinical.ScoreTable, policy *Policy) {
	earlier := v.byParameter
	v.byParameter = make([]vital, len(parameterMeasures))
	copy(v.byParameter, earlier)

	v.oxygen.observe(m, func(r *clinical.Reading) int { return gradeOxygen(r) + pointsIn(table, r, m.Situation) })
	situation := m.Situation
	situation.OnOxygen = v.isOnOxygen(m.At, policy)
	for i, measure := range parameterMeasures {
		grade := func(r *clinical.Reading) int { return pointsIn(table, r, situation) }
		if measure == clinical.ACVPU {
			grade = gradeACVPU
		}
		v.byParameter[i].recent = v.byParameter[i].recent.with(m.worstEntry(grade, measure), policy)
	}
	if coma := assessGCS(m).atMost(); coma.total != nil || coma.notTestable {
		v.coma = coma
	}
	for _, reading := range m.Readings {
		v.noteAttempt(reading)
	}
}

func pointsIn(table *clinical.ScoreTable, reading *clinical.Reading, situation clinical.Situation) int {
	parameter := table.Parameter(parameterOf(reading.Measure))
	if parameter == nil {
		return 0
	}
	return parameter.Points(reading, situation)
}

func (v *vitals) noteAttempt(reading *clinical.Reading) {
	i := slices.Index(parameterMeasures, parameterOf(reading.Measure))
	if i < 0 || !reading.Verified() {
		return
	}
	parameter := &v.byParameter[i]
	// A device and its flow, or the parts of a GCS, are one attempt however they are sent.
	if earlier := parameter.attempt; earlier != nil && earlier.Measure == reading.Measure && earlier.At.Before(reading.At) {
		parameter.previousAttemptAt = earlier.At
	}
	parameter.attempt = reading
}

func (v *vitals) isOnOxygen(at time.Time, policy *Policy) bool {
	return slices.ContainsFunc(v.oxygen.values(at, policy), func(r *clinical.Reading) bool { return gradeOxygen(r) > 0 })
}

var consciousnessLevels = []clinical.Code{clinical.Alert, clinical.Confused, clinical.Voice, clinical.Pain, clinical.Unresponsive}

func gradeACVPU(r *clinical.Reading) int { return slices.Index(consciousnessLevels, r.Value.Code) }

// comaStandsIn reports whether GCS gives the level of consciousness: when there
// is no ACVPU, and when a later GCS shows that "alert" no longer holds.
func (v *vitals) comaStandsIn(at time.Time, policy *Policy) bool {
	total := fresh(v.coma.total, at, policy.Freshness)
	if total == nil {
		return false
	}
	recent := v.of(clinical.ACVPU).recent
	if recent.absence != nil {
		return !recent.absence.At.After(total.At)
	}
	acvpu := fresh(recent.latest(), at, policy.Freshness)
	if acvpu == nil {
		return true
	}
	return acvpu.Value.Code == clinical.Alert && total.At.After(acvpu.At) && v.coma.points() < fullyConscious
}

// consciousness is an ACVPU letter, or empty.
func (v *vitals) consciousness(at time.Time, policy *Policy) clinical.Code {
	if v.comaStandsIn(at, policy) {
		return v.coma.asACVPU()
	}
	if acvpu := fresh(v.of(clinical.ACVPU).recent.latest(), at, policy.Freshness); acvpu != nil {
		return acvpu.Value.Code
	}
	return ""
}

// isCarried reports whether a value belongs to an earlier set than the one in hand:
// it is older than a round takes, or staff have since gone back to a parameter that they had already taken.
func (v *vitals) isCarried(value *clinical.Reading, at time.Time) bool {
	if at.Sub(value.At) > RoundSpan {
		return true
	}
	return slices.ContainsFunc(v.byParameter, func(other vital) bool { return !other.previousAttemptAt.Before(value.At) })
}
