// Package scoring runs one scorer against Postgres. An event only wakes it: it
// reads the facts that it has not yet applied, and stores scores, alerts and
// its new position in one transaction, so that a replayed event does nothing.
package scoring

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/hashicorp/golang-lru/v2/expirable"

	"github.com/vigil-health/vigil/internal/monitor/scoring/scoringdb"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/recovery"
)

const (
	// cachedStays bounds memory. A stay that falls out is rebuilt from its recent readings.
	cachedStays = 20_000
	// cacheTTL outlasts the longest wait between rounds, and lets ended stays go.
	cacheTTL = 13 * time.Hour
	// changesPerTransaction bounds the work of one transaction, however far behind a stay is.
	changesPerTransaction = 500
	// uncachedPerTransaction bounds it after a restart, when every stay needs days of readings.
	uncachedPerTransaction = 8
)

// Effect is further work for a scorer's transaction. It runs after the alerts are saved.
type Effect func(ctx context.Context, tx *postgres.Tx, updates []*Update) error

// Shared is what all of a process's engines have in common.
type Shared struct {
	DB     *postgres.DB
	Recent *RecentSets
	Policy *policies.Live
	// Cases takes the changes that are parked.
	Cases recovery.Cases
}

// Engine is one scorer at work.
type Engine struct {
	Shared
	name       string
	latest     atomic.Pointer[Edition]
	effects    []Effect
	cache      *expirable.LRU[uuid.UUID, *cachedStay]
	rescorings rescorings
	suspects   suspects
	late       chan lateWork
}

// NewEngine is safe for concurrent use, in one process or several. Some process must Run one for the scorer.
func NewEngine(shared Shared, scorer string, effects ...Effect) *Engine {
	return &Engine{
		Shared: shared, name: scorer, effects: effects,
		cache:      expirable.NewLRU[uuid.UUID, *cachedStay](cachedStays, nil, cacheTTL),
		rescorings: rescorings{byStay: map[uuid.UUID]*rescoring{}, arrived: make(chan struct{}, 1)},
		suspects:   suspects{byStay: map[uuid.UUID]*suspect{}},
		late:       make(chan lateWork, 1),
	}
}

// CatchUp applies each encounter's changes up to its wake, and returns the encounters that do not exist. Each of its
// transactions may take as long as limit. Changes that need more than a stretch of history are left, durably, for Rescore.
func (e *Engine) CatchUp(ctx context.Context, wakes map[uuid.UUID]Wake, limit time.Duration) (unknown []uuid.UUID, err error) {
	for {
		unknown, err = e.catchUp(ctx, wakes, limit)
		if !errors.Is(err, errNewPolicy) {
			return unknown, err
		}
		if err := e.Policy.Refresh(ctx, e.DB); err != nil {
			return nil, err
		}
	}
}

func (e *Engine) catchUp(ctx context.Context, wakes map[uuid.UUID]Wake, limit time.Duration) (unknown []uuid.UUID, err error) {
	edition := e.edition()
	var cached, unsure []uuid.UUID
	for id := range wakes {
		if e.cache.Contains(id) {
			cached = append(cached, id)
		} else {
			unsure = append(unsure, id)
		}
	}
	unmoved, err := e.advance(ctx, edition, cached, wakes, limit)
	if err != nil {
		return nil, err
	}
	// A cursor that did not move may be one that a failover has lost.
	unsure = append(unsure, unmoved...)
	if len(unsure) == 0 {
		return nil, nil
	}
	cursors, err := e.startCursors(ctx, unsure, limit)
	if err != nil {
		return nil, err
	}
	var existing, behind []uuid.UUID
	for _, cursor := range cursors {
		existing = append(existing, cursor.ID)
		if cursor.AppliedSeq < wakes[cursor.ID].Seq {
			behind = append(behind, cursor.ID)
		}
	}
	for few := range slices.Chunk(behind, uncachedPerTransaction) {
		if _, err := e.advance(ctx, edition, few, wakes, limit); err != nil {
			return nil, err
		}
	}
	return without(unsure, existing), nil
}

func (e *Engine) startCursors(ctx context.Context, ids []uuid.UUID, limit time.Duration) ([]scoringdb.StartCursorsRow, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	cursors, err := scoringdb.New(e.DB).StartCursors(ctx, scoringdb.StartCursorsParams{Scorer: e.name, Ids: ids})
	if err != nil {
		return nil, fmt.Errorf("%s: look up encounters: %w", e.name, err)
	}
	return cursors, nil
}

func without(ids, others []uuid.UUID) []uuid.UUID {
	isOther := make(map[uuid.UUID]bool, len(others))
	for _, id := range others {
		isOther[id] = true
	}
	return slices.DeleteFunc(slices.Clone(ids), func(id uuid.UUID) bool { return isOther[id] })
}

// advance takes as many transactions as the stays need. It returns those whose cursors did not move.
func (e *Engine) advance(ctx context.Context, edition *Edition, ids []uuid.UUID, wakes map[uuid.UUID]Wake, limit time.Duration) ([]uuid.UUID, error) {
	var moved []uuid.UUID
	behind := ids
	for len(behind) > 0 {
		updates, err := e.step(ctx, edition, behind, wakes, limit)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", e.name, err)
		}
		stride := strideFor(behind)
		behind = nil
		for _, update := range updates {
			moved = append(moved, update.EncounterID)
			mayHaveMore := update.Seq == update.PreviousSeq+stride && update.Seq < wakes[update.EncounterID].Seq
			if update.isAssessed() && mayHaveMore {
				behind = append(behind, update.EncounterID)
			}
		}
	}
	return without(ids, moved), nil
}

