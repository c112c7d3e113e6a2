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

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/format/versions"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// Filed is what became of an Observation.
type Filed struct {
	// ID is nil if it gave no reading, for the reasons in the notes.
	ID      uuid.UUID
	Created bool
	Notes   []string
}

// ReceiveFHIR files an Observation: a new one or, given its id, another version of one.
func (i Inbox) ReceiveFHIR(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID, raw []byte) (Filed, error) {
	message, err := intakedb.New(tx).KeepMessage(ctx, intakedb.KeepMessageParams{
		ID: uuid.Must(uuid.NewV7()), Format: string(FHIR), Sender: by.Name, Role: by.Role, Event: string(fhir.TypeObservation),
		Fingerprint: fingerprintOf(id, raw), Raw: raw, ReceivedAt: tx.Now,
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

func fingerprintOf(id uuid.UUID, raw []byte) []byte {
	sum := sha256.Sum256(append(id[:], raw...))
	return sum[:]
}

// updated is the Observation of which a kept message was an update, or nil if it came as a new one.
func (d *delivery) updated() uuid.UUID {
	var head fhir.Base
	if fhir.Parse(d.message.Raw, &head) != nil {
		return uuid.Nil
	}
	id, err := uuid.Parse(head.ID)
	if err != nil || !slices.Equal(d.message.Fingerprint, fingerprintOf(id, d.message.Raw)) {
		return uuid.Nil
	}
	return id
}

func (d *delivery) applyFHIR(ctx context.Context, id uuid.UUID) (Filed, error) {
	result, err := d.decodeFHIR(ctx)
	if err != nil || len(result.Rows) == 0 {
		return Filed{ID: id}, err
	}
	stay, rows, err := d.holdFHIR(ctx, result)
	if err != nil {
		return Filed{}, err
	}
	if err := d.awaitCodes(ctx); err != nil {
		return Filed{}, err
	}
	whole := true
	result.Readings = nil
	for _, r := range rows {
		if err := d.dropNeedlessStandIns(ctx, r, id, result); err != nil {
			return Filed{}, err
		}
		result.Readings = append(result.Readings, r.toChart()...)
		if r.Obstacle == terminology.Unreadable || r.superseded && !r.withdraws() {
			whole = false
		}
	}
	withdraws := result.Status.Withdraws() && whole
	isReadable := slices.ContainsFunc(rows, func(r *row) bool { return r.cause == notAdmitted })
	if len(result.Readings) == 0 && !withdraws && !isReadable {
		return Filed{}, nil
	}
	if id == uuid.Nil && stay != nil {
		id, err = d.identifiedResult(ctx, stay.PatientID, result)
	}
	switch {
	case err != nil:
		return Filed{}, err
	case id != uuid.Nil:
		return Filed{ID: id}, d.reviseFHIR(ctx, id, stay, result, whole)
	case len(result.Readings) == 0:
		return Filed{}, nil
	}
	return d.createFHIR(ctx, stay, result)
}

// dropNeedlessStandIns keeps a stand-in from hiding a value that another Observation gave for the same time.
// It leaves that of a new version, which is meant to take the earlier version's place.
func (d *delivery) dropNeedlessStandIns(ctx context.Context, r *row, id uuid.UUID, result fhir.Result) error {
	if len(r.StandIns) == 0 || r.stay == nil || id != uuid.Nil {
		return nil
	}
	earlier, err := d.identifiedResult(ctx, r.stay.PatientID, result)
	if err != nil || earlier != uuid.Nil {
		return err
	}
	query := intakedb.ObservationsAtParams{EncounterID: r.stay.ID}
	for _, standIn := range r.StandIns {
		query.Measures = append(query.Measures, standIn.Measure)
		query.Times = append(query.Times, standIn.At)
	}
	stored, err := intakedb.New(d.tx).ObservationsAt(ctx, query)
	if err != nil {
		return fmt.Errorf("look for values of the same time: %w", err)
	}
	for _, other := range stored {
		reading := chart.Reading(other)
		if other.Status == clinical.Current && reading.Verified() && !reading.Value.IsAbsent() {
			r.StandIns = slices.DeleteFunc(r.StandIns, func(standIn clinical.RawReading) bool { return standIn.Measure == string(other.Measure) })
		}
	}
	return nil
}

func (d *delivery) createFHIR(ctx context.Context, stay *models.Encounter, result fhir.Result) (Filed, error) {
	readings, created, err := d.record(ctx, stay.ID, result.Readings)
	if err != nil {
		return Filed{}, err
	}
	id := readings[0]
	if err := KeepIdentifiers(ctx, d.tx, fhir.TypeObservation, id, result.Identifiers); err != nil {
		return Filed{}, err
	}
	if created {
		err = cmp.Or(err, intakedb.New(d.tx).SaveFHIRResult(ctx, intakedb.SaveFHIRResultParams{ID: id, Readings: readings, Status: string(result.Status), IssuedAt: result.Version.Issued}))
	}
	return Filed{ID: id, Created: created}, err
}

// decodeFHIR turns a fault of the Observation into rows that cannot be read: a sender that is refused seldom sends again.
func (d *delivery) decodeFHIR(ctx context.Context) (fhir.Result, error) {
	mapped, err := d.codeMap(ctx)
	if err != nil {
		return fhir.Result{}, err
	}
	decoder := fhir.Decoder{Mapped: mapped, Source: intake.Decide(intake.Origin{}, d.by, nil).Source}
	observation, fault := fhir.Read[fhir.Observation](d.message.Raw)
	if fault != nil {
		d.note("%v", fault)
		return decoder.Salvage(d.message.Raw, fault), nil
	}
	result, skipped, fault := decoder.Result(&observation)
	for _, skip := range skipped {
		d.note("%s", skip)
	}
	if fault != nil {
		d.note("%v", fault)
	}
	return result, nil
}

// holdFHIR finds the Observation's stay, which is nil if the patient has none for it, and holds the rows that cannot be charted.
func (d *delivery) holdFHIR(ctx context.Context, result fhir.Result) (*models.Encounter, []*row, error) {
	rows := make([]*row, len(result.Rows))
	for i, sent := range result.Rows {
		rows[i] = d.newRow(sent)
	}
	found, err := d.whoseResult(ctx, result)
	if problem.Is(err, problem.KindInvalid) && !slices.ContainsFunc(rows, needsPatient) {
		for _, r := range rows {
			if r.Obstacle == terminology.Unmapped {
				d.unmapped[r.Code] = r.Label
			}
		}
		return nil, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	for _, r := range rows {
		r.stay = found.stay
		r.version = d.versionOfObservation(found.person, result, r)
	}
	return found.stay, rows, d.hold(ctx, newSubject(found.patient, found.person), rows)
}

// needsPatient is false for a row that Vigil may never track, which must not cost a Bundle its other entries.
func needsPatient(r *row) bool {
	return r.Critical || r.Obstacle != terminology.Unmapped && r.Obstacle != terminology.Ignored
}

// versionOfObservation adds the code to each identifier, since a laboratory may give a whole order one.
func (d *delivery) versionOfObservation(person intake.Person, result fhir.Result, r *row) version {
	var names []string
	for _, identifier := range result.Identifiers {
		names = append(names, identifier.Token())
	}
	if result.ID != "" {
		names = append(names, "id "+result.ID)
	}
	v := version{place: result.Version}
	if len(names) == 0 {
		names = []string{r.Time}
	}
	for _, name := range names {
		if result.Code.Code != "" {
			v.keys = append(v.keys, d.key(person.MRN, person.Authority, name, result.Code.String()))
		}
		// A version with no coding is known by its text.
		v.keys = append(v.keys, d.key(person.MRN, person.Authority, name, result.Label))
	}
	return v
}

// whose is the patient of an Observation.
type whose struct {
	// person is the record number that it names, and patient that number's record, which is nil if there is none.
	person  intake.Person
	patient *models.Patient
	// stay is nil if the patient has none for it.
	stay *models.Encounter
}

func (d *delivery) whoseResult(ctx context.Context, result fhir.Result) (whose, error) {
	named, err := d.namedEncounter(ctx, result.Encounter)
	if err != nil {
		return whose{}, err
	}
	var found whose
	if named != nil && result.Subject.Key() == "" {
		found.person = intake.Person{MRN: named.Patient.MRN, Authority: named.Patient.Authority}
	} else {
		found.person, err = Subject(ctx, d.tx, result.Subject)
		if err != nil {
			return whose{}, err
		}
	}
	found.patient, err = d.find(ctx, found.person)
	if err != nil {
		return whose{}, err
	}
	if named != nil && (found.patient == nil || found.patient.ID != named.Encounter.PatientID) {
		return whose{}, problem.Conflict("encounter", "encounter %s is another patient's", named.Encounter.ID)
	}
	all, err := d.staysOf(ctx, found.patient)
	if err != nil {
		return whose{}, err
	}
	at := result.Rows[0].At
	if named != nil && all.candidates().KeepsNamed(candidate(named.Encounter), at) {
		found.stay = &named.Encounter
		return found, nil
	}
	found.stay = all.forResult(result.Encounter.Identifier.Value, cmp.Or(at, d.message.ReceivedAt))
	return found, nil
}

// namedEncounter is nil unless the reference is the address of one of Vigil's.
func (d *delivery) namedEncounter(ctx context.Context, reference fhir.Reference) (*chartdb.GetEncounterRow, error) {
	kind, id := reference.Target()
	if kind != fhir.TypeEncounter || uuid.Validate(id) != nil {
		return nil, nil
	}
	row, err := chartdb.New(d.tx).GetEncounter(ctx, uuid.MustParse(id))
	if postgres.IsNoRows(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read encounter %s: %w", id, err)
	}
	return &row, nil
}

// Subject gives the record number that a reference stands for: by id, by identifier, or as Patient?identifier=.
func Subject(ctx context.Context, db postgres.Querier, reference fhir.Reference) (intake.Person, error) {
	identifier := reference.Identifier
	if query, conditional := strings.CutPrefix(reference.Reference, "Patient?identifier="); conditional {
		token, _ := url.QueryUnescape(query) // what cannot be unescaped names nobody, and is refused below
		identifier, _ = fhir.ParseToken(token)
	}
	kind, text := reference.Target()
	id, _ := uuid.Parse(text) // no patient has the nil id
	if identifier.Value != "" && kind == "" {
		others, err := intakedb.New(db).IdentifiedResources(ctx, intakedb.IdentifiedResourcesParams{ResourceType: string(fhir.TypePatient), Value: identifier.Value, System: identifier.System})
		if err != nil || len(others) != 1 {
			return intake.Person{MRN: identifier.Value, Authority: fhir.Authority(identifier.System)}, err
		}
		kind, id = fhir.TypePatient, others[0]
	}
	patient, err := chartdb.New(db).GetPatient(ctx, id)
	if kind != fhir.TypePatient || postgres.IsNoRows(err) {
		return intake.Person{}, problem.Invalid("subject", "%.100q is no Patient here: give Patient/ID, or the record number as subject.identifier", reference.Reference)
	}
	return intake.Person{MRN: patient.MRN, Authority: patient.Authority}, err
}

// identifiedResult finds an earlier version by identifier. A laboratory may give a whole order one, so the measure must agree too.
func (d *delivery) identifiedResult(ctx context.Context, patientID uuid.UUID, result fhir.Result) (uuid.UUID, error) {
	meaning, _ := terminology.Lookup(result.Code)
	for _, identifier := range result.Identifiers {
		ids, err := intakedb.New(d.tx).IdentifiedResources(ctx, intakedb.IdentifiedResourcesParams{ResourceType: string(fhir.TypeObservation), Value: identifier.Value, System: identifier.System})
		if err != nil {
			return uuid.Nil, err
		}
		for _, id := range ids {
			first, err := chartdb.New(d.tx).GetObservation(ctx, id)
			if err != nil {
				return uuid.Nil, err
			}
			stay, err := chartdb.New(d.tx).GetEncounter(ctx, first.EncounterID)
			agrees := first.Measure == meaning.Measure || result.Status.Withdraws() && meaning.Measure == "" && len(ids) == 1 ||
				slices.ContainsFunc(result.Readings, func(report clinical.RawReading) bool { return report.Measure == string(first.Measure) })
			if err != nil || agrees && stay.Patient.ID == patientID {
				return id, err
			}
		}
	}
	return uuid.Nil, nil
}

func (d *delivery) record(ctx context.Context, stay uuid.UUID, reports []clinical.RawReading) (ids []uuid.UUID, anyNew bool, err error) {
	outcomes, err := d.Intake.Record(ctx, d.tx, d.by, intake.Submission{EncounterID: stay, Readings: reports})
	for _, outcome := range outcomes {
		ids, anyNew = append(ids, outcome.Reading.ID), anyNew || !outcome.Duplicate
		if outcome.Reading.Flag == clinical.Implausible {
			d.note("%s is implausible, so it is kept and not scored", outcome.Reading.Measure)
		}
	}
	return ids, anyNew, err
}

// reviseFHIR makes an Observation's readings those of a new version. One that the version leaves out is withdrawn, if the version was read whole.
func (d *delivery) reviseFHIR(ctx context.Context, id uuid.UUID, stay *models.Encounter, result fhir.Result, whole bool) error {
	first, err := chartdb.New(d.tx).GetObservation(ctx, id)
	if err != nil {
		return fmt.Errorf("read observation %s: %w", id, err)
	}
	own, err := chartdb.New(d.tx).GetEncounter(ctx, first.EncounterID)
	if err == nil && (stay == nil || stay.PatientID != own.Patient.ID) {
		err = problem.Conflict("subject", "a result cannot move to another patient: mark it entered-in-error, and create a new one")
	} else if err == nil && d.by.Role == auth.Device && first.RecordedBy != d.by.Name {
		err = problem.Forbidden("a device may correct only its own readings")
	}
	if err != nil {
		return err
	}
	stored, err := intakedb.New(d.tx).GetFHIRResult(ctx, id)
	if postgres.IsNoRows(err) {
		stored = models.FHIRResult{ID: id, Readings: []uuid.UUID{id}}
		var partner *models.Observation
		if partner, err = OtherPressure(ctx, d.tx, first); partner != nil {
			stored.Readings = append(stored.Readings, partner.ID)
		}
	}
	if err != nil {
		return err
	}
	if result.Version.Precedes(versionOfFHIRResult(stored)) {
		d.note("a later version of this result is already stored, so nothing changed")
		return nil
	}
	home, left := first.EncounterID, slices.Clone(result.Readings)
	if own.Encounter.Status == clinical.Cancelled {
		home = stay.ID // a merge folded the one into the other
	}
	for i, reading := range stored.Readings {
		row, err := chartdb.New(d.tx).GetObservation(ctx, reading)
		if found := slices.IndexFunc(left, func(report clinical.RawReading) bool { return report.Measure == string(row.Measure) }); err == nil && found >= 0 {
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
	return intakedb.New(d.tx).SaveFHIRResult(ctx, intakedb.SaveFHIRResultParams{ID: id, Readings: append(stored.Readings, added...), Status: string(result.Status), IssuedAt: result.Version.Issued})
}

// OtherPressure is the other half of a blood pressure, or nil.
func OtherPressure(ctx context.Context, db postgres.Querier, half models.Observation) (*models.Observation, error) {
	other := map[clinical.Measure]clinical.Measure{clinical.SystolicBP: clinical.DiastolicBP, clinical.DiastolicBP: clinical.SystolicBP}[half.Measure]
	if other == "" {
		return nil, nil
	}
	query := intakedb.ObservationsAtParams{EncounterID: half.EncounterID, Measures: []string{string(other)}}
	query.Times = append(query.Times, half.EffectiveAt)
	rows, err := intakedb.New(db).ObservationsAt(ctx, query)
	if i := slices.IndexFunc(rows, func(row models.Observation) bool { return row.Status == clinical.Current }); i >= 0 {
		return &rows[i], err
	}
	return nil, err
}

func versionOfFHIRResult(stored models.FHIRResult) versions.Version {
	if stored.Status == "" {
		return versions.Version{} // the reading came by another way in, so any version follows it
	}
	return versions.Version{Stage: fhir.ObservationStatus(stored.Status).Stage(), Issued: stored.IssuedAt}
}
