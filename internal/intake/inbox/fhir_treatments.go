package inbox

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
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

// ReceiveTreatment files a MedicationAdministration or a Specimen that stands alone, as a message of its own.
func (i Inbox) ReceiveTreatment(ctx context.Context, tx *postgres.Tx, by auth.Principal, kind fhir.Type, text []byte) (FiledTreatment, error) {
	return i.newBatch(tx).receiveTreatment(ctx, by, kind, text)
}

// UpdateTreatment is ReceiveTreatment for a resource that is sent to its own address. It refuses one that names another patient than before.
func (i Inbox) UpdateTreatment(ctx context.Context, tx *postgres.Tx, by auth.Principal, kind fhir.Type, text []byte) (FiledTreatment, error) {
	b := i.newBatch(tx)
	d := b.deliver(b.newFHIRMessage(by, kind))
	d.message.Raw = text
	sent, person, err := d.readTreatmentResource(ctx)
	if err == nil { // receiving it deals with a failure
		if err := d.checkSamePatient(ctx, fhir.Refer(kind, sent.ID).Reference, person); err != nil {
			return FiledTreatment{}, err
		}
	}
	return b.receiveTreatment(ctx, by, kind, text)
}

func (d *delivery) checkSamePatient(ctx context.Context, key string, person intake.Person) error {
	patient, err := d.find(ctx, person)
	if err != nil {
		return err
	}
	earlier, err := intakedb.New(d.tx).PatientsOfTreatment(ctx, intakedb.PatientsOfTreatmentParams{Key: key, Sender: d.message.Sender})
	if err != nil {
		return fmt.Errorf("find whose treatment it was: %w", err)
	}
	if len(earlier) == 0 || patient != nil && slices.Contains(earlier, patient.ID) {
		return nil
	}
	return problem.Conflict("subject", "a treatment cannot move to another patient: mark it entered-in-error for the first, and create a new one")
}

func (b *batch) receiveTreatment(ctx context.Context, by auth.Principal, kind fhir.Type, text []byte) (FiledTreatment, error) {
	d := b.deliver(b.newFHIRMessage(by, kind))
	d.message.Raw = text
	d.message.Fingerprint = fingerprintOf(uuid.NewSHA1(uuid.Nil, []byte(kind)), text)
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
	return d.fileTreatmentResource(ctx, sent, person)
}

// readTreatmentResource also settles the record number that the resource is about.
func (d *delivery) readTreatmentResource(ctx context.Context) (sent fhir.Treatment, person intake.Person, err error) {
	sent, err = fhir.ReadTreatment(d.message.Raw, &d.Intake.Policy.Treatments)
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
		err = problem.Conflict("context", "encounter %s is another patient's", owner.ID)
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
	return f.parsed != nil && f.parsed.IsCulture(&f.Intake.Policy.Treatments)
}

// fileCultures takes each culture's result as word that its sample was taken.
func (p *parcel) fileCultures(ctx context.Context) error {
	for _, f := range p.filings {
		if !f.isCulture() {
			continue
		}
		f.standAlone()
		filed, err := p.batch.receiveTreatment(ctx, p.By, cultureEvent, f.message.Raw)
		if err != nil {
			return err
		}
		f.sent.Filed.Notes = append(f.sent.Filed.Notes, filed.Notes...)
	}
	return nil
}
