package reportapi

import (
	"context"
	"math"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/reporting"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
	"github.com/vigil-health/vigil/internal/web"
)

// Reader gives the API and the board the same view of reports. Its caller has checked the role.
type Reader struct{ *reporting.Pipeline }

// Facility is a facility's settings.
type Facility = facility.Facility

// Facilities lists facilities by id.
func (r Reader) Facilities(ctx context.Context, params web.ListParams) (web.List[Facility], error) {
	id := func(row reportingdb.Facility) string { return row.ID }
	settings := func(row reportingdb.Facility) Facility { return row.Settings }
	return web.ListPage(params, "", settings, id, func(after string) ([]reportingdb.Facility, error) {
		return r.Queries().ListFacilities(ctx, reportingdb.ListFacilitiesParams{After: after, RowLimit: params.Fetch()})
	})
}

// Reports lists a facility's reports, or everyone's, newest first.
func (r Reader) Reports(ctx context.Context, facilityID string, params web.ListParams) (web.List[Heading], error) {
	start := position{At: time.Now().Add(time.Hour)}
	place := func(row reportingdb.Report) position { return position{row.CreatedAt, row.ID} }
	list, err := web.ListPage(params, start, headingOf, place, func(before position) ([]reportingdb.Report, error) {
		return reportingdb.New(postgres.ByValue(r.DB)).ListReports(ctx, reportingdb.ListReportsParams{
			BeforeTime: before.At, BeforeID: before.ID, FacilityID: facilityID, RowLimit: params.Fetch(),
		})
	})
	for i := range list.Items {
		if err := r.explain(ctx, &list.Items[i]); err != nil {
			return list, err
		}
	}
	return list, err
}

// explain adds what an unfinished report waits for.
func (r Reader) explain(ctx context.Context, report *Heading) error {
	if report.Status.Final() {
		return nil
	}
	standing, err := r.StandingOf(ctx, report.ID)
	report.Stuck = standing.Stuck
	report.WaitingFor = standing.WaitingFor
	return err
}

// Report gives a report's progress and results, which name no patient.
func (r Reader) Report(ctx context.Context, id uuid.UUID) (Report, error) {
	row, err := r.report(ctx, id)
	if err != nil {
		return Report{}, err
	}
	report, err := summarize(ctx, r.Queries(), row)
	if err != nil {
		return Report{}, err
	}
	err = r.explain(ctx, &report.Heading)
	return report, err
}

// Entries lists a report's patients, and audits the read.
func (r Reader) Entries(ctx context.Context, by auth.Principal, id uuid.UUID, params web.ListParams) (web.List[Entry], error) {
	err := r.audit(ctx, by, "report.read", "report "+id.String())
	if err != nil {
		return web.List[Entry]{}, err
	}
	cases, err := r.Queries().OpenCasesOf(ctx, reportingdb.OpenCasesOfParams{JobID: id.String(), RowLimit: math.MaxInt32})
	if err != nil {
		return web.List[Entry]{}, err
	}
	withCase := func(row reportingdb.ReportEntry) Entry {
		entry := entryOf(row)
		for _, open := range cases {
			if open.OwnerID != nil && row.WorkID != nil && *open.OwnerID == *row.WorkID {
				entry.CaseID = open.ID
				entry.Problem = open.Cause
			}
		}
		return entry
	}
	patient := func(row reportingdb.ReportEntry) string { return row.PatientID }
	return web.ListPage(params, "", withCase, patient, func(after string) ([]reportingdb.ReportEntry, error) {
		return r.Queries().ListEntries(ctx, reportingdb.ListEntriesParams{ReportID: id, After: after, RowLimit: params.Fetch()})
	})
}
