package scoring

import (
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
)

// checkpointGap is the clinical time between the copies of a tracker that let
// a slightly late reading rewind by minutes, not by the scorer's whole lookback.
const checkpointGap = 10 * time.Minute

// position is a tracker that has seen every moment up to and including a time.
type position struct {
	tracker rules.Tracker
	through time.Time
}

// memory is a cache: all of it can be rebuilt from the readings. It has no tracker until the scorer has had something to read.
type memory struct {
	seq     int64
	patient *clinical.Patient
	head    position
	// checkpoints are oldest first.
	checkpoints []position
	// validFrom is the earliest time for which the trackers were given a full lookback.
	validFrom time.Time
}

// isBefore reports whether the head can simply carry on to a time.
func (m *memory) isBefore(at time.Time) bool {
	return m != nil && m.head.tracker != nil && at.After(m.head.through) && !at.Before(m.validFrom)
}

// rewind moves the head to the newest checkpoint before a time, if there is one.
func (m *memory) rewind(before time.Time) bool {
	if m == nil || before.Before(m.validFrom) {
		return false
	}
	m.checkpoints = slices.DeleteFunc(m.checkpoints, func(p position) bool { return !p.through.Before(before) })
	if len(m.checkpoints) == 0 {
		return false
	}
	newest := m.checkpoints[len(m.checkpoints)-1]
	m.head = position{tracker: newest.tracker.Clone(), through: newest.through}
	return true
}

// observe feeds moments to the head, and returns the assessments from a time on.
func (m *memory) observe(moments []rules.Moment, from time.Time) []rules.Assessment {
	const kept = 2
	var assessments []rules.Assessment
	for _, moment := range moments {
		last := len(m.checkpoints) - 1
		if !moment.At.Before(m.validFrom) && (last < 0 || m.head.through.Sub(m.checkpoints[last].through) >= checkpointGap) {
			m.checkpoints = append(slices.Delete(m.checkpoints, 0, max(last+2-kept, 0)), position{tracker: m.head.tracker.Clone(), through: m.head.through})
		}
		assessment := m.head.tracker.Observe(moment)
		m.head.through = moment.At
		if !moment.At.Before(from) {
			assessments = append(assessments, assessment)
		}
	}
	return assessments
}
