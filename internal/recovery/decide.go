package recovery

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery/recoverydb"
)

// Verdict is what an operator can decide.
type Verdict string

// The verdicts, which are named as their signals are.
const (
	Retry   Verdict = flow.RetrySignal
	Discard Verdict = flow.DiscardSignal
)

// Decision is a verdict, with who gave it and why.
type Decision struct {
	Verdict Verdict
	By      auth.Principal
	Reason  string
	// EditID, if set, has one case retried with that edited record in place of its original.
	EditID uuid.UUID
}

func (d Decision) check() error {
	if d.Verdict != Retry && d.Verdict != Discard {
		return problem.Invalid("", "a case can be retried or discarded")
	}
	if d.Verdict == Discard && d.EditID != uuid.Nil {
		return problem.Invalid("correction_id", "an edit is for a retry")
	}
	if err := checkText("by", d.By.Name); err != nil {
		return err
	}
	return checkText("reason", d.Reason)
}

func checkText(field, text string) error {
	const longest = 1000
	if utf8.RuneCountInString(text) > longest || strings.ContainsRune(text, 0) || !utf8.ValidString(text) {
		return problem.Invalid(field, "must be text of at most %d characters, with no NUL", longest)
	}
	return problem.Require(field, text)
}

// Decide carries out a decision about one open case. A retry is done by the case's workflow, moments later.
func (s Cases) Decide(ctx context.Context, id uuid.UUID, decision Decision) (decided Case, err error) {
	if err := decision.check(); err != nil {
		return Case{}, err
	}
	err = s.DB.InTx(ctx, func(tx *postgres.Tx) error {
		before, err := readCase(ctx, tx, id)
		if err != nil {
			return err
		}
		if err := checkEditOf(ctx, tx, id, decision.EditID); err != nil {
			return err
		}
		changed, err := decision.apply(ctx, tx, Filter{}, before.Number-1, before.Number)
		if err != nil {
			return err
		}
		after, err := readCase(ctx, tx, id)
		if err != nil {
			return err
		}
		if len(changed) == 0 {
			return problem.Conflict("", "case %s is already %s", id, after.Status)
		}
		decided = caseOf(withoutRecord(after))
		return nil
	})
	return decided, err
}

func checkEditOf(ctx context.Context, tx *postgres.Tx, caseID, editID uuid.UUID) error {
	if editID == uuid.Nil {
		return nil
	}
	edits, err := recoverydb.New(tx).CaseEdits(ctx, caseID)
	if err != nil {
		return fmt.Errorf("read the edits of case %s: %w", caseID, err)
	}
	if !slices.ContainsFunc(edits, func(edit models.CaseCorrection) bool { return edit.ID == editID }) {
		return problem.Invalid("correction_id", "case %s has no edit %s", caseID, editID)
	}
	return nil
}

// DecideAll carries out a decision about every open case that the filter selects, and counts them.
// Cases that are parked meanwhile are left alone. After an error, the count is of those already decided.
func (s Cases) DecideAll(ctx context.Context, filter Filter, decision Decision) (count int, err error) {
	if decision.EditID != uuid.Nil {
		return 0, problem.Invalid("correction_id", "an edit is for one case")
	}
	if err := decision.check(); err != nil {
		return 0, err
	}
	through, err := recoverydb.New(s.DB).LastCaseNumber(ctx)
	if err != nil {
		return 0, fmt.Errorf("find the newest case: %w", err)
	}
	var after int64
	for {
		var changed []recoverydb.DecideCasesRow
		err := s.DB.InTx(ctx, func(tx *postgres.Tx) (err error) {
			changed, err = decision.apply(ctx, tx, filter, after, through)
			return err
		})
		if err != nil || len(changed) == 0 {
			return count, err
		}
		count += len(changed)
		for _, row := range changed {
			after = max(after, row.Number)
		}
	}
}

// apply decides as many cases in a range of numbers as one short transaction should hold.
func (d Decision) apply(ctx context.Context, tx *postgres.Tx, filter Filter, after, through int64) ([]recoverydb.DecideCasesRow, error) {
	const casesPerTransaction = 2000
	query := recoverydb.DecideCasesParams{
		After: after, Through: through, ConsumerGroup: filter.Group, Topic: string(filter.Topic), CauseCode: string(filter.CauseCode),
		Status: string(filter.Status), EncounterID: filter.EncounterID, RowLimit: casesPerTransaction,
		DecidedBy: d.By.Name, Reason: d.Reason,
	}
	if d.Verdict == Discard {
		query.NewStatus = string(Discarded)
		query.ClosedAt = &tx.Now
	} else {
		query.NewStatus = string(Retrying)
		query.RetryAt = &tx.Now
	}
	detail := d.Reason
	if d.EditID != uuid.Nil {
		query.CorrectionID = &d.EditID
		detail = fmt.Sprintf("correction %s %s", d.EditID, d.Reason)
	}
	changed, err := recoverydb.New(tx).DecideCases(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("%s cases: %w", d.Verdict, err)
	}
	announced := map[flow.CaseKind]bool{}
	for _, row := range changed {
		tx.Audit(ctx, postgres.Entry{
			By: d.By, Action: postgres.Action("case." + d.Verdict), EncounterID: row.EncounterID,
			Detail: fmt.Sprintf("case %s %s", row.ID, detail),
		})
		kind := flow.CaseKind{Group: row.ConsumerGroup, Topic: row.Topic, CauseCode: row.CauseCode}
		if announced[kind] {
			continue // one announcement wakes the workflow for all of its cases
		}
		announced[kind] = true
		announcement{
			id: row.ID, group: row.ConsumerGroup, topic: row.Topic, status: Status(query.NewStatus), cause: row.Cause, retries: row.Retries,
		}.send(ctx, tx)
	}
	return changed, nil
}
