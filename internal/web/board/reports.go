package board

import (
	"net/url"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/web"
)

// report is what the board shows of the API's answer. It is declared here so that the board does not depend on reporting.
type report struct {
	ID                        uuid.UUID
	Facility                  string `json:"facility_id"`
	Frequency, Status, Folder string
	Start, End                time.Time
	Patients                  int
	Entries, Counts           map[string]int
}

// Settled counts the patients who need no more work.
func (r report) Settled() int {
	return r.Entries["Submitted"] + r.Entries["NotReportable"] + r.Entries["Excluded"] + r.Entries["ValidationComplete"]
}

type reportEntry struct {
	Patient               string `json:"patient_id"`
	Status, Problem, File string
	Stays                 []struct{ Onset, Why string }
}

type reportsPage struct {
	web.List[report]
	Facilities []struct{ ID, Name string }
}

type reportPage struct {
	web.List[reportEntry]
	Report report
}

func (b *Board) reportRoutes() {
	apiPage(b, "GET /reports", web.Staff, "reports", func(f *fetcher) reportsPage {
		return reportsPage{fetch[web.List[report]](f, "/reports", "cursor"), fetch[web.List[struct{ ID, Name string }]](f, "/facilities?limit=1000").Items}
	})
	apiPage(b, "GET /reports/{id}", web.Staff, "report", func(f *fetcher) (shown reportPage) {
		path := "/reports/" + url.PathEscape(f.request.PathValue("id"))
		if shown.Report = fetch[report](f, path); web.Principal(f.request.Context()).Is(web.Clinical...) {
			shown.List = fetch[web.List[reportEntry]](f, path+"/entries", "cursor")
		}
		return shown
	})
}
