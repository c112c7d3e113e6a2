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

// Retried is what came of a batch of retries.
type Retried struct {
	Resolved int
	// HandedBack are owned cases, which their own workflows will now retry.
	HandedBack int
	// Failed counts the cases that failed again, by the cause that they now have.
	Failed map[problem.CauseCode]int
}

// RetryDue gives some of a kind's due cases to the one group that failed on them.
// An outage spends no retry, and is returned beside what was done before it.
func (s Cases) RetryDue(ctx context.Context, kind flow.CaseKind, group consume.Group, limit int32) (Retried, error) {
	due, err := recoverydb.New(s.DB).DueCases(ctx, recoverydb.DueCasesParams{
		ConsumerGroup: kind.Group, Topic: kind.Topic, CauseCode: kind.CauseCode, Now: postgres.Now(), RowLimit: limit,
	})
	if err != nil {
		return Retried{}, fmt.Errorf("read the cases that are due: %w", err)
	}
	records := make([]*consume.Record, len(due))
	for i, row := range due {
		records[i] = toRetry(row)
	}
	failed, outage := group.Retry(ctx, records)

	retried := Retried{Failed: map[problem.CauseCode]int{}}
	var tried []int
	for i, record := range records {
		switch {
		case failed[record] != nil:
			retried.Failed[problem.FaultOf(failed[record]).Code]++
		case record.Durable() && due[i].Case.OwnerID != nil:
			retried.HandedBack++
		case record.Durable():
			retried.Resolved++
		default:
			continue // the outage came first
		}
		tried = append(tried, i)
	}
	if len(tried) == 0 {
		return retried, outage
	}

	// What was done is recorded even if the time for this batch has run out.
	ctx = context.WithoutCancel(ctx)
	err = s.DB.InTx(ctx, func(tx *postgres.Tx) error {
		// A decision takes these rows in another order.
		if err := recoverydb.New(tx.Later).HoldOffDecisions(ctx); err != nil {
			return err
		}
		for _, i := range tried {
			if err := s.saveRetry(records[i].Context(ctx), tx, due[i].Case, failed[records[i]]); err != nil {
				return fmt.Errorf("record the retry of case %s: %w", due[i].Case.ID, err)
			}
		}
		return nil
	})
	if err != nil {
		return Retried{}, errors.Join(outage, err)
	}
	return retried, outage
}

// toRetry is the case's correction if it has one, and otherwise the original.
func toRetry(row recoverydb.DueCasesRow) *consume.Record {
	message := events.Message{Topic: row.Case.Topic, Key: row.Case.Key, Value: row.Case.Value, Headers: decodeHeaders(row.Case.Headers)}
	if row.Case.CorrectionID != nil {
		message = events.Message{Topic: row.Case.Topic, Key: row.EditedKey, Value: row.EditedValue, Headers: decodeHeaders(row.EditedHeaders)}
	}
	return &consume.Record{
		Message:   message,
		Partition: int32(row.Case.RecordPartition), //nolint:gosec // The column has 32 bits.
		Offset:    row.Case.RecordOffset,
		Time:      row.Case.RecordTime,
	}
}

// saveRetry changes nothing if an operator has decided the case since it was read.
func (s Cases) saveRetry(ctx context.Context, tx *postgres.Tx, row models.Case, failure error) error {
	if failure == nil {
		_, err := recoverydb.New(tx).SaveRetry(ctx, recoverydb.SaveRetryParams{
			ID: row.ID, Version: row.Version, Status: string(Resolved), CauseCode: row.CauseCode, Cause: row.Cause, ClosedAt: &tx.Now, RetriedAt: &tx.Now,
		})
		return err
	}
	fault := problem.FaultOf(failure)
	retries := row.Retries + 1
	status, retryAt := s.Schedule.after(retries, fault.Permanent, tx.Now)
	saved := recoverydb.SaveRetryParams{
		ID: row.ID, Version: row.Version, Status: string(status), CauseCode: string(fault.Code), Cause: storable(fault.Error()),
		RetryFailed: true, RetriedAt: &tx.Now,
	}
	if status == Retrying {
		saved.RetryAt = &retryAt
	}
	changed, err := recoverydb.New(tx).SaveRetry(ctx, saved)
	if err != nil || changed == 0 {
		return err
	}
	announcement{
		id: row.ID, group: row.ConsumerGroup, topic: row.Topic, status: status, cause: saved.Cause,
		retries: retries, facility: decodeHeaders(row.Headers)[HeaderFacility],
	}.send(ctx, tx)
	return nil
}
