package discharge

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

//go:embed summary.html
var source string

// templates hold the page and its sections. The sections are XHTML, so that the FHIR document's narrative is the same text.
var templates = parseTemplates()

func parseTemplates() *template.Template {
	return template.Must(template.New("summary.html").Funcs(template.FuncMap{
		"words": func(name any) string { return strings.ReplaceAll(fmt.Sprint(name), "_", " ") },
		"span":  func(seconds int64) time.Duration { return time.Duration(seconds) * time.Second },
		"total": total,
		"lines": func(text string) []string { return strings.Split(text, "\n") },
	}).Parse(source))
}

// view is a summary as the templates see it.
type view struct {
	*Summary
	zone *time.Location
}

// When writes a time as the hospital's clocks showed it.
func (v view) When(at time.Time) string { return at.In(v.zone).Format("2 Jan 2006 15:04 MST") }

// Taken says when a result is from, and what a reader should know about how it came.
func (v view) Taken(result LastResult) string {
	text := v.When(result.EffectiveAt)
	if result.Flag == clinical.DayOnly {
		text = result.EffectiveAt.Format("2 Jan 2006")
	}
	if result.Source == clinical.Monitor {
		text += ", by a monitor, unverified"
	}
	if result.AfterDischarge {
		text += ", received after discharge"
	}
	return text
}

func total(score clinical.Score) string {
	if score.Total == nil {
		return "no total"
	}
	text := fmt.Sprint(*score.Total)
	if !score.Complete {
		text = "at least " + text + " (incomplete)"
	} else if score.Risk != "" {
		text += " (" + score.Risk.Words() + ")"
	}
	return text
}

func (v view) render(name string) ([]byte, error) {
	var written bytes.Buffer
	if err := templates.ExecuteTemplate(&written, name, v); err != nil {
		return nil, fmt.Errorf("write summary %s: %w", v.ID, err)
	}
	return written.Bytes(), nil
}

// page is one printable file, which loads nothing else.
func (s *Summary) page(zone *time.Location) ([]byte, error) { return view{s, zone}.render("page") }

// Article is the whole of what the page says, to be shown inside another page.
func (s *Summary) Article(zone *time.Location) (template.HTML, error) {
	written, err := view{s, zone}.render("article")
	return template.HTML(written), err //nolint:gosec // The templates have escaped it.
}

// plot is one score's course, in the units of its SVG.
type plot struct {
	Label    string
	Points   []plotPoint
	Lines    []plotLine
	From, To string
}

type plotPoint struct {
	X, Y int
	CoursePoint
}

type plotLine struct {
	Y, Total int
	Label    string
}

// Plots has one for each early warning score that the patient was given.
func (v view) Plots() (plots []plot) {
	for _, table := range clinical.InUse().Tables() {
		if course := v.course(table.Name); len(course) > 0 {
			plots = append(plots, v.plot(table, course))
		}
	}
	return plots
}

func (v view) plot(table *clinical.ScoreTable, course []CoursePoint) plot {
	const left, width, bottom, height = 30, 590, 170, 160
	const headroom = 3
	levels := table.PagingLevels()
	from := course[0].At
	to := course[len(course)-1].At
	top := headroom
	for _, level := range levels {
		top = max(top, level.From+headroom)
	}
	for _, point := range course {
		top = max(top, point.Total)
	}
	y := func(total int) int { return bottom - total*height/top }
	chart := plot{Label: table.Label, From: v.When(from), To: v.When(to), Lines: []plotLine{{y(0), 0, ""}}}
	for _, level := range levels {
		chart.Lines = append(chart.Lines, plotLine{y(level.From), level.From, level.Risk.Words()})
	}
	chart.Lines = append(chart.Lines, plotLine{y(top), top, ""})
	for _, point := range course {
		across := 0.5
		if to.After(from) {
			across = float64(point.At.Sub(from)) / float64(to.Sub(from))
		}
		chart.Points = append(chart.Points, plotPoint{X: left + int(across*width), Y: y(point.Total), CoursePoint: point})
	}
	return chart
}
