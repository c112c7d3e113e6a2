package policy

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/problem"
)

// firstMistake takes the results of checks that change nothing, so it does no harm that all have run.
func firstMistake(results ...error) error {
	for _, err := range results {
		if err != nil {
			return err
		}
	}
	return nil
}

// between refuses a duration outside a range; both ends are allowed.
func between(field string, value, least, most time.Duration) error {
	if value < least || value > most {
		return problem.Invalid(field, "%s is not between %s and %s", value, least, most)
	}
	return nil
}

func positive(field string, value decimal.Decimal) error {
	if !value.IsPositive() {
		return problem.Invalid(field, "must be more than 0")
	}
	return nil
}

func atLeast(field string, value, least int) error {
	if value < least {
		return problem.Invalid(field, "must be at least %d", least)
	}
	return nil
}

const day = 24 * time.Hour

func validateRules(rules *rules.Policy) error {
	trends := &rules.Trends
	return firstMistake(
		between("freshness", rules.Freshness, time.Minute, day),
		between("sustain", rules.Sustain, 0, 30*time.Minute),
		between("sustain_extreme", rules.SustainExtreme, 0, rules.Sustain),
		atLeast("news2_worse_by", rules.ScoreWorseBy, 1),
		between("trends.drift_window", trends.DriftWindow, time.Minute, day),
		between("trends.previous_set", trends.PreviousSet, 0, 2*day),
		between("trends.gcs_fall_window", trends.GCSFallWindow, time.Minute, 7*day),
		positive("trends.heart_rate_rise", trends.PulseRise),
		positive("trends.respiratory_rate_rise", trends.RespirationRise),
		positive("trends.spo2_fall", trends.SpO2Fall),
		positive("trends.temperature_rise", trends.TemperatureRise.By),
		positive("trends.haemoglobin_fall", trends.HaemoglobinFall.By),
		positive("trends.oxygen_flow_rise", trends.OxygenFlowRise),
		positive("trends.fio2_rise", trends.FiO2Rise),
		atLeast("trends.news2_rise", trends.ScoreRise, 1),
		atLeast("trends.gcs_fall_warning", trends.GCSFallWarning, 1),
	)
}

func validateAlerts(alerts *triage.Policy) error {
	if err := alerts.PageFrom.Validate(); err != nil {
		return problem.Invalid("page_from", "%v", err)
	}
	for i, rule := range alerts.NeverPage {
		switch field := fmt.Sprintf("never_page[%d]", i); {
		case rule == clinical.RuleStaffConcern:
			return problem.Invalid(field, "staff concern always pages")
		case slices.Contains(alerts.AlwaysPage, rule):
			return problem.Invalid(field, "%s is also in always_page", rule)
		}
	}
	return firstMistake(between("recovery", alerts.Recovery, 0, day), between("reminder", alerts.Reminder, time.Second, day))
}

// checkRuleNames comes last, since a rule may be any ward's or any bundle's.
func (p *Policy) checkRuleNames() error {
	mistakes := []error{p.checkRuleNamesIn(&p.Local)}
	for _, site := range p.Sites {
		mistakes = append(mistakes, problem.Within("sites."+site.Name, p.checkRuleNamesIn(&site.Local)))
	}
	for _, ward := range p.Wards {
		mistakes = append(mistakes, problem.Within("wards."+ward.Name, p.checkRuleNamesIn(&ward.Local)))
	}
	return firstMistake(mistakes...)
}

func (p *Policy) checkRuleNamesIn(local *Local) error {
	for _, custom := range local.Rules.Custom {
		if p.Bundles.Raises(custom.Name) {
			return problem.Invalid("rules.custom", "a bundle already has a rule %q; choose another name", custom.Name)
		}
	}
	check := func(list string, named []clinical.Rule) error {
		if i := slices.IndexFunc(named, func(rule clinical.Rule) bool { return !p.HasRule(rule) }); i >= 0 {
			return problem.Invalid(fmt.Sprintf("alerts.%s[%d]", list, i), "there is no rule %.40q", named[i])
		}
		return nil
	}
	return firstMistake(check("always_page", local.Alerts.AlwaysPage), check("never_page", local.Alerts.NeverPage))
}

func (r Rounds) validate() error {
	return firstMistake(
		problem.Within("intervals", validateIntervals(r.Intervals)),
		between("page_after", r.PageAfter, 0, day),
		atLeast("feed_patients", r.FeedPatients, 2),
		between("feed_silence", r.FeedSilence, time.Second, day),
	)
}

// validateIntervals refuses a worse level of a national score that waits longer than a milder one.
func validateIntervals(intervals rules.Intervals) error {
	for _, table := range clinical.BuiltIn.Tables() {
		longest := day
		for _, level := range table.Levels {
			if level.Risk == "" {
				continue
			}
			if err := between(string(level.Interval), intervals[level.Interval], time.Second, longest); err != nil {
				return err
			}
			if level.When == nil {
				longest = intervals[level.Interval]
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(intervals)) {
		if err := between(string(name), intervals[name], time.Second, day); err != nil {
			return err
		}
	}
	return nil
}
