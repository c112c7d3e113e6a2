package lake

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/events"
)

// These are the lake's schema: add nullable columns freely, and never rename or retype one.
// None holds a name, an MRN, or free text in which someone could have typed one.

// Row is a row of any table.
type Row interface {
	kind() Kind
	identity() identity
	change() change
	// about is the row's stay or, if it has none, its alert.
	about() uuid.UUID
}

// identity is the same for every copy of a row, however its event was replayed or batched.
type identity struct{ event, subject uuid.UUID }

// change is what a row says, which is all that Postgres knows it by: it keeps no event's id.
type change struct {
	subject uuid.UUID
	// number is a stay's sequence number, a score's time of change, or any other row's version.
	number int64
}

// rebuiltVersion is the UUID version of a rebuilt row's event id. Real events have version 7.
const rebuiltVersion = 8

func rebuiltEventID(subject uuid.UUID, number int64) uuid.UUID {
	return uuid.NewHash(sha256.New(), subject, strconv.AppendInt(nil, number, 10), rebuiltVersion)
}

// Check refuses the rows of an event that lacks its subject: they would be counted, and mean nothing.
func Check(rows []Row) error {
	if len(rows) == 0 || slices.ContainsFunc(rows, func(row Row) bool { return row.identity().subject == uuid.Nil }) {
		return errors.New("it lacks the reading, alert or encounter that it is about, or the id of one")
	}
	return nil
}

// Observation is a reading as one event gave it. An amended or withdrawn reading has a second row, with a higher Seq.
type Observation struct {
	EventID       uuid.UUID              `parquet:"event_id,uuid"`
	RecordedAt    time.Time              `parquet:"recorded_at,timestamp(microsecond)"`
	ID            uuid.UUID              `parquet:"id,uuid"`
	EncounterID   uuid.UUID              `parquet:"encounter_id,uuid"`
	PatientID     uuid.UUID              `parquet:"patient_id,uuid"`
	Seq           int64                  `parquet:"seq"`
	Ward          string                 `parquet:"ward,dict"`
	Measure       clinical.Measure       `parquet:"measure,dict"`
	EffectiveAt   time.Time              `parquet:"effective_at,timestamp(microsecond)"`
	Value         *float64               `parquet:"value"`
	Code          clinical.Code          `parquet:"code,optional,dict"`
	Comparator    clinical.Comparator    `parquet:"comparator,optional,dict"`
	Unit          clinical.Unit          `parquet:"unit,optional,dict"`
	ReportedValue string                 `parquet:"reported_value"`
	ReportedUnit  string                 `parquet:"reported_unit,optional,dict"`
	Source        clinical.Source        `parquet:"source,dict"`
	Flag          clinical.Flag          `parquet:"flag,optional,dict"`
	Status        clinical.ReadingStatus `parquet:"status,dict"`
	Replaces      *uuid.UUID             `parquet:"replaces"`
	Backfill      bool                   `parquet:"backfill"`
}

func (Observation) kind() Kind           { return Observations }
func (o Observation) identity() identity { return identity{o.EventID, o.ID} }
func (o Observation) change() change     { return change{subject: o.ID, number: o.Seq} }
func (o Observation) about() uuid.UUID   { return o.EncounterID }

// SetRows has a row for each reading of a set.
func SetRows(set events.Set) []Row {
	rows := make([]Row, len(set.Observations))
	for i, o := range set.Observations {
		row := Observation{
			EventID: set.ID, RecordedAt: set.OccurredAt, ID: o.ID, EncounterID: set.EncounterID, PatientID: set.PatientID,
			Seq: set.Seq, Ward: set.Ward, Measure: o.Measure, EffectiveAt: o.EffectiveAt,
			Code: o.Value.Code, Comparator: o.Comparator, Unit: o.Unit, ReportedValue: o.ReportedValue,
			Source: o.Source, Flag: o.Flag, Status: o.Status, Replaces: o.Replaces, Backfill: set.Backfill,
		}
		// Only a number's unit has been checked; that of a code could be any text.
		if o.Value.IsNumber() {
			row.Value = new(o.Value.Number.InexactFloat64())
			row.ReportedUnit = o.ReportedUnit
		}
		rows[i] = row
	}
	return rows
}

