package clinical

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/problem"
)

// OwnScore is a score table as a hospital's policy writes it.
type OwnScore struct {
	Label  string              `json:"label"`
	For    Population          `json:"for"`
	Parts  map[Measure]OwnPart `json:"parts"`
	Levels []OwnLevel          `json:"levels"`
	// RedAt is the points at which one part alone is urgent.
	RedAt int `json:"red_at"`
	// Order has the parts as the policy lists them, which is how a chart shows them.
	Order []Measure `json:"-"`
}

// OwnLevel is what a hospital's score asks for from a total on.
type OwnLevel struct {
	From         int           `json:"from"`
	Name         Risk          `json:"name"`
	Severity     Severity      `json:"severity"`
	ObserveEvery time.Duration `json:"observe_every"`
	Response     string        `json:"response"`
}

// Interval is the name by which rounds.intervals can change how often a level is observed.
func (l OwnLevel) Interval(score ScoreName) Interval {
	return Interval(string(score) + "_" + underscores.Replace(string(l.Name)))
}

const (
	mostOwnScores   = 10
	mostParts       = 20
	mostLevels      = 10
	longestResponse = 300
)

// WithScores adds a hospital's own tables. Their bands are in the units that are shown.
func (c *Catalogue) WithScores(own map[ScoreName]OwnScore) (*Catalogue, error) {
	if len(own) > mostOwnScores {
		return nil, problem.Invalid("", "there can be at most %d", mostOwnScores)
	}
	next := c.clone()
	for _, name := range slices.Sorted(maps.Keys(own)) {
		table, err := own[name].define(name, next)
		if err != nil {
			return nil, problem.Within(string(name), err)
		}
		next.tables = append(next.tables, table)
	}
	return next, nil
}

func (o OwnScore) define(name ScoreName, c *Catalogue) (*ScoreTable, error) {
	table := &ScoreTable{
		Name: name, Label: cmp.Or(strings.TrimSpace(o.Label), strings.ToUpper(string(name))), For: cmp.Or(o.For, Adults), RedAt: NeverRed, Own: true,
	}
	if err := CheckName("", string(name)); err != nil {
		return nil, err
	}
	isTaken := slices.Contains([]ScoreName{QSOFA, GCS, SOFA, "primary", "age", "adult", "pregnant"}, name) || c.byName[Measure(name)] != nil
	if isTaken || c.HasRule(table.Rule()) || c.HasRule(table.DriftRule()) {
		return nil, problem.Invalid("", "a score, a measure or a rule has this name already; to change when a built-in score pages, use rules.triggers")
	}
	if err := CheckLine("label", table.Label, longestLabel); err != nil {
		return nil, err
	}
	if !slices.Contains(Populations, table.For) {
		return nil, problem.Invalid("for", "must be one of %v", Populations)
	}
	var err error
	table.Parameters, err = o.parameters(c)
	if err != nil {
		return nil, problem.Within("parts", err)
	}
	if err := o.addLevels(table); err != nil {
		return nil, err
	}
	table.SepsisSignAt = sepsisSignAt
	if levels := table.PagingLevels(); len(levels) > 0 {
		table.SepsisSignAt = levels[0].From
	}
	return table, nil
}

func (o OwnScore) addLevels(table *ScoreTable) error {
	if len(o.Levels) == 0 || len(o.Levels) > mostLevels {
		return problem.Invalid("levels", "give from 1 to %d, as in [{from: 0, name: low}, {from: 5, name: high, severity: urgent}]", mostLevels)
	}
	for i, own := range o.Levels {
		if err := own.check(o.Levels[:i], table.highestTotal()); err != nil {
			return problem.Within(fmt.Sprintf("levels[%d]", i), err)
		}
		level := Level{From: own.From, Risk: own.Name, Severity: own.Severity, Response: cmp.Or(own.Response, UsualResponse(own.Severity))}
		switch {
		case own.ObserveEvery != 0:
			level.Interval = own.Interval(table.Name)
		case own.Severity == Critical:
			level.Interval = WhenCritical
		case own.Severity == Urgent:
			level.Interval = WhenUrgent
		}
		table.Levels = append(table.Levels, level)
	}
	if o.RedAt == 0 {
		return nil
	}
	if o.RedAt < 1 || o.RedAt > mostPoints {
		return problem.Invalid("red_at", "must be from 1 to %d points", mostPoints)
	}
	table.RedAt = o.RedAt
	red := Level{
		When: isRed, OfRed: true, Severity: Urgent, Interval: WhenUrgent,
		Because: fmt.Sprintf("one parameter scores %d or more", o.RedAt), Response: UsualResponse(Urgent),
	}
	// It comes first, so that a total which is as severe gives the response.
	table.Levels = slices.Insert(table.Levels, 0, red)
	return nil
}

func (l OwnLevel) check(milder []OwnLevel, highestTotal int) error {
	const longestWait = 24 * time.Hour
	var previous OwnLevel
	if len(milder) > 0 {
		previous = milder[len(milder)-1]
	}
	switch {
	case len(milder) == 0 && (l.From != 0 || l.Severity != Normal):
		return problem.Invalid("from", "the first level is from 0 and has no severity, so that every total has a level and a well patient no alert")
	case len(milder) > 0 && l.From <= previous.From:
		return problem.Invalid("from", "%d is not above the level before, which is from %d", l.From, previous.From)
	case l.From > highestTotal:
		return problem.Invalid("from", "%d can never be reached: the parts add up to at most %d", l.From, highestTotal)
	case l.Name == RiskUnscored, slices.ContainsFunc(milder, func(other OwnLevel) bool { return other.Name == l.Name }):
		return problem.Invalid("name", "%q is taken", l.Name)
	case l.Severity != Normal && l.Severity.Validate() != nil:
		return problem.Invalid("severity", "%v", l.Severity.Validate())
	case previous.Severity.Above(l.Severity):
		return problem.Invalid("severity", "must be %s or worse, as the level before is", previous.Severity)
	case l.ObserveEvery != 0 && (l.ObserveEvery < time.Second || l.ObserveEvery > longestWait):
		return problem.Invalid("observe_every", "%s is not between 1s and %s", l.ObserveEvery, longestWait)
	}
	if err := CheckName("name", underscores.Replace(string(l.Name))); err != nil {
		return err
	}
	return CheckLine("response", l.Response, longestResponse)
}

func (t *ScoreTable) highestTotal() (total int) {
	for _, parameter := range t.Parameters {
		most := 0
		for _, row := range parameter.Rows {
			most = max(most, slices.Max(row.allPoints()))
		}
		total += most
	}
	return total
}

func (r *Row) allPoints() []int {
	points := slices.Collect(maps.Values(r.Codes))
	for _, band := range r.Bands {
		points = append(points, band.Points)
	}
	return points
}
