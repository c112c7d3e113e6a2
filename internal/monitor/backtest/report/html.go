package report

import (
	_ "embed"
	"html/template"
	"io"
	"slices"

	"github.com/vigil-health/vigil/internal/monitor/backtest"
)

//go:embed report.html
var pageText string

var page = template.Must(template.New("report").Funcs(template.FuncMap{
	"hasWards": hasWards, "wardName": wardName, "shortName": shortName, "span": span,
}).Parse(pageText))

// WriteHTML writes a page that needs no network and no script, and names no patient.
func (r Report) WriteHTML(out io.Writer) error { return page.Execute(out, view{r}) }

// view adds what only the page needs.
type view struct{ Report }

// Charts draw the trade-off.
func (v view) Charts() []*chart {
	charts := []*chart{newChart("Stays paged about, against burden", v.Results, burden, staysPaged)}
	if v.Outcome() != nil {
		charts = []*chart{
			newChart("Sensitivity against burden", v.Results, burden, sensitivity),
			newChart("Predictive value against sensitivity", v.Results, sensitivity, predictive),
		}
	}
	return slices.DeleteFunc(charts, func(c *chart) bool { return c == nil })
}

// cells are the figures of one row of a table.
type cells struct {
	backtest.Figures
	Words      headline
	HasOutcome bool
	// Bar is the burden, as a percentage of the longest that the table can have.
	Bar float64
}

// Cells draws the row's burden against another.
func (v view) Cells(figures backtest.Figures, longest float64) cells {
	row := cells{Figures: figures, Words: headlineOf(figures), HasOutcome: v.Outcome() != nil}
	if figures.Burden != nil && longest > 0 {
		row.Bar = 100 * *figures.Burden / longest
	}
	return row
}

// Heaviest is the greatest burden of a policy.
func (v view) Heaviest() (heaviest float64) {
	for _, result := range v.Results {
		heaviest = heavier(heaviest, result.Figures)
	}
	return heaviest
}

// HeaviestPart is the greatest burden of a policy's rules and wards.
func (view) HeaviestPart(result backtest.Result) (heaviest float64) {
	for _, ward := range result.ByWard {
		heaviest = heavier(heaviest, ward.Figures)
	}
	return heavier(heaviest, result.Figures)
}

func heavier(heaviest float64, figures backtest.Figures) float64 {
	if figures.Burden == nil {
		return heaviest
	}
	return max(heaviest, *figures.Burden)
}

// Others counts the stays without the outcome.
func (v view) Others() int { return v.First().Stays - v.First().Outcomes }

// GapDays is backtest.LongestGap.
func (view) GapDays() float64 { return backtest.LongestGap.Hours() / 24 }

// AftermathHours is how long after the last reading an onset counts.
func (v view) AftermathHours() float64 {
	return max(backtest.Aftermath.Hours(), v.Outcome().WindowHours)
}
