package bench

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/vigil-health/vigil/internal/platform/ticker"
)

const (
	crisesPerSecond = 2
	// looksPerSecond is out of step with the groups' commits.
	looksPerSecond = 1.7
	// tolerance is the share of what was sent that may pile up anywhere, or be answered late.
	tolerance  = 0.02
	lateAnswer = time.Second
)

// stage is a spell at one rate.
type stage struct {
	sets int
	// inTransit is the events of half a second, which a group may have applied and not committed.
	inTransit int64
	late      atomic.Int64
	backlogs  []Backlog

	mu    sync.Mutex
	pages []time.Duration
}

// every starts work on a schedule that does not wait for earlier work, and so cannot hide a stall.
func every(ctx context.Context, group *errgroup.Group, perSecond float64, count int, work func(n int, due time.Time) error) {
	started := time.Now()
	group.Go(func() error {
		for n := range count {
			due := started.Add(time.Duration(float64(n) / perSecond * float64(time.Second)))
			if time.Until(due) > 0 && !ticker.Sleep(ctx, time.Until(due)) {
				return ctx.Err()
			}
			group.Go(func() error { return work(n, due) })
		}
		return nil
	})
}

func (r *Run) stage(ctx context.Context, readingsPerSecond float64, span time.Duration) (*stage, error) {
	setsPerSecond := readingsPerSecond / setSize
	s := &stage{
		sets:      int(setsPerSecond * span.Seconds()),
		backlogs:  make([]Backlog, int(looksPerSecond*span.Seconds())),
		inTransit: int64(setsPerSecond/2) + 20,
	}
	load, ctx := errgroup.WithContext(ctx)
	every(ctx, load, setsPerSecond, s.sets, func(n int, due time.Time) error {
		_, patient := r.Ward.occupant(r.sent+n, false)
		err := r.Ward.post(ctx, patient, steadySet())
		if time.Since(due) > lateAnswer {
			s.late.Add(1)
		}
		return err
	})
	crises := int(crisesPerSecond * span.Seconds())
	every(ctx, load, crisesPerSecond, crises, func(_ int, due time.Time) error {
		paged, err := r.Ward.crisis(ctx)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.pages = append(s.pages, paged.Sub(due))
		return err
	})
	every(ctx, load, looksPerSecond, len(s.backlogs), func(n int, _ time.Time) (err error) {
		s.backlogs[n], err = r.Backlog(ctx)
		return err
	})
	err := load.Wait()
	r.sent += s.sets + crises
	slices.Sort(s.pages)
	return s, err
}

// shortfall is empty if the rate was sustained. It compares the lowest backlogs of
// the first and last thirds, since a group that flushes in batches rises and falls.
func (s *stage) shortfall() string {
	allowed := int64(tolerance * float64(s.sets))
	if late := s.late.Load(); late > allowed {
		return fmt.Sprintf("%d of %d requests took more than %s", late, s.sets, lateAnswer)
	}
	third := len(s.backlogs) / 3
	lowest := func(backlogs []Backlog, name string) int64 {
		return slices.MinFunc(backlogs, func(a, b Backlog) int { return int(a[name] - b[name]) })[name]
	}
	for _, name := range slices.Sorted(maps.Keys(s.backlogs[0])) {
		growth := lowest(s.backlogs[len(s.backlogs)-third:], name) - lowest(s.backlogs[:third], name)
		if growth > allowed+s.inTransit+Groups[name] {
			return fmt.Sprintf("the lag of %s grew by %d records", name, growth)
		}
	}
	return ""
}

// pageMillis is a percentile, by nearest rank.
func (s *stage) pageMillis(percent int) float64 {
	return float64(s.pages[(len(s.pages)*percent+99)/100-1].Microseconds()) / 1000
}
