package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/vigil-health/vigil/internal/monitor/backtest"
)

// The edges of a chart's plot, in a drawing of 560 by 400.
const (
	plotLeft, plotRight = 58, 540
	plotTop, plotBottom = 18, 346
)

// colours is how many the style sheet has.
const colours = 6

// chart has a point for each policy, with its intervals as a cross.
type chart struct {
	Title  string
	X, Y   axis
	Series []*series
}

// series is a policy as it was given, and a line through its sweep.
type series struct {
	Name, Key string
	Colour    int
	Points    []*point
}

type point struct {
	X, Y                     float64
	Left, Right, Top, Bottom float64
	IsGiven                  bool
	// Label is blank where it would cover another. The Tip always says it.
	Label, Tip     string
	LabelX, LabelY float64
}

// Line is the SVG points of the sweep.
func (s *series) Line() string {
	var line strings.Builder
	for _, p := range s.Points {
		if !p.IsGiven {
			fmt.Fprintf(&line, "%.1f,%.1f ", p.X, p.Y)
		}
	}
	return line.String()
}

// quantity is one of the figures, as an axis shows it.
type quantity struct {
	title string
	scale float64
	of    func(backtest.Figures) (*float64, *backtest.Interval)
}

var (
	burden      = quantity{"Pages per 100 patient-days", 1, func(f backtest.Figures) (*float64, *backtest.Interval) { return f.Burden, f.BurdenCI }}
	sensitivity = quantity{"Sensitivity, %", 100, func(f backtest.Figures) (*float64, *backtest.Interval) { return f.Sensitivity, f.SensitivityCI }}
	predictive  = quantity{"Predictive value, %", 100, func(f backtest.Figures) (*float64, *backtest.Interval) { return f.PPV, f.PPVCI }}
	staysPaged  = quantity{"Stays with a page, %", 100, func(f backtest.Figures) (*float64, *backtest.Interval) {
		return new(float64(f.StaysPaged) / float64(max(f.Stays, 1))), nil
	}}
)

// extent is the lower end, the value and the upper end. It is nil if there is no value.
func (q quantity) extent(figures backtest.Figures) []float64 {
	value, interval := q.of(figures)
	if value == nil {
		return nil
	}
	if interval == nil {
		interval = &backtest.Interval{*value, *value}
	}
	return []float64{q.scale * interval[0], q.scale * *value, q.scale * interval[1]}
}

type axis struct {
	Title string
	Ticks []tick
	// lowest and highest are drawn at start and end.
	lowest, highest, start, end float64
}

type tick struct {
	At    float64
	Label string
}

// newAxis reaches the round numbers just past some values, of which there is at least one.
func newAxis(title string, values []float64, start, end float64) axis {
	const aboutTicks, leastSpan = 6, 2
	lowest, highest := slices.Min(values), slices.Max(values)
	if highest-lowest < leastSpan {
		lowest = max(highest-leastSpan, 0)
		highest = lowest + leastSpan
	}
	step := roundStep((highest - lowest) / aboutTicks)
	first, last := math.Floor(lowest/step), math.Ceil(highest/step)
	a := axis{Title: title, lowest: first * step, highest: last * step, start: start, end: end}
	for i := first; i <= last; i++ {
		a.Ticks = append(a.Ticks, tick{At: a.place(i * step), Label: strconv.FormatFloat(i*step, 'f', -1, 32)})
	}
	return a
}

func roundStep(least float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(least)))
	for _, multiple := range []float64{1, 2, 5} {
		if multiple*power >= least {
			return multiple * power
		}
	}
	return 10 * power
}

func (a axis) place(value float64) float64 {
	return math.Round(10*(a.start+(value-a.lowest)/(a.highest-a.lowest)*(a.end-a.start))) / 10
}

// newChart is nil if no result has both figures.
func newChart(title string, results []backtest.Result, across, up quantity) *chart {
	var xs, ys []float64
	for _, result := range results {
		xs = append(xs, across.extent(result.Figures)...)
		ys = append(ys, up.extent(result.Figures)...)
	}
	if len(xs) == 0 || len(ys) == 0 {
		return nil
	}
	c := &chart{Title: title, X: newAxis(across.title, xs, plotLeft, plotRight), Y: newAxis(up.title, ys, plotBottom, plotTop)}
	for _, result := range results {
		if result.Swept == nil {
			c.Series = append(c.Series, &series{Name: result.Policy, Colour: len(c.Series) % colours})
		}
		x, y := across.extent(result.Figures), up.extent(result.Figures)
		if x == nil || y == nil {
			continue
		}
		p := &point{
			Left: c.X.place(x[0]), X: c.X.place(x[1]), Right: c.X.place(x[2]),
			Bottom: c.Y.place(y[0]), Y: c.Y.place(y[1]), Top: c.Y.place(y[2]),
			IsGiven: result.Swept == nil, Tip: fmt.Sprintf("%s\n%s: %.1f\n%s: %.1f", result.Policy, across.title, x[1], up.title, y[1]),
		}
		own := c.Series[len(c.Series)-1]
		if result.Swept != nil {
			own.Key = result.Swept.Key
			p.Label = fmt.Sprintf("%.16s", result.Swept.Value)
		}
		own.Points = append(own.Points, p)
	}
	c.placeLabels()
	return c
}

// box is a part of the drawing that something takes up.
type box struct{ x, y, halfWidth, halfHeight float64 }

func (b box) overlaps(other box) bool {
	return math.Abs(b.x-other.x) < b.halfWidth+other.halfWidth && math.Abs(b.y-other.y) < b.halfHeight+other.halfHeight
}

// placeLabels puts each above its point, or else below, clear of the points and of the other labels.
func (c *chart) placeLabels() {
	const halfLetter, halfLine, radius = 3.8, 6, 5
	var points []*point
	var taken []box
	for _, s := range c.Series {
		for _, p := range s.Points {
			points = append(points, p)
			taken = append(taken, box{p.X, p.Y, radius, radius})
		}
	}
	for _, p := range points {
		label := p.Label
		p.Label = ""
		for _, shift := range []float64{-14, 14} {
			wanted := box{p.X, p.Y + shift, halfLetter * float64(len(label)), halfLine}
			if label != "" && !slices.ContainsFunc(taken, wanted.overlaps) {
				p.Label = label
				p.LabelX = wanted.x
				p.LabelY = wanted.y
				taken = append(taken, wanted)
				break
			}
		}
	}
}
