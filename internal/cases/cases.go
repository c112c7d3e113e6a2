// Package cases keeps the records that a consumer group could not handle.
package cases

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/store"
	"github.com/vigil-health/vigil/internal/store/db"
	"github.com/vigil-health/vigil/internal/tracing"
)

// Status is where a case stands.
type Status string

// The statuses of a case.
const (
	Retrying Status = "retrying"
	Waiting  Status = "waiting"
)

var caseNamespace = uuid.MustParse("0d0c7a0e-3b7c-4d0b-8f55-2f6f6a1c9e21")

// Store parks records in Postgres.
type Store struct{ DB *store.DB }

// Park stores each failure with its announcement. A record parked twice is one case.
func (s Store) Park(ctx context.Context, group string, failures []consume.Failure) error {
	return s.DB.InTx(ctx, func(tx *store.Tx) error {
		for _, failure := range failures {
			record := failure.Record
			headers, err := json.Marshal(record.Headers)
			if err != nil {
				return err
			}
			row := db.InsertCaseParams{
				ID:            uuid.NewSHA1(caseNamespace, fmt.Appendf(nil, "%s/%s/%d/%d/%d", group, record.Topic, record.Partition, record.Offset, record.Time.UnixMilli())),
				ConsumerGroup: group, Topic: string(record.Topic), RecordPartition: int(record.Partition), RecordOffset: record.Offset,
				Key: record.Key, Value: record.Value, Headers: headers, Attempts: failure.Attempts, ParkedAt: tx.Now,
				CauseCode: string(failure.Fault.Code), Cause: strings.ToValidUTF8(strings.ReplaceAll(failure.Fault.Error(), "\x00", ""), "?"),
				Status: string(Retrying),
			}
			topic := record.Topic.Retry()
			if failure.Fault.Permanent {
				topic, row.Status = record.Topic.Error(), string(Waiting)
			}
			if encounterID, err := uuid.ParseBytes(record.Key); err == nil {
				row.EncounterID = &encounterID
			}
			added, err := tx.InsertCase(ctx, row)
			if err != nil {
				return fmt.Errorf("store case %s: %w", row.ID, err)
			}
			if added > 0 {
				announcement := events.Message{Topic: topic, Key: []byte(group), Value: []byte(row.ID.String()), Headers: tracing.Headers(record.Context(ctx))}
				announcement.Headers["X-Retry-Count"], announcement.Headers["X-Exception-Message"] = strconv.Itoa(0), row.Cause
				announcement.Headers["X-Exception-Service"] = group
				tx.Send(announcement)
			}
		}
		return nil
	})
}
