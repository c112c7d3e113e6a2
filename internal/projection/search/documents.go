package search

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/projection/search/searchdb"
)

// Kind is a sort of document. Each has an index of its own.
type Kind string

// The kinds.
const (
	Patient Kind = "patient"
	Reading Kind = "reading"
	Alert   Kind = "alert"
	Bundle  Kind = "bundle"
	GCS     Kind = "gcs"
)

// Kinds lists them all.
var Kinds = []Kind{Patient, Reading, Alert, Bundle, GCS}

// Status is a stay's, a reading's, an alert's or a bundle's own.
type Status string

// Document is one thing that can be found.
type Document struct {
	Kind        Kind      `json:"kind" enum:"patient,reading,alert,bundle,gcs"`
	ID          uuid.UUID `json:"id"`
	EncounterID uuid.UUID `json:"encounter_id,omitzero" doc:"A patient's is their current or latest stay. Absent from an alert about no patient."`
	Ward        string    `json:"ward"`
	At          time.Time `json:"at" doc:"Clinical time: of the admission, the reading, the alert's onset or the bundle's time zero."`
	Status      Status    `json:"status"`

	Name      string `json:"name,omitempty"`
	MRN       string `json:"mrn,omitempty"`
	Authority string `json:"authority,omitempty"`
	BirthDate string `json:"birth_date,omitempty" format:"date"`
	Bed       string `json:"bed,omitempty"`

	Measure    clinical.Measure    `json:"measure,omitempty"`
	Value      *clinical.Value     `json:"value,omitempty"`
	Number     *float64            `json:"number,omitempty" doc:"What min and max are compared with: a numeric value, or a GCS total."`
	Comparator clinical.Comparator `json:"comparator,omitempty"`
	Unit       clinical.Unit       `json:"unit,omitempty"`
	Flag       clinical.Flag       `json:"flag,omitempty"`
	Replaces   *uuid.UUID          `json:"replaces,omitempty"`
	// No index has these: they are added to what is found.
	ReportedValue string `json:"reported_value,omitempty"`
	ReportedUnit  string `json:"reported_unit,omitempty"`
	Display       string `json:"display,omitempty" doc:"A reading as screens show it: in the hospital's unit, and as it was reported if that differs."`

	Rule          clinical.Rule     `json:"rule,omitempty"`
	Severity      clinical.Severity `json:"severity,omitempty"`
	WorstSeverity clinical.Severity `json:"worst_severity,omitempty" doc:"An alert is found by every severity that it has had, and by all that it has said."`
	Summary       string            `json:"summary,omitempty"`
	Protocol      care.Protocol     `json:"protocol,omitempty"`

	past past
}

// Versioned is a document with a number from Postgres that rises with each change to it.
type Versioned struct {
	Document
	Version int64
}

// OfBundle is a care bundle's document.
func OfBundle(bundle care.Bundle) Versioned {
	return Versioned{Document{
		Kind: Bundle, ID: bundle.ID, EncounterID: bundle.EncounterID, Ward: bundle.Ward, At: bundle.TimeZero,
		Status: Status(bundle.Status), Protocol: bundle.Protocol, Summary: bundle.Title(),
	}, bundle.Version}
}

// OfPatients reads patients from Postgres, because no event carries a name or an MRN.
func OfPatients(ctx context.Context, database *postgres.DB, ids []uuid.UUID) ([]Versioned, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	rows, err := searchdb.New(database).PatientsToIndex(ctx, ids)
	if err != nil {
		return nil, fmt.Errorf("read patients to index: %w", err)
	}
	documents := make([]Versioned, len(rows))
	for i, row := range rows {
		patient := row.Patient
		stay := row.Encounter
		documents[i] = Versioned{Document{
			Kind: Patient, ID: patient.ID, EncounterID: stay.ID, Ward: stay.Ward, Bed: stay.Bed, At: stay.AdmittedAt, Status: Status(stay.Status),
			Name: patient.Name, MRN: patient.MRN, Authority: patient.Authority,
		}, row.Version}
		if patient.BirthDate != nil {
			documents[i].BirthDate = patient.BirthDate.Format(time.DateOnly)
		}
	}
	return documents, nil
}

// Span is part of a stay, both ends included.
type Span struct {
	EncounterID  uuid.UUID
	Since, Until time.Time
}

// OfComaScores reads GCS assessments from Postgres, which also knows the ward at the time of each.
func OfComaScores(ctx context.Context, database *postgres.DB, spans []Span) ([]Versioned, error) {
	if len(spans) == 0 {
		return nil, nil
	}
	query := searchdb.ComaScoresToIndexParams{Scorer: rules.GCSScorer}
	for _, span := range spans {
		query.EncounterIds = append(query.EncounterIds, span.EncounterID)
		query.Since = append(query.Since, span.Since)
		query.Until = append(query.Until, span.Until)
	}
	rows, err := searchdb.New(database).ComaScoresToIndex(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("read GCS scores to index: %w", err)
	}
	documents := make([]Versioned, len(rows))
	for i, row := range rows {
		score, err := chart.Score(row.ExplainedScore)
		if err != nil {
			return nil, err
		}
		documents[i] = Versioned{comaDocument(row.ExplainedScore.EncounterID, score.At, row.Ward, clinical.Current), 2*row.AppliedSeq + 1}
		documents[i].Summary = strings.TrimSpace("GCS " + score.Notation)
		if total := score.Total; total != nil {
			documents[i].Number = new(float64(*total))
		}
	}
	return documents, nil
}

func comaDocument(encounterID uuid.UUID, at time.Time, ward string, status clinical.ReadingStatus) Document {
	id := uuid.NewSHA1(encounterID, fmt.Appendf(nil, "%s/%d", GCS, at.UnixMicro()))
	return Document{Kind: GCS, ID: id, EncounterID: encounterID, Ward: ward, At: at, Status: Status(status)}
}
