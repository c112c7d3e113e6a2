package inbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/auth"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/fhir"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/store"
	"github.com/vigil-health/vigil/internal/store/db"
	"github.com/vigil-health/vigil/internal/terminology"
)

// Filed is what became of an Observation.
type Filed struct {
	// ID is nil if it gave no reading, for the reasons in the notes.
	ID      uuid.UUID
	Created bool
	Notes   []string
}

// ReceiveFHIR files an Observation: a new one or, given its id, another version of one.
func (i Inbox) ReceiveFHIR(ctx context.Context, tx *store.Tx, by auth.Principal, id uuid.UUID, raw []byte) (Filed, error) {
	fingerprint := sha256.Sum256(append(id[:], raw...))
	message, err := tx.KeepMessage(ctx, db.KeepMessageParams{
		ID: uuid.Must(uuid.NewV7()), Format: string(FHIR), Sender: by.Name, Role: by.Role, Event: string(fhir.TypeObservation),
		Fingerprint: fingerprint[:], Raw: raw, ReceivedAt: tx.Now,
	})
	if err != nil {
		return Filed{}, fmt.Errorf("keep an Observation: %w", err)
	}
	d := i.deliver(tx, message)
	filed, err := d.applyFHIR(ctx, id)
	if filed.Notes = d.notes; err != nil {
		return filed, err
	}
	return filed, d.settle(ctx, d.status())
}

func (d *delivery) applyFHIR(ctx context.Context, id uuid.UUID) (Filed, error) {
	result, whole, err := d.decodeFHIR(ctx)
	if err != nil {
		return Filed{}, err
	}
	if len(result.Reports) == 0 && !result.Status.Withdraws() {
		return Filed{ID: id}, nil
	}
	stay, mrn, err := d.stayOfResult(ctx, result)
	if err == nil && id == uuid.Nil && stay != nil {
		id, err = d.identifiedResult(ctx, stay.PatientID, result)
	}
	switch {
	case err != nil:
		return Filed{}, err
	case id != uuid.Nil:
		return Filed{ID: id}, d.reviseFHIR(ctx, id, stay, result, whole)
	case stay == nil:
		// A withdrawal waits too, behind the result that it withdraws.
		return Filed{}, d.holdUntilAdmitted(ctx, []string{mrn}, result.Reports)
	case len(result.Reports) == 0:
		return Filed{}, nil
	}
	readings, created, err := d.record(ctx, stay.ID, result.Reports)
	if err != nil {
		return Filed{}, err
	}
	id = readings[0]
	for _, identifier := range result.Identifiers {
		err = cmp.Or(err, d.tx.AddIdentifier(ctx, db.AddIdentifierParams{ResourceType: string(fhir.TypeObservation), Value: identifier.Value, System: identifier.System, ResourceID: id}))
	}
	if created {
		err = cmp.Or(err, d.tx.SaveFHIRResult(ctx, db.SaveFHIRResultParams{ID: id, Readings: readings, Status: string(result.Status), IssuedAt: result.Issued}))
	}
	return Filed{ID: id, Created: created}, cmp.Or(err, d.attached(ctx))
}

// decodeFHIR also says whether every part could be read. It refuses an Observation of which none could.
func (d *delivery) decodeFHIR(ctx context.Context) (result fhir.Result, whole bool, err error) {
	observation, err := fhir.Read[fhir.Observation](d.message.Raw)
	if err != nil {
		return result, false, err
	}
	var decoder fhir.Decoder
	if decoder.Mapped, err = d.codeMap(ctx); err != nil {
		return result, false, err
	}
	result, skipped, err := decoder.Result(&observation)
	if err != nil {
		return result, false, err
	}
	unmapped, whole := map[terminology.Code]string{}, true
	for _, skip := range skipped {
		switch d.note("%s", skip); {
		case skip.Reason == fhir.UnmappedCode:
			unmapped[skip.Code] = skip.Label
		case skip.Reason == fhir.Unreadable && len(result.Reports) == 0:
			return result, false, problem.Invalid("", "%s", skip.Detail)
		case skip.Reason == fhir.Unreadable:
			whole = false
		}
	}
	for i, report := range result.Reports {
		if _, err := clinical.CheckTime("effective", report.At, d.tx.Now); err != nil {
			return result, false, err
		}
		if d.by.Role == auth.Device {
			result.Reports[i].Source = clinical.Monitor
		}
	}
	return result, whole, d.holdFor(ctx, unmapped)
}

