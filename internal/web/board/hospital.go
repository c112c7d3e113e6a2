package board

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/projection/analytics"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/board/boarddb"
)

// fetcher reads several API routes for one page, and keeps the first error.
type fetcher struct {
	*Board
	request *http.Request
	err     error
}

// fetch passes on those of the page's own query parameters that are named and not empty.
func fetch[Result any](f *fetcher, path string, parameters ...string) (result Result) {
	if f.err != nil {
		return result
	}
	address, _ := url.Parse(path) // a path that is not well formed is refused by Get
	query := address.Query()
	for _, name := range parameters {
		if value := f.request.URL.Query().Get(name); value != "" {
			query.Set(name, value)
		}
	}
	address.RawQuery = query.Encode()
	result, f.err = web.Get[Result](f.request.Context(), f.Router, address.String())
	return result
}

// apiPage adds a page whose content all comes from the API, under the API's own rules and audit.
func apiPage[Content any](b *Board, pattern string, roles web.Roles, name string, load func(*fetcher) Content) {
	page(b, pattern, roles, name, func(r *http.Request) (Content, error) {
		f := &fetcher{Board: b, request: r}
		content := load(f)
		return content, f.err
	})
}

type rotaPage struct {
	Roles     []escalation.Role
	OnCall    []api.Duty
	Shifts    []rota.Shift
	Overrides []rota.Override
	Gaps      []api.RotaGap
}

func (rotaPage) Days() []rota.Day { return []rota.Day{"mon", "tue", "wed", "thu", "fri", "sat", "sun"} }

func (b *Board) hospitalRoutes() {
	page(b, "GET /admit", web.Clinical, "admit", func(r *http.Request) ([]boarddb.BoardWardsRow, error) {
		return boarddb.New(b.DB).BoardWards(r.Context())
	})
	apiPage(b, "GET /search", web.Clinical, "search", func(f *fetcher) *api.SearchResults {
		if len(f.request.URL.Query()) == 0 {
			return nil
		}
		return new(fetch[api.SearchResults](f, "/search?limit=50&kind=patient&facets=ward,status", "q", "kind", "ward", "status", "cursor"))
	})
	apiPage(b, "GET /unsigned", web.Clinical, "unsigned", func(f *fetcher) web.List[api.UnsignedSummary] {
		return fetch[web.List[api.UnsignedSummary]](f, "/discharge-summaries/unsigned", "cursor")
	})
	apiPage(b, "GET /rota", web.Staff, "rota", func(f *fetcher) rotaPage {
		return rotaPage{
			Roles: b.Policy.Paging.Roles(), OnCall: fetch[web.List[api.Duty]](f, "/rota/on-call", "ward").Items,
			Shifts: fetch[web.List[rota.Shift]](f, "/rota/shifts?limit=1000").Items, Overrides: fetch[web.List[rota.Override]](f, "/rota/overrides?limit=1000").Items,
			Gaps: fetch[web.List[api.RotaGap]](f, "/rota/gaps?limit=10").Items,
		}
	})
	apiPage(b, "GET /analytics", web.Staff, "analytics", func(f *fetcher) analyticsPage {
		shown := analyticsPage{Choices: []int{1, 7, 30, 90}}
		if shown.Days, _ = strconv.Atoi(f.request.URL.Query().Get("days")); !slices.Contains(shown.Choices, shown.Days) {
			shown.Days = 7
		}
		from := time.Now().UTC().AddDate(0, 0, -shown.Days).Format(time.RFC3339)
		shown.Charts = barCharts(fetch[analytics.Figures](f, "/analytics/wards?from="+from).Wards)
		return shown
	})
}

type analyticsPage struct {
	Days    int
	Choices []int
	Charts  []barChart
}

type barChart struct {
	Title, Unit string
	Bars        []bar
}

// bar has no Text when there was nothing to measure. Its Length is a percentage.
type bar struct {
	Ward, Text, Basis string
	Length            float64
}

func barCharts(wards []analytics.Ward) []barChart {
	draw := func(title, unit string, top float64, figure func(analytics.Ward) (value *float64, basis string)) barChart {
		drawn := barChart{Title: title, Unit: unit}
		for _, ward := range wards {
			value, basis := figure(ward)
			next := bar{Ward: ward.Ward, Basis: basis}
			if value != nil {
				next.Text, next.Length, top = strconv.FormatFloat(*value, 'f', 1, 64), *value, max(top, *value)
			}
			drawn.Bars = append(drawn.Bars, next)
		}
		for i := range drawn.Bars {
			drawn.Bars[i].Length *= 100 / cmp.Or(top, 1)
		}
		return drawn
	}
	count := func(number int64, what string) string { return strconv.FormatInt(number, 10) + " " + what }
	share := func(p analytics.Proportion) (*float64, string) {
		return p.Percent, count(p.Met, "of ") + strconv.FormatInt(p.Of, 10)
	}
	return []barChart{
		draw("Alerts", "per 100 patient-days", 0, func(w analytics.Ward) (*float64, string) {
			if w.PatientDays < 1 {
				return nil, count(w.Alerts.Raised, "in under a patient-day")
			}
			return w.Alerts.Per100PatientDays, count(w.Alerts.Raised, "alerts")
		}),
		draw("Time to acknowledge", "median, in seconds", 0, func(w analytics.Ward) (*float64, string) {
			return w.Acknowledgement.MedianSeconds, count(w.Acknowledgement.Acknowledged, "answered")
		}),
		draw("Observations on time", "percent", 100, func(w analytics.Ward) (*float64, string) { return share(w.Observations) }),
		draw("Sepsis bundles on time", "percent", 100, func(w analytics.Ward) (*float64, string) { return share(w.Bundles) }),
	}
}
