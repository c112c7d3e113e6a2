package recovery

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/format/limit"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery/recoverydb"
)

// MaxValue is the most that an edited value may hold: what a broker takes by default.
const MaxValue = 1 << 20

// valueLimit is needed because a value comes as a string, whose content the request's own limit does not count.
var valueLimit = limit.JSON{Values: 250_000, Items: 50_000}

// RecordEdit says how a record should differ from the original. What it leaves out stays as it was.
type RecordEdit struct {
	Key     *string        `json:"key,omitempty"`
	Value   *string        `json:"value,omitempty" doc:"The whole value, as text."`
	Headers events.Headers `json:"headers,omitempty" doc:"Added to the original's, replacing any of the same name."`
	Reason  string         `json:"reason" minLength:"1" maxLength:"1000"`
	Scope
	Retry bool `json:"retry,omitempty" doc:"Retry at once, with this correction."`
}

// EditedRecord is retried in place of a case's original.
type EditedRecord struct {
	ID uuid.UUID `json:"id"`
	ParkedRecord
	CreatedBy     string    `json:"created_by"`
	Reason        string    `json:"reason"`
	CreatedAt     time.Time `json:"created_at"`
	OnlyThisGroup bool      `json:"only_this_group"`
}

func editedOf(row models.CaseCorrection) EditedRecord {
	return EditedRecord{
		ID: row.ID, ParkedRecord: recordOf(row.Key, row.Value, row.Headers),
		CreatedBy: row.CreatedBy, Reason: row.Reason, CreatedAt: row.CreatedAt, OnlyThisGroup: row.OnlyThisGroup,
	}
}

// Edit stores an edited record beside a case's original. Every later retry uses it, in every group's case of the record.
func (s Cases) Edit(ctx context.Context, by auth.Principal, id uuid.UUID, edit RecordEdit) (EditedRecord, error) {
	if err := edit.check(); err != nil {
		return EditedRecord{}, err
	}
	var row models.CaseCorrection
	err := s.inTurn(ctx, func(tx *postgres.Tx) error {
		named, err := readCase(ctx, tx, id)
		if err != nil {
			return err
		}
		row = edit.applyTo(named, by, tx.Now)
		if named.ClosedAt != nil {
			row, err = sameEditInUse(ctx, tx, named, row)
			return err
		}
		if err := edit.checkSeen(named); err != nil {
			return err
		}
		if err := storeEdit(ctx, tx, by, named, row); err != nil {
			return err
		}
		if !edit.Retry {
			return nil
		}
		retry := Decision{Verdict: Retry, By: by, Reason: edit.Reason, EditID: row.ID, Scope: edit.Scope}
		_, err = retry.apply(ctx, tx, uuid.New(), id)
		return err
	})
	if err != nil {
		return EditedRecord{}, err
	}
	return editedOf(row), nil
}

func storeEdit(ctx context.Context, tx *postgres.Tx, by auth.Principal, named models.Case, edit models.CaseCorrection) error {
	if named.Topic == events.ObservationRecorded {
		if err := checkReadingsAreCharted(ctx, tx, edit.Value); err != nil {
			return err
		}
	}
	if err := recoverydb.New(tx).InsertCaseEdit(ctx, recoverydb.InsertCaseEditParams(edit)); err != nil {
		return fmt.Errorf("store the edit of case %s: %w", named.ID, err)
	}
	detail := fmt.Sprintf("case %s correction %s %s", named.ID, edit.ID, edit.Reason)
	tx.Audit(ctx, postgres.Entry{By: by, Action: "case.correct", EncounterID: named.EncounterID, Detail: detail})
	return recoverydb.New(tx).UseCaseEdit(ctx, recoverydb.UseCaseEditParams{
		EditID: edit.ID, RecordID: named.RecordID, CaseID: named.ID, OnlyThisGroup: edit.OnlyThisGroup,
	})
}

func readEdits(ctx context.Context, tx *postgres.Tx, of models.Case) ([]models.CaseCorrection, error) {
	edits, err := recoverydb.New(tx).CaseEdits(ctx, recoverydb.CaseEditsParams{RecordID: of.RecordID, CaseID: of.ID})
	if err != nil {
		return nil, fmt.Errorf("read the edits of case %s: %w", of.ID, err)
	}
	return edits, nil
}

// sameEditInUse is for someone who corrects a record's cases in turn, and finds that the first correction has served them all.
func sameEditInUse(ctx context.Context, tx *postgres.Tx, closed models.Case, asked models.CaseCorrection) (models.CaseCorrection, error) {
	if !closed.DecidedWithAnother || Status(closed.Status) != Resolved || closed.CorrectionID == nil {
		return asked, alreadyClosed(closed)
	}
	edits, err := readEdits(ctx, tx, closed)
	if err != nil {
		return asked, err
	}
	for _, edit := range edits {
		isSame := bytes.Equal(edit.Key, asked.Key) && bytes.Equal(edit.Value, asked.Value) && bytes.Equal(edit.Headers, asked.Headers)
		if isSame && edit.ID == *closed.CorrectionID {
			return edit, nil
		}
	}
	return asked, alreadyClosed(closed)
}

func (e RecordEdit) applyTo(original models.Case, by auth.Principal, now time.Time) models.CaseCorrection {
	headers := decodeHeaders(original.Headers)
	maps.Copy(headers, e.Headers)
	row := models.CaseCorrection{
		ID: uuid.Must(uuid.NewV7()), CaseID: original.ID, Key: original.Key, Value: original.Value, Headers: encodeHeaders(headers),
		CreatedBy: by.Name, Reason: e.Reason, CreatedAt: now, OnlyThisGroup: e.OnlyThisGroup,
	}
	if e.Key != nil {
		row.Key = []byte(*e.Key)
	}
	if e.Value != nil {
		row.Value = []byte(*e.Value)
	}
	return row
}

func (e RecordEdit) check() error {
	switch {
	case e.Key == nil && e.Value == nil && len(e.Headers) == 0:
		return problem.Invalid("", "an edit needs a key, a value or headers")
	case e.Value != nil && len(*e.Value) > MaxValue:
		return problem.TooLarge("value", "%d bytes are more than the limit of %d", len(*e.Value), MaxValue)
	case e.Value != nil:
		if _, err := valueLimit.Check([]byte(*e.Value)); err != nil {
			return problem.Within("value", err)
		}
	}
	return checkText("reason", e.Reason)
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
		charted := err == nil && row.EncounterID == set.EncounterID && sameReading(given, chart.Observation(row))
		if !charted {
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
