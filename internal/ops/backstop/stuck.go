package backstop

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// stuck pages the operator about each stay for which the backstop itself keeps failing at one kind of work. Nil tells nobody.
type stuck struct {
	db     *postgres.DB
	policy *policies.Live
	// what is the work that cannot be done, as in "make a call".
	what     string
	patience time.Duration

	since map[uuid.UUID]time.Time
	told  map[uuid.UUID]bool
}

func newStuck(db *postgres.DB, policy *policies.Live, what string, patience time.Duration) *stuck {
	return &stuck{db: db, policy: policy, what: what, patience: patience, since: map[uuid.UUID]time.Time{}, told: map[uuid.UUID]bool{}}
}

// forget follows a sweep that could not look, since time without Postgres must not count against a stay.
func (s *stuck) forget() {
	if s != nil {
		clear(s.since)
	}
}

// review takes the stays whose work is still undone after a sweep.
func (s *stuck) review(ctx context.Context, undone []uuid.UUID) error {
	if s == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var failures []error
	since := make(map[uuid.UUID]time.Time, len(undone))
	for _, stay := range undone {
		first, isKnown := s.since[stay]
		if !isKnown {
			first = time.Now()
		}
		since[stay] = first
		if time.Since(first) >= s.patience && !s.told[stay] {
			err := alerts.WardNotTold(ctx, s.db, s.policy, stay, s.what)
			s.told[stay] = err == nil
			failures = append(failures, err)
		}
	}
	s.since = since
	for stay := range s.told {
		if slices.Contains(undone, stay) {
			continue
		}
		err := alerts.WardToldAfterAll(ctx, s.db, s.policy, stay, s.what)
		if err == nil {
			delete(s.told, stay)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}
