package policy

import (
	"cmp"
	"maps"
	"slices"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/problem"
)

// layering lays one level's choices over what it inherits. It changes nothing that is inherited, since other levels share that.
type layering struct {
	catalogue *clinical.Catalogue
	// primaries are named as such at any level.
	primaries    []clinical.ScoreName
	builtInSteps escalation.Ladder
}

// base is the defaults, with what the hospital's own scores add to them. Their figures are in canonical units, whichever are shown.
func (l layering) base(defaults *document, scores map[clinical.ScoreName]clinical.OwnScore) (Local, error) {
	base := defaults.Hospital.Local
	base.Rounds.Intervals = maps.Clone(base.Rounds.Intervals)
	for _, name := range slices.Sorted(maps.Keys(scores)) {
		for _, level := range scores[name].Levels {
			if level.ObserveEvery == 0 {
				continue
			}
			if _, isTaken := base.Rounds.Intervals[level.Interval(name)]; isTaken {
				return base, problem.Invalid("scores."+string(name), "rounds.intervals already has %s; rename the score or that level", level.Interval(name))
			}
			base.Rounds.Intervals[level.Interval(name)] = level.ObserveEvery
		}
	}
	builtIn := layering{catalogue: clinical.BuiltIn}
	err := builtIn.limitsOver(&base.Rules, rules.Policy{}, defaults.Hospital.Local.Rules)
	if err != nil {
		return base, err
	}
	if err := builtIn.convertTrends(&base.Rules.Trends); err != nil {
		return base, err
	}
	return base, l.chooseTables(&base.Rules, "")
}

func (l layering) over(inherited Local, own choices, keys tree) (local Local, err error) {
	local = inherited
	if own.Local.TimeZone.Location != nil {
		local.TimeZone = own.Local.TimeZone
	}
	local.Rules, err = l.rulesOver(inherited.Rules, own.Local.Rules, branch(keys, "rules"))
	if err != nil {
		return local, problem.Within("rules", err)
	}
	if own.Primary != "" || len(own.Local.Rules.Triggers) > 0 {
		if err := l.chooseTables(&local.Rules, own.Primary); err != nil {
			return local, err
		}
	}
	local.Alerts, err = alertsOver(inherited.Alerts, own.Local.Alerts, branch(keys, "alerts"))
	if err != nil {
		return local, problem.Within("alerts", err)
	}
	local.Rounds, err = roundsOver(inherited.Rounds, own.Local.Rounds, branch(keys, "rounds"))
	if err != nil {
		return local, problem.Within("rounds", err)
	}
	local.Paging, err = l.pagingOver(inherited.Paging, own.Local.Paging, branch(keys, "paging"))
	return local, problem.Within("paging", err)
}

// without leaves out the keys that are merged by hand.
func without(keys tree, names ...string) tree {
	rest := maps.Clone(keys)
	for _, name := range names {
		delete(rest, name)
	}
	return rest
}

// merged has own's entries in place of those inherited.
func merged[M ~map[K]V, K comparable, V any](inherited, own M) M {
	all := M{}
	maps.Copy(all, inherited)
	maps.Copy(all, own)
	return all
}

func (l layering) rulesOver(inherited, own rules.Policy, keys tree) (policy rules.Policy, err error) {
	policy = inherited
	plain := without(keys, "thresholds", "child_thresholds", "maternity_thresholds", "spo2_scale_2_thresholds", "triggers", "custom")
	if err := decodeOver(plain, &policy); err != nil {
		return policy, err
	}
	if err := l.limitsOver(&policy, inherited, own); err != nil {
		return policy, err
	}
	if err := l.convertTrends(&policy.Trends); err != nil {
		return policy, problem.Within("trends", err)
	}
	policy.Triggers = merged(inherited.Triggers, own.Triggers)
	for score, triggers := range own.Triggers {
		policy.Triggers[score] = inherited.Triggers[score].With(triggers)
	}
	policy.Custom, err = rules.OverCustom(inherited.Custom, own.Custom, l.catalogue)
	if err != nil {
		return policy, problem.Within("custom", err)
	}
	return policy, validateRules(&policy)
}

func (l layering) limitsOver(policy *rules.Policy, inherited, own rules.Policy) (err error) {
	policy.Thresholds, err = l.thresholdsOver(inherited.Thresholds, own.Thresholds)
	if err != nil {
		return problem.Within("thresholds", err)
	}
	policy.ChildThresholds, err = l.thresholdsOver(inherited.ChildThresholds, own.ChildThresholds)
	if err != nil {
		return problem.Within("child_thresholds", err)
	}
	policy.MaternityThresholds, err = l.thresholdsOver(inherited.MaternityThresholds, own.MaternityThresholds)
	if err != nil {
		return problem.Within("maternity_thresholds", err)
	}
	policy.SpO2Scale2Limits, err = l.boundsOver(clinical.SpO2, inherited.SpO2Scale2Limits, own.SpO2Scale2Limits)
	return problem.Within("spo2_scale_2_thresholds", err)
}

type thresholds = map[clinical.Measure]clinical.Limits

