package policy

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/problem"
)

func (p *Policy) validate() error {
	return firstMistake(
		problem.Within("rules", p.validateRules()),
		problem.Within("alerts", p.validateAlerts()),
		problem.Within("rounds", p.validateRounds()),
		problem.Within("paging", p.Paging.validate()),
	)
}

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

func (p *Policy) validateRules() error {
	rules, trends := &p.Rules, &p.Rules.Trends
	return firstMistake(
		problem.Within("thresholds", validateThresholds(rules.Thresholds)),
		problem.Within("child_thresholds", validateThresholds(rules.ChildThresholds)),
		problem.Within("maternity_thresholds", validateThresholds(rules.MaternityThresholds)),
		between("freshness", rules.Freshness, time.Minute, day),
		between("sustain", rules.Sustain, 0, 30*time.Minute),
		between("sustain_extreme", rules.SustainExtreme, 0, rules.Sustain),
		atLeast("news2_worse_by", rules.ScoreWorseBy, 1),
		problem.Within("spo2_scale_2_thresholds", rules.SpO2Scale2Limits.Validate(clinical.SpO2)),
		between("trends.drift_window", trends.DriftWindow, time.Minute, day),
		between("trends.previous_set", trends.PreviousSet, 0, 2*day),
		between("trends.gcs_fall_window", trends.GCSFallWindow, time.Minute, 7*day),
		positive("trends.heart_rate_rise", trends.PulseRise),
		positive("trends.respiratory_rate_rise", trends.RespirationRise),
		positive("trends.spo2_fall", trends.SpO2Fall),
		positive("trends.temperature_rise", trends.TemperatureRise),
		positive("trends.haemoglobin_fall", trends.HaemoglobinFall),
		positive("trends.oxygen_flow_rise", trends.OxygenFlowRise),
		positive("trends.fio2_rise", trends.FiO2Rise),
		atLeast("trends.news2_rise", trends.ScoreRise, 1),
		atLeast("trends.gcs_fall_warning", trends.GCSFallWarning, 1),
	)
}

func validateThresholds(thresholds map[clinical.Measure]clinical.Limits) error {
	for _, measure := range slices.Sorted(maps.Keys(thresholds)) {
		if err := thresholds[measure].Validate(measure); err != nil {
			return problem.Within(string(measure), err)
		}
	}
	return nil
}

func (p *Policy) validateAlerts() error {
	alerts := &p.Alerts
	if err := alerts.PageFrom.Validate(); err != nil {
		return problem.Invalid("page_from", "%v", err)
	}
	for i, rule := range alerts.AlwaysPage {
		if !p.HasRule(rule) {
			return problem.Invalid(fmt.Sprintf("always_page[%d]", i), "there is no rule %q", rule)
		}
	}
	for i, rule := range alerts.NeverPage {
		switch field := fmt.Sprintf("never_page[%d]", i); {
		case !p.HasRule(rule):
			return problem.Invalid(field, "there is no rule %q", rule)
		case rule == clinical.RuleStaffConcern:
			return problem.Invalid(field, "staff concern always pages")
		case slices.Contains(alerts.AlwaysPage, rule):
			return problem.Invalid(field, "%s is also in always_page", rule)
		}
	}
	return firstMistake(between("recovery", alerts.Recovery, 0, day), between("reminder", alerts.Reminder, time.Second, day))
}

func (p *Policy) validateRounds() error {
	rounds := &p.Rounds
	return firstMistake(
		problem.Within("intervals", validateIntervals(rounds.Intervals)),
		between("page_after", rounds.PageAfter, 0, day),
		atLeast("feed_patients", rounds.FeedPatients, 2),
		between("feed_silence", rounds.FeedSilence, time.Second, day),
	)
}

// validateIntervals refuses a name that no score uses, and a worse level that waits longer than a milder one.
func validateIntervals(intervals rules.Intervals) error {
	known := []clinical.Interval{clinical.AfterAdmission, clinical.WhenUnscored}
	for _, table := range clinical.ScoreTables {
		longest := day
		for _, level := range table.Levels {
			known = append(known, level.Interval)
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
		if !slices.Contains(known, name) {
			return problem.Invalid(string(name), "there is no such interval; 'vigil policy' lists them")
		}
		if err := between(string(name), intervals[name], time.Second, day); err != nil {
			return err
		}
	}
	return nil
}
