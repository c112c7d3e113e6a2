package intake

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/intake/movement"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/platform/wards"
	"github.com/vigil-health/vigil/internal/problem"
)

// journal is a patient's encounters and the events behind them, under the patient's lock.
type journal struct {
	Service
	tx         *postgres.Tx
	by         auth.Principal
	patient    models.Patient
	encounters []models.Encounter
	entries    []*entry
	wards      wards.Directory
}

// entry is an event, with the encounter that it has come to belong to.
type entry struct {
	movement.Event
	encounter uuid.UUID
	// apart keeps the event from bearing on any encounter but its own.
	apart   bool
	unsaved bool
}

func (e *entry) file(encounter uuid.UUID, apart bool) {
	e.unsaved = e.unsaved || e.encounter != encounter || e.apart != apart
	e.encounter = encounter
	e.apart = apart
}

func (s Service) openJournal(ctx context.Context, tx *postgres.Tx, by auth.Principal, patientID uuid.UUID) (*journal, error) {
	patient, err := intakedb.New(tx).LockPatient(ctx, patientID)
	if err != nil {
		return nil, fmt.Errorf("lock patient %s: %w", patientID, err)
	}
	if patient.MergedInto != nil {
		return s.openJournal(ctx, tx, by, *patient.MergedInto)
	}
	j := &journal{Service: s, tx: tx, by: by, patient: patient}
	j.encounters, err = chartdb.New(tx).EncountersOfPatient(ctx, patientID)
	if err != nil {
		return nil, fmt.Errorf("list the stays of patient %s: %w", patientID, err)
	}
	rows, err := intakedb.New(tx).StayEventsOfPatient(ctx, patientID)
	if err != nil {
		return nil, fmt.Errorf("read the stay events of patient %s: %w", patientID, err)
	}
	for _, row := range rows {
		stored := &entry{apart: row.Apart}
		if err := json.Unmarshal(row.Event, &stored.Event); err != nil {
			return nil, fmt.Errorf("read stay event %s: %w", row.ID, err)
		}
		stored.ID = row.ID
		if row.EncounterID != nil {
			stored.encounter = *row.EncounterID
		}
		j.entries = append(j.entries, stored)
	}
	for _, encounter := range j.encounters {
		if len(j.entriesOf(encounter.ID)) > 0 {
			continue
		}
		if err := j.recount(ctx, encounter); err != nil {
			return nil, err
		}
	}
	return j, j.nameWards(ctx)
}

// openJournalOf opens the journal of an encounter's patient, and gives the encounter as it then is.
func (s Service) openJournalOf(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID) (*journal, models.Encounter, error) {
	missing := problem.NotFound("there is no encounter %s", id)
	found, err := chartdb.New(tx).GetEncounter(ctx, id)
	if postgres.IsNoRows(err) {
		return nil, models.Encounter{}, missing
	}
	if err != nil {
		return nil, models.Encounter{}, fmt.Errorf("read encounter %s: %w", id, err)
	}
	// Reopening a stay releases what is held under the record number, whose lock comes before the patient's.
	if err := intakedb.New(tx).LockName(ctx, string(AwaitsPatient(found.Patient.MRN))); err != nil {
		return nil, models.Encounter{}, fmt.Errorf("lock the record number of encounter %s: %w", id, err)
	}
	j, err := s.openJournal(ctx, tx, by, found.Patient.ID)
	if err != nil {
		return nil, models.Encounter{}, err
	}
	encounter := j.encounter(id)
	if encounter == nil {
		return nil, models.Encounter{}, missing
	}
	return j, *encounter, nil
}

// recount gives events to an encounter that has only its row and its moves. They come to what the row says.
func (j *journal) recount(ctx context.Context, encounter models.Encounter) error {
	queries := intakedb.New(j.tx)
	moves, err := queries.MovesOfStay(ctx, encounter.ID)
	if err != nil {
		return fmt.Errorf("read the moves of encounter %s: %w", encounter.ID, err)
	}
	moves = append(moves, intakedb.MovesOfStayRow{Ward: encounter.Ward, Bed: encounter.Bed})
	at := encounter.AdmittedAt
	place := movement.Place{Ward: moves[0].Ward, Bed: moves[0].Bed}
	apart := j.standsApart(encounter)
	admission := j.add(movement.Event{
		Kind: movement.Admit, Visit: encounter.Visit, Place: place, Occurred: at, Entered: at, Opens: true, Direct: true,
	})
	admission.file(encounter.ID, apart)
	add := func(event movement.Event) {
		event.With = admission.ID
		event.Direct = true
		event.Entered = at
		j.add(event).file(encounter.ID, apart)
	}
	for _, move := range moves {
		next := movement.Place{Ward: move.Ward, Bed: move.Bed}
		if next != place {
			place = next
			at = later(at, move.At)
			add(movement.Event{Kind: movement.Move, Place: place, Occurred: at})
		}
	}
	switch encounter.Status {
	case clinical.Cancelled:
		add(movement.Event{Kind: movement.CancelAdmission})
	case clinical.Discharged:
		at = later(at, *encounter.DischargedAt)
		add(movement.Event{Kind: movement.Discharge, Occurred: *encounter.DischargedAt, Disposition: encounter.Disposition})
	case clinical.Active:
		reopened, err := queries.TimesReopened(ctx, encounter.ID)
		if err != nil {
			return fmt.Errorf("read when encounter %s was reopened: %w", encounter.ID, err)
		}
		for _, at = range reopened {
			add(movement.Event{Kind: movement.CancelDischarge})
		}
	}
	return nil
}

