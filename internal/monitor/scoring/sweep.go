package scoring

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/scoring/scoringdb"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

// RuleStuck is the operator's alert that a stay's scoring makes no progress.
const RuleStuck clinical.Rule = "scoring_stuck"

const (
	// sweepInterval is also how long a change is left to its event: it must be behind at two sweeps running.
	sweepInterval = 2 * time.Second
	// lateResultsFor is how long a stay that has ended is looked at by every sweep.
	lateResultsFor = 7 * 24 * time.Hour
	// walkedPerSweep bounds the cost of going round all the other stays.
	walkedPerSweep = 1000
	stuckAfter     = time.Minute
	staysPerCall   = 100
)

var lateStays = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "vigil_backstop_scorings_total", Help: "Times that a stay was scored straight from Postgres, as its event was late or lost.",
}, []string{"scorer"})

// Sweep finds, from Postgres alone, the stays whose events have not reached a scorer. Any number may run at once.
type Sweep struct {
	DB      *postgres.DB
	Policy  *policies.Live
	Engines []*Engine

	// behind is what the last sweep found.
	behind map[uuid.UUID]lag
	// walkedTo is where the round of all stays, newest first, has got to.
	walkedTo uuid.UUID
	// isClear says that the operator's alert is known not to be open.
	isClear bool
}

type lag struct {
	scoringdb.StaysBehindRow
	// since is when the slowest scorer was first seen where it is.
	since time.Time
}

// lateWork is what a sweep asks of one engine.
type lateWork struct{ live, backfill map[uuid.UUID]Wake }

// Run sweeps until ctx ends.
func (s *Sweep) Run(ctx context.Context) {
	ticker.Every(ctx, "sweep for unscored stays", sweepInterval, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, aloneLimit)
		defer cancel()
		return s.Once(ctx, postgres.Now())
	})
}

// Once hands each engine the stays that it has not caught up with since the last call. Engine.Run does the work.
func (s *Sweep) Once(ctx context.Context, now time.Time) error {
	before := s.behind
	// Time for which Postgres was away must not count against a stay.
	s.behind = nil
	rows, err := s.findBehind(ctx, slices.Collect(maps.Keys(before)), now)
	if err != nil {
		return fmt.Errorf("find the stays that are behind: %w", err)
	}
	s.behind = make(map[uuid.UUID]lag, len(rows))
	var late []uuid.UUID
	for _, row := range rows {
		earlier, wasBehind := before[row.ID]
		current := lag{StaysBehindRow: row, since: now}
		if wasBehind && row.AppliedSeq == earlier.AppliedSeq {
			current.since = earlier.since
		}
		s.behind[row.ID] = current
		if row.AppliedSeq < earlier.Seq {
			late = append(late, row.ID)
		}
	}
	if err := s.handOut(ctx, late, before); err != nil {
		return err
	}
	if before == nil {
		return nil
	}
	return s.tellOperator(ctx, now)
}

func (s *Sweep) findBehind(ctx context.Context, known []uuid.UUID, now time.Time) ([]scoringdb.StaysBehindRow, error) {
	query := scoringdb.StaysBehindParams{EndedAfter: now.Add(-lateResultsFor), Others: known}
	for _, engine := range s.Engines {
		query.Scorers = append(query.Scorers, engine.name)
	}
	if len(known) < walkedPerSweep {
		walked, err := s.walkOn(ctx)
		if err != nil {
			return nil, err
		}
		query.Others = append(query.Others, walked...)
	}
	return scoringdb.New(s.DB).StaysBehind(ctx, query)
}

func (s *Sweep) walkOn(ctx context.Context) ([]uuid.UUID, error) {
	if s.walkedTo == uuid.Nil {
		s.walkedTo = uuid.Max
	}
	ids, err := scoringdb.New(s.DB).StaysBefore(ctx, scoringdb.StaysBeforeParams{Before: s.walkedTo, RowLimit: walkedPerSweep})
	if err != nil {
		return nil, err
	}
	s.walkedTo = uuid.Nil
	if len(ids) == walkedPerSweep {
		s.walkedTo = ids[len(ids)-1]
	}
	return ids, nil
}

func (s *Sweep) handOut(ctx context.Context, late []uuid.UUID, before map[uuid.UUID]lag) error {
	if len(late) == 0 {
		return nil
	}
	progress, err := ReadProgress(ctx, s.DB, late...)
	if err != nil {
		return err
	}
	cause := context.WithoutCancel(ctx)
	for _, engine := range s.Engines {
		work := lateWork{live: map[uuid.UUID]Wake{}, backfill: map[uuid.UUID]Wake{}}
		for _, id := range late {
			applied := progress.applied[scorerOfStay{id, engine.name}]
			stay := s.behind[id]
			// One transaction's worth, so that a long import does not keep a collapse waiting.
			wake := Wake{Seq: min(stay.Seq, applied+changesPerTransaction), Cause: cause}
			switch {
			case applied >= before[id].Seq:
			case stay.Backfill:
				work.backfill[id] = wake
			default:
				work.live[id] = wake
			}
		}
		select {
		case engine.late <- work:
		default: // it is busy, and the next sweep will find what is left
		}
	}
	return nil
}

// tellOperator leaves the alert as it is while some stay may yet prove stuck, since another process may have watched it for longer.
func (s *Sweep) tellOperator(ctx context.Context, now time.Time) error {
	var oldest lag
	for _, stay := range s.behind {
		if !stay.Backfill && stay.since.Before(now) && (oldest.since.IsZero() || stay.since.Before(oldest.since)) {
			oldest = stay
		}
	}
	if oldest.since.IsZero() {
		return s.clear(ctx)
	}
	s.isClear = false
	if now.Sub(oldest.since) < stuckAfter {
		return nil
	}
	return alerts.TellOperator(ctx, s.DB, s.Policy, clinical.Finding{
		Rule: RuleStuck, Severity: clinical.Critical, Summary: fmt.Sprintf("The scoring of encounter %s has stood still for a minute", oldest.ID),
		Response: "Its newer readings may not page. Tell the ward, and look for a lock in Postgres and for the encounter in the log.",
	})
}

func (s *Sweep) clear(ctx context.Context) error {
	if s.isClear {
		return nil
	}
	err := alerts.TellOperator(ctx, s.DB, s.Policy, clinical.Finding{Rule: RuleStuck})
	s.isClear = err == nil
	return err
}

func (e *Engine) runLate(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case work := <-e.late:
			if err := e.scoreLate(ctx, work); err != nil && ctx.Err() == nil {
				slog.Warn("will try again", "task", "score from Postgres", "scorer", e.name, "error", err)
			}
		}
	}
}

// scoreLate does all the live stays, and then backfills for a part of the time until the next sweep.
func (e *Engine) scoreLate(ctx context.Context, work lateWork) error {
	for ids := range slices.Chunk(slices.Collect(maps.Keys(work.live)), staysPerCall) {
		if err := e.scoreSome(ctx, ids, work.live); err != nil {
			return err
		}
	}
	started := time.Now()
	for ids := range slices.Chunk(slices.Collect(maps.Keys(work.backfill)), uncachedPerTransaction) {
		if time.Since(started) > sweepInterval/4 {
			break
		}
		if err := e.scoreSome(ctx, ids, work.backfill); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) scoreSome(ctx context.Context, ids []uuid.UUID, all map[uuid.UUID]Wake) error {
	wakes := make(map[uuid.UUID]Wake, len(ids))
	for _, id := range ids {
		wakes[id] = all[id]
	}
	lateStays.WithLabelValues(e.name).Add(float64(len(ids)))
	_, err := e.Score(ctx, wakes)
	return err
}
