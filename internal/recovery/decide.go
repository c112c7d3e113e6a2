package recovery

import (
	"cmp"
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
	// CorrectionID, if set, has one case retried with that corrected record in place of its original.
	CorrectionID uuid.UUID
}

func (d Decision) check() error {
	if d.Verdict != Retry && d.Verdict != Discard {
		return problem.Invalid("", "a case can be retried or discarded")
	}
	if d.Verdict == Discard && d.CorrectionID != uuid.Nil {
		return problem.Invalid("correction_id", "a correction is for a retry")
	}
	return cmp.Or(checkWords("by", d.By.Name), checkWords("reason", d.Reason))
}

func checkWords(field, text string) error {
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
		row, err := readCase(ctx, tx, id)
		if err != nil {
			return err
		}
		if err := checkCorrectionOf(ctx, tx, id, decision.CorrectionID); err != nil {
			return err
		}
		changed, err := decision.apply(ctx, tx, Filter{}, row.Number-1, row.Number)
		if err != nil {
			return err
		}
		if row, err = readCase(ctx, tx, id); err == nil && len(changed) == 0 {
			return problem.Conflict("", "case %s is already %s", id, row.Status)
		}
		decided = caseOf(withoutRecord(row))
		return err
	})
	return decided, err
}

func checkCorrectionOf(ctx context.Context, tx *postgres.Tx, caseID, correctionID uuid.UUID) error {
	if correctionID == uuid.Nil {
		return nil
	}
	corrections, err := recoverydb.New(tx).CaseCorrections(ctx, caseID)
	if err == nil && !slices.ContainsFunc(corrections, func(c models.CaseCorrection) bool { return c.ID == correctionID }) {
		return problem.Invalid("correction_id", "case %s has no correction %s", caseID, correctionID)
	}
	return err
}

// DecideAll carries out a decision about every open case that the filter selects, and counts them.
// Cases that are parked meanwhile are left alone. After an error, the count is of those already decided.
func (s Cases) DecideAll(ctx context.Context, filter Filter, decision Decision) (count int, err error) {
	if decision.CorrectionID != uuid.Nil {
		return 0, problem.Invalid("correction_id", "a correction is for one case")
	}
	if err := decision.check(); err != nil {
		return 0, err
	}
	through, err := recoverydb.New(s.DB).LastCaseNumber(ctx)
	for after := int64(0); err == nil; {
		var changed []recoverydb.DecideCasesRow
		if err = s.DB.InTx(ctx, func(tx *postgres.Tx) (err error) {
			changed, err = decision.apply(ctx, tx, filter, after, through)
			return err
		}); err != nil || len(changed) == 0 {
			break
		}
		for _, row := range changed {
			count, after = count+1, max(after, row.Number)
		}
	}
	return count, err
}

// apply decides as many cases in a range of numbers as one short transaction should hold.
func (d Decision) apply(ctx context.Context, tx *postgres.Tx, filter Filter, after, through int64) ([]recoverydb.DecideCasesRow, error) {
	const casesPerTransaction = 2000
	query := recoverydb.DecideCasesParams{
		After: after, Through: through, ConsumerGroup: filter.Group, Topic: string(filter.Topic), CauseCode: string(filter.CauseCode),
		Status: string(filter.Status), EncounterID: filter.EncounterID, RowLimit: casesPerTransaction,
		NewStatus: string(Retrying), RetryAt: &tx.Now, DecidedBy: d.By.Name, Reason: d.Reason,
	}
	detail := d.Reason
	if d.Verdict == Discard {
		query.NewStatus, query.RetryAt, query.ClosedAt = string(Discarded), nil, &tx.Now
	} else if d.CorrectionID != uuid.Nil {
		query.CorrectionID, detail = &d.CorrectionID, fmt.Sprintf("correction %s %s", d.CorrectionID, d.Reason)
	}
	changed, err := recoverydb.New(tx).DecideCases(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("%s cases: %w", d.Verdict, err)
	}
	announced := map[flow.CaseKind]bool{}
	for _, row := range changed {
		tx.Audit(ctx, postgres.Entry{By: d.By, Action: postgres.Action("case." + d.Verdict), EncounterID: row.EncounterID, Detail: "case " + row.ID.String() + " " + detail})
		// One announcement wakes the workflow for all of its cases.
		if kind := (flow.CaseKind{Group: row.ConsumerGroup, Topic: row.Topic, CauseCode: row.CauseCode}); !announced[kind] {
			announced[kind] = true
			announcement{id: row.ID, group: row.ConsumerGroup, topic: row.Topic, status: Status(query.NewStatus), cause: row.Cause, retries: row.Retries}.send(ctx, tx)
		}
	}
	return changed, nil
}
