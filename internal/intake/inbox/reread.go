package inbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/notation"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// After a change of mapping, the sender's stored messages are searched for the code, newest first. Each result that is
// found is worked out afresh from all its versions, and the chart is made to agree. Doing that twice changes nothing.

// phase is how far a change has come. The values are stored.
type phase string

const (
	waiting    phase = "waiting"
	searching  phase = "searching"
	catchingUp phase = "catching_up"
	searched   phase = "searched"
	done       phase = "done"
)

// mentionsPerStep bounds how long a patient's record is locked.
const mentionsPerStep = 10

// Tally counts what reading again does to a chart.
type Tally struct {
	Charted   int `json:"charted" doc:"Readings put on a chart."`
	Amended   int `json:"amended"`
	Withdrawn int `json:"withdrawn"`
	Held      int `json:"held" doc:"Results that cannot be charted under this mapping."`
	Overruled int `json:"overruled" doc:"Results that stay as a clinician amended or withdrew them."`
}

func (t *Tally) add(other Tally) {
	t.Charted += other.Charted
	t.Amended += other.Amended
	t.Withdrawn += other.Withdrawn
	t.Held += other.Held
	t.Overruled += other.Overruled
}

// Progress is what has been done about a change. It is stored as JSON.
type Progress struct {
	Tally
	Messages  int        `json:"messages" doc:"How many of the sender's messages have been searched."`
	Reached   *time.Time `json:"reached,omitempty" doc:"When the oldest of those came."`
	KeptSince *time.Time `json:"kept_since,omitempty" doc:"Any older message that was not held has been pruned, and its results stay as they were."`
	Failed    int        `json:"failed" doc:"Messages that could not be read again. The log has their ids."`
	// Older is counted at the end.
	Older []OlderReadings `json:"older_readings,omitempty" doc:"Up to 100 stays under way whose readings may have come by this code, in messages since pruned."`
}

// OlderReadings are those of one stay that could not be read again.
type OlderReadings struct {
	EncounterID uuid.UUID `json:"encounter_id"`
	Readings    int64     `json:"readings" doc:"At most 1,000 are counted."`
}

// Change is the latest change to a code's mapping.
type Change struct {
	SenderCode
	ID       int64
	By       string
	At       time.Time
	Progress Progress

	phase phase
	// mappings are all that the code has had.
	mappings           []terminology.Mapping
	newest, searchFrom uuid.UUID
	// policyAppliedAt is nil for an operator's change.
	policyAppliedAt *time.Time
}

// IsDone says that every result which could be read again has been.
func (c Change) IsDone() bool { return c.phase == done }

func changeOf(row models.CodeChange) (*Change, error) {
	change := &Change{
		SenderCode: SenderCode{Sender: row.Sender, Code: terminology.Code{System: terminology.System(row.System), Code: row.Code}},
		ID:         row.ID, By: row.ChangedBy, At: row.ChangedAt, phase: phase(row.State), newest: row.Newest, searchFrom: row.SearchFrom,
		policyAppliedAt: row.PolicyAppliedAt,
	}
	if err := json.Unmarshal(row.Mappings, &change.mappings); err != nil {
		return nil, fmt.Errorf("decode a code's mappings: %w", err)
	}
	if err := json.Unmarshal(row.Progress, &change.Progress); err != nil {
		return nil, fmt.Errorf("decode a change's progress: %w", err)
	}
	return change, nil
}

// ListChanges gives the latest change to each code, newest first.
func ListChanges(ctx context.Context, db postgres.Querier, query intakedb.ListCodeChangesParams) ([]*Change, error) {
	rows, err := intakedb.New(db).ListCodeChanges(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("list the changes of mapping: %w", err)
	}
	changes := make([]*Change, len(rows))
	for n, row := range rows {
		changes[n], err = changeOf(row)
		if err != nil {
			return nil, err
		}
	}
	return changes, nil
}

func (c *Change) save(ctx context.Context, tx *postgres.Tx) error {
	mappings, _ := json.Marshal(c.mappings) // both are plain data
	progress, _ := json.Marshal(c.Progress)
	return intakedb.New(tx.Later).SaveCodeChange(ctx, intakedb.SaveCodeChangeParams{
		ID: c.ID, Mappings: mappings, State: string(c.phase), Newest: c.newest, SearchFrom: c.searchFrom, Progress: progress, SteppedAt: tx.Now,
	})
}

// Reread works on the changes of mapping in turn, until it can take none further.
func (i Inbox) Reread(ctx context.Context) error {
	ctx = postgres.WithoutWaiting(ctx)
	for {
		start := time.Now()
		hasMoved, err := i.RereadOnce(ctx)
		if err != nil || !hasMoved {
			return err
		}
		// Resting for as long leaves live messages their share of Postgres.
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(time.Since(start), time.Second)):
		}
	}
}

