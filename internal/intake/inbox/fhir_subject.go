package inbox

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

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
	isOwnAddress := kind == fhir.TypeEncounter && uuid.Validate(id) == nil
	if !isOwnAddress {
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
		others, err := intakedb.New(db).IdentifiedResources(ctx, intakedb.IdentifiedResourcesParams{
			ResourceType: string(fhir.TypePatient), Value: identifier.Value, System: identifier.System,
		})
		if err != nil || len(others) != 1 {
			return intake.Person{MRN: identifier.Value, Authority: fhir.Authority(identifier.System)}, err
		}
		kind = fhir.TypePatient
		id = others[0]
	}
	patient, err := chartdb.New(db).GetPatient(ctx, id)
	if kind != fhir.TypePatient || postgres.IsNoRows(err) {
		return intake.Person{}, problem.Invalid(
			"subject", "%.100q is no Patient here: give Patient/ID, or the record number as subject.identifier",
			reference.Reference,
		)
	}
	return intake.Person{MRN: patient.MRN, Authority: patient.Authority}, err
}