// stayOfResult gives nil, and the record number to wait for, when the patient has no stay for it.
func (d *delivery) stayOfResult(ctx context.Context, result fhir.Result) (*db.Encounter, string, error) {
	var named *db.Encounter
	if kind, text := result.Encounter.Target(); kind == fhir.TypeEncounter && uuid.Validate(text) == nil {
		if row, err := d.tx.GetEncounter(ctx, uuid.MustParse(text)); err == nil {
			named = &row.Encounter
		} else if !store.IsNoRows(err) {
			return nil, "", err
		}
	}
	if named != nil && result.Subject.Key() == "" {
		return named, "", nil
	}
	person, err := Subject(ctx, d.tx.Queries, result.Subject)
	if err != nil {
		return nil, "", err
	}
	patient, err := d.find(ctx, person)
	if err == nil && named != nil && (patient == nil || patient.ID != named.PatientID) {
		err = problem.Conflict("encounter", "encounter %s is another patient's", named.ID)
	}
	if err != nil || named != nil && named.Status != clinical.Cancelled {
		return named, "", err
	}
	all, err := d.staysOf(ctx, patient)
	at := d.tx.Now
	if len(result.Reports) > 0 {
		at = result.Reports[0].At
	}
	if patient != nil {
		person.MRN = patient.MRN
	}
	return all.forResult(result.Encounter.Identifier.Value, at), person.MRN, err
}

// Subject gives the record number that a reference stands for: by id, by identifier, or as Patient?identifier=.
func Subject(ctx context.Context, queries *db.Queries, reference fhir.Reference) (intake.Person, error) {
	identifier := reference.Identifier
	if query, conditional := strings.CutPrefix(reference.Reference, "Patient?identifier="); conditional {
		token, _ := url.QueryUnescape(query) // what cannot be unescaped names nobody, and is refused below
		identifier, _ = fhir.ParseToken(token)
	}
	kind, text := reference.Target()
	id, _ := uuid.Parse(text) // no patient has the nil id
	if identifier.Value != "" && kind == "" {
		others, err := queries.IdentifiedResources(ctx, db.IdentifiedResourcesParams{ResourceType: string(fhir.TypePatient), Value: identifier.Value, System: identifier.System})
		if err != nil || len(others) != 1 {
			return intake.Person{MRN: identifier.Value, Authority: fhir.Authority(identifier.System)}, err
		}
		kind, id = fhir.TypePatient, others[0]
	}
	patient, err := queries.GetPatient(ctx, id)
	if kind != fhir.TypePatient || store.IsNoRows(err) {
		return intake.Person{}, problem.Invalid("subject", "%.100q is no Patient here: give Patient/ID, or the record number as subject.identifier", reference.Reference)
	}
	return intake.Person{MRN: patient.MRN, Authority: patient.Authority}, err
}

// identifiedResult finds an earlier version by identifier. A laboratory may give a whole order one, so the measure must agree too.
func (d *delivery) identifiedResult(ctx context.Context, patientID uuid.UUID, result fhir.Result) (uuid.UUID, error) {
	meaning, _ := terminology.Lookup(result.Code)
	for _, identifier := range result.Identifiers {
		ids, err := d.tx.IdentifiedResources(ctx, db.IdentifiedResourcesParams{ResourceType: string(fhir.TypeObservation), Value: identifier.Value, System: identifier.System})
		if err != nil {
			return uuid.Nil, err
		}
		for _, id := range ids {
			first, err := d.tx.GetObservation(ctx, id)
			if err != nil {
				return uuid.Nil, err
			}
			stay, err := d.tx.GetEncounter(ctx, first.EncounterID)
			agrees := first.Measure == meaning.Measure || result.Status.Withdraws() && meaning.Measure == "" && len(ids) == 1 ||
				slices.ContainsFunc(result.Reports, func(report clinical.Report) bool { return report.Measure == string(first.Measure) })
			if err != nil || agrees && stay.Patient.ID == patientID {
				return id, err
			}
		}
	}
	return uuid.Nil, nil
}

