package inbox

import (
	"cmp"
	"context"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/movement"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// kinds say what each ADT event does to a stay. A patient who becomes an outpatient is still in the bed, and so is still watched.
var kinds = map[hl7.Event]movement.Kind{
	hl7.Admit: movement.Admit, hl7.Register: movement.Register, hl7.CancelAdmission: movement.CancelAdmission,
	hl7.ToInpatient: movement.Move, hl7.ToOutpatient: movement.Move,
	hl7.Transfer: movement.Move, hl7.Swap: movement.Move, hl7.CancelTransfer: movement.CancelMove,
	hl7.Discharge: movement.Discharge, hl7.CancelDischarge: movement.CancelDischarge,
	hl7.Leave: movement.Leave, hl7.CancelReturn: movement.Leave, hl7.Return: movement.Return, hl7.CancelLeave: movement.Return,
	hl7.MergeVisits: movement.Renumber, hl7.ChangeVisitNumber: movement.Renumber,
}

const noStayNamed = "no stay in hospital is named, so only the patient's details were taken"

func numbersOf(patient hl7.Patient) []intake.Person {
	var numbers []intake.Person
	for _, id := range append([]hl7.Identifier{patient.Identifier}, patient.Others...) {
		numbers = append(numbers, intake.Person{MRN: id.MRN, Authority: id.Authority, Name: patient.Name, BirthDate: patient.BirthDate})
	}
	return numbers
}

// applyEvent carries out an ADT message for one patient.
func (d *delivery) applyEvent(ctx context.Context, message hl7.Message, sent hl7.Patient) error {
	switch {
	case message.Event.Merges():
		return d.merge(ctx, message.Event, sent)
	case message.Event.Refiles(), message.Event.Deletes():
		return d.leaveToPerson(ctx, message.Event, sent)
	}
	visit := cmp.Or(sent.Visit, &hl7.Visit{Disposition: clinical.OtherOutcome})
	event := eventOf(&message, sent, visit)
	if event.Sent.IsZero() {
		event.Sent = d.message.ReceivedAt
	}
	patient, err := d.register(ctx, sent, event.At())
	if err != nil || event.Kind == "" {
		return err
	}
	if event.Kind == movement.Register && !event.Opens || event.Kind == movement.Admit && sent.Visit == nil {
		d.note(noStayNamed)
		return nil
	}
	event.Ward, err = d.Intake.WardAt(ctx, d.tx, visit.Ward, visit.Site)
	if err != nil {
		return err
	}
	stay, err := d.Intake.TakeEvent(ctx, d.tx, d.by, patient.ID, event)
	if err != nil {
		return err
	}
	d.noteOutcome(event, stay)
	return nil
}

func eventOf(message *hl7.Message, sent hl7.Patient, visit *hl7.Visit) movement.Event {
	times := message.TimesOf(visit)
	event := movement.Event{
		Kind: kinds[message.Event], Visit: visit.Number, Place: movement.Place{Ward: visit.Ward, Bed: visit.Bed},
		Began: times.Began, Occurred: times.Occurred, Entered: times.Entered, Sent: times.Sent,
		Elsewhere: visit.Elsewhere, Emergency: visit.Emergency, Closed: !visit.Discharged.IsZero(),
	}
	switch message.Event {
	case hl7.Admit:
		event.Opens = true
	case hl7.Register, hl7.Transfer, hl7.Swap:
		event.Opens = visit.InHospital
	case hl7.ToInpatient:
		event.Opens = sent.Visit != nil
		event.Elsewhere = false
		event.Formerly = sent.FormerVisit
	case hl7.ToOutpatient:
		event.Elsewhere = false
		event.Formerly = sent.FormerVisit
	case hl7.MergeVisits, hl7.ChangeVisitNumber:
		event.Formerly = sent.FormerVisit
	case hl7.Discharge:
		event.Disposition = visit.Disposition
	case hl7.Leave, hl7.CancelReturn:
		event.Until = visit.Returns.Time
	default:
	}
	return event
}

// noteOutcome tells the sender of an event that did not have its plain effect.
func (d *delivery) noteOutcome(event movement.Event, stay *models.Encounter) {
	switch {
	case stay == nil:
		d.note(noStayNamed)
	case event.Kind == movement.Discharge && stay.Status == clinical.Active:
		d.note("later events have the patient in hospital, so encounter %s goes on", stay.ID)
	case event.Places() && stay.Status == clinical.Discharged:
		d.note("the visit has ended; an A13 reopens it")
	}
}

// register takes the admissions system's word for a name and a birth date, as of a time. An empty field leaves what is stored.
func (d *delivery) register(ctx context.Context, sent hl7.Patient, at time.Time) (models.Patient, error) {
	numbers := numbersOf(sent)
	known, err := d.find(ctx, numbers...)
	if err != nil {
		return models.Patient{}, err
	}
	if known == nil {
		patient, _, err := d.Intake.Register(ctx, d.tx, d.by, numbers[0])
		if err != nil {
			return models.Patient{}, err
		}
		known = &patient
	}
	return d.Intake.TakeDetails(ctx, d.tx, d.by, known.ID, intake.Details{
		Name: sent.Name, KeepName: sent.Name == "" && !sent.ClearName,
		BirthDate: sent.BirthDate, KeepBirthDate: sent.BirthDate == nil && !sent.ClearBirthDate, At: at,
	})
}