// RereadOnce takes one step, which is one transaction, for each change. One that fails does not hold up the others.
func (i Inbox) RereadOnce(ctx context.Context) (hasMoved bool, err error) {
	hasMoved, err = i.checkUnknownCodes(ctx)
	failures := []error{err}
	running, err := intakedb.New(i.DB).RunningCodeChanges(ctx)
	if err != nil {
		return false, fmt.Errorf("list the changes of mapping: %w", err)
	}
	// Another process may have started one under a policy that this one has yet to load.
	if len(running) > 0 {
		if err := i.Intake.Policy.Refresh(ctx, i.DB); err != nil {
			return false, err
		}
	}
	for _, change := range running {
		moved, err := i.advance(ctx, change)
		hasMoved = hasMoved || moved
		failures = append(failures, err)
	}
	return hasMoved, errors.Join(failures...)
}

func (i Inbox) advance(ctx context.Context, running intakedb.RunningCodeChangesRow) (hasMoved bool, err error) {
	if phase(running.State) == waiting {
		if err := i.awaitCodeReaders(ctx, running.ChangedAt); err != nil {
			return false, err
		}
	}
	var due []models.CodeMention
	err = i.withChange(ctx, running, func(r *rereading) (err error) {
		due, err = intakedb.New(r.tx).DueCodeMentions(ctx, intakedb.DueCodeMentionsParams{ChangeID: r.ID, Now: r.tx.Now, RowLimit: mentionsPerStep})
		if err != nil {
			return fmt.Errorf("list the results to read again: %w", err)
		}
		// What an earlier change left waits for the newest messages to be searched, which may have later versions.
		if len(due) == 0 || r.phase == waiting {
			due = nil
			hasMoved, err = r.moveOn(ctx)
			return err
		}
		hasMoved = true
		return r.revise(ctx, due)
	})
	if err == nil || len(due) == 0 {
		return hasMoved, err
	}
	return true, i.getPast(ctx, running, due, err)
}