// Alert is an alert as it stood after one change.
type Alert struct {
	EventID        uuid.UUID              `parquet:"event_id,uuid"`
	RecordedAt     time.Time              `parquet:"recorded_at,timestamp(microsecond)"`
	ID             uuid.UUID              `parquet:"id,uuid"`
	EncounterID    *uuid.UUID             `parquet:"encounter_id"`
	Version        int64                  `parquet:"version"`
	Change         triage.ChangeKind      `parquet:"change,dict"`
	Ward           string                 `parquet:"ward,dict"`
	Rule           clinical.Rule          `parquet:"rule,dict"`
	RuleVersion    string                 `parquet:"rule_version,dict"`
	Severity       clinical.Severity      `parquet:"severity,dict"`
	Status         triage.Status          `parquet:"status,dict"`
	Historical     bool                   `parquet:"historical"`
	EpisodeID      *uuid.UUID             `parquet:"episode_id"`
	OnsetAt        time.Time              `parquet:"onset_at,timestamp(microsecond)"`
	CreatedAt      time.Time              `parquet:"created_at,timestamp(microsecond)"`
	AcknowledgedAt *time.Time             `parquet:"acknowledged_at,timestamp(microsecond)"`
	EndedAt        *time.Time             `parquet:"ended_at,timestamp(microsecond)"`
	PolicyVersion  clinical.PolicyVersion `parquet:"policy_version,optional"`
}

func (Alert) kind() Kind           { return Alerts }
func (a Alert) identity() identity { return identity{a.EventID, a.ID} }
func (a Alert) change() change     { return change{subject: a.ID, number: a.Version} }
func (a Alert) about() uuid.UUID   { return *cmp.Or(a.EncounterID, &a.ID) }

// AlertRows has the one row of a change to an alert.
func AlertRows(change events.AlertChange) []Row {
	a := change.Alert
	return []Row{Alert{
		EventID: change.ID, RecordedAt: change.OccurredAt, ID: a.ID, EncounterID: a.EncounterID, Version: a.Version, Change: change.Change,
		Ward: a.Ward, Rule: a.Rule, RuleVersion: a.Explanation.RuleVersion, Severity: a.Severity, Status: a.Status, Historical: a.Historical,
		EpisodeID: a.EpisodeID, OnsetAt: a.OnsetAt, CreatedAt: a.CreatedAt, AcknowledgedAt: a.AcknowledgedAt, EndedAt: a.EndedAt,
		PolicyVersion: a.Explanation.PolicyVersion,
	}}
}

// Encounter is a stay as it stood after one change.
type Encounter struct {
	EventID      uuid.UUID              `parquet:"event_id,uuid"`
	RecordedAt   time.Time              `parquet:"recorded_at,timestamp(microsecond)"`
	ID           uuid.UUID              `parquet:"id,uuid"`
	PatientID    uuid.UUID              `parquet:"patient_id,uuid"`
	Seq          int64                  `parquet:"seq"`
	Change       events.EncounterChange `parquet:"change,dict"`
	Status       clinical.StayStatus    `parquet:"status,dict"`
	Ward         string                 `parquet:"ward,dict"`
	Bed          string                 `parquet:"bed,optional,dict"`
	Backfill     bool                   `parquet:"backfill"`
	AdmittedAt   time.Time              `parquet:"admitted_at,timestamp(microsecond)"`
	DischargedAt *time.Time             `parquet:"discharged_at,timestamp(microsecond)"`
	Disposition  clinical.Disposition   `parquet:"disposition,optional,dict"`
}

func (Encounter) kind() Kind           { return Encounters }
func (e Encounter) identity() identity { return identity{e.EventID, e.ID} }
func (e Encounter) change() change     { return change{subject: e.ID, number: e.Seq} }
func (e Encounter) about() uuid.UUID   { return e.ID }

// EncounterRows has the one row of a change to a stay.
func EncounterRows(e events.Encounter) []Row {
	return []Row{Encounter{
		EventID: e.ID, RecordedAt: e.OccurredAt, ID: e.EncounterID, PatientID: e.PatientID, Seq: e.Seq, Change: e.Change, Status: e.Status,
		Ward: e.Ward, Bed: e.Bed, Backfill: e.Backfill, AdmittedAt: e.AdmittedAt, DischargedAt: e.DischargedAt, Disposition: e.Disposition,
	}}
}
