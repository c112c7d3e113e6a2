package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/problem"
)

func (p *Policy) validate() error {
	return cmp.Or(
		problem.Within("rules", p.validateRules()),
		problem.Within("alerts", p.validateAlerts()),
		problem.Within("sepsis_bundles", p.validateBundles()),
		problem.Within("rounds", p.validateRounds()),
		problem.Within("paging", p.Paging.validate()),
	)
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
	for _, measure := range slices.Sorted(maps.Keys(rules.Thresholds)) {
		if err := rules.Thresholds[measure].Validate(measure); err != nil {
			return problem.Within("thresholds."+string(measure), err)
		}
	}
	return cmp.Or(
		between("freshness", rules.Freshness, time.Minute, day),
		between("sustain", rules.Sustain, 0, 30*time.Minute),
		between("sustain_extreme", rules.SustainExtreme, 0, rules.Sustain),
		atLeast("news2_worse_by", rules.NEWS2WorseBy, 1),
		problem.Within("spo2_scale_2_thresholds", rules.SpO2Scale2Limits.Validate(clinical.SpO2)),
		between("trends.drift_window", trends.DriftWindow, time.Minute, day),
		between("trends.previous_set", trends.PreviousSet, 0, 2*day),
		between("trends.gcs_fall_window", trends.GCSFallWindow, time.Minute, 7*day),
		positive("trends.heart_rate_rise", trends.PulseRise),
		positive("trends.respiratory_rate_rise", trends.RespirationRise),
		positive("trends.spo2_fall", trends.SpO2Fall),
		positive("trends.temperature_rise", trends.TemperatureRise),
		positive("trends.haemoglobin_fall", trends.HaemoglobinFall),
		atLeast("trends.news2_rise", trends.NEWS2Rise, 1),
		atLeast("trends.gcs_fall_warning", trends.GCSFallWarning, 1),
	)
}

func (p *Policy) validateAlerts() error {
	alerts := &p.Alerts
	if err := alerts.PageFrom.Validate(); err != nil {
		return problem.Invalid("page_from", "%v", err)
	}
	for i, rule := range alerts.AlwaysPage {
		if !rule.Known() {
			return problem.Invalid(fmt.Sprintf("always_page[%d]", i), "there is no rule %q", rule)
		}
	}
	for i, rule := range alerts.NeverPage {
		switch field := fmt.Sprintf("never_page[%d]", i); {
		case !rule.Known():
			return problem.Invalid(field, "there is no rule %q", rule)
		case rule == clinical.RuleStaffConcern:
			return problem.Invalid(field, "staff concern always pages")
		case slices.Contains(alerts.AlwaysPage, rule):
			return problem.Invalid(field, "%s is also in always_page", rule)
		}
	}
	return cmp.Or(between("recovery", alerts.Recovery, 0, day), between("reminder", alerts.Reminder, time.Second, day))
}

func (p *Policy) validateBundles() error {
	bundles := &p.Bundles
	if !bundles.Protocol.Known() {
		return problem.Invalid("protocol", "%.40q is not a protocol: use hour-1 or sep-1", bundles.Protocol)
	}
	return cmp.Or(between("remind_before", bundles.RemindBefore, 0, time.Hour), between("quiet", bundles.Quiet, time.Second, 7*day))
}

func (p *Policy) validateRounds() error {
	rounds, intervals := &p.Rounds, &p.Rounds.Intervals
	return cmp.Or(
		between("intervals.after_admission", intervals.AfterAdmission, time.Second, day),
		between("intervals.unscored", intervals.Unscored, time.Second, day),
		between("intervals.news2_zero", intervals.Zero, time.Second, day),
		between("intervals.low", intervals.Low, time.Second, intervals.Zero),
		between("intervals.low_medium", intervals.LowMedium, time.Second, intervals.Low),
		between("intervals.medium", intervals.Medium, time.Second, intervals.Low),
		between("intervals.high", intervals.High, time.Second, intervals.Medium),
		between("page_after", rounds.PageAfter, 0, day),
		atLeast("feed_patients", rounds.FeedPatients, 2),
		between("feed_silence", rounds.FeedSilence, time.Second, day),
	)
}