func (d *delivery) record(ctx context.Context, stay uuid.UUID, reports []clinical.Report) (ids []uuid.UUID, anyNew bool, err error) {
	outcomes, err := d.Intake.Record(ctx, d.tx, d.by, intake.Submission{EncounterID: stay, Reports: reports})
	for _, outcome := range outcomes {
		ids, anyNew = append(ids, outcome.Reading.ID), anyNew || !outcome.Duplicate
		if outcome.Reading.Flag == clinical.Implausible {
			d.note("%s is implausible, so it is kept and not scored", outcome.Reading.Measure)
		}
	}
	return ids, anyNew, err
}

// reviseFHIR makes an Observation's readings those of a new version. One that the version leaves out is withdrawn, if the version was read whole.
func (d *delivery) reviseFHIR(ctx context.Context, id uuid.UUID, stay *db.Encounter, result fhir.Result, whole bool) error {
	first, err := d.tx.GetObservation(ctx, id)
	if err != nil {
		return fmt.Errorf("read observation %s: %w", id, err)
	}
	own, err := d.tx.GetEncounter(ctx, first.EncounterID)
	if err == nil && (stay == nil || stay.PatientID != own.Patient.ID) {
		err = problem.Conflict("subject", "a result cannot move to another patient: mark it entered-in-error, and create a new one")
	} else if err == nil && d.by.Role == auth.Device && first.RecordedBy != d.by.Name {
		err = problem.Forbidden("a device may correct only its own readings")
	}
	if err != nil {
		return err
	}
	stored, err := d.tx.GetFHIRResult(ctx, id)
	if store.IsNoRows(err) {
		stored = db.FHIRResult{ID: id, Readings: []uuid.UUID{id}}
		var partner *db.Observation
		if partner, err = OtherPressure(ctx, d.tx.Queries, first); partner != nil {
			stored.Readings = append(stored.Readings, partner.ID)
		}
	}
	if err != nil {
		return err
	}
	if result.Precedes(fhir.Version{Issued: stored.IssuedAt, Status: fhir.ObservationStatus(stored.Status)}) {
		d.note("a later version of this result is already stored, so nothing changed")
		return nil
	}
	home, left := first.EncounterID, slices.Clone(result.Reports)
	if own.Encounter.Status == clinical.Cancelled {
		home = stay.ID // a merge folded the one into the other
	}
	for i, reading := range stored.Readings {
		row, err := d.tx.GetObservation(ctx, reading)
		if found := slices.IndexFunc(left, func(report clinical.Report) bool { return report.Measure == string(row.Measure) }); err == nil && found >= 0 {
			stored.Readings[i], err = d.replace(ctx, home, reading, &left[found])
			left = slices.Delete(left, found, found+1)
		} else if err == nil && whole {
			_, err = d.replace(ctx, home, reading, nil)
		}
		if err != nil {
			return err
		}
	}
	added, _, err := d.record(ctx, home, left)
	if err != nil {
		return err
	}
	return d.tx.SaveFHIRResult(ctx, db.SaveFHIRResultParams{ID: id, Readings: append(stored.Readings, added...), Status: string(result.Status), IssuedAt: result.Issued})
}

// OtherPressure is the other half of a blood pressure, or nil.
func OtherPressure(ctx context.Context, queries *db.Queries, half db.Observation) (*db.Observation, error) {
	other := map[clinical.Measure]clinical.Measure{clinical.SystolicBP: clinical.DiastolicBP, clinical.DiastolicBP: clinical.SystolicBP}[half.Measure]
	if other == "" {
		return nil, nil
	}
	query := db.ObservationsAtParams{EncounterID: half.EncounterID, Measures: []string{string(other)}}
	query.Times = append(query.Times, half.EffectiveAt)
	rows, err := queries.ObservationsAt(ctx, query)
	if i := slices.IndexFunc(rows, func(row db.Observation) bool { return row.Status == clinical.Current }); i >= 0 {
		return &rows[i], err
	}
	return nil, err
}
