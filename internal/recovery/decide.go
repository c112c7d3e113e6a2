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

// Scope says which cases a decision or a correction that names one is meant for.
type Scope struct {
	OnlyThisGroup bool `json:"only_this_group,omitempty" doc:"Leave other groups' cases of the same record as they are."`
	Version       *int `json:"version,omitempty" doc:"The case's, as you read it. If an operator has acted on it since, the answer is 409."`
}

func (s Scope) checkSeen(named models.Case) error {
	if s.Version != nil && *s.Version != named.OperatorVersion {
		return problem.Conflict("version", "an operator has decided or corrected case %s since you read it; read it again", named.ID)
	}
	return nil
}

// Decision is a verdict, with who gave it and why.
type Decision struct {
	Verdict Verdict
	By      auth.Principal
	Reason  string
	Scope
	// A retry uses each case's latest correction, unless EditID names another or Original is set.
	EditID   uuid.UUID
	Original bool
}

func (d Decision) check() error {
	if d.Verdict != Retry && d.Verdict != Discard {
		return problem.Invalid("", "a case can be retried or discarded")
	}
	if d.Verdict == Discard && d.EditID != uuid.Nil {
		return problem.Invalid("correction_id", "an edit is for a retry")
	}
	if d.Original && (d.Verdict == Discard || d.EditID != uuid.Nil) {
		return problem.Invalid("original", "is for a retry with no correction")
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

// inTurn runs an operator's change while no other runs, and while no record is being parked.
func (s Cases) inTurn(ctx context.Context, change func(*postgres.Tx) error) error {
	return s.DB.InTx(ctx, func(tx *postgres.Tx) error {
		if err := recoverydb.New(tx).LockToDecide(ctx); err != nil {
			return fmt.Errorf("wait for other decisions: %w", err)
		}
		return change(tx)
	})
}

// Decided is a case as a decision has left it.
type Decided struct {
	Case
	AlsoDecided []uuid.UUID `json:"also_decided" doc:"Other groups' cases of the same record, which the decision served too."`
}

// Decide carries out a decision about an open case, and other groups' cases of its record. Their workflows do a retry, moments later.
func (s Cases) Decide(ctx context.Context, id uuid.UUID, decision Decision) (decided Decided, err error) {
	if err := decision.check(); err != nil {
		return Decided{}, err
	}
	err = s.inTurn(ctx, func(tx *postgres.Tx) error {
		named, err := readCase(ctx, tx, id)
		if err != nil {
			return err
		}
		decided = Decided{Case: caseOf(withoutRecord(named)), AlsoDecided: []uuid.UUID{}}
		if decision.wasServed(named) {
			return nil
		}
		if err := decision.checkAgainst(ctx, tx, named); err != nil {
			return err
		}
		changed, err := decision.apply(ctx, tx, uuid.New(), id)
		if err != nil {
			return err
		}
		named, err = readCase(ctx, tx, id)
		if err != nil {
			return err
		}
		if !slices.Contains(changed, id) {
			return alreadyClosed(named) // its work was done meanwhile
		}
		decided.Case = caseOf(withoutRecord(named))
		decided.AlsoDecided = slices.DeleteFunc(changed, func(other uuid.UUID) bool { return other == id })
		return nil
	})
	return decided, err
}

// wasServed is for someone who decides a record's cases in turn, and finds that the first decision has closed them all in the same way.
func (d Decision) wasServed(named models.Case) bool {
	switch {
	case !named.DecidedWithAnother:
		return false
	case d.Verdict == Discard:
		return Status(named.Status) == Discarded
	case d.EditID != uuid.Nil && (named.CorrectionID == nil || *named.CorrectionID != d.EditID):
		return false
	default:
		return Status(named.Status) == Resolved
	}
}

func (d Decision) checkAgainst(ctx context.Context, tx *postgres.Tx, named models.Case) error {
	if named.ClosedAt != nil {
		return alreadyClosed(named)
	}
	if err := d.checkSeen(named); err != nil {
		return err
	}
	if d.EditID == uuid.Nil {
		return nil
	}
	edits, err := readEdits(ctx, tx, named)
	if err != nil {
		return err
	}
	found := slices.IndexFunc(edits, func(edit models.CaseCorrection) bool { return edit.ID == d.EditID })
	if found < 0 {
		return problem.Invalid("correction_id", "case %s has no edit %s", named.ID, d.EditID)
	}
	if edits[found].OnlyThisGroup && !d.OnlyThisGroup {
		return problem.Invalid("only_this_group", "must be set, as edit %s was made for %s alone", d.EditID, named.ConsumerGroup)
	}
	return nil
}

func alreadyClosed(closed models.Case) error {
	if Status(closed.Status) == Discarded {
		return problem.Conflict("", "case %s is already discarded, by %s", closed.ID, closed.DecidedBy)
	}
	return problem.Conflict("", "case %s is already %s", closed.ID, closed.Status)
}

// DecideAll carries out a decision about every open case that the filter selects, and counts the cases that it changed.
// Unless it is for only this group, it serves other groups' cases of their records too.
// Records that are parked meanwhile are left alone. After an error, the count is of those already decided.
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
	// Parking waits for each turn, which may decide ten times as many cases as it selects.
	const casesPerTurn = 200
	query := recoverydb.SelectOpenCasesParams{
		DecisionID: uuid.New(), Through: through, ConsumerGroup: filter.Group, Topic: string(filter.Topic), CauseCode: string(filter.CauseCode),
		Status: string(filter.Status), EncounterID: filter.EncounterID, RowLimit: casesPerTurn,
	}
	for {
		var selected []recoverydb.SelectOpenCasesRow
		var changed []uuid.UUID
		err := s.inTurn(ctx, func(tx *postgres.Tx) (err error) {
			selected, err = recoverydb.New(tx).SelectOpenCases(ctx, query)
			if err != nil || len(selected) == 0 {
				return err
			}
			named := make([]uuid.UUID, len(selected))
			for i, row := range selected {
				named[i] = row.ID
			}
			changed, err = decision.apply(ctx, tx, query.DecisionID, named...)
			return err
		})
		if err != nil || len(selected) == 0 {
			return count, err
		}
		count += len(changed)
		query.After = selected[len(selected)-1].Number
	}
}