// step is one transaction.
func (e *Engine) step(ctx context.Context, edition *Edition, ids []uuid.UUID, wakes map[uuid.UUID]Wake, limit time.Duration) (updates []*Update, err error) {
	err = e.inTx(ctx, limit, func(ctx context.Context, tx *postgres.Tx, _ func()) error {
		cursors, err := e.advanceCursors(ctx, tx, edition, ids, wakes)
		if err != nil {
			return err
		}
		updates, err = e.apply(ctx, tx, edition, cursors, wakes)
		return err
	})
	if err != nil {
		return nil, err
	}
	// Only now: after a rollback, a tracker that had moved on would be ahead of its cursor.
	for _, update := range updates {
		if update.isAssessed() {
			e.putCached(update)
		} else {
			e.handOver(update)
		}
	}
	return updates, nil
}

func (e *Engine) putCached(update *Update) {
	cached := cmp.Or(update.cached, &cachedStay{})
	cached.position = position{update.Seq, update.generation}
	cached.policy = update.Policy
	e.cache.Add(update.EncounterID, cached)
}

// newUpdate starts from a cursor that the transaction has locked.
func (e *Engine) newUpdate(edition *Edition, id uuid.UUID, from position, to Wake, recheckAt *time.Time) *Update {
	return &Update{
		Edition: edition, EncounterID: id, PreviousSeq: from.seq, generation: from.generation, Wake: to, recheckAt: recheckAt,
		before: e.takeCached(id, from, edition.Policy),
	}
}

// takeCached is nil unless the stay is cached as of a position, and under a policy: another member may have worked on it since.
func (e *Engine) takeCached(id uuid.UUID, at position, under *policy.Policy) *cachedStay {
	cached, found := e.cache.Peek(id)
	if !found {
		return nil
	}
	taken := e.cache.Remove(id)
	if !taken || cached.position != at || cached.policy != under {
		return nil
	}
	return cached
}

// strideFor is how many changes of each stay one transaction may apply.
func strideFor(ids []uuid.UUID) int64 { return int64(max(changesPerTransaction/len(ids), 1)) }

func (e *Engine) advanceCursors(ctx context.Context, tx *postgres.Tx, edition *Edition, ids []uuid.UUID, wakes map[uuid.UUID]Wake) ([]scoringdb.AdvanceCursorsRow, error) {
	query := scoringdb.AdvanceCursorsParams{Scorer: e.name, EncounterIds: ids, Stride: strideFor(ids), ByWard: edition.Policy.Rules.VariesByWard()}
	for _, id := range ids {
		query.Seqs = append(query.Seqs, wakes[id].Seq)
	}
	cursors, err := scoringdb.New(tx).AdvanceCursors(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("advance cursors: %w", err)
	}
	if len(cursors) > 0 && (!e.Policy.HasSeen(cursors[0].PolicyVersion) || e.Policy.Current() != edition.Policy) {
		return nil, errNewPolicy
	}
	return slices.DeleteFunc(cursors, func(cursor scoringdb.AdvanceCursorsRow) bool { return cursor.AppliedSeq == cursor.PreviousSeq }), nil
}

func (e *Engine) apply(ctx context.Context, tx *postgres.Tx, edition *Edition, cursors []scoringdb.AdvanceCursorsRow, wakes map[uuid.UUID]Wake) ([]*Update, error) {
	var updates, revised, assessed []*Update
	for _, cursor := range cursors {
		to := Wake{Seq: cursor.AppliedSeq, Cause: wakes[cursor.EncounterID].Cause}
		update := e.newUpdate(edition, cursor.EncounterID, position{cursor.PreviousSeq, cursor.Generation}, to, cursor.RecheckAt)
		update.noReceivers = !cursor.HasReceivers
		updates = append(updates, update)
		if cursor.Revised || cursor.Moved {
			revised = append(revised, update)
		}
	}
	if err := e.begin(ctx, tx, updates, revised); err != nil {
		return nil, err
	}
	for _, update := range updates {
		if update.isAssessed() {
			assessed = append(assessed, update)
		} else if err := e.putOff(ctx, tx, update); err != nil {
			return nil, err
		}
	}
	if err := e.saveScores(ctx, tx, assessed); err != nil {
		return nil, fmt.Errorf("save scores: %w", err)
	}
	return updates, e.conclude(ctx, tx, assessed)
}

// begin reads the updates' changes, and assesses as much as one stretch of each.
func (e *Engine) begin(ctx context.Context, tx *postgres.Tx, updates, revised []*Update) error {
	if err := e.loadChanges(ctx, tx, updates, revised); err != nil {
		return err
	}
	if err := e.assess(ctx, tx, updates); err != nil {
		return fmt.Errorf("read history: %w", err)
	}
	return nil
}

func (e *Engine) loadChanges(ctx context.Context, tx *postgres.Tx, updates, revised []*Update) error {
	ended, err := e.loadRevisions(ctx, tx, revised)
	if err != nil {
		return fmt.Errorf("read revisions: %w", err)
	}
	if err := e.loadAdded(ctx, tx, updates, ended); err != nil {
		return fmt.Errorf("read new readings: %w", err)
	}
	return nil
}

// conclude does all that follows from updates that are wholly assessed.
func (e *Engine) conclude(ctx context.Context, tx *postgres.Tx, updates []*Update) error {
	if len(updates) == 0 {
		return nil
	}
	if err := e.scheduleRechecks(ctx, tx, updates); err != nil {
		return fmt.Errorf("schedule rechecks: %w", err)
	}
	return e.act(ctx, tx, updates)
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
