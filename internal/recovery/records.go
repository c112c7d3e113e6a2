package recovery

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery/recoverydb"
)

// RecordCases are the cases of one record, one for each group that failed on it, in the order that they were parked.
type RecordCases []Case

func readCasesOfRecords(ctx context.Context, db postgres.Querier, recordIDs ...uuid.UUID) ([]Case, error) {
	rows, err := recoverydb.New(db).CasesOfRecords(ctx, recordIDs)
	if err != nil {
		return nil, fmt.Errorf("read the cases of records: %w", err)
	}
	found := make([]Case, len(rows))
	for i, row := range rows {
		found[i] = caseOf(recoverydb.ListCasesRow(row))
	}
	return found, nil
}

// OfRecord gives those of a record's cases that the filter selects.
func (s Cases) OfRecord(ctx context.Context, recordID uuid.UUID, filter Filter) (RecordCases, error) {
	found, err := readCasesOfRecords(ctx, s.DB, recordID)
	return slices.DeleteFunc(found, func(c Case) bool { return !filter.Selects(c) }), err
}

// ListRecords is List with the cases of each record together. A record takes the place of its first case.
func (s Cases) ListRecords(ctx context.Context, filter Filter, after int64, limit int32) ([]RecordCases, error) {
	var records []RecordCases
	for len(records) < int(limit) {
		listed, err := s.List(ctx, filter, after, limit)
		if err != nil {
			return nil, err
		}
		begun, err := s.recordsBegunBy(ctx, filter, listed)
		if err != nil {
			return nil, err
		}
		records = append(records, begun...)
		if len(listed) < int(limit) {
			break
		}
		after = listed[len(listed)-1].Number
	}
	return records[:min(len(records), int(limit))], nil
}

// recordsBegunBy gives the records whose first case is among those listed.
func (s Cases) recordsBegunBy(ctx context.Context, filter Filter, listed []Case) ([]RecordCases, error) {
	recordIDs := make([]uuid.UUID, len(listed))
	for i, c := range listed {
		recordIDs[i] = c.RecordID
	}
	found, err := readCasesOfRecords(ctx, s.DB, recordIDs...)
	if err != nil {
		return nil, err
	}
	byRecord := map[uuid.UUID]RecordCases{}
	for _, c := range found {
		if filter.Selects(c) {
			byRecord[c.RecordID] = append(byRecord[c.RecordID], c)
		}
	}
	var records []RecordCases
	for _, c := range listed {
		if record := byRecord[c.RecordID]; len(record) > 0 && record[0].ID == c.ID {
			records = append(records, record)
		}
	}
	return records, nil
}

// RecordCount is how many records of one topic have an open case with one cause, whatever the group.
type RecordCount struct {
	Topic       events.Topic
	CauseCode   problem.CauseCode
	Records     int
	RetryFailed int
	Groups      []string
	Oldest      time.Time
}

// CountRecords sums up the records that have open cases.
func (s Cases) CountRecords(ctx context.Context) ([]RecordCount, error) {
	rows, err := recoverydb.New(s.DB).CountOpenRecords(ctx)
	if err != nil {
		return nil, fmt.Errorf("count parked records: %w", err)
	}
	counts := make([]RecordCount, len(rows))
	for i, row := range rows {
		counts[i] = RecordCount{
			Topic: row.Topic, CauseCode: problem.CauseCode(row.CauseCode), Records: int(row.Records),
			RetryFailed: int(row.RetryFailed), Groups: row.Groups, Oldest: row.Oldest,
		}
	}
	return counts, nil
}
