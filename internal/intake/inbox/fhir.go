package inbox

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/format/terminology"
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
	filed.Notes = d.notes
	if err != nil {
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
		if err != nil {
			return Filed{}, err
		}
	}
	switch {
	case id != uuid.Nil:
		return Filed{ID: id}, d.amendFHIR(ctx, id, stay, result, whole)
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
	if !created {
		return Filed{ID: id}, nil
	}
	return Filed{ID: id, Created: true}, d.saveFHIRResult(ctx, id, readings, result)
}

func (d *delivery) saveFHIRResult(ctx context.Context, id uuid.UUID, readings []uuid.UUID, result fhir.Result) error {
	return intakedb.New(d.tx).SaveFHIRResult(ctx, intakedb.SaveFHIRResultParams{
		ID: id, Readings: readings, Status: string(result.Status), IssuedAt: result.Version.Issued,
	})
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
	return found.stay, rows, d.hold(ctx, newNamedPatient(found.patient, found.person), rows)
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
