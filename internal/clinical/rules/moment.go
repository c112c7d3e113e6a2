package rules

import (
	"bytes"
	"cmp"
	"iter"
	"reflect"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Moment is one clinical time at which a reading was taken, or the settings or the ward's rules changed.
type Moment struct {
	At       time.Time
	Readings []*clinical.Reading
	Patient  *clinical.Patient
	Settings clinical.Settings
	// Before are the settings that were in force just before At.
	Before    clinical.Settings
	Situation clinical.Situation
	// Policy is that of the patient's ward.
	Policy *Policy
	// changesWard is true if the patient has just come from a ward with other rules.
	changesWard bool
	// Rechecks is true when a monitor's value has been waiting for this time to count.
	Rechecks bool
	// table is that of the patient's primary score.
	table *clinical.ScoreTable
	// earlierComa is nil unless a GCS was charted before At.
	earlierComa *comaEntries
}

func newMoment(hospital *Policy, patient *clinical.Patient, at time.Time, readings []*clinical.Reading) Moment {
	situation := patient.SituationAt(at)
	policy := hospital.forPatient(patient, at)
	justBefore := at.Add(-time.Nanosecond)
	return Moment{
		At: at, Readings: readings, Patient: patient, Situation: situation, table: policy.Table(situation),
		Settings: patient.SettingsAt(at), Before: patient.SettingsAt(justBefore),
		Policy: policy, changesWard: policy != hospital.forPatient(patient, justBefore),
	}
}

// changesScoring reports whether the same readings may have another primary score from this moment on.
func (m *Moment) changesScoring() bool {
	now, before := &m.Settings, &m.Before
	return m.changesWard || now.SpO2Scale != before.SpO2Scale || now.Pregnant != before.Pregnant || !now.GaveBirthAt.Equal(before.GaveBirthAt)
}

// changesLimits reports whether the same readings may be past other thresholds from this moment on.
func (m *Moment) changesLimits() bool {
	if m.changesScoring() {
		return true
	}
	return len(m.Settings.Thresholds)+len(m.Before.Thresholds) > 0 && !reflect.DeepEqual(m.Settings.Thresholds, m.Before.Thresholds)
}

// isOfAChild reports whether the adult scores and rules are off. A pregnant teenager keeps them.
func (m *Moment) isOfAChild() bool { return m.table.For == clinical.Children }

// Moments groups the readings that the scorer can use by time, and adds the
// changes of settings later than after. The order of readings does not matter.
func (s Scorer) Moments(patient *clinical.Patient, readings []*clinical.Reading, after time.Time) []Moment {
	return slices.Collect(s.EachMoment(patient, readings, after))
}

// EachMoment is Moments, made one at a time.
func (s Scorer) EachMoment(patient *clinical.Patient, readings []*clinical.Reading, after time.Time) iter.Seq[Moment] {
	return func(yield func(Moment) bool) {
		left := s.usable(readings)
		changes := s.changesAfter(patient, after)
		for len(left) > 0 || len(changes) > 0 {
			var at time.Time
			if len(changes) == 0 || len(left) > 0 && left[0].At.Before(changes[0]) {
				at = left[0].At
			} else {
				at = changes[0]
			}
			for len(changes) > 0 && changes[0].Equal(at) {
				changes = changes[1:]
			}
			count := 0
			for count < len(left) && left[count].At.Equal(at) {
				count++
			}
			if !yield(newMoment(s.Policy, patient, at.UTC(), left[:count:count])) {
				return
			}
			left = left[count:]
		}
	}
}

// usable gives the readings as the scorer sees them, in order.
func (s Scorer) usable(readings []*clinical.Reading) (usable []*clinical.Reading) {
	for i, reading := range readings {
		if _, reads := s.Lookback[reading.Measure]; !reads {
			continue
		}
		if seen := reading.ForRules(); seen != nil {
			usable = append(slices.Grow(usable, len(readings)-i), seen)
		}
	}
	slices.SortFunc(usable, compareReadings)
	return usable
}

// changesAfter gives the later times at which the settings or the ward's rules changed, in order.
func (s Scorer) changesAfter(patient *clinical.Patient, after time.Time) (changes []time.Time) {
	for i := 1; i < len(patient.Settings); i++ {
		if from := patient.Settings[i].From; from.After(after) {
			changes = append(changes, from)
		}
	}
	for i := 1; i < len(patient.Moves); i++ {
		move := patient.Moves[i]
		if move.At.After(after) && s.Policy.In(move.To) != s.Policy.In(patient.Moves[i-1].To) {
			changes = append(changes, move.At)
		}
	}
	slices.SortFunc(changes, time.Time.Compare)
	return changes
}

// compareReadings goes by time. It settles ties by content, so that arrival order cannot.
func compareReadings(a, b *clinical.Reading) int {
	if !a.At.Equal(b.At) {
		return a.At.Compare(b.At)
	}
	if a.Measure != b.Measure {
		return cmp.Compare(a.Measure, b.Measure)
	}
	return cmp.Or(
		cmp.Compare(a.Source, b.Source), cmp.Compare(a.Value.Code, b.Value.Code),
		a.Value.Number.Cmp(b.Value.Number), cmp.Compare(a.Comparator, b.Comparator), cmp.Compare(a.ReportedUnit, b.ReportedUnit),
		bytes.Compare(a.ID[:], b.ID[:]), // equal volumes
	)
}

// worst picks the moment's reading of the measures with the highest grade,
// among the verified ones if there are any. It is nil when none has a value.
func (m *Moment) worst(grade grader, measures ...clinical.Measure) *clinical.Reading {
	var chosen *clinical.Reading
	for _, r := range m.Readings {
		switch {
		case !slices.Contains(measures, r.Measure) || r.Value.IsAbsent():
		case chosen == nil,
			r.Verified() && !chosen.Verified(),
			r.Verified() == chosen.Verified() && grade(r) > grade(chosen):
			chosen = r
		}
	}
	return chosen
}

// furthest picks the moment's lowest or highest number for a measure, as worst does.
func (m *Moment) furthest(side clinical.Side, measure clinical.Measure) *clinical.Reading {
	var chosen *clinical.Reading
	for _, r := range m.Readings {
		switch {
		case r.Measure != measure || !r.Value.IsNumber():
		case chosen == nil,
			r.Verified() && !chosen.Verified(),
			r.Verified() == chosen.Verified() && compareAmounts(r, chosen) == int(side):
			chosen = r
		}
	}
	return chosen
}

// worstEntry is worst or, where there is no value, the entry that says why.
func (m *Moment) worstEntry(grade grader, measure clinical.Measure) *clinical.Reading {
	return m.orAbsence(m.worst(grade, measure), measure)
}

// furthestEntry is furthest or, where there is no value, the entry that says why.
func (m *Moment) furthestEntry(side clinical.Side, measure clinical.Measure) *clinical.Reading {
	return m.orAbsence(m.furthest(side, measure), measure)
}

// orAbsence lets a person's "not measurable" outrank a monitor's value of the same time, as their value would.
func (m *Moment) orAbsence(value *clinical.Reading, measure clinical.Measure) *clinical.Reading {
	chosen := value
	for _, r := range m.Readings {
		if r.Measure != measure || !r.Value.IsAbsent() {
			continue
		}
		if chosen == nil || r.Verified() && !chosen.Verified() {
			chosen = r
		}
	}
	return chosen
}

// coded finds the moment's reading of a measure that has one of the codes.
func (m *Moment) coded(measure clinical.Measure, codes ...clinical.Code) *clinical.Reading {
	for _, r := range m.Readings {
		if r.Measure == measure && slices.Contains(codes, r.Value.Code) {
			return r
		}
	}
	return nil
}

func (m *Moment) has(measures Lookback) bool {
	return slices.ContainsFunc(m.Readings, func(r *clinical.Reading) bool {
		_, reads := measures[r.Measure]
		return reads
	})
}

func compareAmounts(a, b *clinical.Reading) int { return clinical.Compare(a.Amount(), b.Amount()) }

// fresh returns the reading if it is at most maxAge old at a time.
func fresh(reading *clinical.Reading, at time.Time, maxAge time.Duration) *clinical.Reading {
	if reading == nil || at.Sub(reading.At) > maxAge {
		return nil
	}
	return reading
}

func allVerified(readings []*clinical.Reading) bool {
	return !slices.ContainsFunc(readings, func(r *clinical.Reading) bool { return !r.Verified() })
}
