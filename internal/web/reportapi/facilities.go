// Package reportapi is reporting's part of the API.
package reportapi

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"math"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/reporting"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
	"github.com/vigil-health/vigil/internal/reporting/state"
	"github.com/vigil-health/vigil/internal/web"
)

// Register adds the routes.
func Register(router *web.Router, pipeline *reporting.Pipeline) {
	r := Reader{pipeline}
	r.facilities(router)
	r.reports(router)
}

// OfFacility is the path parameter of a route about one facility.
type OfFacility struct {
	ID string `path:"id"`
}

// LogRow is one query of the acquisition log.
type LogRow struct {
	ID            int64          `json:"id"`
	ReportID      *uuid.UUID     `json:"report_id,omitempty"`
	PatientID     string         `json:"patient_id,omitempty"`
	CorrelationID string         `json:"correlation_id"`
	Phase         state.Phase    `json:"phase" enum:"Initial,Supplemental,Census"`
	Query         facility.Query `json:"query"`
	Status        state.Query    `json:"status"`
	ExecutionDate time.Time      `json:"execution_date"`
	Attempts      int            `json:"attempts"`
	CompletedAt   *time.Time     `json:"completed_at,omitempty"`
	DurationMs    int64          `json:"duration_ms"`
	Acquired      []string       `json:"acquired"`
	Notes         []string       `json:"notes"`
}

func logRowOf(row reportingdb.ListQueriesRow) LogRow { return LogRow(row) }

type facilityList struct {
	OfFacility
	web.ListParams
}

type logQuery struct {
	OfFacility
	web.ListParams
	ReportID  uuid.UUID `query:"report_id"`
	PatientID string    `query:"patient_id"`
	Status    string    `query:"status" enum:"Pending,Ready,Processing,Completed,Failed,MaxRetriesReached,Skipped,Cancelled,ConfigurationMissing"`
}

type newFacility struct {
	web.Idempotent
	Body facility.Facility
}

type facilityChange struct {
	OfFacility
	Body facility.Facility
}

func (r Reader) facility(ctx context.Context, id string) (facility.Facility, error) {
	row, err := r.Queries().GetFacility(ctx, id)
	if postgres.IsNoRows(err) {
		return facility.Facility{}, problem.NotFound("there is no facility %.40q", id)
	}
	return row.Settings, err
}

// audit must succeed before anything about a facility's patients is shown.
func (r Reader) audit(ctx context.Context, by auth.Principal, action postgres.Action, detail string) error {
	return r.DB.InTx(ctx, func(tx *postgres.Tx) error {
		tx.Audit(ctx, postgres.Entry{By: by, Action: action, Detail: detail})
		return nil
	})
}

func (r Reader) facilities(router *web.Router) {
	web.Route(router, web.Operation{
		Route: "POST /facilities", Summary: "Add a facility", Roles: web.AdminOnly, Status: http.StatusCreated,
	}, r.addFacility)
	web.Route(router, web.Operation{
		Route: "PUT /facilities/{id}", Summary: "Replace a facility's settings", Roles: web.AdminOnly,
	}, r.replaceFacility)
	web.Route(router, web.Operation{
		Route: "GET /facilities/{id}", Summary: "Read a facility's settings", Roles: web.Staff,
	}, r.getFacility)
	web.Route(router, web.Operation{
		Route: "GET /facilities", Summary: "List facilities", Roles: web.Staff,
	}, r.listFacilities)
	web.Route(router, web.Operation{
		Route: "GET /facilities/{id}/acquisition-log", Summary: "List the queries made of a facility's server, oldest first", Roles: web.Staff,
	}, r.listQueries)
	web.Route(router, web.Operation{
		Route: "GET /facilities/{id}/audit", Summary: "List a facility's audit events, newest first", Roles: web.Operators,
	}, r.listAuditEvents)
}

func (r Reader) addFacility(ctx context.Context, by auth.Principal, in *newFacility) (*web.Reply[facility.Facility], error) {
	// The request's hash is stored, and must be no way to test guesses at the secret.
	request := in.Body
	mac := hmac.New(sha256.New, []byte(r.Key))
	mac.Write([]byte(request.Authentication.Secret))
	request.Authentication.Secret = hex.EncodeToString(mac.Sum(nil))
	return web.ReplyWith(web.Once(ctx, r.DB, by, in.Key, request, func(tx *postgres.Tx) (facility.Facility, error) {
		return withoutSecret(in.Body), r.SaveFacility(ctx, tx, by, in.Body, true)
	}))
}

func withoutSecret(settings facility.Facility) facility.Facility {
	settings.Authentication.Secret = ""
	return settings
}

func (r Reader) replaceFacility(ctx context.Context, by auth.Principal, in *facilityChange) (*web.Reply[facility.Facility], error) {
	if in.Body.ID != in.ID {
		return nil, problem.Invalid("id", "must be the one in the address")
	}
	err := r.DB.InTx(ctx, func(tx *postgres.Tx) error { return r.SaveFacility(ctx, tx, by, in.Body, false) })
	return web.ReplyWith(withoutSecret(in.Body), err)
}

func (r Reader) getFacility(ctx context.Context, _ auth.Principal, in *OfFacility) (*web.Reply[facility.Facility], error) {
	return web.ReplyWith(r.facility(ctx, in.ID))
}

func (r Reader) listFacilities(ctx context.Context, _ auth.Principal, in *web.ListParams) (*web.Reply[web.List[facility.Facility]], error) {
	return web.ReplyWith(r.Facilities(ctx, *in))
}

func (r Reader) listQueries(ctx context.Context, by auth.Principal, in *logQuery) (*web.Reply[web.List[LogRow]], error) {
	if err := r.audit(ctx, by, "acquisition_log.read", "facility "+in.ID); err != nil {
		return nil, err
	}
	query := reportingdb.ListQueriesParams{FacilityID: in.ID, PatientID: in.PatientID, Status: in.Status, RowLimit: in.Fetch()}
	if in.ReportID != uuid.Nil {
		query.ReportID = &in.ReportID
	}
	cursorOf := func(row reportingdb.ListQueriesRow) int64 { return row.ID }
	return web.Page(in.ListParams, 0, logRowOf, cursorOf, func(after int64) ([]reportingdb.ListQueriesRow, error) {
		query.After = after
		return reportingdb.New(postgres.ByValue(r.DB)).ListQueries(ctx, query)
	})
}

func (r Reader) listAuditEvents(ctx context.Context, _ auth.Principal, in *facilityList) (*web.Reply[web.List[reporting.AuditEvent]], error) {
	cursorOf := func(row reportingdb.ReportAudit) int64 { return row.Number }
	return web.Page(in.ListParams, math.MaxInt64, auditEventOf, cursorOf, func(before int64) ([]reportingdb.ReportAudit, error) {
		return reportingdb.New(postgres.ByValue(r.DB)).ListAuditEvents(ctx, reportingdb.ListAuditEventsParams{
			FacilityID: in.ID, Before: before, RowLimit: in.Fetch(),
		})
	})
}

func auditEventOf(row reportingdb.ReportAudit) reporting.AuditEvent {
	var event reporting.AuditEvent
	_ = json.Unmarshal(row.Event, &event) // the pipeline wrote it
	return event
}