func (l layering) thresholdsOver(inherited, own thresholds) (all thresholds, err error) {
	all = merged(inherited, nil)
	for _, measure := range slices.Sorted(maps.Keys(own)) {
		all[measure], err = l.boundsOver(measure, inherited[measure], own[measure])
		if err != nil {
			return nil, problem.Within(string(measure), err)
		}
	}
	return all, nil
}

func (l layering) boundsOver(measure clinical.Measure, inherited, own clinical.Limits) (clinical.Limits, error) {
	definition := l.catalogue.Definition(measure)
	if definition == nil {
		return own, problem.Invalid("", "%.40q is not a measure with a numeric range", measure)
	}
	own, err := own.InCanonical(definition, definition.Shown)
	if err != nil {
		return own, err
	}
	limits := inherited.With(own)
	return limits, limits.Validate(definition)
}

func (l layering) convertTrends(trends *rules.TrendPolicy) (err error) {
	trends.TemperatureRise, err = trends.TemperatureRise.InCanonical(l.catalogue.Definition(clinical.Temperature))
	if err != nil {
		return problem.Within("temperature_rise", err)
	}
	trends.HaemoglobinFall, err = trends.HaemoglobinFall.InCanonical(l.catalogue.Definition(clinical.Haemoglobin))
	return problem.Within("haemoglobin_fall", err)
}

// chooseTables gives each table its triggers. A new primary takes the place of the one for the same patients.
func (l layering) chooseTables(policy *rules.Policy, primary clinical.ScoreName) error {
	for _, name := range slices.Sorted(maps.Keys(policy.Triggers)) {
		if l.catalogue.Table(name) == nil {
			return problem.Invalid("rules.triggers."+string(name), "there is no early warning score %.40q", name)
		}
	}
	if primary != "" && l.catalogue.Table(primary) == nil {
		return problem.Invalid("primary", "there is no early warning score %.40q; add it under scores", primary)
	}
	inherited := policy.Primaries
	policy.Primaries = map[clinical.Population]*clinical.ScoreTable{}
	policy.Beside = nil
	for _, table := range l.catalogue.Tables() {
		if triggers, isSet := policy.Triggers[table.Name]; isSet {
			triggered, err := table.WithTriggers(triggers)
			if err != nil {
				return problem.Within("rules.triggers."+string(table.Name), err)
			}
			table = triggered
		}
		wasPrimary := cmp.Or(inherited[table.For], clinical.NationalTable(table.For)).Name == table.Name
		switch {
		case table.Name == primary, wasPrimary && policy.Primaries[table.For] == nil:
			policy.Primaries[table.For] = table
		case table.Own && !slices.Contains(l.primaries, table.Name):
			policy.Beside = append(policy.Beside, table)
		}
	}
	return nil
}

// alertsOver adds to the inherited exceptions, so that a ward which names one of its own loses none of the hospital's unawares.
func alertsOver(inherited, own triage.Policy, keys tree) (triage.Policy, error) {
	policy := inherited
	if err := decodeOver(keys, &policy); err != nil {
		return policy, err
	}
	isNamedHere := func(rule clinical.Rule) bool {
		return slices.Contains(own.AlwaysPage, rule) || slices.Contains(own.NeverPage, rule)
	}
	policy.AlwaysPage = slices.Concat(own.AlwaysPage, slices.DeleteFunc(slices.Clone(inherited.AlwaysPage), isNamedHere))
	policy.NeverPage = slices.Concat(own.NeverPage, slices.DeleteFunc(slices.Clone(inherited.NeverPage), isNamedHere))
	return policy, validateAlerts(&policy)
}

func roundsOver(inherited, own Rounds, keys tree) (Rounds, error) {
	rounds := inherited
	if err := decodeOver(keys, &rounds); err != nil {
		return rounds, err
	}
	rounds.Intervals = merged(inherited.Intervals, nil)
	for _, name := range slices.Sorted(maps.Keys(own.Intervals)) {
		if _, isKnown := inherited.Intervals[name]; !isKnown {
			return rounds, problem.Invalid("intervals."+string(name), "there is no such interval; 'vigil policy' lists them")
		}
		if branch(keys, "intervals")[string(name)] != nil {
			rounds.Intervals[name] = own.Intervals[name]
		}
	}
	return rounds, rounds.validate()
}

// pagingOver drops the inherited steps by severity where a level has steps of its own, whose roles may be others.
func (l layering) pagingOver(inherited, own Paging, keys tree) (Paging, error) {
	paging := inherited
	if err := decodeOver(without(keys, "wards"), &paging); err != nil {
		return paging, err
	}
	paging.Wards = nil
	paging.ReassessWithin = merged(inherited.ReassessWithin, own.ReassessWithin)
	paging.ChannelsBySeverity = merged(inherited.ChannelsBySeverity, own.ChannelsBySeverity)
	if keys["steps"] != nil {
		inherited.BySeverity = nil
	}
	paging.BySeverity = merged(inherited.BySeverity, own.BySeverity)
	if err := paging.validate(); err != nil {
		return paging, err
	}
	paging.addCriticalSteps(l.builtInSteps)
	return paging, nil
}
