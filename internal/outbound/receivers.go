package outbound

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/outbound/outbounddb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/recovery"
)

// kind is how a receiver is reached.
type kind string

const (
	byHL7  kind = "hl7"
	byFHIR kind = "fhir"
)

// status says whether a receiver is wanted. One that is deleted goes once its messages have.
type status string

const (
	active  status = "active"
	off     status = "off"
	deleted status = "deleted"
)

// recordSystemID does not depend on the address, so that what is waiting follows a record system that moves.
var recordSystemID = uuid.MustParse("00000000-0000-7000-8000-000000000e17")

// receiverName is for cases, logs and the audit trail.
func receiverName(id uuid.UUID) string {
	if id == recordSystemID {
		return "the record system"
	}
	return "Subscription/" + id.String()
}

// SentScores are the names of the early warning scores, which alone are sent.
func SentScores() (names []string) {
	for _, table := range clinical.InUse().Tables() {
		names = append(names, string(table.Name))
	}
	return names
}

// StartRecordSystem has every change from now on kept for the record system, whichever process makes it.
func StartRecordSystem(ctx context.Context, db postgres.Querier) error {
	return saveRecordSystem(ctx, db, active)
}

// EndRecordSystem undoes StartRecordSystem, and drops what is waiting.
func EndRecordSystem(ctx context.Context, db postgres.Querier) error {
	return saveRecordSystem(ctx, db, deleted)
}

func saveRecordSystem(ctx context.Context, db postgres.Querier, to status) error {
	row := outbounddb.SaveRecordSystemParams{ID: recordSystemID, Status: string(to)}
	if err := outbounddb.New(db).SaveRecordSystem(ctx, row); err != nil {
		return fmt.Errorf("save the record system: %w", err)
	}
	return nil
}

// clearSome switches off a receiver whose time or token has run out, and deletes some of what is kept for one that is not active.
func clearSome(ctx context.Context, tx *postgres.Tx, id uuid.UUID) error {
	const rowsAtOnce = 5000
	queries := outbounddb.New(tx)
	lapsed, err := queries.SwitchOffLapsedReceiver(ctx, id)
	if err != nil {
		return fmt.Errorf("switch off %s: %w", receiverName(id), err)
	}
	if lapsed > 0 {
		tx.Audit(ctx, postgres.Entry{By: auth.Vigil, Action: "subscription.end", Detail: receiverName(id)})
	}
	receiver, err := queries.LockReceiver(ctx, id)
	if postgres.IsNoRows(err) {
		return nil
	}
	if err != nil || status(receiver.Status) == active {
		return err
	}
	caseIDs, err := queries.DeleteSomeMessages(ctx, outbounddb.DeleteSomeMessagesParams{ReceiverID: id, RowLimit: rowsAtOnce})
	if err != nil {
		return fmt.Errorf("delete the messages for %s: %w", receiverName(id), err)
	}
	told, err := queries.DeleteSomeToldResults(ctx, outbounddb.DeleteSomeToldResultsParams{ReceiverID: id, RowLimit: rowsAtOnce})
	if err != nil {
		return fmt.Errorf("forget what %s was told: %w", receiverName(id), err)
	}
	if err := resolve(ctx, tx, append(caseIDs, receiver.CaseID)...); err != nil {
		return err
	}
	if status(receiver.Status) == deleted && len(caseIDs) == 0 && told == 0 {
		return queries.DeleteReceiver(ctx, id)
	}
	return queries.SaveReceiverHealth(ctx, outbounddb.SaveReceiverHealthParams{ID: id, Error: receiver.Error})
}

// resolve passes over a nil id.
func resolve(ctx context.Context, tx *postgres.Tx, caseIDs ...*uuid.UUID) error {
	for _, id := range caseIDs {
		if id == nil {
			continue
		}
		if err := recovery.Resolve(ctx, tx, *id); err != nil {
			return err
		}
	}
	return nil
}

// DeleteStay forgets what was sent about a stay, and what is still waiting.
func DeleteStay(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID) error {
	return outbounddb.New(tx).DeleteOutboundOfStay(ctx, encounterID)
}
