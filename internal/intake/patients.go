package intake

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// Person identifies a patient by MRN and the authority that issued it, never by name.
type Person struct {
	MRN       string
	Authority string
	Name      string
	BirthDate *time.Time
}

// Register finds a patient or adds one, and fills in details that were unknown.
// Another birth date under the same MRN is refused: it may be another person.
func (Service) Register(ctx context.Context, tx *postgres.Tx, by auth.Principal, person Person) (patient models.Patient, created bool, err error) {
	if err := problem.Require("mrn", person.MRN); err != nil {
		return models.Patient{}, false, err
	}
	if err := checkBirthDate(person.BirthDate, tx.Now); err != nil {
		return models.Patient{}, false, err
	}
	id := uuid.Must(uuid.NewV7())
	name := strings.TrimSpace(person.Name)
	patient, err = intakedb.New(tx).EnsurePatient(ctx, intakedb.EnsurePatientParams{
		ID: id, MRN: strings.TrimSpace(person.MRN), Authority: person.Authority, Name: name, BirthDate: person.BirthDate, CreatedAt: tx.Now,
	})
	if err == nil && patient.MergedInto != nil {
		patient, err = intakedb.New(tx).LockPatient(ctx, *patient.MergedInto)
	}
	switch {
	case err != nil:
		return models.Patient{}, false, fmt.Errorf("register a patient: %w", err)
	case patient.ID == id:
		tx.Audit(ctx, postgres.Entry{By: by, Action: "patient.register", PatientID: &id})
		return patient, true, nil
	case patient.BirthDate != nil && person.BirthDate != nil && !patient.BirthDate.Equal(*person.BirthDate):
		return models.Patient{}, false, problem.Conflict("birth_date", "this MRN belongs to a patient who has another birth date")
	}
	patient, err = setDetails(ctx, tx, by, patient, cmp.Or(patient.Name, name), cmp.Or(patient.BirthDate, person.BirthDate))
	return patient, false, err
}

// Details are a name and a birth date, as they stood at a time.
type Details struct {
	Name      string
	BirthDate *time.Time
	// KeepName and KeepBirthDate say that nothing is stated of them.
	KeepName, KeepBirthDate bool
	// At is zero for now.
	At time.Time
}

// UpdatePatient corrects a name or birth date.
func (s Service) UpdatePatient(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID, name string, birthDate *time.Time) (models.Patient, error) {
	return s.TakeDetails(ctx, tx, by, id, Details{Name: name, BirthDate: birthDate})
}

// TakeDetails is UpdatePatient for each detail that is not known as of a later time.
func (Service) TakeDetails(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID, stated Details) (models.Patient, error) {
	if err := checkBirthDate(stated.BirthDate, tx.Now); err != nil {
		return models.Patient{}, err
	}
	patient, err := intakedb.New(tx).LockPatient(ctx, id)
	if postgres.IsNoRows(err) {
		return models.Patient{}, problem.NotFound("there is no patient %s", id)
	}
	if err != nil {
		return models.Patient{}, fmt.Errorf("lock patient %s: %w", id, err)
	}
	if stated.At.IsZero() {
		stated.At = postgres.Now()
		// What a correction leaves as it was, it does not vouch for.
		stated.KeepName = stated.KeepName || stated.Name == patient.Name
		stated.KeepBirthDate = stated.KeepBirthDate || isSameDate(stated.BirthDate, patient.BirthDate)
	}
	at := earlier(stated.At, postgres.Now()).Truncate(time.Second)
	times := intakedb.AdvanceDetailTimesParams{PatientID: id}
	if !stated.KeepName {
		times.NameAt = at
	}
	if !stated.KeepBirthDate {
		times.BirthDateAt = at
	}
	newest, err := intakedb.New(tx).AdvanceDetailTimes(ctx, times)
	if err != nil {
		return models.Patient{}, fmt.Errorf("date the details of patient %s: %w", id, err)
	}
	if stated.KeepName || newest.NameAt.After(at) {
		stated.Name = patient.Name
	}
	if stated.KeepBirthDate || newest.BirthDateAt.After(at) {
		stated.BirthDate = patient.BirthDate
	}
	return setDetails(ctx, tx, by, patient, stated.Name, stated.BirthDate)
}

// setDetails takes a locked patient. Age decides which score applies, so a new birth date has every stay scored again.
func setDetails(ctx context.Context, tx *postgres.Tx, by auth.Principal, patient models.Patient, name string, birthDate *time.Time) (models.Patient, error) {
	id := patient.ID
	sameAge := isSameDate(patient.BirthDate, birthDate)
	if sameAge && patient.Name == name {
		return patient, nil
	}
	patient.Name = name
	patient.BirthDate = birthDate
	if err := intakedb.New(tx).UpdatePatient(ctx, intakedb.UpdatePatientParams{ID: id, Name: name, BirthDate: birthDate}); err != nil {
		return models.Patient{}, fmt.Errorf("update patient %s: %w", id, err)
	}
	tx.Audit(ctx, postgres.Entry{By: by, Action: "patient.update", PatientID: &id})

	encounters, err := chartdb.New(tx).EncountersOfPatient(ctx, id)
	if err != nil {
		return models.Patient{}, fmt.Errorf("list the stays of patient %s: %w", id, err)
	}
	for _, encounter := range encounters {
		stay, err := lockStay(ctx, tx, by, encounter.ID)
		if err != nil {
			return models.Patient{}, err
		}
		stay.nextSeq()
		if !sameAge {
			if err := stay.revise(ctx, clinical.Beginning, nil); err != nil {
				return models.Patient{}, err
			}
		}
		stay.announce(ctx, events.PatientUpdated, "")
	}
	return patient, nil
}

func isSameDate(a, b *time.Time) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Equal(*b)
}

func checkBirthDate(date *time.Time, now time.Time) error {
	// A day's margin, because today's date is tomorrow's somewhere.
	if date != nil && date.After(now.AddDate(0, 0, 1)) {
		return problem.Invalid("birth_date", "%s is in the future", date.Format(time.DateOnly))
	}
	return nil
}
