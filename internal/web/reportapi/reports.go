package reportapi

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/s3"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/reporting"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/payload"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
	"github.com/vigil-health/vigil/internal/reporting/state"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
)

// ReportRequest asks for an ad-hoc report.
type ReportRequest struct {
	FacilityID string    `json:"facility_id,omitempty"`
	Measures   []string  `json:"measures,omitempty" example:"[\"cdc-ase-2018\"]"`
	Start      string    `json:"start,omitempty" doc:"A date in the facility's zone, or a time with its offset."`
	End        string    `json:"end,omitempty" doc:"Included. One that is still to come is brought back to now."`
	PatientIDs []string  `json:"patient_ids,omitempty" maxItems:"5000" doc:"Defaults to everyone who was in hospital in that span."`
	Regenerate uuid.UUID `json:"regenerate,omitzero" doc:"In place of all the above: a finished report, whose stored data is evaluated again."`
	Bypass     bool      `json:"bypass_submission,omitempty" doc:"Build the files, and send nothing."`
}

// Heading is a report without its figures.
type Heading struct {
	ID          uuid.UUID        `json:"id"`
	FacilityID  string           `json:"facility_id"`
	Frequency   facility.Trigger `json:"frequency" enum:"Daily,Weekly,Monthly,Adhoc"`
	Measures    []string         `json:"measures"`
	Start       time.Time        `json:"start"`
	End         time.Time        `json:"end"`
	Status      state.Report     `json:"status" enum:"requested,open,acquiring,submitting,submitted,built,abandoned"`
	CensusGap   string           `json:"census_gap,omitempty" doc:"Why the report may lack patients. It has no manifest while this is so."`
	Regenerates *uuid.UUID       `json:"regenerates,omitempty"`
	Folder      string           `json:"folder"`
	CreatedAt   time.Time        `json:"created_at"`
	Stuck       bool             `json:"stuck" doc:"A case of the report waits for an operator."`
	WaitingFor  []string         `json:"waiting_for,omitempty" doc:"What an unfinished report waits for, with the cause of each case."`
}

func headingOf(row reportingdb.Report) Heading {
	return Heading{
		CensusGap:   *cmp.Or(row.CensusGap, new("")),
		ID:          row.ID,
		FacilityID:  row.FacilityID,
		Frequency:   row.Frequency,
		Measures:    row.Measures,
		Start:       row.StartsAt,
		End:         row.EndsAt,
		Status:      row.Status,
		Regenerates: row.Regenerates,
		Folder:      row.Folder,
		CreatedAt:   row.CreatedAt,
	}
}

// Report is how far one has come, and what it has found so far.
type Report struct {
	Heading
	Patients int                 `json:"patients"`
	Entries  map[state.Entry]int `json:"entries" doc:"Patients by status."`
	Counts   payload.Counts      `json:"counts"`
}

// Entry is one patient in a report.
type Entry struct {
	PatientID string      `json:"patient_id"`
	Measure   string      `json:"measure"`
	Status    state.Entry `json:"status"`
	Problem   string      `json:"problem,omitempty"`
	CaseID    uuid.UUID   `json:"case_id,omitzero" doc:"The open case of a step that failed. The problem is then its cause."`
	File      string      `json:"file,omitempty"`
	payload.Findings
}

func entryOf(row reportingdb.ReportEntry) Entry {
	entry := Entry{PatientID: row.PatientID, Measure: row.Measure, Status: row.Status, Problem: row.Problem, Findings: row.Findings}
	if row.Status == state.ValidationComplete || row.Status == state.EntrySubmitted {
		entry.File = payload.PatientFileName(row.PatientID)
	}
	return entry
}

type newReport struct {
	web.Idempotent
	Body ReportRequest
}

type reportQuery struct {
	web.ListParams
	FacilityID string `query:"facility_id"`
}

type entryQuery struct {
	api.ByID
	web.ListParams
}

type fileQuery struct {
	api.ByID
	Name string `path:"name" pattern:"^[\\w.-]+\\.ndjson$"`
}

type file struct {
	ContentType string `header:"Content-Type"`
	Disposition string `header:"Content-Disposition"`
	Body        []byte
}

type position struct {
	At time.Time
	ID uuid.UUID
}

func (r Reader) report(ctx context.Context, id uuid.UUID) (reportingdb.Report, error) {
	row, err := r.Queries().GetReport(ctx, id)
	if postgres.IsNoRows(err) {
		return row, problem.NotFound("there is no report %s", id)
	}
	return row, err
}

