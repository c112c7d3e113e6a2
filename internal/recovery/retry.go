package recovery

import (
	"context"
	"errors"
	"fmt"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery/recoverydb"
)

// casesPerRetry bounds memory, as each may hold a megabyte.
const casesPerRetry = 200

// RetryDue gives a batch of a kind's due cases to the one group that failed on them. An outage spends no retry.
func (s Cases) RetryDue(ctx context.Context, kind flow.CaseKind, group consume.Group) error {
	due, err := recoverydb.New(s.DB).DueCases(ctx, recoverydb.DueCasesParams{ConsumerGroup: kind.Group, Topic: kind.Topic, CauseCode: kind.CauseCode, Now: postgres.Now(), RowLimit: casesPerRetry})
	if err != nil || len(due) == 0 {
		return err
	}
	records := make([]*consume.Record, len(due))
	for i, row := range due {
		records[i] = toRetry(row)
	}
	failed, outage := group.Retry(ctx, records)
	// What was done is recorded even if the time for this batch has run out.
	ctx = context.WithoutCancel(ctx)
	return errors.Join(outage, s.DB.InTx(ctx, func(tx *postgres.Tx) error {
		for i, record := range records {
			if failed[record] == nil && !record.Durable() {
				continue
			}
			if err := s.saveRetry(record.Context(ctx), tx, due[i].Case, failed[record]); err != nil {
				return fmt.Errorf("record the retry of case %s: %w", due[i].Case.ID, err)
			}
		}
		return nil
	}))
}

func toRetry(row recoverydb.DueCasesRow) *consume.Record {
	key, value, headers := row.Case.Key, row.Case.Value, row.Case.Headers
	if row.Case.CorrectionID != nil {
		key, value, headers = row.CorrectedKey, row.CorrectedValue, row.CorrectedHeaders
	}
	return &consume.Record{
		Message:   events.Message{Topic: row.Case.Topic, Key: key, Value: value, Headers: decodeHeaders(headers)},
		Partition: int32(row.Case.RecordPartition), Offset: row.Case.RecordOffset, Time: row.Case.RecordTime, //nolint:gosec // The column has 32 bits.
	}
}

func (s Cases) saveRetry(ctx context.Context, tx *postgres.Tx, row models.Case, failure error) error {
	saved := recoverydb.SaveRetryParams{ID: row.ID, Version: row.Version, Status: string(Resolved), CauseCode: row.CauseCode, Cause: row.Cause, ClosedAt: &tx.Now}
	if failure != nil {
		fault := problem.FaultOf(failure)
		status, retryAt := s.Schedule.after(row.Retries+1, fault.Permanent, tx.Now)
		saved.Status, saved.CauseCode, saved.Cause, saved.ClosedAt = string(status), string(fault.Code), storable(fault.Error()), nil
		if status == Retrying {
			saved.RetryAt = &retryAt
		}
	}
	changed, err := recoverydb.New(tx).SaveRetry(ctx, saved)
	if changed > 0 && failure != nil {
		announcement{
			id: row.ID, group: row.ConsumerGroup, topic: row.Topic, status: Status(saved.Status), cause: saved.Cause,
			retries: row.Retries + 1, facility: decodeHeaders(row.Headers)[HeaderFacility],
		}.send(ctx, tx)
	}
	return err
}
