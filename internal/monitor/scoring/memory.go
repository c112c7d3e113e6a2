package scoring

import (
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
)

// checkpointGap is the clinical time between the copies of a fold that let a
// slightly late reading rewind by minutes, not by the scorer's whole lookback.
const checkpointGap = 10 * time.Minute

// memory is a cache: all of it can be rebuilt from the readings. It has no head until the scorer has had something to read.
type memory struct {
	seq     int64
	patient *clinical.Patient
	head    *rules.Fold
	// checkpoints are oldest first.
	checkpoints []*rules.Fold
	// validFrom is the earliest time for which the folds were given a full lookback.
	validFrom time.Time
}

// isBefore reports whether the head can simply carry on to a time.
func (m *memory) isBefore(at time.Time) bool {
	return m != nil && m.head != nil && at.After(m.head.Through()) && !at.Before(m.validFrom)
}

// rewind moves the head to the newest checkpoint before a time, if there is one.
func (m *memory) rewind(before time.Time) bool {
	if m == nil || before.Before(m.validFrom) {
		return false
	}
	m.checkpoints = slices.DeleteFunc(m.checkpoints, func(fold *rules.Fold) bool { return !fold.Through().Before(before) })
	if len(m.checkpoints) == 0 {
		return false
	}
	m.head = m.checkpoints[len(m.checkpoints)-1].Clone()
	return true
}

// observe feeds moments to the head, and returns the assessments from a time on.
func (m *memory) observe(moments []rules.Moment, from time.Time) []rules.Assessment {
	var assessments []rules.Assessment
	for _, moment := range moments {
		if !moment.At.Before(m.validFrom) {
			m.checkpoint()
		}
		for _, assessment := range m.head.Observe(moment) {
			if !assessment.At.Before(from) {
				assessments = append(assessments, assessment)
			}
		}
	}
	return assessments
}

// checkpoint keeps the last two.
func (m *memory) checkpoint() {
	if len(m.checkpoints) == 0 {
		m.checkpoints = []*rules.Fold{m.head.Clone()}
		return
	}
	newest := m.checkpoints[len(m.checkpoints)-1]
	if m.head.Through().Sub(newest.Through()) >= checkpointGap {
		m.checkpoints = []*rules.Fold{newest, m.head.Clone()}
	}
}