func summarize(ctx context.Context, queries *reportingdb.Queries, row reportingdb.Report) (Report, error) {
	entries, err := queries.ListEntries(ctx, reportingdb.ListEntriesParams{ReportID: row.ID, RowLimit: math.MaxInt32})
	report := Report{Heading: headingOf(row), Patients: len(entries), Entries: map[state.Entry]int{}}
	for _, entry := range entries {
		report.Entries[entry.Status]++
		report.Counts = report.Counts.Plus(entry.Findings.Counts)
	}
	return report, err
}

func (r Reader) reports(router *web.Router) {
	web.Route(router, web.Operation{
		Route: "POST /reports", Summary: "Ask for a report", Roles: web.Staff, Status: http.StatusCreated,
	}, r.request)
	web.Route(router, web.Operation{
		Route: "GET /reports/{id}", Summary: "See a report's progress and results", Roles: web.Staff,
	}, r.getReport)
	web.Route(router, web.Operation{
		Route: "GET /reports", Summary: "List reports, newest first", Roles: web.Staff,
	}, r.listReports)
	web.Route(router, web.Operation{
		Route: "GET /reports/{id}/entries", Summary: "List a report's patients, with why each stay counts or not", Roles: web.Clinical,
	}, r.listEntries)
	web.Route(router, web.Operation{
		Route: "GET /reports/{id}/files/{name}", Summary: "Fetch manifest.ndjson or a patient's file", Roles: web.Clinical,
	}, r.getFile)
}

func (r Reader) getReport(ctx context.Context, _ auth.Principal, in *api.ByID) (*web.Reply[Report], error) {
	return web.ReplyWith(r.Report(ctx, in.ID))
}

func (r Reader) listReports(ctx context.Context, _ auth.Principal, in *reportQuery) (*web.Reply[web.List[Heading]], error) {
	return web.ReplyWith(r.Reports(ctx, in.FacilityID, in.ListParams))
}

func (r Reader) listEntries(ctx context.Context, by auth.Principal, in *entryQuery) (*web.Reply[web.List[Entry]], error) {
	return web.ReplyWith(r.Entries(ctx, by, in.ID, in.ListParams))
}

func (r Reader) getFile(ctx context.Context, by auth.Principal, in *fileQuery) (*file, error) {
	if err := r.audit(ctx, by, "report.read", "report "+in.ID.String()+" "+in.Name); err != nil {
		return nil, err
	}
	row, err := r.report(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	content, err := r.Files.Get(ctx, row.Folder+in.Name)
	if errors.Is(err, s3.ErrNotFound) {
		return nil, problem.NotFound("the report has no such file, or has none yet")
	}
	if err != nil {
		return nil, problem.Unavailable("the object store cannot be reached")
	}
	return &file{ContentType: payload.MediaType, Disposition: "attachment", Body: content}, nil
}

func (r Reader) request(ctx context.Context, by auth.Principal, in *newReport) (*web.Reply[Report], error) {
	build := r.freshRequest
	if in.Body.Regenerate != uuid.Nil {
		build = r.regenerateRequest
	}
	facilityID, request, err := build(ctx, in.Body)
	if err != nil {
		return nil, err
	}
	request.AdhocReportID = uuid.Must(uuid.NewV7())
	request.BypassSubmission = in.Body.Bypass
	return web.ReplyWith(web.Once(ctx, r.DB, by, in.Key, in.Body, func(tx *postgres.Tx) (Report, error) {
		row, err := reporting.RequestReport(ctx, tx, by, facilityID, request)
		if err != nil {
			return Report{}, err
		}
		return summarize(ctx, reportingdb.New(tx), row)
	}))
}

func (r Reader) freshRequest(ctx context.Context, asked ReportRequest) (facilityID string, request reporting.Request, err error) {
	settings, err := r.facility(ctx, asked.FacilityID)
	if problem.Is(err, problem.KindNotFound) {
		return "", request, problem.Invalid("facility_id", "%v", err)
	}
	if err != nil {
		return "", request, err
	}
	start, end, err := settings.Span(asked.Start, asked.End, postgres.Now())
	if err != nil {
		return "", request, err
	}
	return asked.FacilityID, reporting.Request{StartDate: start, EndDate: end, ReportTypes: asked.Measures, PatientIDs: asked.PatientIDs}, nil
}

func (r Reader) regenerateRequest(ctx context.Context, asked ReportRequest) (facilityID string, request reporting.Request, err error) {
	earlier, err := r.report(ctx, asked.Regenerate)
	if err != nil {
		return "", request, err
	}
	if asked.Start != "" || asked.End != "" || len(asked.PatientIDs) > 0 {
		return "", request, problem.Invalid("regenerate", "a regenerated report has the earlier one's period and patients")
	}
	return earlier.FacilityID, reporting.Request{Regenerate: true, ReportID: earlier.ID}, nil
}
