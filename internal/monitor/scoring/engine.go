// Package scoring runs one scorer against Postgres. An event only wakes it: it
// reads the facts that it has not yet applied, and stores scores, alerts and
// its new position in one transaction, so that a replayed event does nothing.
package scoring

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/hashicorp/golang-lru/v2/expirable"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/scoring/scoringdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

const (
	// cachedStays bounds memory. A stay that falls out is rebuilt from its recent readings.
	cachedStays = 20_000
	// cacheTTL outlasts the longest wait between rounds, and lets ended stays go.
	cacheTTL = 13 * time.Hour
	// changesPerTransaction bounds the work of one transaction, however far behind a stay is.
	changesPerTransaction = 2_000
	// uncachedPerTransaction bounds it after a restart, when every stay needs days of readings.
	uncachedPerTransaction = 8
)

// Wake says that an encounter has reached a sequence number.
type Wake struct {
	Seq int64
	// Cause carries the trace of the event, for the events that follow from it.
	Cause context.Context //nolint:containedctx // One batch serves many requests.
}

// Update is what one transaction made of one encounter.
type Update struct {
	Wake
	EncounterID uuid.UUID
	// The changes after PreviousSeq, up to and including Seq, are being applied.
	PreviousSeq int64
	// Added are the scorer's readings among those changes.
	Added []*clinical.Reading
	// Assessments are every one from the earliest clinical time that the changes touch.
	Assessments []rules.Assessment

	cached *cachedStay
	// from is that earliest time; zero if the changes touch nothing that the scorer reads.
	from time.Time
	// revisedFrom is set when a change did more than add readings.
	revisedFrom *time.Time
	// exposedFrom is as far back as the revisions can have made an older reading the latest.
	exposedFrom time.Time
	// endedMeasures had a reading amended or withdrawn. revisesPatient says that the settings or the age changed.
	endedMeasures  []clinical.Measure
	revisesPatient bool
	// recheckAt is when a monitor's value that has not been triaged starts to count.
	recheckAt *time.Time
	// alertsToReview may have lost their grounds.
	alertsToReview []uuid.UUID
	recalculated   bool
}

// Touched reports whether the changes added a reading at a clinical time, or revised the chart from exactly then.
func (u *Update) Touched(at time.Time) bool {
	return u.revisedFrom != nil && u.revisedFrom.Equal(at) || slices.ContainsFunc(u.Added, func(r *clinical.Reading) bool { return r.At.Equal(at) })
}

// Revised reports whether a change did more than add readings: it ended one, or altered the settings.
func (u *Update) Revised() bool { return u.revisedFrom != nil }

// RevisedAt reports whether such a change reaches back to a clinical time.
func (u *Update) RevisedAt(at time.Time) bool { return u.Revised() && !u.revisedFrom.After(at) }

// Effect is further work for a scorer's transaction. It runs after the alerts are saved.
type Effect func(ctx context.Context, tx *postgres.Tx, updates []*Update) error

// Engine is one scorer at work.
type Engine struct {
	db       *postgres.DB
	alerts   *triage.Policy
	scorer   rules.Scorer
	effects  []Effect
	measures []string
	cache    *expirable.LRU[uuid.UUID, *cachedStay]
}

// NewEngine is safe for concurrent use, in one process or several.
func NewEngine(database *postgres.DB, alerts *triage.Policy, scorer rules.Scorer, effects ...Effect) *Engine {
	engine := &Engine{db: database, alerts: alerts, scorer: scorer, effects: effects}
	engine.cache = expirable.NewLRU[uuid.UUID, *cachedStay](cachedStays, nil, cacheTTL)
	for measure := range scorer.Lookback {
		engine.measures = append(engine.measures, string(measure))
	}
	return engine
}

// CatchUp applies each encounter's changes up to its wake, and returns the encounters that do not exist.
func (e *Engine) CatchUp(ctx context.Context, wakes map[uuid.UUID]Wake) (unknown []uuid.UUID, err error) {
	var behind, uncached []uuid.UUID
	for id := range wakes {
		if e.cache.Contains(id) {
			behind = append(behind, id)
		} else {
			uncached = append(uncached, id)
		}
	}
	if len(uncached) > uncachedPerTransaction {
		// A flood of events for encounters that do not exist must not cost a transaction for every few.
		existing, err := scoringdb.New(e.db).ExistingEncounters(ctx, uncached)
		if err != nil {
			return nil, fmt.Errorf("%s: look up encounters: %w", e.scorer.Name, err)
		}
		unknown = slices.DeleteFunc(uncached, func(id uuid.UUID) bool { return slices.Contains(existing, id) })
		uncached = existing
	}
	for len(behind)+len(uncached) > 0 {
		joining := min(len(uncached), uncachedPerTransaction)
		stays := slices.Concat(behind, uncached[:joining])
		uncached = uncached[joining:]
		cursors, err := e.step(ctx, stays, wakes)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", e.scorer.Name, err)
		}
		behind = nil
		for _, id := range stays {
			cursor, exists := cursors[id]
			if !exists {
				unknown = append(unknown, id)
			} else if cursor.AppliedSeq < cursor.TargetSeq {
				behind = append(behind, id)
			}
		}
	}
	return unknown, nil
}

