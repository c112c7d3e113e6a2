package inbox

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/treatment"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
)

// cultureEvent is that of an Observation which is kept a second time, as the word that its sample was taken.
const cultureEvent fhir.Type = "Culture"

// FiledTreatment is what became of a MedicationAdministration or a Specimen.
type FiledTreatment struct {
	// ID is that under which a later version may be sent.
	ID     string
	Status Status
	Notes  []string
	// Refusal is why it could not be used. The message is kept, if the transaction commits.
	Refusal error
}

// SentTreatment is a MedicationAdministration or a Specimen that stands alone.
type SentTreatment struct {
	Kind fhir.Type
	Text []byte
	// IsAddressed says that it was sent to its own address. IsBundled says that no refusal will fail its request.
	IsAddressed, IsBundled bool
}

// ReceiveTreatment files one as a message of its own. It refuses one that still counts for another patient.
func (i Inbox) ReceiveTreatment(ctx context.Context, tx *postgres.Tx, by auth.Principal, sent SentTreatment) (FiledTreatment, error) {
	return i.newBatch(tx).receiveTreatment(ctx, by, sent)
}

var errTreatmentMoved = problem.Conflict("subject",
	"a treatment cannot move to another patient: mark it entered-in-error for the first, and send it again")

// otherOwners lists the stays of other patients that stand in a resource's way.
func (d *delivery) otherOwners(ctx context.Context, sent fhir.Treatment, person intake.Person) ([]uuid.UUID, error) {
	patient, err := d.find(ctx, person)
	if err != nil {
		return nil, err
	}
	others, err := d.versionsOf(ctx, sent.Report, patient)
	if err != nil {
		return nil, err
	}
	if len(others.own) > 0 && sent.Outcome != treatment.TookPlace {
		return nil, nil // it only takes back this patient's
	}
	return others.countingElsewhere(), nil
}

// refuseMove gives the refusal of a resource that counts for another patient, if it does.
// A sender whose request succeeds may never see that, so the first patient's tick, now in doubt, is then taken back.
func (d *delivery) refuseMove(ctx context.Context, sent fhir.Treatment, person intake.Person, isBundled bool) (refusal, err error) {
	stays, err := d.otherOwners(ctx, sent, person)
	if err != nil || len(stays) == 0 {
		return nil, err
	}
	if !isBundled {
		return errTreatmentMoved, nil
	}
	return errTreatmentMoved, d.dispute(ctx, sent.TreatmentRow, stays)
}

func (b *batch) receiveTreatment(ctx context.Context, by auth.Principal, resource SentTreatment) (FiledTreatment, error) {
	d := b.deliver(b.newFHIRMessage(by, resource.Kind))
	d.isAddressed = resource.IsAddressed
	d.message.Raw = resource.Text
	d.message.Fingerprint = fingerprintOf(uuid.NewSHA1(uuid.Nil, []byte(resource.Kind)), resource.Text)
	sent, person, err := d.readTreatmentResource(ctx)
	if _, isRefusal := errors.AsType[*problem.Error](err); err != nil && !isRefusal {
		return FiledTreatment{}, err
	}
	filed := FiledTreatment{ID: sent.ID, Refusal: err}
	if filed.Refusal == nil {
		// The lock keeps two copies from both being new.
		if err := d.lockPatients(ctx, person.MRN); err != nil {
			return filed, err
		}
	}
	if err := d.recognise(ctx); err != nil {
		return filed, err
	}
	if filed.Refusal == nil && !d.again {
		filed.Refusal, err = d.refuseMove(ctx, sent, person, resource.IsBundled)
		if err != nil {
			return filed, err
		}
	}
	switch {
	case d.again:
		return FiledTreatment{ID: sent.ID, Status: Status(d.message.Status), Notes: d.message.Notes}, nil
	case filed.Refusal != nil:
		d.note("%v", filed.Refusal)
		filed.Status = Refused
		err = d.settle(ctx, Refused)
	default:
		err = d.fileTreatmentResource(ctx, sent, person)
		filed.Status = d.status()
	}
	filed.Notes = d.notes
	return filed, err
}

func (d *delivery) isTreatmentResource() bool {
	kind := fhir.Type(d.message.Event)
	return Format(d.message.Format) == FHIR && (kind.IsTreatment() || kind == cultureEvent)
}

// runTreatmentResource uses a stored one.
func (d *delivery) runTreatmentResource(ctx context.Context) error {
	sent, person, err := d.readTreatmentResource(ctx)
	if err != nil {
		return err
	}
	if !d.again {
		owners, err := d.otherOwners(ctx, sent, person)
		if err != nil {
			return err
		}
		if len(owners) > 0 {
			return errTreatmentMoved
		}
	}
	return d.fileTreatmentResource(ctx, sent, person)
}

// readTreatmentResource also settles the record number that the resource is about.
func (d *delivery) readTreatmentResource(ctx context.Context) (sent fhir.Treatment, person intake.Person, err error) {
	sent, err = fhir.ReadTreatment(d.message.Raw, &d.Intake.Policy.Current().Treatments)
	if err != nil {
		return sent, person, err
	}
	id, _ := ownID(sent.Encounter, fhir.TypeEncounter) // no encounter has the nil id
	owner, err := d.owner(ctx, id)
	if err != nil {
		return sent, person, err
	}
	if owner != nil && sent.Subject.Key() == "" {
		return sent, intake.Person{MRN: owner.MRN, Authority: owner.Authority}, nil
	}
	person, err = d.subject(ctx, sent.Subject)
	if err != nil || owner == nil {
		return sent, person, err
	}
	patient, err := d.find(ctx, person)
	if err == nil && (patient == nil || patient.MRN != owner.MRN || patient.Authority != owner.Authority) {
		err = problem.Conflict("context", "the encounter is another patient's")
	}
	return sent, person, err
}

func (d *delivery) fileTreatmentResource(ctx context.Context, sent fhir.Treatment, person intake.Person) error {
	rows := []terminology.TreatmentRow{sent.TreatmentRow}
	if err := d.fileTreatments(ctx, []intake.Person{person}, sent.Encounter.Identifier.Value, rows); err != nil {
		return err
	}
	return d.settle(ctx, d.status())
}

func (f *filing) isCulture() bool {
	return f.parsed != nil && f.parsed.IsCulture(&f.Intake.Policy.Current().Treatments)
}

// fileCultures takes each culture's result as word that its sample was taken.
func (p *parcel) fileCultures(ctx context.Context) error {
	for _, f := range p.filings {
		if !f.isCulture() {
			continue
		}
		f.standAlone()
		filed, err := p.batch.receiveTreatment(ctx, p.By, SentTreatment{Kind: cultureEvent, Text: f.message.Raw, IsBundled: true})
		if err != nil {
			return err
		}
		f.sent.Filed.Notes = append(f.sent.Filed.Notes, filed.Notes...)
	}
	return nil
}
