package rules

import (
	"iter"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

var roomAir = clinical.Number("21")

// gradeOxygen is 1 for a reading that says oxygen, and 0 for one that says air.
func gradeOxygen(r *clinical.Reading) int {
	switch r.Measure {
	case clinical.OxygenDevice:
		return pointIf(r.Value.Code != clinical.Air)
	case clinical.OxygenFlow:
		return pointIf(r.Amount().IsPositive())
	case clinical.FiO2:
		return pointIf(clinical.Compare(r.Amount(), roomAir) > 0)
	default:
		return pointIf(r.Value.Code == clinical.Yes)
	}
}

// oxygenWatch keeps the latest entry of each of the clinical.OxygenMeasures, until a later one outdates it.
// These are settings and not a probe's values, so a device's word for them counts at once.
type oxygenWatch [len(clinical.OxygenMeasures)]*clinical.Reading

func (w *oxygenWatch) observe(m *Moment, grade grader) {
	for i, measure := range clinical.OxygenMeasures {
		entry := m.worstEntry(grade, measure)
		if entry == nil {
			continue
		}
		w[i] = entry
		for j, earlier := range w {
			if earlier != nil && outdates(entry, earlier) {
				w[j] = nil
			}
		}
	}
}

func outdates(entry, earlier *clinical.Reading) bool {
	switch {
	case !earlier.At.Before(entry.At), entry.Value.IsAbsent(), earlier.Value.IsAbsent():
		return false
	case entry.Value.IsNumber() && earlier.Measure == clinical.OxygenDevice && gradeOxygen(earlier) > 0:
		return false // CPAP can be given in air
	case gradeOxygen(entry) != gradeOxygen(earlier):
		return true
	default:
		// A flow and a concentration describe one therapy only if they were charted together.
		return entry.Value.IsNumber() && earlier.Value.IsNumber() && entry.At.Sub(earlier.At) > RoundSpan
	}
}

// values are those that still hold at a time.
func (w *oxygenWatch) values(at time.Time, policy *Policy) iter.Seq[*clinical.Reading] {
	return func(yield func(*clinical.Reading) bool) {
		for _, entry := range w {
			holds := fresh(entry, at, policy.Freshness) != nil && !entry.Value.IsAbsent()
			if holds && !yield(entry) {
				return
			}
		}
	}
}

func (w *oxygenWatch) isOn(at time.Time, policy *Policy) bool {
	for value := range w.values(at, policy) {
		if gradeOxygen(value) > 0 {
			return true
		}
	}
	return false
}
