package board

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/web/board/boarddb"
)

// The chart's geometry, in SVG units.
const (
	plotWidth   = 840
	panelHeight = 76
	stripHeight = 24
	// letterWidth is enough for any letter of a printed value.
	letterWidth = 7
	slots       = 200
)

// observationChart has a panel for each parameter of the primary score, over one time axis.
type observationChart struct {
	Table  *clinical.ScoreTable
	Ticks  []tick
	Panels []panel
}

type tick struct {
	X    int
	Text string
}

type panel struct {
	Title, Unit string
	Height      int
	Bands       []band
	// Line joins the marks. It is empty on a strip of letters.
	Line  string
	Marks []mark
}

type band struct{ Y, Height, Shade int }

type mark struct {
	X, Y, TextY int
	Text        string
	At          time.Time
	// Doubtful marks are unverified values and incomplete scores.
	Doubtful, Printed bool
}

// scale is the range that a panel shows. Values beyond it sit on its edge, and are printed as they are.
type scale struct{ low, high float64 }

var scales = map[clinical.Measure]scale{
	clinical.RespiratoryRate: {4, 36}, clinical.SpO2: {80, 102}, clinical.SystolicBP: {60, 230}, clinical.DiastolicBP: {30, 120},
	clinical.HeartRate: {30, 160}, clinical.Temperature: {34.4, 40.4},
}

// showing widens the scale until every band is in view, as a child's need.
func (s scale) showing(bands clinical.Bands) scale {
	if len(bands) < 2 {
		return s
	}
	margin := (s.high - s.low) / 10
	return scale{min(s.low, bands[1].From-margin), max(s.high, bands[len(bands)-1].From+margin)}
}

func (s scale) y(value float64) int {
	return int(math.Round(panelHeight * (s.high - min(max(value, s.low), s.high)) / (s.high - s.low)))
}

type axis struct{ start, end time.Time }

func (a axis) x(at time.Time) int {
	const margin = 34 // half of the longest word or tick
	return margin + int((plotWidth-2*margin)*at.Sub(a.start).Seconds()/a.end.Sub(a.start).Seconds())
}

// loadChart ends at the present for a live stay, so that a silence shows as a gap.
func (b *Board) loadChart(ctx context.Context, p *patient, span time.Duration) (*observationChart, error) {
	if p.LastReadingAt == nil {
		return nil, nil
	}
	times := axis{end: *p.LastReadingAt}
	if p.DueAt != nil && p.now.After(times.end) {
		times.end = p.now
	}
	since := times.end.Add(-span)
	slot := pgtype.Interval{Microseconds: max(min(span, times.end.Sub(p.AdmittedAt))/slots, time.Second).Microseconds(), Valid: true}
	charted := chartColumns(p.Table)
	queries := boarddb.New(b.DB)
	wanted := boarddb.ChartReadingsParams{EncounterID: p.ID, Measures: measuresOf(charted), Since: since, Slot: slot}
	for measure := range scales {
		wanted.Plotted = append(wanted.Plotted, string(measure))
	}
	readings, err := queries.ChartReadings(ctx, wanted)
	if err != nil {
		return nil, fmt.Errorf("read the chart's readings: %w", err)
	}
	if len(readings) == 0 {
		return nil, nil
	}
	scores, err := queries.ChartScores(ctx, boarddb.ChartScoresParams{EncounterID: p.ID, Name: p.Table.Name, Since: since, Slot: slot})
	if err != nil {
		return nil, fmt.Errorf("read the chart's scores: %w", err)
	}
	times.start = readings[0].EffectiveAt
	if times.end.Sub(times.start) < 5*time.Minute {
		times.start = times.end.Add(-5 * time.Minute)
	}
	drawn := &observationChart{Table: p.Table, Ticks: times.ticks(b.Policy.Current().TimeZone.Location), Panels: []panel{scorePanel(times, p.Table, scores)}}
	situation := p.Situation()
	situation.OnOxygen = true // scale 2's upper bands, as on the paper chart
	for _, column := range charted {
		drawn.Panels = append(drawn.Panels, vitalPanel(times, column, p.Table, situation, readings))
	}
	return drawn, nil
}