// standsApart is true of history, and of an ended stay whose times run into another's, so that they could not tell the two apart.
func (j *journal) standsApart(encounter models.Encounter) bool {
	if isLive(encounter) {
		return false
	}
	isHistory := func(e models.Encounter) bool { return e.Backfill || e.Status == clinical.Cancelled }
	endsAfter := func(e models.Encounter, at time.Time) bool { return e.DischargedAt == nil || e.DischargedAt.After(at) }
	overlaps := func(other models.Encounter) bool {
		if other.ID == encounter.ID || isHistory(other) {
			return false
		}
		return other.AdmittedAt.Equal(encounter.AdmittedAt) || endsAfter(other, encounter.AdmittedAt) && endsAfter(encounter, other.AdmittedAt)
	}
	return isHistory(encounter) || slices.ContainsFunc(j.encounters, overlaps)
}

// setOverlapsApart follows a decision that no event's time accounts for, such as a merge.
func (j *journal) setOverlapsApart() {
	for _, encounter := range j.encounters {
		if j.standsApart(encounter) {
			j.setApart(encounter.ID, true)
		}
	}
}

func (j *journal) setApart(id uuid.UUID, apart bool) {
	for _, e := range j.entriesOf(id) {
		e.file(id, apart)
	}
}

func (j *journal) isApart(id uuid.UUID) bool {
	return !slices.ContainsFunc(j.entriesOf(id), func(e *entry) bool { return !e.apart })
}

func (j *journal) add(event movement.Event) *entry {
	event.ID = uuid.Must(uuid.NewV7())
	added := &entry{Event: event, unsaved: true}
	j.entries = append(j.entries, added)
	return added
}

// receive adds an event that has just come. It is nil for one that has come before.
func (j *journal) receive(event movement.Event) *entry {
	if event.Key != "" && slices.ContainsFunc(j.entries, func(e *entry) bool { return e.Key == event.Key }) {
		return nil
	}
	return j.add(event.Received(postgres.Now(), eventsOf(j.entries)))
}

func (j *journal) entriesOf(id uuid.UUID) []*entry {
	return slices.DeleteFunc(slices.Clone(j.entries), func(e *entry) bool { return e.encounter != id })
}

func eventsOf(entries []*entry) []movement.Event {
	events := make([]movement.Event, len(entries))
	for i, e := range entries {
		events[i] = e.Event
	}
	return events
}

// find gives the latest encounter that matches, or nil.
func (j *journal) find(matches func(models.Encounter) bool) *models.Encounter {
	for i, encounter := range slices.Backward(j.encounters) {
		if matches(encounter) {
			return &j.encounters[i]
		}
	}
	return nil
}

func (j *journal) encounter(id uuid.UUID) *models.Encounter {
	return j.find(func(e models.Encounter) bool { return e.ID == id })
}

func (j *journal) numbered(visit string) *models.Encounter {
	return j.find(func(e models.Encounter) bool {
		return visit != "" && e.Visit == visit && e.Status != clinical.Cancelled
	})
}

func (j *journal) save(ctx context.Context) error {
	for _, e := range j.entries {
		if !e.unsaved {
			continue
		}
		text, err := json.Marshal(e.Event)
		if err != nil {
			return fmt.Errorf("encode a stay event: %w", err)
		}
		row := intakedb.SaveStayEventParams{ID: e.ID, PatientID: j.patient.ID, Apart: e.apart, Event: text}
		if e.encounter != uuid.Nil {
			row.EncounterID = new(e.encounter)
		}
		if err := intakedb.New(j.tx.Later).SaveStayEvent(ctx, row); err != nil {
			return fmt.Errorf("store a stay event: %w", err)
		}
		e.unsaved = false
	}
	return nil
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
