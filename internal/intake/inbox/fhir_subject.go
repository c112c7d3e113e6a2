package inbox

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// ownID is that of a reference to one of Vigil's own resources of a type.
func ownID(reference fhir.Reference, wanted fhir.Type) (uuid.UUID, bool) {
	kind, text := reference.Target()
	if kind != wanted {
		return uuid.Nil, false
	}
	id, err := uuid.Parse(text)
	return id, err == nil
}

// subjectIdentifier is how a reference names a patient, if it does so by no address.
func subjectIdentifier(reference fhir.Reference) (identity, bool) {
	identifier := reference.Identifier
	if query, conditional := strings.CutPrefix(reference.Reference, "Patient?identifier="); conditional {
		token, _ := url.QueryUnescape(query) // what cannot be unescaped names nobody, and is refused
		identifier, _ = fhir.ParseToken(token)
	}
	kind, _ := reference.Target()
	return identity{kind: fhir.TypePatient, system: identifier.System, value: identifier.Value}, identifier.Value != "" && kind == ""
}

// Subject gives the record number that a reference stands for: by id, by identifier, or as Patient?identifier=.
func Subject(ctx context.Context, db postgres.Querier, reference fhir.Reference) (intake.Person, error) {
	return newDirectory(db).subject(ctx, reference)
}

func (d directory) subject(ctx context.Context, reference fhir.Reference) (intake.Person, error) {
	id, _ := ownID(reference, fhir.TypePatient) // no patient has the nil id
	if identifier, isIdentified := subjectIdentifier(reference); isIdentified {
		others, err := d.resourcesWith(ctx, identifier)
		if err != nil || len(others) != 1 {
			return intake.Person{MRN: identifier.value, Authority: fhir.Authority(identifier.system)}, err
		}
		id = others[0]
	}
	patient, err := d.patient(ctx, id)
	if err != nil {
		return intake.Person{}, err
	}
	if patient == nil {
		return intake.Person{}, problem.Invalid(
			"subject", "%.100q is no Patient here: give Patient/ID, or the record number as subject.identifier",
			reference.Reference,
		)
	}
	return intake.Person{MRN: patient.MRN, Authority: patient.Authority}, nil
}

// loadSubjects looks up whom some Observations name, along with the other reads.
func (d directory) loadSubjects(ctx context.Context, filings []*filing, others ...postgres.Read) error {
	var patients, encounters []uuid.UUID
	var identifiers []identity
	for _, f := range filings {
		if id, isOwn := ownID(f.encounter, fhir.TypeEncounter); isOwn {
			encounters = append(encounters, id)
		}
		if id, isOwn := ownID(f.subject, fhir.TypePatient); isOwn {
			patients = append(patients, id)
		} else if identifier, isIdentified := subjectIdentifier(f.subject); isIdentified {
			identifiers = append(identifiers, identifier)
		}
	}
	reads := []postgres.Read{d.readPatients(ctx, patients...), d.readOwners(ctx, encounters...), d.readIdentified(ctx, identifiers...)}
	if err := d.load(ctx, append(reads, others...)...); err != nil {
		return err
	}
	for _, identifier := range identifiers {
		patients = append(patients, d.identified[identifier]...)
	}
	return d.load(ctx, d.readPatients(ctx, patients...))
}

// findPerson settles the record number that an Observation is about, and the encounter of Vigil's that it names, if any.
func (f *filing) findPerson(ctx context.Context) (err error) {
	if id, isOwn := ownID(f.result.Encounter, fhir.TypeEncounter); isOwn {
		f.named, err = f.owner(ctx, id)
		if err != nil {
			return err
		}
	}
	if f.named != nil && f.result.Subject.Key() == "" {
		f.person = intake.Person{MRN: f.named.MRN, Authority: f.named.Authority}
		return nil
	}
	f.person, err = f.directory.subject(ctx, f.result.Subject)
	return err
}

// findStay gives the rows their stay, which is nil if the patient has none for them.
func (f *filing) findStay(ctx context.Context) (namedPatient, error) {
	patient, err := f.find(ctx, f.person)
	if err != nil {
		return namedPatient{}, err
	}
	all := f.staysOf(patient)
	at := f.result.Rows[0].At
	f.stay = all.forResult(f.result.Encounter.Identifier.Value, cmp.Or(at, f.message.ReceivedAt))
	if f.named != nil {
		var own stays
		if patient != nil {
			own = f.stays[patient.ID]
		}
		named := own.chosen(slices.IndexFunc(own, func(stay models.Encounter) bool { return stay.ID == f.named.ID }))
		if named == nil {
			return namedPatient{}, problem.Conflict("encounter", "the encounter is another patient's")
		}
		if all.candidates().KeepsNamed(candidate(*named), at) {
			f.stay = named
		}
	}
	for _, r := range f.rows {
		r.stay = f.stay
	}
	return newNamedPatient(patient, f.person), nil
}
