package inbox

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// UnknownWard is where a patient is admitted whose sender names none. Its pages go to the hospital's own rota.
const UnknownWard = "unknown"

// RuleMergeDisputed is the operator's alert about a merge that contradicts an earlier one.
const RuleMergeDisputed clinical.Rule = "merge_disputed"

func numbersOf(patient hl7.Patient) []intake.Person {
	var numbers []intake.Person
	for _, id := range append([]hl7.Identifier{patient.Identifier}, patient.Others...) {
		numbers = append(numbers, intake.Person{MRN: id.MRN, Authority: id.Authority, Name: patient.Name, BirthDate: patient.BirthDate})
	}
	return numbers
}

// applyEvent carries out an ADT message for one patient.
func (d *delivery) applyEvent(ctx context.Context, message hl7.Message, sent hl7.Patient) error {
	if sent.Absorbs != nil {
		return d.merge(ctx, sent)
	}
	patient, err := d.register(ctx, sent)
	if err != nil || message.Event == hl7.Update {
		return err
	}
	// Registering may have changed the patient, or made one.
	d.forgetPatients()
	if err := d.load(ctx, d.readNumbers(ctx, patient.MRN)...); err != nil {
		return err
	}
	all := d.staysOf(&patient)
	visit := cmp.Or(sent.Visit, &hl7.Visit{Disposition: clinical.OtherOutcome})
	at := message.At.Time
	if message.At.IsZero() || at.After(d.tx.Now) {
		at = d.tx.Now
	}
	stay := all.numbered(visit.Number)
	current := all.current()
	// A message about a clinic's visit, or any other numbered one, must not end this stay.
	mayMeanCurrent := current != nil && !visit.Elsewhere && (visit.Number == "" || current.Visit == "")
	if stay == nil && mayMeanCurrent {
		stay = current
	}
	endsStay := message.Event == hl7.Discharge || message.Event == hl7.CancelAdmission
	if stay != nil && stay.Backfill && current != nil && !endsStay {
		// The patient is watched already, and the number must stay with the history that has it.
		d.note("the visit is a backfill, so the patient's current stay, encounter %s, goes on", current.ID)
		stay = current
		visit.Number = current.Visit
	}
	admits := message.Event == hl7.Admit && sent.Visit != nil
	registersInHospital := message.Event == hl7.Register && visit.InHospital
	moves := message.Event == hl7.Transfer && (stay != nil || visit.InHospital)
	if admits || registersInHospital || moves {
		return d.place(ctx, patient, cmp.Or(stay, current), *visit, at)
	}
	if message.Event == hl7.CancelDischarge && stay == nil && visit.Number == "" {
		stay = all.lastDischarged()
	}
	switch {
	case stay == nil, message.Event == hl7.Admit, message.Event == hl7.Register:
		d.note("no stay in hospital is named, so only the patient's details were taken")
		return nil
	case message.Event == hl7.Discharge:
		return d.Intake.Discharge(ctx, d.tx, d.by, stay.ID, visit.Disposition, latestOf(at, stay.AdmittedAt))
	case message.Event == hl7.CancelAdmission:
		return d.Intake.CancelAdmission(ctx, d.tx, d.by, stay.ID)
	}
	if err := d.Intake.CancelDischarge(ctx, d.tx, d.by, stay.ID); err != nil || visit.Ward == "" {
		return err
	}
	return d.Intake.Transfer(ctx, d.tx, d.by, stay.ID, visit.Ward, visit.Bed, at)
}

func latestOf(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// register takes the admissions system's word for a name and a birth date. An empty field leaves what is stored.
func (d *delivery) register(ctx context.Context, sent hl7.Patient) (models.Patient, error) {
	numbers := numbersOf(sent)
	known, err := d.find(ctx, numbers...)
	if err != nil {
		return models.Patient{}, err
	}
	if known == nil {
		patient, _, err := d.Intake.Register(ctx, d.tx, d.by, numbers[0])
		return patient, err
	}
	name := cmp.Or(sent.Name, known.Name)
	born := cmp.Or(sent.BirthDate, known.BirthDate)
	if sent.ClearName {
		name = ""
	}
	if sent.ClearBirthDate {
		born = nil
	}
	return d.Intake.UpdatePatient(ctx, d.tx, d.by, known.ID, name, born)
}

// place admits a patient, or moves one who is already in hospital, so that a missed message costs no monitoring.
func (d *delivery) place(ctx context.Context, patient models.Patient, stay *models.Encounter, visit hl7.Visit, at time.Time) error {
	switch {
	case stay == nil:
		_, _, err := d.Intake.Admit(ctx, d.tx, d.by, intake.Admission{
			Patient: intake.Person{MRN: patient.MRN, Authority: patient.Authority}, Visit: visit.Number,
			Ward: cmp.Or(visit.Ward, UnknownWard), Bed: visit.Bed, At: at,
		})
		return err
	case stay.Backfill:
		if err := d.Intake.CancelDischarge(ctx, d.tx, d.by, stay.ID); err != nil {
			return err
		}
	case stay.Status != clinical.Active:
		d.note("the visit has ended, so the patient was not moved; an A13 reopens it")
		return nil
	case visit.Number != "" && visit.Number != stay.Visit:
		// The stay takes the new number, or the discharge that quotes it would find nothing.
		if err := intakedb.New(d.tx).RenumberEncounter(ctx, intakedb.RenumberEncounterParams{ID: stay.ID, Visit: visit.Number}); err != nil {
			return err
		}
		d.note("the patient was already in hospital, so encounter %s goes on under this visit number", stay.ID)
	}
	if visit.Ward == "" {
		return nil
	}
	return d.Intake.Transfer(ctx, d.tx, d.by, stay.ID, visit.Ward, visit.Bed, at)
}

// merge registers a number that is new to Vigil, so that the alias holds for whatever comes under it later.
func (d *delivery) merge(ctx context.Context, sent hl7.Patient) error {
	survivor, err := d.recordOf(ctx, numbersOf(sent)[0])
	if err != nil {
		return err
	}
	absorbed, err := d.recordOf(ctx, intake.Person{MRN: sent.Absorbs.MRN, Authority: sent.Absorbs.Authority})
	if err != nil {
		return err
	}
	return d.Intake.Merge(ctx, d.tx, d.by, survivor, absorbed)
}

func (d *delivery) recordOf(ctx context.Context, person intake.Person) (models.Patient, error) {
	known, err := Identify(ctx, d.tx, person)
	if err != nil {
		return models.Patient{}, err
	}
	if known != nil {
		return *known, nil
	}
	patient, _, err := d.Intake.Register(ctx, d.tx, d.by, person)
	return patient, err
}

// askForPerson pages the operator about a merge that was refused for contradicting another.
func (d *delivery) askForPerson(ctx context.Context, cause error) error {
	event := hl7.Event(d.message.Event)
	isMerge := event == hl7.MergePatients || event == hl7.MergeRecordNumbers
	if !isMerge || !problem.Is(cause, problem.KindConflict) {
		return nil
	}
	subjectID := uuid.NewSHA1(d.message.ID, []byte(RuleMergeDisputed))
	return alerts.Update(ctx, d.tx, &d.Intake.Policy.Alerts, subjectID, func(subject *alerts.Subject) error {
		subject.Audience = triage.ForOperator
		subject.Apply(clinical.Finding{
			Rule: RuleMergeDisputed, At: d.tx.Now, Severity: clinical.Urgent, Summary: "A merge of patient records contradicts an earlier one",
			Response: "Read inbound message " + d.message.ID.String() + ", and settle it with medical records.",
		}, triage.Origin{Raiser: raiser})
		return nil
	})
}
