package inbox

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// A policy can give a meaning to a code whose results are held. That starts a change, as a mapping does, but what came before the policy is history.

var errCodeTaken = errors.New("another process or an operator has dealt with the code")

// checkUnknownCodes tries, under the policy in force, some of the codes that an earlier one did not know.
func (i Inbox) checkUnknownCodes(ctx context.Context) (hasMoved bool, err error) {
	const codesPerStep = 20
	version := int(i.Intake.Policy.Current().Version())
	unknown, err := intakedb.New(i.DB).CodesUnknownBefore(ctx, intakedb.CodesUnknownBeforeParams{PolicyVersion: version, RowLimit: codesPerStep})
	if err != nil {
		return false, fmt.Errorf("list the unknown codes: %w", err)
	}
	var failures []error
	for _, row := range unknown {
		code := SenderCode{Sender: row.Sender, Code: terminology.Code{System: terminology.System(row.System), Code: row.Code}}
		err := i.DB.InTx(ctx, func(tx *postgres.Tx) error { return i.checkCode(ctx, tx, code, version) })
		hasMoved = hasMoved || err == nil
		if !errors.Is(err, errCodeTaken) && !postgres.IsLocked(err) {
			failures = append(failures, err)
		}
	}
	return hasMoved, errors.Join(failures...)
}

func (i Inbox) checkCode(ctx context.Context, tx *postgres.Tx, code SenderCode, version int) error {
	isKnown, err := i.isNowKnown(ctx, tx, code)
	if err != nil {
		return err
	}
	queries := intakedb.New(tx)
	if isKnown {
		_, err := queries.LockCodeChange(ctx, intakedb.LockCodeChangeParams{
			Sender: code.Sender, System: string(code.Code.System), Code: code.Code.Code,
			ChangedBy: fmt.Sprintf("version %d of the policy", version), PolicyVersion: version, Now: tx.Now, Everything: uuid.Max,
		})
		if err != nil {
			return fmt.Errorf("start to read a code's results again: %w", err)
		}
		tx.Audit(ctx, postgres.Entry{By: auth.Vigil, Action: "code.define", Detail: fmt.Sprintf("%s is known to version %d of the policy", code, version)})
	}
	marked, err := queries.MarkCodeChecked(ctx, intakedb.MarkCodeCheckedParams{
		Sender: code.Sender, System: string(code.Code.System), Code: code.Code.Code, PolicyVersion: version,
	})
	if err != nil {
		return fmt.Errorf("note that a code was checked: %w", err)
	}
	if marked == 0 {
		return errCodeTaken
	}
	return nil
}

// isNowKnown reads the newest messages that wait for the code, since a sender's own may come with a standard one beside it.
func (i Inbox) isNowKnown(ctx context.Context, tx *postgres.Tx, code SenderCode) (bool, error) {
	const sampled = 5
	held, err := intakedb.New(tx).MessagesAwaiting(ctx, intakedb.MessagesAwaitingParams{Awaited: string(awaitsCode(code.Sender, code.Code)), RowLimit: sampled})
	if err != nil {
		return false, fmt.Errorf("read the messages that wait for a code: %w", err)
	}
	r, err := i.newRereading(ctx, tx, &Change{SenderCode: code})
	if err != nil {
		return false, err
	}
	isUnknown := func(sent *row) bool { return sent.Obstacle == terminology.Unmapped && sent.Code == code.Code }
	for _, packed := range held {
		message, err := unpack(packed)
		if err != nil {
			return false, err
		}
		statements, _, err := r.statementsOf(ctx, message)
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(statements, func(s *statement) bool { return !slices.ContainsFunc(s.rows, isUnknown) }) {
			return true, nil
		}
	}
	return false, nil
}

// precedesPolicy is true of a result that came before the policy which has made it readable.
func (c *Change) precedesPolicy(s *statement) bool {
	return c.policyAppliedAt != nil && s.source.ReceivedAt.Before(*c.policyAppliedAt)
}
