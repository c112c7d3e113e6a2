package board

import (
	"net/http"

	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/reportapi"
)

type reportsPage struct {
	web.List[reportapi.Heading]
	Facilities []reportapi.Facility
}

type reportPage struct {
	// The list is empty for an operator, who may not see the patients.
	web.List[reportapi.Entry]
	Report reportapi.Report
}

// Settled counts the patients who need no more work.
func (p reportPage) Settled() int {
	entries := p.Report.Entries
	return entries["Submitted"] + entries["NotReportable"] + entries["Excluded"] + entries["ValidationComplete"]
}

func (b *Board) reportRoutes() {
	page(b, "GET /reports", web.Staff, "reports", b.loadReports)
	page(b, "GET /reports/{id}", web.Staff, "report", b.loadReport)
}

func (b *Board) loadReports(r *http.Request) (reportsPage, error) {
	reports, err := b.Reports.Reports(r.Context(), "", listParams(r, longList))
	if err != nil {
		return reportsPage{}, err
	}
	facilities, err := b.Reports.Facilities(r.Context(), web.ListParams{Limit: wholeList})
	return reportsPage{List: reports, Facilities: facilities.Items}, err
}

func (b *Board) loadReport(r *http.Request) (reportPage, error) {
	var shown reportPage
	id, err := pathID(r, "report")
	if err != nil {
		return shown, err
	}
	shown.Report, err = b.Reports.Report(r.Context(), id)
	if err != nil {
		return shown, err
	}
	by := web.Principal(r.Context())
	if !by.Is(web.Clinical...) {
		return shown, nil
	}
	shown.List, err = b.Reports.Entries(r.Context(), by, id, listParams(r, longList))
	return shown, err
}
