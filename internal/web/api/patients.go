package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
)

// Person is a patient's details as a client gives them.
type Person struct {
	MRN       string `json:"mrn" minLength:"1" maxLength:"100"`
	Authority string `json:"authority,omitempty" maxLength:"100" doc:"Who issued the MRN, where there are several issuers."`
	Name      string `json:"name,omitempty" maxLength:"300"`
	BirthDate string `json:"birth_date,omitempty" format:"date" doc:"Without it, the patient is scored as an adult."`
}

// Patient is a registered person.
type Patient struct {
	ID uuid.UUID `json:"id"`
	Person
}

// PatientChange corrects the fields that it gives.
type PatientChange struct {
	Name      string `json:"name,omitempty" maxLength:"300"`
	BirthDate string `json:"birth_date,omitempty" format:"date"`
}

type patientQuery struct {
	web.ListParams
	MRN string `query:"mrn"`
}

// The schema has already checked the format, so a failure here is an absent date.
func parseDate(text string) *time.Time {
	if date, err := time.Parse(time.DateOnly, text); err == nil {
		return &date
	}
	return nil
}

func (p Person) forIntake() intake.Person {
	return intake.Person{MRN: p.MRN, Authority: p.Authority, Name: p.Name, BirthDate: parseDate(p.BirthDate)}
}

func patientOf(row models.Patient) Patient {
	patient := Patient{ID: row.ID, Person: Person{MRN: row.MRN, Authority: row.Authority, Name: row.Name}}
	if row.BirthDate != nil {
		patient.BirthDate = row.BirthDate.Format(time.DateOnly)
	}
	return patient
}

// created is a reply whose status says whether the thing is new.
type created[B any] struct {
	Status int
	Body   B
}

func createdOrFound[B any](body B, isNew bool) *created[B] {
	if isNew {
		return &created[B]{Status: http.StatusCreated, Body: body}
	}
	return &created[B]{Status: http.StatusOK, Body: body}
}

func readPatient(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID) (models.Patient, error) {
	row, err := chartdb.New(tx).GetPatient(ctx, id)
	if postgres.IsNoRows(err) {
		return row, problem.NotFound("there is no patient %s", id)
	}
	if err != nil {
		return row, fmt.Errorf("read patient %s: %w", id, err)
	}
	tx.Audit(ctx, postgres.Entry{By: by, Action: "patient.read", PatientID: &id})
	return row, nil
}

func (r routes) patients(router *web.Router) {
	web.Route(router, web.Operation{
		Route: "POST /patients", Summary: "Register a patient, or find the one with this MRN", Roles: web.Recorders, Status: http.StatusCreated,
	},
		func(ctx context.Context, by auth.Principal, in *struct{ Body Person }) (*created[Patient], error) {
			return web.Transact(ctx, r.senders, func(tx *postgres.Tx) (*created[Patient], error) {
				row, isNew, err := r.intake.Register(ctx, tx, by, in.Body.forIntake())
				if err != nil {
					return nil, err
				}
				if err := access.ReachOf(ctx).CheckNotElsewhere(ctx, tx, row.ID); err != nil {
					return nil, err
				}
				if !isNew {
					tx.Audit(ctx, postgres.Entry{By: by, Action: "patient.read", PatientID: &row.ID})
				}
				return createdOrFound(patientOf(row), isNew), nil
			})
		})

	web.Route(router, web.Operation{Route: "GET /patients", Summary: "List patients", Roles: web.Recorders},
		func(ctx context.Context, by auth.Principal, in *patientQuery) (*web.Reply[web.List[Patient]], error) {
			position := func(row models.Patient) uuid.UUID { return row.ID }
			return web.ReplyWith(web.Transact(ctx, r.db, func(tx *postgres.Tx) (web.List[Patient], error) {
				list, err := web.ListPage(in.ListParams, uuid.Nil, patientOf, position, func(after uuid.UUID) ([]models.Patient, error) {
					reach := access.ReachOf(ctx)
					return chartdb.New(postgres.ByValue(tx)).ListPatients(ctx, chartdb.ListPatientsParams{
						After: after, MRN: in.MRN, Wards: reach.Wards(), Also: reach.Also(), RowLimit: in.Fetch(),
					})
				})
				if err != nil {
					return list, err
				}
				for _, patient := range list.Items {
					tx.Audit(ctx, postgres.Entry{By: by, Action: "patient.read", PatientID: &patient.ID})
				}
				return list, nil
			}))
		})

	web.Route(router, web.Operation{Route: "GET /patients/{id}", Summary: "Read a patient", Roles: web.Recorders},
		func(ctx context.Context, by auth.Principal, in *ByID) (*web.Reply[Patient], error) {
			return web.ReplyWith(web.Transact(ctx, r.db, func(tx *postgres.Tx) (Patient, error) {
				row, err := readPatient(ctx, tx, by, in.ID)
				return patientOf(row), err
			}))
		})

	web.Route(router, web.Operation{Route: "PATCH /patients/{id}", Summary: "Correct a name or birth date", Roles: web.Recorders},
		func(ctx context.Context, by auth.Principal, in *WithBody[PatientChange]) (*web.Reply[Patient], error) {
			return web.ReplyWith(web.Transact(ctx, r.senders, func(tx *postgres.Tx) (Patient, error) {
				row, err := readPatient(ctx, tx, by, in.ID)
				if err != nil {
					return Patient{}, err
				}
				if err := access.ReachOf(ctx).CheckNotElsewhere(ctx, tx, *cmp.Or(row.MergedInto, &row.ID)); err != nil {
					return Patient{}, err
				}
				name := cmp.Or(in.Body.Name, row.Name)
				birthDate := cmp.Or(parseDate(in.Body.BirthDate), row.BirthDate)
				row, err = r.intake.UpdatePatient(ctx, tx, by, in.ID, name, birthDate)
				return patientOf(row), err
			}))
		})
}
