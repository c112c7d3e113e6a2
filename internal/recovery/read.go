package recovery

import (
	"context"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery/recoverydb"
)

// Case is what is known of a case, apart from its record. It holds no patient data.
type Case struct {
	ID          uuid.UUID         `json:"id"`
	Number      int64             `json:"number" doc:"Counts up as cases are parked."`
	RecordID    uuid.UUID         `json:"record_id" doc:"The same in the case of each group that failed on one record."`
	Group       string            `json:"group"`
	Topic       events.Topic      `json:"topic"`
	Partition   int               `json:"partition" doc:"Like the offset, -1 for a message that was never on the broker."`
	Offset      int64             `json:"offset"`
	EncounterID *uuid.UUID        `json:"encounter_id,omitempty"`
	CauseCode   problem.CauseCode `json:"cause_code"`
	Cause       string            `json:"cause"`
	Status      Status            `json:"status" enum:"retrying,waiting,resolved,discarded"`
	Attempts    int               `json:"attempts" doc:"Failures before it was parked."`
	Retries     int               `json:"retries" doc:"Tries since."`
	RetryFailed bool              `json:"retry_failed" doc:"Its latest retry failed, with this cause, and no operator has asked for another."`
	ParkedAt    time.Time         `json:"parked_at"`
	RetriedAt   *time.Time        `json:"retried_at,omitempty"`
	RetryAt     *time.Time        `json:"retry_at,omitempty"`
	ClosedAt    *time.Time        `json:"closed_at,omitempty"`
	DecidedBy   string            `json:"decided_by,omitempty"`
	Reason      string            `json:"reason,omitempty"`
	EditID      *uuid.UUID        `json:"correction_id,omitempty" doc:"The correction that its retries use in place of the original."`
	Version     int               `json:"version" doc:"Rises with each decision and correction."`
	WorkflowID  string            `json:"workflow_id" doc:"The Temporal workflow that serves it while it is open."`
}

func caseOf(row recoverydb.ListCasesRow) Case {
	return Case{
		ID: row.ID, Number: row.Number, Group: row.ConsumerGroup, Topic: row.Topic, Partition: row.RecordPartition, Offset: row.RecordOffset,
		EncounterID: row.EncounterID, CauseCode: problem.CauseCode(row.CauseCode), Cause: row.Cause, Status: Status(row.Status),
		Attempts: row.Attempts, Retries: row.Retries, ParkedAt: row.ParkedAt, RetryAt: row.RetryAt, ClosedAt: row.ClosedAt,
		DecidedBy: row.DecidedBy, Reason: row.Reason, EditID: row.CorrectionID, Version: row.OperatorVersion,
		RecordID: row.RecordID, RetryFailed: row.RetryFailed, RetriedAt: row.RetriedAt,
		WorkflowID: flow.RecoveryID(flow.CaseKind{Group: row.ConsumerGroup, Topic: row.Topic, CauseCode: row.CauseCode}),
	}
}

// Filter selects cases. A zero field selects any.
type Filter struct {
	Group       string
	Topic       events.Topic
	CauseCode   problem.CauseCode
	Status      Status
	EncounterID *uuid.UUID
}

// Selects reports whether a case is among those that the filter selects.
func (f Filter) Selects(c Case) bool {
	switch {
	case f.Group != "" && f.Group != c.Group, f.Topic != "" && f.Topic != c.Topic, f.CauseCode != "" && f.CauseCode != c.CauseCode:
		return false
	case f.EncounterID != nil && (c.EncounterID == nil || *c.EncounterID != *f.EncounterID):
		return false
	case f.Status == Open:
		return c.ClosedAt == nil
	default:
		return f.Status == "" || f.Status == c.Status
	}
}

// OfKind selects the cases of a kind that have a status.
func OfKind(kind flow.CaseKind, status Status) Filter {
	return Filter{Group: kind.Group, Topic: kind.Topic, CauseCode: problem.CauseCode(kind.CauseCode), Status: status}
}

// List gives cases in the order that they were parked, from the one after a number.
func (s Cases) List(ctx context.Context, filter Filter, after int64, limit int32) ([]Case, error) {
	rows, err := recoverydb.New(postgres.ByValue(s.DB)).ListCases(ctx, recoverydb.ListCasesParams{
		After: after, ConsumerGroup: filter.Group, Topic: string(filter.Topic), CauseCode: string(filter.CauseCode),
		Status: string(filter.Status), EncounterID: filter.EncounterID, RowLimit: limit,
	})
	if err != nil {
		return nil, fmt.Errorf("list cases: %w", err)
	}
	listed := make([]Case, len(rows))
	for i, row := range rows {
		listed[i] = caseOf(row)
	}
	return listed, nil
}

// Get gives one case, without its record.
func (s Cases) Get(ctx context.Context, id uuid.UUID) (Case, error) {
	row, err := readCase(ctx, s.DB, id)
	if err != nil {
		return Case{}, err
	}
	return caseOf(withoutRecord(row)), nil
}