// step is one transaction. It returns where it left each encounter that exists.
func (e *Engine) step(ctx context.Context, ids []uuid.UUID, wakes map[uuid.UUID]Wake) (map[uuid.UUID]scoringdb.AdvanceCursorsRow, error) {
	var updates []*Update
	var cursors []scoringdb.AdvanceCursorsRow
	err := e.db.InTx(ctx, func(tx *postgres.Tx) (err error) {
		cursors, err = e.advanceCursors(ctx, tx, ids, wakes)
		if err != nil {
			return err
		}
		updates, err = e.apply(ctx, tx, cursors, wakes)
		return err
	})
	if err != nil {
		return nil, err
	}
	// Only now: after a rollback, a tracker that had moved on would be ahead of its cursor.
	for _, update := range updates {
		e.putCached(update)
	}
	byID := make(map[uuid.UUID]scoringdb.AdvanceCursorsRow, len(cursors))
	for _, cursor := range cursors {
		byID[cursor.EncounterID] = cursor
	}
	return byID, nil
}

func (e *Engine) putCached(update *Update) {
	cached := cmp.Or(update.cached, &cachedStay{})
	cached.seq = update.Seq
	e.cache.Add(update.EncounterID, cached)
}

// takeCached is nil unless the stay is cached as of a change: another member may have worked on it since.
func (e *Engine) takeCached(id uuid.UUID, seq int64) *cachedStay {
	cached, found := e.cache.Peek(id)
	if !found {
		return nil
	}
	taken := e.cache.Remove(id)
	if !taken || cached.seq != seq {
		return nil
	}
	return cached
}

func (e *Engine) advanceCursors(ctx context.Context, tx *postgres.Tx, ids []uuid.UUID, wakes map[uuid.UUID]Wake) ([]scoringdb.AdvanceCursorsRow, error) {
	query := scoringdb.AdvanceCursorsParams{Scorer: e.scorer.Name, EncounterIds: ids, Stride: int64(max(changesPerTransaction/len(ids), 1))}
	for _, id := range ids {
		query.Seqs = append(query.Seqs, wakes[id].Seq)
	}
	cursors, err := scoringdb.New(tx).AdvanceCursors(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("advance cursors: %w", err)
	}
	return cursors, nil
}

func (e *Engine) apply(ctx context.Context, tx *postgres.Tx, cursors []scoringdb.AdvanceCursorsRow, wakes map[uuid.UUID]Wake) ([]*Update, error) {
	var updates, revised []*Update
	for _, cursor := range cursors {
		if cursor.AppliedSeq == cursor.PreviousSeq {
			continue
		}
		update := &Update{
			EncounterID: cursor.EncounterID, PreviousSeq: cursor.PreviousSeq, Wake: Wake{Seq: cursor.AppliedSeq, Cause: wakes[cursor.EncounterID].Cause},
			recheckAt: cursor.RecheckAt, cached: e.takeCached(cursor.EncounterID, cursor.PreviousSeq),
		}
		updates = append(updates, update)
		if cursor.Revised {
			revised = append(revised, update)
		}
	}
	if len(updates) == 0 {
		return nil, nil
	}
	if err := e.loadAdded(ctx, tx, updates); err != nil {
		return nil, fmt.Errorf("read new readings: %w", err)
	}
	if err := e.loadRevisions(ctx, tx, revised); err != nil {
		return nil, fmt.Errorf("read revisions: %w", err)
	}
	if err := e.assess(ctx, tx, updates); err != nil {
		return nil, fmt.Errorf("read history: %w", err)
	}
	if err := e.saveScores(ctx, tx, updates); err != nil {
		return nil, fmt.Errorf("save scores: %w", err)
	}
	if err := e.scheduleRechecks(ctx, tx, updates); err != nil {
		return nil, fmt.Errorf("schedule rechecks: %w", err)
	}
	return updates, e.act(ctx, tx, updates)
}

// act raises the alerts of the updates' assessments, and runs the effects.
func (e *Engine) act(ctx context.Context, tx *postgres.Tx, updates []*Update) error {
	if err := e.triage(ctx, tx, updates); err != nil {
		return err
	}
	for _, effect := range e.effects {
		if err := effect(ctx, tx, updates); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) saveScores(ctx context.Context, tx *postgres.Tx, updates []*Update) error {
	if len(e.scorer.Scores) == 0 {
		return nil
	}
	var stale scoringdb.DeleteScoresSinceParams
	for _, name := range e.scorer.Scores {
		stale.Names = append(stale.Names, string(name))
	}
	var rows []scoringdb.InsertScoresParams
	for _, update := range updates {
		if update.recalculated {
			stale.EncounterIds = append(stale.EncounterIds, update.EncounterID)
			stale.Since = append(stale.Since, update.assessedFrom())
		}
		for _, assessment := range update.Assessments {
			if score := assessment.Score; score != nil {
				rows = append(rows, scoringdb.InsertScoresParams{
					EncounterID: update.EncounterID, Name: score.Name, At: score.At, Total: score.Total, Complete: score.Complete, Detail: *score,
				})
			}
		}
	}
	if len(stale.EncounterIds) > 0 {
		if err := scoringdb.New(tx.Later).DeleteScoresSince(ctx, stale); err != nil {
			return err
		}
	}
	if len(rows) == 0 {
		return nil
	}
	_, err := scoringdb.New(tx.Later).InsertScores(ctx, rows)
	return err
}
