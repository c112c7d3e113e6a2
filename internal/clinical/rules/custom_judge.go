package rules

import (
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/formula"
)

// customJudge judges the hospital's own rules at one moment. It works each input out once, however many rules read it.
type customJudge struct {
	tracker *primaryTracker
	moment  *Moment
	inputs  map[string]*input
	words   map[*clinical.Reading]string
	values  formula.Values
}

func (t *primaryTracker) newJudge(m *Moment) *customJudge {
	return &customJudge{tracker: t, moment: m, inputs: map[string]*input{}, words: map[*clinical.Reading]string{}, values: formula.Values{}}
}

func (j *customJudge) input(name string) *input {
	if j.inputs[name] == nil {
		j.inputs[name] = new(j.tracker.input(j.moment, name))
	}
	return j.inputs[name]
}

// standing finds a rule met if any of the values of one time meet it, and it stays met
// over all that a monitor has shown in the sustain time, and whatever an incomplete score lacks.
func (j *customJudge) standing(rule *CustomRule) (RuleStanding, Recheck) {
	standing := RuleStanding{Rule: rule}
	now := make([]formula.Pair, len(rule.condition.Inputs))
	spans := make([]formula.Pair, len(rule.condition.Inputs))
	var recheck Recheck
	var incomplete []string
	isSettled := true
	for i, name := range rule.condition.Inputs {
		in := j.input(name)
		now[i] = in.now
		spans[i] = in.span
		recheck = sooner(recheck, in.recheck)
		isSettled = isSettled && !in.isUnsettled
		if in.now[0] == nil {
			standing.Missing = append(standing.Missing, name)
		}
		if in.isLowerBound {
			incomplete = append(incomplete, name)
		}
		for _, reading := range in.readings {
			if !slices.Contains(standing.Readings, reading) {
				standing.Readings = append(standing.Readings, reading)
			}
		}
	}
	if len(standing.Missing) > 0 {
		standing.State = RuleLacksInput
		return standing, Recheck{}
	}

	isMet, err := rule.condition.Find(true, now, j.values)
	mayFail := !isSettled
	if isMet && isSettled {
		mayFail, err = rule.condition.Find(false, spans, j.values)
	}
	switch {
	case err != nil:
		standing.State = RuleUndefined
	case isMet && !mayFail:
		standing.State = RuleMet
	case isMet && recheck.Pending():
		standing.State = RuleWaiting
		return standing, recheck
	case len(incomplete) > 0:
		standing.State = RuleLacksInput
		standing.Missing = incomplete
	default:
		standing.State = RuleNotMet
	}
	return standing, Recheck{}
}

func (j *customJudge) finding(s RuleStanding) clinical.Finding {
	finding := clinical.Finding{
		Rule: s.Rule.Name, At: j.moment.At, Readings: s.Readings, ScoreOmitted: len(s.Rule.scores) > 0,
		Conclusive: s.State != RuleWaiting && allVerified(s.Readings),
	}
	if s.State != RuleMet {
		return finding
	}
	var values []string
	for _, reading := range s.Readings {
		if len(s.Rule.scores) == 0 || slices.Contains(s.Rule.measures, reading.Measure) {
			values = append(values, j.describe(reading))
		}
	}
	finding.Severity = s.Rule.Severity
	finding.Response = s.Rule.Response
	finding.Summary = s.Rule.Says
	if len(values) > 0 {
		finding.Summary = strings.TrimSuffix(s.Rule.Says, ".") + ": " + strings.Join(values, ", ")
	}
	return finding
}

// describe writes a reading once for all the rules, so its places must suit each of them.
func (j *customJudge) describe(reading *clinical.Reading) string {
	if j.words[reading] == "" {
		var edges []decimal.Decimal
		for i := range j.moment.Policy.Custom {
			edges = append(edges, j.moment.Policy.Custom[i].edges[reading.Measure]...)
		}
		j.words[reading] = reading.Measure.Definition().Label + " " + reading.DisplayAmong(edges)
	}
	return j.words[reading]
}
