package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/monitor/overdue/overduedb"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/wards"
	"github.com/vigil-health/vigil/internal/web"
)

// Location is a ward and a bed.
type Location struct {
	Ward string `json:"ward" minLength:"1" maxLength:"100"`
	Bed  string `json:"bed,omitempty" maxLength:"100"`
}

// Admission opens an encounter.
type Admission struct {
	Patient Person `json:"patient"`
	Location
	AdmittedAt time.Time          `json:"admitted_at,omitzero" doc:"Defaults to now."`
	SpO2Scale  clinical.SpO2Scale `json:"spo2_scale,omitempty" enum:"1,2"`
	Visit      string             `json:"visit,omitempty" maxLength:"100" doc:"The sender's number for the stay. The same visit again answers 200 and changes nothing."`
	Backfill   bool               `json:"backfill,omitempty" doc:"A stay from the past: its observations never fall due."`
}

// Transfer moves a patient.
type Transfer struct {
	Location
	At time.Time `json:"at,omitzero"`
}

// Discharge ends a stay.
type Discharge struct {
	Disposition  clinical.Disposition `json:"disposition,omitempty" enum:"home,other_hospital,care_facility,hospice,died,other"`
	DischargedAt time.Time            `json:"discharged_at,omitzero"`
}

// Encounter is one stay.
type Encounter struct {
	ID      uuid.UUID `json:"id"`
	Patient Patient   `json:"patient"`
	Location
	Status          clinical.StayStatus  `json:"status" enum:"active,discharged,cancelled"`
	Visit           string               `json:"visit,omitempty"`
	Backfill        bool                 `json:"backfill"`
	AdmittedAt      time.Time            `json:"admitted_at"`
	DischargedAt    *time.Time           `json:"discharged_at,omitempty"`
	Disposition     clinical.Disposition `json:"disposition,omitempty"`
	ObservationsDue *time.Time           `json:"observations_due_at,omitempty" doc:"Absent while observations are paused, and for a stay that is over."`
	ScoringBehind   bool                 `json:"scoring_behind" doc:"A scorer has changes to the stay still to apply, so scores and alerts may be out of date."`
	ParkedEvents    int                  `json:"parked_events" doc:"Open cases about the stay. While there are any, what Vigil shows of it is possibly out of date."`
}

type encounterQuery struct {
	web.ListParams
	MRN    string `query:"mrn"`
	Ward   string `query:"ward"`
	Status string `query:"status" enum:"active,discharged,cancelled"`
}

// describeEncounters adds to each row how its scoring stands, and when its observations are due.
func (r routes) describeEncounters(ctx context.Context, tx *postgres.Tx, rows ...chartdb.ListEncountersRow) ([]Encounter, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	ids := make([]uuid.UUID, len(rows))
	for i, row := range rows {
		ids[i] = row.Encounter.ID
	}
	progress, err := scoring.ReadProgress(ctx, tx, ids...)
	if err != nil {
		return nil, err
	}
	rounds, err := overduedb.New(tx).RoundsOf(ctx, ids)
	if err != nil {
		return nil, fmt.Errorf("read when observations are due: %w", err)
	}
	due := map[uuid.UUID]*time.Time{}
	for _, round := range rounds {
		if !round.Paused {
			due[round.EncounterID] = &round.DueAt
		}
	}
	scorers := rules.Scorers(&r.policy.Current().Rules)
	described := make([]Encounter, len(rows))
	for i, row := range rows {
		e := row.Encounter
		described[i] = Encounter{
			ID: e.ID, Patient: patientOf(row.Patient), Location: Location{Ward: e.Ward, Bed: e.Bed}, Status: e.Status, Visit: e.Visit,
			Backfill: e.Backfill, AdmittedAt: e.AdmittedAt, DischargedAt: e.DischargedAt, Disposition: e.Disposition,
			ObservationsDue: due[e.ID], ScoringBehind: progress.Behind(e, scorers...), ParkedEvents: progress.Parked(e.ID),
		}
	}
	return described, nil
}

func (r routes) encounter(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID) (Encounter, error) {
	row, err := ReadEncounter(ctx, tx, by, id, "encounter.read")
	if err != nil {
		return Encounter{}, err
	}
	described, err := r.describeEncounters(ctx, tx, chartdb.ListEncountersRow(row))
	if err != nil {
		return Encounter{}, err
	}
	return described[0], nil
}

// change makes a change to an encounter, and answers with the result.
func (r routes) change(ctx context.Context, by auth.Principal, id uuid.UUID, apply func(*postgres.Tx) error) (*web.Reply[Encounter], error) {
	return web.ReplyWith(web.Transact(ctx, r.senders, func(tx *postgres.Tx) (Encounter, error) {
		if err := apply(tx); err != nil {
			return Encounter{}, err
		}
		return r.encounter(ctx, tx, by, id)
	}))
}

