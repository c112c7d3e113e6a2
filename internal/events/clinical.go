package events

import (
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
)

// Observation is one reading.
type Observation struct {
	ID            uuid.UUID              `json:"id"`
	Measure       clinical.Measure       `json:"measure"`
	Value         clinical.Value         `json:"value"`
	Comparator    clinical.Comparator    `json:"comparator,omitempty"`
	Unit          clinical.Unit          `json:"unit" doc:"The canonical unit, as UCUM; empty for a coded value."`
	EffectiveAt   time.Time              `json:"effective_at"`
	ReportedValue string                 `json:"reported_value"`
	ReportedUnit  string                 `json:"reported_unit"`
	Source        clinical.Source        `json:"source"`
	Flag          clinical.Flag          `json:"flag,omitempty" doc:"Why the reading is not scored: implausible (measure it again) or day_only."`
	Status        clinical.ReadingStatus `json:"status"`
	Replaces      *uuid.UUID             `json:"replaces,omitempty" doc:"The reading that this one amends."`
}

// NewObservation describes a reading that is in force.
func NewObservation(r *clinical.Reading) Observation {
	return Observation{
		ID: r.ID, Measure: r.Measure, Value: r.Value, Comparator: r.Comparator, Unit: r.Unit(), EffectiveAt: r.At,
		ReportedValue: r.ReportedValue, ReportedUnit: r.ReportedUnit, Source: r.Source, Flag: r.Flag, Status: clinical.Current,
	}
}

// Set is published on observation.recorded: the readings sent together for one
// clinical time, or an amendment, which repeats the old reading with its new status.
type Set struct {
	Header
	PatientID    uuid.UUID     `json:"patient_id"`
	Ward         string        `json:"ward"`
	EffectiveAt  time.Time     `json:"effective_at"`
	Backfill     bool          `json:"backfill"`
	Observations []Observation `json:"observations"`
}

// GCS is published on gcs.scored.
type GCS struct {
	Header
	Score clinical.Score `json:"score"`
}

// EncounterChange says what happened to an encounter.
type EncounterChange string

// The changes to an encounter.
const (
	Admitted           EncounterChange = "admitted"
	Transferred        EncounterChange = "transferred"
	Discharged         EncounterChange = "discharged"
	DischargeCancelled EncounterChange = "discharge_cancelled"
	AdmissionCancelled EncounterChange = "admission_cancelled"
	SettingsChanged    EncounterChange = "settings_changed"
	PatientUpdated     EncounterChange = "patient_updated"
)

// Encounter is published on encounter.status.changed. It carries no name or MRN.
type Encounter struct {
	Header
	Change       EncounterChange      `json:"change"`
	PatientID    uuid.UUID            `json:"patient_id"`
	Status       clinical.StayStatus  `json:"status"`
	Ward         string               `json:"ward"`
	Bed          string               `json:"bed"`
	Backfill     bool                 `json:"backfill"`
	AdmittedAt   time.Time            `json:"admitted_at"`
	DischargedAt *time.Time           `json:"discharged_at,omitempty"`
	Disposition  clinical.Disposition `json:"disposition,omitempty"`
}

// Alert is an alert as it stood at one version.
type Alert struct {
	ID             uuid.UUID            `json:"id"`
	EncounterID    *uuid.UUID           `json:"encounter_id" nullable:"true" doc:"Null for an alert that is about no patient."`
	Ward           string               `json:"ward" doc:"Where the patient was when it was raised."`
	Rule           clinical.Rule        `json:"rule"`
	Severity       clinical.Severity    `json:"severity" enum:"warning,urgent,critical"`
	Status         triage.Status        `json:"status" enum:"open,acknowledged,resolved,retracted,historical"`
	Historical     bool                 `json:"historical"`
	Pages          bool                 `json:"pages" doc:"Whether it is keeping an episode of paging open."`
	EpisodeID      *uuid.UUID           `json:"episode_id,omitempty"`
	Version        int64                `json:"version"`
	OnsetAt        time.Time            `json:"onset_at"`
	CreatedAt      time.Time            `json:"created_at"`
	AcknowledgedAt *time.Time           `json:"acknowledged_at,omitempty"`
	AcknowledgedBy string               `json:"acknowledged_by,omitempty"`
	SnoozedUntil   *time.Time           `json:"snoozed_until,omitempty"`
	SnoozeReason   string               `json:"snooze_reason,omitempty"`
	EndedAt        *time.Time           `json:"ended_at,omitempty"`
	EndedBy        string               `json:"ended_by,omitempty"`
	EndReason      string               `json:"end_reason,omitempty"`
	Explanation    clinical.Explanation `json:"explanation"`
}

// AlertChange is published on alert.generated, alert.acknowledged and alert.updated.
type AlertChange struct {
	Header
	// SubjectID is the encounter id, when there is an encounter.
	SubjectID uuid.UUID         `json:"subject_id"`
	Change    triage.ChangeKind `json:"change"`
	// By is the person who made the change, if one did.
	By    string `json:"by,omitempty"`
	Alert Alert  `json:"alert"`
}

// Route keys the event by its subject.
func (c AlertChange) Route() (Topic, string) { return c.Type, c.SubjectID.String() }
