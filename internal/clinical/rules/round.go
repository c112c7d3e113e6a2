package rules

import (
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// RoundMeasures are those that can make up a round.
func RoundMeasures() []clinical.Measure { return slices.Concat(parameterMeasures[:]...) }

// A round of observations is at least roundParameters NEWS2 parameters that a
// person took, or tried to take, within RoundSpan. One temperature is not a round.
const (
	roundParameters = 3
	RoundSpan       = 15 * time.Minute
)

// Round says that staff reassessed the patient.
type Round struct {
	// Reading is a verified reading of the moment, which tells whether the round was live.
	Reading *clinical.Reading
}

func (t *news2Tracker) round(m Moment) *Round {
	taken := slices.IndexFunc(t.attempted[:], func(r *clinical.Reading) bool { return r != nil && r.At.Equal(m.At) })
	if taken < 0 {
		return nil
	}
	count := 0
	for _, attempt := range t.attempted {
		if fresh(attempt, m.At, RoundSpan) != nil {
			count++
		}
	}
	if count < roundParameters {
		return nil
	}
	return &Round{Reading: t.attempted[taken]}
}

// Intervals say how long after a round the next is due.
type Intervals struct {
	AfterAdmission time.Duration `json:"after_admission"`
	Unscored       time.Duration `json:"unscored"`
	Zero           time.Duration `json:"news2_zero"`
	Low            time.Duration `json:"low"`
	LowMedium      time.Duration `json:"low_medium"`
	Medium         time.Duration `json:"medium"`
	High           time.Duration `json:"high"`
}

// After gives the interval that follows a score. An incomplete score is a
// lower bound, so it can shorten the current interval but never lengthen it.
func (i Intervals) After(score *clinical.Score, current time.Duration) time.Duration {
	var next time.Duration
	switch {
	case score.Total == nil:
		return i.Unscored
	case score.Risk == clinical.RiskHigh:
		next = i.High
	case score.Risk == clinical.RiskMedium:
		next = i.Medium
	case score.Risk == clinical.RiskLowMedium:
		next = i.LowMedium
	case *score.Total > 0:
		next = i.Low
	default:
		next = i.Zero
	}
	if !score.Complete {
		return min(next, current)
	}
	return next
}