// getPast keeps a patient who is locked, or a message that fails, from holding up the rest.
func (i Inbox) getPast(ctx context.Context, running intakedb.RunningCodeChangesRow, due []models.CodeMention, failure error) error {
	switch {
	case ctx.Err() != nil, postgres.IsOutage(failure):
		return failure
	case postgres.IsLocked(failure):
		later := intakedb.PostponeCodeMentionsParams{ChangeID: running.ID, Patient: due[0].Patient, Until: postgres.Now().Add(DueInterval)}
		return intakedb.New(i.DB).PostponeCodeMentions(ctx, later)
	}
	for _, mention := range due {
		alone := []models.CodeMention{mention}
		err := i.withChange(ctx, running, func(r *rereading) error { return r.revise(ctx, alone) })
		if ctx.Err() != nil || postgres.IsOutage(err) || postgres.IsLocked(err) {
			return err
		}
		if err == nil {
			continue
		}
		slog.Error("a message could not be read again", "message", mention.MessageID, "error", err)
		err = i.withChange(ctx, running, func(r *rereading) error {
			r.Progress.Failed++
			return r.settleMentions(ctx, alone)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// withChange does nothing if another process has the change, or if the mapping has changed again.
func (i Inbox) withChange(ctx context.Context, running intakedb.RunningCodeChangesRow, work func(*rereading) error) error {
	return i.DB.InTx(ctx, func(tx *postgres.Tx) error {
		row, err := intakedb.New(tx).TakeCodeChange(ctx, intakedb.TakeCodeChangeParams{ID: running.ID, ChangedAt: running.ChangedAt})
		if postgres.IsNoRows(err) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("take change %d: %w", running.ID, err)
		}
		change, err := changeOf(row)
		if err != nil {
			return err
		}
		r, err := i.newRereading(ctx, tx, change)
		if err != nil {
			return err
		}
		if err := work(r); err != nil {
			return err
		}
		return change.save(ctx, tx)
	})
}

// awaitCodeReaders lets the messages that are being read under the old mapping commit, so that the search finds them.
// It gives up in the end, since a backup holds the same lock for hours.
func (i Inbox) awaitCodeReaders(ctx context.Context, changedAt time.Time) error {
	const longest, pause = 30 * time.Second, 20 * time.Millisecond
	readers, err := intakedb.New(i.DB).CodeReaders(ctx)
	for err == nil && len(readers) > 0 && time.Since(changedAt) < longest {
		time.Sleep(pause)
		var still []string
		still, err = intakedb.New(i.DB).CodeReaders(ctx)
		readers = slices.DeleteFunc(readers, func(reader string) bool { return !slices.Contains(still, reader) })
	}
	if err != nil {
		return fmt.Errorf("wait for the messages under way: %w", err)
	}
	return nil
}

// moveOn is the step for when no result is due.
func (r *rereading) moveOn(ctx context.Context) (bool, error) {
	if r.phase == searched {
		return r.finish(ctx)
	}
	if r.phase == waiting {
		r.phase = searching
		oldest, err := intakedb.New(r.tx).OldestAppliedMessage(ctx, r.Sender)
		if postgres.IsNoRows(err) {
			oldest = r.At
		} else if err != nil {
			return false, fmt.Errorf("find the sender's oldest message: %w", err)
		}
		r.Progress.KeptSince = &oldest
	}
	return true, r.search(ctx)
}

// search notes which of the next messages have the code.
func (r *rereading) search(ctx context.Context) error {
	query := intakedb.MessagesOfSenderParams{Before: r.searchFrom}
	if r.phase == catchingUp {
		query.After = r.newest
	}
	messages, err := r.nextMessages(ctx, query)
	if err != nil {
		return err
	}
	if len(messages) == 0 {
		r.endSearch()
		return nil
	}
	last := messages[len(messages)-1]
	r.searchFrom = last.ID
	r.Progress.Messages += len(messages)
	if r.newest == uuid.Max {
		r.newest = messages[0].ID
	}
	if r.phase == searching {
		r.Progress.Reached = &last.ReceivedAt
	}
	statements, err := r.statementsAmong(ctx, messages)
	if err != nil {
		return err
	}
	for _, s := range statements {
		err := intakedb.New(r.tx.Later).AddCodeMention(ctx, intakedb.AddCodeMentionParams{
			ChangeID: r.ID, Patient: s.patient, Family: s.family, MessageID: s.source.ID, At: s.at(), Shared: append([]string{}, s.shared...), DueAt: &r.tx.Now,
		})
		if err != nil {
			return fmt.Errorf("note a result to read again: %w", err)
		}
	}
	return nil
}

// endSearch goes on to the messages that came meanwhile. One may have withdrawn a result before that was charted.
func (r *rereading) endSearch() {
	r.searchFrom = uuid.Max
	if r.phase == searching {
		r.phase = catchingUp
	} else {
		r.phase = searched
	}
}

func (r *rereading) finish(ctx context.Context) (bool, error) {
	const deletedPerStep = 5000
	queries := intakedb.New(r.tx)
	isPostponed, err := queries.HasDueCodeMentions(ctx, r.ID)
	if err != nil || isPostponed {
		return false, err
	}
	deleted, err := queries.DeleteSomeCodeMentions(ctx, intakedb.DeleteSomeCodeMentionsParams{ChangeID: r.ID, RowLimit: deletedPerStep})
	if err != nil || deleted == deletedPerStep {
		return true, err
	}
	if err := r.countOlderReadings(ctx); err != nil {
		return false, err
	}
	r.phase = done
	tally, _ := json.Marshal(r.Progress) // it is plain data
	r.tx.Audit(ctx, postgres.Entry{By: auth.Vigil, Action: "code.reread", Detail: fmt.Sprintf("%s %s", r.SenderCode, tally)})
	if r.policyAppliedAt != nil {
		return true, queries.ForgetCodeUnlessAwaited(ctx, intakedb.ForgetCodeUnlessAwaitedParams{
			Sender: r.Sender, System: string(r.Code.System), Code: r.Code.Code, Awaited: string(awaitsCode(r.Sender, r.Code)),
		})
	}
	if r.inForce.find(r.Code) == nil {
		return true, nil
	}
	// Whatever still waits for the code could not be placed, and running it says why.
	return true, intake.ReleaseHeld(ctx, r.tx, awaitsCode(r.Sender, r.Code))
}

// countOlderReadings can only guess, since a reading does not record its code.
func (r *rereading) countOlderReadings(ctx context.Context) error {
	standard, _ := terminology.Lookup(r.Code)
	meanings := []terminology.Meaning{standard}
	current := describe(r.inForce.find(r.Code))
	if r.inForce.find(r.Code) == nil {
		meanings = nil
	}
	for _, mapping := range r.mappings {
		if describe(&mapping) != current {
			meanings = append(meanings, mapping.Meaning())
		}
	}
	query := intakedb.CountOlderReadingsParams{Sender: r.Sender, Before: *r.Progress.KeptSince}
	for _, meaning := range meanings {
		if meaning.Measure == "" {
			continue
		}
		for _, measure := range notation.Reach(meaning.Measure) {
			query.Measures = append(query.Measures, string(measure))
		}
	}
	if len(query.Measures) == 0 {
		return nil
	}
	stays, err := intakedb.New(r.tx).CountOlderReadings(ctx, query)
	if err != nil {
		return fmt.Errorf("count the readings whose messages are pruned: %w", err)
	}
	for _, stay := range stays {
		r.Progress.Older = append(r.Progress.Older, OlderReadings{EncounterID: stay.ID, Readings: stay.Readings})
	}
	return nil
}
