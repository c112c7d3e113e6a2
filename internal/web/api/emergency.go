package api

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/platform/access/accessdb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/web"
)

// EmergencyAccess is one opening of a chart beyond someone's limit.
type EmergencyAccess struct {
	ID          uuid.UUID  `json:"id"`
	EncounterID uuid.UUID  `json:"encounter_id"`
	PatientID   uuid.UUID  `json:"patient_id"`
	MRN         string     `json:"mrn"`
	Name        string     `json:"name"`
	Ward        string     `json:"ward" doc:"Where the patient is now."`
	Person      string     `json:"person"`
	Role        auth.Role  `json:"role"`
	Reason      string     `json:"reason"`
	OpenedAt    time.Time  `json:"opened_at"`
	EndsAt      time.Time  `json:"ends_at"`
	ReviewedAt  *time.Time `json:"reviewed_at,omitempty"`
	ReviewedBy  string     `json:"reviewed_by,omitempty"`
	ReviewNote  string     `json:"review_note,omitempty"`
}

// EmergencyReview may say what was found.
type EmergencyReview struct {
	Note string `json:"note,omitempty" maxLength:"1000"`
}

// Candidate is enough to know a patient by, and nothing of their chart.
type Candidate struct {
	EncounterID uuid.UUID           `json:"encounter_id"`
	Status      clinical.StayStatus `json:"status" enum:"active,discharged"`
	Location
	Person
}

// Candidates are those whom an emergency search found.
type Candidates struct {
	Items []Candidate `json:"items"`
	More  bool        `json:"more" doc:"Others match too: give more of the name, or the MRN."`
}

// EmergencyQuery filters the list for review.
type EmergencyQuery struct {
	web.ListParams
	Reviewed string `query:"reviewed" enum:"true,false"`
}

func emergencyOf(row accessdb.ListEmergenciesRow) EmergencyAccess {
	opened := row.AccessGrant
	return EmergencyAccess{
		ID: opened.ID, EncounterID: opened.EncounterID, PatientID: row.PatientID, MRN: row.MRN, Name: row.Name, Ward: row.Ward,
		Person: opened.Person, Role: opened.Role, Reason: opened.Reason, OpenedAt: opened.OpenedAt, EndsAt: opened.EndsAt,
		ReviewedAt: opened.ReviewedAt, ReviewedBy: opened.ReviewedBy, ReviewNote: opened.ReviewNote,
	}
}

func (r routes) emergencies(router *web.Router) {
	web.Route(router, web.Operation{
		Route: "GET /emergency-access/patients", Summary: "Find a patient on any ward, to open their chart in an emergency", Roles: web.Clinical,
	},
		func(ctx context.Context, by auth.Principal, in *access.Clues) (*web.Reply[Candidates], error) {
			return web.ReplyWith(FindCandidates(ctx, r.db, r.policy.Current(), by, *in))
		})
	web.Route(router, web.Operation{
		Route: "POST /encounters/{id}/emergency-access", Summary: "Open a chart beyond your wards for a time, which is audited and reviewed",
		Roles: web.Clinical, Status: http.StatusCreated,
	}, r.openInEmergency)
	web.Route(router, web.Operation{Route: "GET /emergency-access", Summary: "List emergency access, newest first", Roles: web.AdminOnly},
		func(ctx context.Context, by auth.Principal, in *EmergencyQuery) (*web.Reply[web.List[EmergencyAccess]], error) {
			return web.ReplyWith(ListEmergencies(ctx, r.db, by, *in))
		})
	web.Route(router, web.Operation{
		Route: "POST /emergency-access/{id}/review", Summary: "Mark an emergency access as reviewed", Roles: web.AdminOnly,
	}, r.reviewEmergency)
}

func (r routes) openInEmergency(ctx context.Context, by auth.Principal, in *actionRequest[Reason]) (*web.Reply[EmergencyAccess], error) {
	return actOnce(ctx, r.answers, by, "emergency access", in, func(tx *postgres.Tx) (EmergencyAccess, error) {
		id, err := access.OpenInEmergency(ctx, tx, by, in.ID, in.Body.Reason)
		if err != nil {
			return EmergencyAccess{}, err
		}
		row, err := access.ReadEmergency(ctx, tx, id)
		return emergencyOf(row), err
	})
}

func (r routes) reviewEmergency(ctx context.Context, by auth.Principal, in *actionRequest[*EmergencyReview]) (*web.Reply[EmergencyAccess], error) {
	note := cmp.Or(in.Body, &EmergencyReview{}).Note
	return actOnce(ctx, r.db, by, "review emergency access", in, func(tx *postgres.Tx) (EmergencyAccess, error) {
		if err := access.Review(ctx, tx, by, in.ID, note); err != nil {
			return EmergencyAccess{}, err
		}
		row, err := access.ReadEmergency(ctx, tx, in.ID)
		return emergencyOf(row), err
	})
}

// FindCandidates looks on every ward.
func FindCandidates(ctx context.Context, db *postgres.DB, hospital *policy.Policy, by auth.Principal, clues access.Clues) (Candidates, error) {
	return web.Transact(ctx, db, func(tx *postgres.Tx) (Candidates, error) {
		rows, hasMore, err := access.FindCandidates(ctx, tx, hospital, by, clues)
		if err != nil {
			return Candidates{}, err
		}
		found := Candidates{Items: make([]Candidate, len(rows)), More: hasMore}
		for i, row := range rows {
			person := patientOf(models.Patient{MRN: row.MRN, Name: row.Name, BirthDate: row.BirthDate}).Person
			found.Items[i] = Candidate{EncounterID: row.EncounterID, Status: row.Status, Location: Location{Ward: row.Ward, Bed: row.Bed}, Person: person}
		}
		return found, nil
	})
}

// ListEmergencies gives a page for review, and audits the read of each patient.
func ListEmergencies(ctx context.Context, db *postgres.DB, by auth.Principal, in EmergencyQuery) (web.List[EmergencyAccess], error) {
	return listEmergencies(ctx, db, by, in.ListParams, accessdb.ListEmergenciesParams{Reviewed: in.Reviewed})
}

// OwnEmergencies are those of a person's that have not ended.
func OwnEmergencies(ctx context.Context, db *postgres.DB, by auth.Principal, params web.ListParams) (web.List[EmergencyAccess], error) {
	return listEmergencies(ctx, db, by, params, accessdb.ListEmergenciesParams{InUseBy: by.Name, Identity: string(by.Identity), Now: postgres.Now()})
}

func listEmergencies(
	ctx context.Context, db *postgres.DB, by auth.Principal, params web.ListParams, query accessdb.ListEmergenciesParams,
) (web.List[EmergencyAccess], error) {
	position := func(row accessdb.ListEmergenciesRow) uuid.UUID { return row.AccessGrant.ID }
	return web.Transact(ctx, db, func(tx *postgres.Tx) (web.List[EmergencyAccess], error) {
		list, err := web.ListPage(params, uuid.Max, emergencyOf, position, func(before uuid.UUID) ([]accessdb.ListEmergenciesRow, error) {
			query.Before = before
			query.RowLimit = params.Fetch()
			return accessdb.New(postgres.ByValue(tx)).ListEmergencies(ctx, query)
		})
		AuditReads(ctx, tx, by, "access.read", list.Items, func(opened EmergencyAccess) *uuid.UUID { return &opened.EncounterID })
		return list, err
	})
}