// chartColumns are the board's, and then whatever else the score has.
func chartColumns(table *clinical.ScoreTable) []column {
	charted := slices.Clone(columns)
	for _, parameter := range table.Parameters {
		if !slices.Contains(measuresOf(charted), string(parameter.Measure)) {
			charted = append(charted, column{measures: []clinical.Measure{parameter.Measure}})
		}
	}
	return charted
}

func (a axis) ticks(zone *time.Location) (ticks []tick) {
	const mostTicks = 8
	steps := []time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour, 4 * time.Hour, 12 * time.Hour, 24 * time.Hour}
	step := steps[slices.IndexFunc(steps, func(step time.Duration) bool { return a.end.Sub(a.start) <= mostTicks*step || step == 24*time.Hour })]
	layout := "15:04"
	if step > time.Hour {
		layout = "2 Jan 15:04"
	}
	year, month, day := a.start.In(zone).Date()
	for at := time.Date(year, month, day, 0, 0, 0, 0, zone); !at.After(a.end); at = at.Add(step) {
		if !at.Before(a.start) {
			ticks = append(ticks, tick{a.x(at), at.Format(layout)})
		}
	}
	return ticks
}

var severityShades = map[clinical.Severity]int{clinical.Urgent: 2, clinical.Critical: 3}

func scorePanel(times axis, table *clinical.ScoreTable, scores []boarddb.ChartScoresRow) panel {
	totals := scale{-1, 15}
	drawn := panel{Title: table.Label, Height: panelHeight}
	for _, level := range table.PagingLevels() {
		// Each is drawn over the milder ones.
		drawn.Bands = append(drawn.Bands, band{Height: totals.y(float64(level.From) - 0.5), Shade: severityShades[level.Severity]})
	}
	for _, score := range scores {
		text := strconv.Itoa(score.Total)
		if !score.Complete {
			text = "≥" + text
		}
		drawn.Marks = append(drawn.Marks, mark{X: times.x(score.At), Y: totals.y(float64(score.Total)), Text: text, At: score.At, Doubtful: !score.Complete})
	}
	return drawn.finished()
}

func vitalPanel(times axis, column column, table *clinical.ScoreTable, situation clinical.Situation, rows []boarddb.ChartReadingsRow) panel {
	measure := column.measures[0]
	values, plotted := scales[measure]
	drawn := panel{Title: measure.Definition().Label, Unit: measure.Definition().Unit.Symbol(), Height: stripHeight}
	if plotted {
		drawn.Height = panelHeight
		var bands clinical.Bands
		if row := table.Parameter(measure).Row(measure, "", situation); row != nil {
			bands = row.Bands
		}
		values = values.showing(bands)
		bottom := panelHeight
		for i, scored := range bands {
			top := 0
			if i < len(bands)-1 {
				top = values.y(bands[i+1].From - clinical.ChartStep(measure)/2)
			}
			drawn.Bands = append(drawn.Bands, band{top, bottom - top, shade(table, scored.Points)})
			bottom = top
		}
	}
	for _, row := range rows {
		reading := readingOf(boarddb.NewestReadingsRow(row))
		hasNoPlace := plotted && !reading.Value.IsNumber()
		if !slices.Contains(column.measures, row.Measure) || hasNoPlace {
			continue
		}
		next := mark{X: times.x(reading.At), Text: brief(reading), At: reading.At, Doubtful: !reading.Verified()}
		if plotted {
			next.Y = values.y(reading.Value.Number.InexactFloat64())
		}
		drawn.Marks = append(drawn.Marks, next)
	}
	return drawn.finished()
}

// finished joins the marks, and prints as many values as fit, from the newest back.
func (p panel) finished() panel {
	var line strings.Builder
	freeUpTo := math.MaxInt
	for i := range slices.Backward(p.Marks) {
		m := &p.Marks[i]
		halfWidth := (utf8.RuneCountInString(m.Text) + 1) * letterWidth / 2
		m.Printed = m.X+halfWidth <= freeUpTo
		if m.Printed {
			freeUpTo = m.X - halfWidth
		}
		if p.Height == stripHeight {
			m.TextY = 16
			continue
		}
		m.Y = min(max(m.Y, 3), panelHeight-3)
		m.TextY = m.Y - 7
		if m.Y < 20 {
			m.TextY = m.Y + 16
		}
		fmt.Fprintf(&line, "%d,%d ", m.X, m.Y)
	}
	p.Line = line.String()
	return p
}
