package inbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// DueInterval is how often RunDue should be called.
const DueInterval = 500 * time.Millisecond

// RunAgain takes from a held or refused message whatever can now be used.
func (i Inbox) RunAgain(ctx context.Context, by auth.Principal, id uuid.UUID) error {
	failure := i.reopen(ctx, by, []uuid.UUID{id}, runAll)
	if failure == nil {
		return nil
	}
	cause := refusal(ctx, failure)
	if cause == nil {
		return failure
	}
	return i.reopen(ctx, by, []uuid.UUID{id}, func(ctx context.Context, unsettled []*delivery) error {
		d := unsettled[0]
		d.note("%v", cause)
		return d.settle(ctx, Status(d.message.Status))
	})
}

// reopen locks some messages, and gives work those that are not applied, if there are any.
func (i Inbox) reopen(ctx context.Context, by auth.Principal, ids []uuid.UUID, work func(context.Context, []*delivery) error) error {
	return i.DB.InTx(ctx, func(tx *postgres.Tx) error {
		b := i.newBatch(tx)
		var unsettled []*delivery
		for _, id := range ids {
			message, err := LockMessage(ctx, tx, id)
			if err != nil {
				return err
			}
			tx.Audit(ctx, postgres.Entry{By: by, Action: "message.rerun", Detail: "message " + id.String()})
			if Status(message.Status) != Applied {
				d := &delivery{batch: b}
				d.resume(message)
				unsettled = append(unsettled, d)
			}
		}
		if len(unsettled) == 0 {
			return nil
		}
		return work(ctx, unsettled)
	})
}

// runAll takes one message, or several Observations.
func runAll(ctx context.Context, unsettled []*delivery) error {
	d := unsettled[0]
	if d.isTreatmentResource() {
		return d.runTreatmentResource(ctx)
	}
	switch Format(d.message.Format) {
	case FHIR:
		return d.runObservationsAgain(ctx, unsettled)
	case HL7:
		return d.runHL7(ctx)
	case File:
		return d.runFile(ctx)
	}
	return fmt.Errorf("message %s has the unknown format %q", d.message.ID, d.message.Format)
}

// RunDue runs again, oldest first, the held messages whose patient or code has come. One that meets a lock is left for the next call.
func (i Inbox) RunDue(ctx context.Context) error {
	ctx = postgres.WithoutWaiting(ctx)
	page := intakedb.DueMessagesParams{RowLimit: 2000}
	var locked error
	for {
		due, err := intakedb.New(i.DB).DueMessages(ctx, page)
		if err != nil {
			return fmt.Errorf("list the messages that are due: %w", err)
		}
		if len(due) == 0 {
			return locked
		}
		groups := cameTogether(due)
		if len(due) == int(page.RowLimit) && len(groups) > 1 {
			groups = groups[:len(groups)-1] // it may go on in the next page
		}
		// One that fails must not hold up the others.
		var failures []error
		for _, ids := range groups {
			err := i.runTogether(ctx, ids)
			if !postgres.IsLocked(err) {
				failures = append(failures, err)
				continue
			}
			locked = fmt.Errorf("message %s: %w", ids[0], err)
			page.After = ids[len(ids)-1]
		}
		if err := errors.Join(failures...); err != nil {
			return err
		}
	}
}

// runTogether runs each message by itself if they fail together. A lock is no reason to, since that would split their sets.
func (i Inbox) runTogether(ctx context.Context, ids []uuid.UUID) error {
	if len(ids) > 1 {
		err := i.reopen(ctx, auth.Vigil, ids, runAll)
		if err == nil || postgres.IsLocked(err) {
			return err
		}
	}
	var failures []error
	for _, id := range ids {
		failures = append(failures, i.RunAgain(ctx, auth.Vigil, id))
	}
	return errors.Join(failures...)
}

// cameTogether groups the Observations of each Bundle, so that their readings are still charted as sets.
func cameTogether(due []intakedb.DueMessagesRow) (groups [][]uuid.UUID) {
	type origin struct {
		sender string
		at     int64
	}
	places := map[origin]int{}
	for _, message := range due {
		from := origin{sender: message.Sender, at: message.ReceivedAt.UnixMicro()}
		if Format(message.Format) == FHIR && message.Event == string(fhir.TypeObservation) {
			if place, seen := places[from]; seen {
				groups[place] = append(groups[place], message.ID)
				continue
			}
			places[from] = len(groups)
		}
		groups = append(groups, []uuid.UUID{message.ID})
	}
	return groups
}