func (r routes) encounters(router *web.Router) {
	web.Route(router, web.Operation{Route: "POST /encounters", Summary: "Admit a patient", Roles: web.Recorders, Status: http.StatusCreated}, r.admit)
	web.Route(router, web.Operation{Route: "GET /encounters", Summary: "List encounters", Roles: web.Recorders}, r.listEncounters)
	web.Route(router, web.Operation{Route: "GET /encounters/{id}", Summary: "Read an encounter", Roles: web.Recorders},
		func(ctx context.Context, by auth.Principal, in *ByID) (*web.Reply[Encounter], error) {
			return web.ReplyWith(web.Transact(ctx, r.db, func(tx *postgres.Tx) (Encounter, error) { return r.encounter(ctx, tx, by, in.ID) }))
		})
	web.Route(router, web.Operation{Route: "POST /encounters/{id}/transfer", Summary: "Move a patient", Roles: web.Recorders},
		func(ctx context.Context, by auth.Principal, in *WithBody[Transfer]) (*web.Reply[Encounter], error) {
			return r.change(ctx, by, in.ID, func(tx *postgres.Tx) error {
				return r.intake.Transfer(ctx, tx, by, in.ID, in.Body.Ward, in.Body.Bed, in.Body.At)
			})
		})
	web.Route(router, web.Operation{
		Route: "POST /encounters/{id}/discharge", Summary: "Discharge a patient, or record their death", Roles: web.Recorders,
	},
		func(ctx context.Context, by auth.Principal, in *WithBody[*Discharge]) (*web.Reply[Encounter], error) {
			discharge := cmp.Or(in.Body, &Discharge{})
			return r.change(ctx, by, in.ID, func(tx *postgres.Tx) error {
				return r.intake.Discharge(ctx, tx, by, in.ID, discharge.Disposition, discharge.DischargedAt)
			})
		})
	web.Route(router, web.Operation{Route: "POST /encounters/{id}/cancel-discharge", Summary: "Reopen a stay", Roles: web.Recorders},
		func(ctx context.Context, by auth.Principal, in *ByID) (*web.Reply[Encounter], error) {
			return r.change(ctx, by, in.ID, func(tx *postgres.Tx) error { return r.intake.CancelDischarge(ctx, tx, by, in.ID) })
		})
	web.Route(router, web.Operation{
		Route: "POST /encounters/{id}/cancel-admission", Summary: "Void a stay that was entered in error", Roles: web.Recorders,
	},
		func(ctx context.Context, by auth.Principal, in *ByID) (*web.Reply[Encounter], error) {
			return r.change(ctx, by, in.ID, func(tx *postgres.Tx) error { return r.intake.CancelAdmission(ctx, tx, by, in.ID) })
		})
}

type admitRequest struct {
	web.Idempotent
	Body Admission
}

func (r routes) admit(ctx context.Context, by auth.Principal, in *admitRequest) (*created[Encounter], error) {
	if err := in.Body.checkRole(by); err != nil {
		return nil, err
	}
	reach := access.ReachOf(ctx)
	if err := reach.CheckWard(in.Body.Ward); err != nil {
		return nil, err
	}
	return web.Once(ctx, r.senders, by, in.Key, in, func(tx *postgres.Tx) (*created[Encounter], error) {
		body := in.Body
		row, isNew, err := r.intake.Admit(ctx, tx, by, intake.Admission{
			Patient: body.Patient.forIntake(), Visit: body.Visit, Ward: body.Ward, Bed: body.Bed,
			At: body.AdmittedAt, SpO2Scale: body.SpO2Scale, Backfill: body.Backfill,
		})
		if err != nil {
			return nil, err
		}
		// A known visit gives its stay, wherever that is.
		if !reach.Has(row.ID, row.Ward) {
			return nil, access.ErrOutside
		}
		if err := reach.CheckNotElsewhere(ctx, tx, row.PatientID); err != nil {
			return nil, err
		}
		encounter, err := r.encounter(ctx, tx, by, row.ID)
		return createdOrFound(encounter, isNew), err
	})
}

func (r routes) listEncounters(ctx context.Context, by auth.Principal, in *encounterQuery) (*web.Reply[web.List[Encounter]], error) {
	position := func(e Encounter) uuid.UUID { return e.ID }
	ward, err := wards.Find(ctx, r.db, r.policy.Current(), in.Ward)
	if err != nil {
		return nil, err
	}
	return web.ReplyWith(web.Transact(ctx, r.db, func(tx *postgres.Tx) (web.List[Encounter], error) {
		list, err := web.ListPage(in.ListParams, uuid.Nil, web.Itself, position, func(after uuid.UUID) ([]Encounter, error) {
			reach := access.ReachOf(ctx)
			rows, err := chartdb.New(postgres.ByValue(tx)).ListEncounters(ctx, chartdb.ListEncountersParams{
				After: after, MRN: in.MRN, Ward: ward.Name, Formerly: ward.Formerly, Status: in.Status,
				Wards: reach.Wards(), Also: reach.Also(), RowLimit: in.Fetch(),
			})
			if err != nil {
				return nil, fmt.Errorf("list encounters: %w", err)
			}
			return r.describeEncounters(ctx, tx, rows...)
		})
		if err != nil {
			return list, err
		}
		AuditReads(ctx, tx, by, "encounter.read", list.Items, func(e Encounter) *uuid.UUID { return &e.ID })
		return list, nil
	}))
}
