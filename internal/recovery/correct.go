package recovery

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery/recoverydb"
)

// MaxValue is the most that a corrected value may hold: what a broker takes by default.
const MaxValue = 1 << 20

// RecordEdit says how a record should differ from the original. What it leaves out stays as it was.
type RecordEdit struct {
	Key     *string        `json:"key,omitempty"`
	Value   *string        `json:"value,omitempty" doc:"The whole value, as text."`
	Headers events.Headers `json:"headers,omitempty" doc:"Added to the original's, replacing any of the same name."`
	Reason  string         `json:"reason" minLength:"1" maxLength:"1000"`
}

// CorrectedRecord can be retried in place of a case's original.
type CorrectedRecord struct {
	ID uuid.UUID `json:"id"`
	ParkedRecord
	CreatedBy string    `json:"created_by"`
	Reason    string    `json:"reason"`
	CreatedAt time.Time `json:"created_at"`
}

func correctedOf(row models.CaseCorrection) CorrectedRecord {
	return CorrectedRecord{ID: row.ID, ParkedRecord: recordOf(row.Key, row.Value, row.Headers), CreatedBy: row.CreatedBy, Reason: row.Reason, CreatedAt: row.CreatedAt}
}

// Correct stores a corrected record beside a case's original. It takes a retry that names it to use it.
func (s Cases) Correct(ctx context.Context, by auth.Principal, id uuid.UUID, edit RecordEdit) (corrected CorrectedRecord, err error) {
	if err := edit.check(); err != nil {
		return corrected, err
	}
	err = s.DB.InTx(ctx, func(tx *postgres.Tx) error {
		original, err := readCase(ctx, tx, id)
		if err != nil {
			return err
		}
		if original.ClosedAt != nil {
			return problem.Conflict("", "case %s is already %s", id, original.Status)
		}
		headers := decodeHeaders(original.Headers)
		maps.Copy(headers, edit.Headers)
		row := models.CaseCorrection{
			ID: uuid.Must(uuid.NewV7()), CaseID: id, Key: original.Key, Value: original.Value, Headers: encodeHeaders(headers),
			CreatedBy: by.Name, Reason: edit.Reason, CreatedAt: tx.Now,
		}
		if edit.Key != nil {
			row.Key = []byte(*edit.Key)
		}
		if edit.Value != nil {
			row.Value = []byte(*edit.Value)
		}
		if original.Topic == events.ObservationRecorded {
			if err := checkReadingsAreCharted(ctx, tx, row.Value); err != nil {
				return err
			}
		}
		corrected = correctedOf(row)
		tx.Audit(ctx, postgres.Entry{By: by, Action: "case.correct", EncounterID: original.EncounterID, Detail: fmt.Sprintf("case %s correction %s %s", id, row.ID, edit.Reason)})
		return recoverydb.New(tx).InsertCaseCorrection(ctx, recoverydb.InsertCaseCorrectionParams(row))
	})
	return corrected, err
}

func (e RecordEdit) check() error {
	switch {
	case e.Key == nil && e.Value == nil && len(e.Headers) == 0:
		return problem.Invalid("", "a correction needs a key, a value or headers")
	case e.Value != nil && len(*e.Value) > MaxValue:
		return problem.TooLarge("value", "%d bytes are more than the limit of %d", len(*e.Value), MaxValue)
	default:
		return checkWords("reason", e.Reason)
	}
}

// checkReadingsAreCharted keeps an operator from putting into search or the lake a value that no clinician charted.
func checkReadingsAreCharted(ctx context.Context, tx *postgres.Tx, value []byte) error {
	var set events.Set
	if err := json.Unmarshal(value, &set); err != nil {
		return problem.Invalid("value", "is not an %s event: %v", events.ObservationRecorded, err)
	}
	for i, given := range set.Observations {
		row, err := chartdb.New(tx).GetObservation(ctx, given.ID)
		if err != nil && !postgres.IsNoRows(err) {
			return fmt.Errorf("read observation %s: %w", given.ID, err)
		}
		if err != nil || row.EncounterID != set.EncounterID || !sameReading(given, chart.Observation(row)) {
			return problem.Invalid(fmt.Sprintf("value.observations[%d]", i), "is not what the chart holds; clinical values change only by amendment")
		}
	}
	return nil
}

// sameReading lets an event be older than the reading's amendment or withdrawal.
func sameReading(given, charted events.Observation) bool {
	return given.Measure == charted.Measure && given.Value.Equal(charted.Value) && given.Comparator == charted.Comparator &&
		given.Unit == charted.Unit && given.EffectiveAt.Equal(charted.EffectiveAt) && given.Flag == charted.Flag && given.Source == charted.Source &&
		given.ReportedValue == charted.ReportedValue && given.ReportedUnit == charted.ReportedUnit
}
