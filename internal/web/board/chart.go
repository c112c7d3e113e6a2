package board

import (
	"cmp"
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

// observationChart has a panel for each of the patient's scores and their parameters, over one time axis.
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
	// Text is what is printed, and Whole has the unit and what was reported.
	Text, Whole string
	At          time.Time
	// Doubtful marks are unverified values and incomplete scores.
	Doubtful, Printed bool
}

// scale is the range that a panel shows, in canonical units. Values beyond it sit on its edge, and are printed as they are.
type scale struct{ low, high float64 }

var scales = map[clinical.Measure]scale{
	clinical.RespiratoryRate: {4, 36}, clinical.SpO2: {80, 102}, clinical.SystolicBP: {60, 230}, clinical.DiastolicBP: {30, 120},
	clinical.HeartRate: {30, 160}, clinical.Temperature: {34.4, 40.4}, clinical.PainScore: {-1, 11}, clinical.GCSTotal: {2, 16},
}

// scaleOf has every band in view, as a child's need. A measure with no usual range is fitted to its values.
func scaleOf(measure clinical.Measure, edges []float64, readings []*clinical.Reading) scale {
	inView := slices.Clone(edges[min(1, len(edges)):]) // the first band has no lower edge
	values, isUsual := scales[measure]
	if !isUsual {
		for _, reading := range readings {
			inView = append(inView, reading.Value.Number.InexactFloat64())
		}
		if len(inView) == 0 {
			return scale{0, 1}
		}
		values = scale{slices.Min(inView), slices.Max(inView)}
	}
	margin := cmp.Or((values.high-values.low)/10, 1)
	for _, value := range inView {
		values = scale{min(values.low, value-margin), max(values.high, value+margin)}
	}
	return values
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
	situation := p.Situation()
	tables := b.tablesOf(p)
	always, ifCharted := chartColumns(tables)
	charted := slices.Concat(always, ifCharted)
	queries := boarddb.New(b.DB)
	wanted := boarddb.ChartReadingsParams{EncounterID: p.ID, Measures: measuresOf(charted), Since: since, Slot: slot}
	for _, column := range charted {
		if column.isPlotted() {
			wanted.Plotted = append(wanted.Plotted, string(column.measures[0]))
		}
	}
	readings, err := queries.ChartReadings(ctx, wanted)
	if err != nil {
		return nil, fmt.Errorf("read the chart's readings: %w", err)
	}
	if len(readings) == 0 {
		return nil, nil
	}
	times.start = readings[0].EffectiveAt
	if times.end.Sub(times.start) < 5*time.Minute {
		times.start = times.end.Add(-5 * time.Minute)
	}
	drawn := &observationChart{Table: p.Table, Ticks: times.ticks(b.Policy.For(p.Ward).TimeZone.Location)}
	for _, table := range tables {
		scores, err := queries.ChartScores(ctx, boarddb.ChartScoresParams{EncounterID: p.ID, Name: table.Name, Since: since, Slot: slot})
		if err != nil {
			return nil, fmt.Errorf("read the chart's scores: %w", err)
		}
		drawn.Panels = append(drawn.Panels, scorePanel(times, table, scores))
	}
	situation.OnOxygen = true // scale 2's upper bands, as on the paper chart
	for i, column := range charted {
		next := vitalPanel(times, column, p.Table, situation, readings)
		if i < len(always) || len(next.Marks) > 0 {
			drawn.Panels = append(drawn.Panels, next)
		}
	}
	return drawn, nil
}

// tablesOf are the primary score that the patient has, and those beside it.
func (b *Board) tablesOf(p *patient) []*clinical.ScoreTable {
	tables := b.Policy.For(p.Ward).Rules.Tables(p.Situation())
	tables[0] = p.Table // which is the one before, until a new policy's has been given
	return tables
}

// chartColumns are the board's and whatever else the scores have, and then the rest of the bedside form.
func chartColumns(tables []*clinical.ScoreTable) (always, ifCharted []column) {
	always = slices.Clone(columns)
	isNew := func(measure clinical.Measure) bool {
		return !slices.Contains(measuresOf(slices.Concat(always, ifCharted)), string(measure))
	}
	scored := parametersOf(tables)
	for _, measure := range scored {
		if isNew(measure) {
			always = append(always, column{measures: []clinical.Measure{measure}})
		}
	}
	_, more := bedsideMeasures(tables)
	if slices.Contains(scored, clinical.GCSTotal) {
		more = append([]clinical.Measure{clinical.GCSEye, clinical.GCSVerbal, clinical.GCSMotor}, more...)
	}
	for _, measure := range more {
		if isNew(measure) {
			ifCharted = append(ifCharted, column{measures: []clinical.Measure{measure}})
		}
	}
	return always, ifCharted
}

// isPlotted is false of a column that is drawn as a strip of words or figures.
func (c column) isPlotted() bool {
	return c.measures[0].Definition().Kind == clinical.Quantity && c.measures[0] != clinical.CapillaryRefill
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
	for _, level := range table.PagingLevels() {
		totals.high = max(totals.high, float64(level.From+2))
	}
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
		drawn.Marks = append(drawn.Marks, mark{X: times.x(score.At), Y: totals.y(float64(score.Total)), Text: text, Whole: text, At: score.At, Doubtful: !score.Complete})
	}
	return drawn.finished()
}

func vitalPanel(times axis, column column, table *clinical.ScoreTable, situation clinical.Situation, rows []boarddb.ChartReadingsRow) panel {
	measure := column.measures[0]
	var readings []*clinical.Reading
	for _, row := range rows {
		hasNoPlace := column.isPlotted() && row.Code != ""
		if slices.Contains(column.measures, row.Measure) && !hasNoPlace {
			readings = append(readings, readingOf(boarddb.NewestReadingsRow(row)))
		}
	}
	drawn := panel{Title: measure.Definition().Label, Unit: measure.Definition().Shown.Symbol(), Height: stripHeight}
	for _, reading := range readings {
		drawn.Marks = append(drawn.Marks, mark{X: times.x(reading.At), Text: brief(reading), Whole: reading.Display(), At: reading.At, Doubtful: !reading.Verified()})
	}
	if !column.isPlotted() {
		return drawn.finished()
	}

	drawn.Height = panelHeight
	scored := &clinical.Row{}
	if parameter := table.Parameter(measure); parameter != nil {
		scored = cmp.Or(parameter.Row(measure, "", situation), scored)
	}
	edges := scored.Edges(measure)
	values := scaleOf(measure, edges, readings)
	bottom := panelHeight
	for i, given := range scored.Bands {
		top := 0
		if i < len(edges)-1 {
			top = values.y(edges[i+1])
		}
		drawn.Bands = append(drawn.Bands, band{top, bottom - top, shade(table, given.Points)})
		bottom = top
	}
	for i, reading := range readings {
		drawn.Marks[i].Y = values.y(reading.Value.Number.InexactFloat64())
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
