package scoring

import (
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/policy"
)

// checkpointGap is the clinical time between the copies of a fold that let a
// slightly late reading rewind by minutes, not by the scorer's whole lookback.
const checkpointGap = 10 * time.Minute

// position is where a scorer's cursor stands.
type position struct {
	seq        int64
	generation int
}

// cachedStay can all be rebuilt from the readings. It has no head until the scorer has had something to read.
type cachedStay struct {
	position position
	policy   *policy.Policy
	patient  *clinical.Patient
	head     *rules.Fold
	// checkpoints are oldest first.
	checkpoints []*rules.Fold
	// validFrom is the earliest time for which the folds were given a full lookback.
	validFrom time.Time
}

// isBefore reports whether the head can simply carry on to a time.
func (c *cachedStay) isBefore(at time.Time) bool {
	return c != nil && c.head != nil && at.After(c.head.Through()) && !at.Before(c.validFrom)
}

// rewoundTo is a copy whose head is the newest fold before a time, or nil if there is none.
func (c *cachedStay) rewoundTo(before time.Time) *cachedStay {
	if c == nil || c.head == nil || before.Before(c.validFrom) {
		return nil
	}
	rewound := *c
	rewound.checkpoints = slices.DeleteFunc(slices.Clone(c.checkpoints), func(fold *rules.Fold) bool { return !fold.Through().Before(before) })
	switch {
	case c.isBefore(before):
		rewound.head = c.head.Clone()
	case len(rewound.checkpoints) > 0:
		rewound.head = rewound.checkpoints[len(rewound.checkpoints)-1].Clone()
	default:
		return nil
	}
	return &rewound
}

// unchangedAfter is what still holds of the stay once everything up to a time may have changed, or nil.
func (c *cachedStay) unchangedAfter(at time.Time) *cachedStay {
	if c == nil || c.head == nil || c.head.Through().Before(at) {
		return nil
	}
	unchanged := *c
	unchanged.checkpoints = slices.DeleteFunc(slices.Clone(c.checkpoints), func(fold *rules.Fold) bool { return fold.Through().Before(at) })
	return &unchanged
}

// observe feeds moments to the head, and returns the assessments from a time on.
func (c *cachedStay) observe(moments []rules.Moment, from time.Time) []rules.Assessment {
	var assessments []rules.Assessment
	for _, moment := range moments {
		if !moment.At.Before(c.validFrom) {
			c.checkpoint(moment.At)
		}
		for _, assessment := range c.head.Observe(moment) {
			if !assessment.At.Before(from) {
				assessments = append(assessments, assessment)
			}
		}
	}
	return assessments
}

// checkpoint keeps as few as let the fold rewind by checkpointGap from the next moment, which is at most two.
func (c *cachedStay) checkpoint(next time.Time) {
	through := c.head.Through()
	switch {
	case through.IsZero(): // a new fold is as good
	case len(c.checkpoints) == 0, next.Sub(through) >= checkpointGap:
		c.checkpoints = []*rules.Fold{c.head.Clone()}
	case through.Sub(c.checkpoints[len(c.checkpoints)-1].Through()) >= checkpointGap:
		c.checkpoints = []*rules.Fold{c.checkpoints[len(c.checkpoints)-1], c.head.Clone()}
	}
}
