package scoring

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
)

const (
	// suspectPause is the wait after a failure. It lets a fault that has nothing to do with the stay pass.
	suspectPause = 400 * time.Millisecond
	// rememberParked is how long a stay's next change is tried apart from other stays', after one was parked.
	rememberParked = time.Hour
)

// suspect is a stay that has failed or hung, and so is scored apart from the others until it has caught up.
type suspect struct {
	stay  uuid.UUID
	cause context.Context //nolint:containedctx // It carries a trace, as Wake's does.
	// trouble belongs to whoever has taken the suspect.
	trouble trouble

	isDue, isTaken bool
	notBefore      time.Time
}

// trouble is the failures of one change, each while Postgres was healthy.
type trouble struct {
	seq                int64
	since              time.Time
	failures, timeouts int
	isParked           bool
}

func (t *trouble) add(seq int64, failure error, now time.Time) {
	if t.seq != seq {
		*t = trouble{seq: seq, since: now}
	}
	t.failures++
	if errors.Is(failure, errTooSlow) {
		t.timeouts++
	}
}

func (t *trouble) blamesTheChange(failure error, now time.Time) bool {
	const mostFailures, mostTimeouts, longestLockWait = 5, 2, 30 * time.Second
	// The stay's later changes would most likely meet the same lock.
	if postgres.IsLocked(failure) {
		return now.Sub(t.since) >= longestLockWait
	}
	return problem.FaultOf(failure).Permanent || t.failures >= mostFailures || t.timeouts >= mostTimeouts
}

// outcome is how a suspect's turn ended.
type outcome int

const (
	caughtUp outcome = iota
	hasMore
	failedAgain
)

type suspects struct {
	mu     sync.Mutex
	byStay map[uuid.UUID]*suspect
}

func (s *suspects) add(cause context.Context, stay uuid.UUID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byStay[stay] == nil {
		s.byStay[stay] = &suspect{stay: stay, cause: context.WithoutCancel(cause)}
	}
	s.byStay[stay].isDue = true
}

func (s *suspects) has(stay uuid.UUID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byStay[stay] != nil
}

// divert makes the suspects among the wakes due, and returns the rest.
func (s *suspects) divert(wakes map[uuid.UUID]Wake) map[uuid.UUID]Wake {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.byStay) == 0 {
		return wakes
	}
	rest := maps.Clone(wakes)
	for id := range wakes {
		if found := s.byStay[id]; found != nil {
			found.isDue = true
			delete(rest, id)
		}
	}
	return rest
}

// take gives the due suspect that has waited longest, or nil. One that has yet to have a turn comes first.
func (s *suspects) take(now time.Time) (next *suspect) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, candidate := range s.byStay {
		switch {
		case candidate.isTaken, candidate.notBefore.After(now):
		case !candidate.isDue && now.Sub(candidate.notBefore) > rememberParked:
			delete(s.byStay, id)
		case candidate.isDue && (next == nil || candidate.notBefore.Before(next.notBefore)):
			next = candidate
		}
	}
	if next != nil {
		next.isTaken = true
		next.isDue = false
	}
	return next
}

func (s *suspects) putBack(taken *suspect, how outcome, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken.isTaken = false
	taken.notBefore = now
	switch how {
	case failedAgain:
		taken.isDue = true
		taken.notBefore = now.Add(suspectPause)
	case hasMore:
		taken.isDue = true
	case caughtUp:
		if !taken.isDue && !taken.trouble.isParked {
			delete(s.byStay, taken.stay)
		}
		taken.trouble = trouble{}
	}
}