func readCase(ctx context.Context, db postgres.Querier, id uuid.UUID) (models.Case, error) {
	row, err := recoverydb.New(db).GetCase(ctx, id)
	if postgres.IsNoRows(err) {
		return row, problem.NotFound("there is no case %s", id)
	}
	return row, err
}

func withoutRecord(row models.Case) recoverydb.ListCasesRow {
	return recoverydb.ListCasesRow{
		ID: row.ID, Number: row.Number, ConsumerGroup: row.ConsumerGroup, Topic: row.Topic, RecordPartition: row.RecordPartition,
		RecordOffset: row.RecordOffset, EncounterID: row.EncounterID, CauseCode: row.CauseCode, Cause: row.Cause, Status: row.Status,
		Attempts: row.Attempts, Retries: row.Retries, ParkedAt: row.ParkedAt, RetryAt: row.RetryAt, ClosedAt: row.ClosedAt,
		DecidedBy: row.DecidedBy, Reason: row.Reason, CorrectionID: row.CorrectionID, OperatorVersion: row.OperatorVersion,
		RecordID: row.RecordID, RetryFailed: row.RetryFailed, RetriedAt: row.RetriedAt,
	}
}

// CaseCount is how many open cases of one kind have one status.
type CaseCount struct {
	flow.CaseKind
	Status      Status    `json:"status"`
	Cases       int       `json:"cases"`
	RetryFailed int       `json:"retry_failed" doc:"Those of them whose latest retry failed."`
	Oldest      time.Time `json:"oldest_parked_at"`
}

// Count sums up the open cases.
func (s Cases) Count(ctx context.Context) ([]CaseCount, error) {
	rows, err := recoverydb.New(s.DB).CountOpenCases(ctx)
	if err != nil {
		return nil, fmt.Errorf("count open cases: %w", err)
	}
	counts := make([]CaseCount, len(rows))
	for i, row := range rows {
		kind := flow.CaseKind{Group: row.ConsumerGroup, Topic: row.Topic, CauseCode: row.CauseCode}
		counts[i] = CaseCount{CaseKind: kind, Status: Status(row.Status), Cases: int(row.Cases), RetryFailed: int(row.RetryFailed), Oldest: row.Oldest}
	}
	return counts, nil
}

// RecordBytes are exact in one of two forms: text if they are UTF-8, and otherwise base64.
type RecordBytes struct {
	Text   string `json:"text,omitempty"`
	Base64 []byte `json:"base64,omitempty"`
}

func bytesOf(raw []byte) RecordBytes {
	if utf8.Valid(raw) {
		return RecordBytes{Text: string(raw)}
	}
	return RecordBytes{Base64: raw}
}

// Raw gives the bytes back.
func (b RecordBytes) Raw() []byte { return append([]byte(b.Text), b.Base64...) }

// ParkedRecord is a message as it was parked, or as it was edited.
type ParkedRecord struct {
	Key     RecordBytes            `json:"key"`
	Value   RecordBytes            `json:"value"`
	Headers map[string]RecordBytes `json:"headers"`
}

func recordOf(key, value, headers []byte) ParkedRecord {
	record := ParkedRecord{Key: bytesOf(key), Value: bytesOf(value), Headers: map[string]RecordBytes{}}
	for name, header := range decodeHeaders(headers) {
		record.Headers[name] = bytesOf([]byte(header))
	}
	return record
}

// CaseDetail is a case with its record, which may hold patient data.
type CaseDetail struct {
	Case
	Record ParkedRecord   `json:"record" doc:"The original, which never changes."`
	Edits  []EditedRecord `json:"corrections"`
	Others []Case         `json:"other_cases" doc:"Other groups' cases of the same record."`
}

// Show gives the whole of a case, and audits the read.
func (s Cases) Show(ctx context.Context, by auth.Principal, id uuid.UUID) (detail CaseDetail, err error) {
	err = s.DB.InTx(ctx, func(tx *postgres.Tx) error {
		row, err := readCase(ctx, tx, id)
		if err != nil {
			return err
		}
		edits, err := readEdits(ctx, tx, row)
		if err != nil {
			return err
		}
		ofRecord, err := readCasesOfRecords(ctx, tx, row.RecordID)
		if err != nil {
			return err
		}
		detail = CaseDetail{Case: caseOf(withoutRecord(row)), Record: recordOf(row.Key, row.Value, row.Headers), Edits: []EditedRecord{}}
		detail.Others = slices.DeleteFunc(ofRecord, func(c Case) bool { return c.ID == id })
		for _, edit := range edits {
			detail.Edits = append(detail.Edits, editedOf(edit))
		}
		tx.Audit(ctx, postgres.Entry{By: by, Action: "case.read", EncounterID: row.EncounterID, Detail: "case " + id.String()})
		return nil
	})
	return detail, err
}
