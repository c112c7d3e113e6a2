package rules

import (
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// parameterOf names the parameter that a measure can stand for.
func parameterOf(measure clinical.Measure) clinical.Measure {
	switch {
	case slices.Contains(clinical.OxygenMeasures[:], measure):
		return clinical.OnOxygen
	case slices.Contains(gcsMeasures, measure):
		return clinical.ACVPU
	default:
		return measure
	}
}

// vitalsLookback is what a vitals needs.
func vitalsLookback(policy *Policy) Lookback {
	reads := lookback(policy.seriesLookback(), slices.Concat(clinical.OxygenMeasures[:], gcsMeasures)...)
	for _, measure := range policy.parameters {
		reads[measure] = max(policy.seriesLookback(), policy.lasts(policy.Catalogue.Definition(measure)))
	}
	return reads.including(lookback(policy.Freshness, gcsMeasures...), comaSpan)
}

// vitals is the latest state of each parameter of every table, since the primary score can change between one set and the next.
type vitals struct {
	// byParameter is in the order of parameters.
	parameters  []clinical.Measure
	byParameter []vital
	oxygen      oxygenWatch
	coma        comaWatch
	// lastRepeated is the time of the latest attempt that staff have since made again.
	lastRepeated time.Time
}

type vital struct {
	recent series
	// attempt is the latest entry by a person, a refusal included.
	attempt *clinical.Reading
}

func (v *vitals) clone() vitals {
	clone := *v
	clone.byParameter = slices.Clone(v.byParameter)
	return clone
}

func (v *vitals) of(parameter clinical.Measure) *vital {
	return &v.byParameter[slices.Index(v.parameters, parameter)]
}

// observe takes in a moment. Of two values at one time, the one that the table scores higher counts.
// It reports whether the moment holds anything that the primary score uses.
func (v *vitals) observe(m *Moment, policy *Policy) (changed bool) {
	if v.byParameter == nil {
		v.parameters = policy.parameters
		v.byParameter = make([]vital, len(v.parameters))
	}
	v.oxygen.observe(m, func(r *clinical.Reading) int { return gradeOxygen(r) + pointsIn(m.table, r, m.Situation) })
	situation := m.Situation
	situation.OnOxygen = v.oxygen.isOn(m.At, policy)
	for i, measure := range v.parameters {
		grade := func(r *clinical.Reading) int { return pointsIn(m.table, r, situation) }
		if measure == clinical.ACVPU {
			grade = gradeACVPU
		}
		v.byParameter[i].recent = v.byParameter[i].recent.with(m.worstEntry(grade, measure), policy)
	}
	v.coma.observe(m)
	for _, reading := range m.Readings {
		v.noteAttempt(reading)
	}
	return m.changesScore(m.table)
}

// changesScore reports whether the moment holds anything that a table uses.
func (m *Moment) changesScore(table *clinical.ScoreTable) bool {
	isParameter := func(r *clinical.Reading) bool {
		parameter := parameterOf(r.Measure)
		isOfComa := parameter == clinical.ACVPU && r.Measure != clinical.ACVPU
		return table.Parameter(parameter) != nil || isOfComa && table.Own && table.Parameter(clinical.GCSTotal) != nil
	}
	return slices.ContainsFunc(m.Readings, isParameter) || m.changesScoring()
}

func pointsIn(table *clinical.ScoreTable, reading *clinical.Reading, situation clinical.Situation) int {
	parameter := table.Parameter(parameterOf(reading.Measure))
	if parameter == nil {
		return 0
	}
	return parameter.Points(reading, situation)
}

func (v *vitals) noteAttempt(reading *clinical.Reading) {
	i := slices.Index(v.parameters, parameterOf(reading.Measure))
	if i < 0 || !reading.Verified() {
		return
	}
	parameter := &v.byParameter[i]
	// A device and its flow, or the parts of a GCS, are one attempt however they are sent.
	earlier := parameter.attempt
	isRepeat := earlier != nil && earlier.Measure == reading.Measure && earlier.At.Before(reading.At)
	if isRepeat && earlier.At.After(v.lastRepeated) {
		v.lastRepeated = earlier.At
	}
	parameter.attempt = reading
}

var consciousnessLevels = []clinical.Code{clinical.Alert, clinical.Confused, clinical.Voice, clinical.Pain, clinical.Unresponsive}

func gradeACVPU(r *clinical.Reading) int { return slices.Index(consciousnessLevels, r.Value.Code) }

// comaStandsIn reports whether GCS gives the level of consciousness: when there
// is no ACVPU, and when a later GCS shows that "alert" no longer holds.
func (v *vitals) comaStandsIn(at time.Time, policy *Policy) bool {
	total := v.coma.total(at, policy.Freshness)
	if total == nil {
		return false
	}
	recent := v.of(clinical.ACVPU).recent
	if absence := recent.absence(); absence != nil {
		return !absence.At.After(total.At)
	}
	acvpu := fresh(recent.latest(), at, policy.Freshness)
	if acvpu == nil {
		return true
	}
	return acvpu.Value.Code == clinical.Alert && total.At.After(acvpu.At) && v.coma.latest.points() < fullyConscious
}

// consciousness is an ACVPU letter, or empty.
func (v *vitals) consciousness(at time.Time, policy *Policy) clinical.Code {
	if v.comaStandsIn(at, policy) {
		return v.coma.latest.asACVPU()
	}
	if acvpu := fresh(v.of(clinical.ACVPU).recent.latest(), at, policy.Freshness); acvpu != nil {
		return acvpu.Value.Code
	}
	return ""
}

// isCarried reports whether a value belongs to an earlier set than the one in hand:
// it is older than a round takes, or staff have since gone back to a parameter that they had already taken.
func (v *vitals) isCarried(value *clinical.Reading, at time.Time) bool {
	if value.Measure.Definition().Lab {
		return false // it belongs to no set
	}
	return at.Sub(value.At) > RoundSpan || !v.lastRepeated.Before(value.At)
}
