package recovery

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery/recoverydb"
)

// serves reports whether a verdict on a case with one cause holds for another group's case of that record.
// A retry can lose nothing. A discard must not give up on a group that failed for a reason which the operator has not seen.
func (v Verdict) serves(decided, other problem.CauseCode) bool {
	return v == Retry || decided == other || ExplainCause(decided).InRecord && ExplainCause(other).InRecord
}

// apply decides the named cases, and those of other groups that the decision serves. It gives the ids of all that it changed.
func (d Decision) apply(ctx context.Context, tx *postgres.Tx, decisionID uuid.UUID, named ...uuid.UUID) ([]uuid.UUID, error) {
	if d.OnlyThisGroup {
		return d.applyTo(ctx, tx, decisionID, named, nil)
	}
	others, err := recoverydb.New(tx).OtherCasesOfRecords(ctx, named)
	if err != nil {
		return nil, fmt.Errorf("find other groups' cases: %w", err)
	}
	var served []uuid.UUID
	for _, other := range others {
		if d.Verdict.serves(problem.CauseCode(other.NamedCauseCode), problem.CauseCode(other.CauseCode)) {
			served = append(served, other.ID)
		}
	}
	return d.applyTo(ctx, tx, decisionID, named, served)
}

func (d Decision) applyTo(ctx context.Context, tx *postgres.Tx, decisionID uuid.UUID, named, served []uuid.UUID) ([]uuid.UUID, error) {
	query := recoverydb.DecideCasesParams{
		Ids: slices.Concat(named, served), Named: named, DecisionID: decisionID,
		DecidedBy: d.By.Name, Reason: d.Reason, Now: tx.Now, ForRecord: !d.OnlyThisGroup, Original: d.Original,
	}
	if d.Verdict == Discard {
		query.NewStatus = string(Discarded)
		query.ClosedAt = &tx.Now
	} else {
		query.NewStatus = string(Retrying)
		query.RetryAt = &tx.Now
	}
	if d.EditID != uuid.Nil {
		query.CorrectionID = &d.EditID
	}
	rows, err := recoverydb.New(tx).DecideCases(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("%s cases: %w", d.Verdict, err)
	}
	changed := make([]uuid.UUID, len(rows))
	byKind := map[flow.CaseKind][]recoverydb.DecideCasesRow{}
	for i, row := range rows {
		changed[i] = row.ID
		d.audit(ctx, tx, row, len(named) == 0)
		kind := flow.CaseKind{Group: row.ConsumerGroup, Topic: row.Topic, CauseCode: row.CauseCode}
		byKind[kind] = append(byKind[kind], row)
	}
	for kind, ofKind := range byKind {
		told := recoverydb.InsertCaseDecisionParams{
			DecisionID: decisionID, ConsumerGroup: kind.Group, Topic: string(kind.Topic), CauseCode: kind.CauseCode,
			Verdict: string(d.Verdict), DecidedBy: d.By.Name, DecidedAt: tx.Now, Cases: len(ofKind), Shared: len(served) > 0,
		}
		for _, row := range ofKind {
			if row.CorrectionID != nil && d.Verdict == Retry {
				told.Corrected++
			}
		}
		if err := recoverydb.New(tx.Later).InsertCaseDecision(ctx, told); err != nil {
			return nil, err
		}
		// One announcement wakes the workflow for all of its cases.
		first := ofKind[0]
		announcement{
			id: first.ID, group: kind.Group, topic: kind.Topic, status: Status(query.NewStatus), cause: first.Cause, retries: first.Retries,
		}.send(ctx, tx)
	}
	return changed, nil
}

func (d Decision) audit(ctx context.Context, tx *postgres.Tx, decided recoverydb.DecideCasesRow, parkedLate bool) {
	detail := fmt.Sprintf("case %s %s", decided.ID, d.Reason)
	if decided.CorrectionID != nil && d.Verdict == Retry {
		detail = fmt.Sprintf("case %s correction %s %s", decided.ID, decided.CorrectionID, d.Reason)
	}
	if parkedLate {
		detail += " (decided earlier, in another group's case of the record)"
	}
	tx.Audit(ctx, postgres.Entry{By: d.By, Action: postgres.Action("case." + d.Verdict), EncounterID: decided.EncounterID, Detail: detail})
}

// followEarlierDecisions gives new cases the correction and the decision that other groups' cases of their records have had.
func followEarlierDecisions(ctx context.Context, tx *postgres.Tx, parked []uuid.UUID) error {
	if err := recoverydb.New(tx.Later).InheritCaseEdits(ctx, parked); err != nil {
		return err
	}
	earlier, err := recoverydb.New(tx).EarlierDecisions(ctx, parked)
	if err != nil {
		return fmt.Errorf("read earlier decisions: %w", err)
	}
	decisions := map[uuid.UUID]Decision{}
	followers := map[uuid.UUID][]uuid.UUID{}
	follows := map[uuid.UUID]bool{}
	for _, row := range earlier {
		decision := Decision{Verdict: Retry, By: auth.Principal{Name: row.DecidedBy, Role: auth.Operator}, Reason: row.Reason}
		if Status(row.Status) == Discarded {
			decision.Verdict = Discard
		}
		if follows[row.ID] || !decision.Verdict.serves(problem.CauseCode(row.DecidedCauseCode), problem.CauseCode(row.CauseCode)) {
			continue
		}
		follows[row.ID] = true
		decisions[row.DecisionID] = decision
		followers[row.DecisionID] = append(followers[row.DecisionID], row.ID)
	}
	for id, decision := range decisions {
		if _, err := decision.applyTo(ctx, tx, id, []uuid.UUID{}, followers[id]); err != nil {
			return err
		}
	}
	return nil
}
