package clinical

import (
	"fmt"
	"slices"
	"time"
)

// Severity says how soon someone must act.
type Severity string

// The severities, in rising order. Normal is what a rule finds when nothing is wrong.
const (
	Normal   Severity = ""
	Warning  Severity = "warning"
	Urgent   Severity = "urgent"
	Critical Severity = "critical"
)

var severities = []Severity{Normal, Warning, Urgent, Critical}

// Rank orders severities, from 0 for Normal.
func (s Severity) Rank() int { return slices.Index(severities, s) }

// Above reports whether s is the more severe.
func (s Severity) Above(other Severity) bool { return s.Rank() > other.Rank() }

// Validate refuses anything but the severity of an alert.
func (s Severity) Validate() error {
	if !s.Above(Normal) {
		return fmt.Errorf("%.40q is not a severity: use warning, urgent or critical", s)
	}
	return nil
}

// Rule names a reason for an alert. It has at most one open alert per encounter.
type Rule string

// The rules, apart from those that ThresholdRule and a ScoreTable name.
const (
	RuleNEWS2               Rule = "news2"
	RuleSepsisScreen        Rule = "sepsis_screen"
	RuleInfectionQuestion   Rule = "infection_question"
	RuleBundleDue           Rule = "sepsis_bundle_due"
	RuleBundleOverdue       Rule = "sepsis_bundle_overdue"
	RuleSummaryUnsigned     Rule = "discharge_summary_unsigned"
	RuleSOFARise            Rule = "sofa_rise"
	RuleAKI                 Rule = "aki"
	RuleAKIUrine            Rule = "aki_urine"
	RuleSystolicFall        Rule = "systolic_fall"
	RuleGCSFall             Rule = "gcs_fall"
	RulePlateletFall        Rule = "platelet_fall"
	RuleLactateNotClearing  Rule = "lactate_not_clearing"
	RulePulseDrift          Rule = "heart_rate_drift"
	RuleRespirationDrift    Rule = "respiratory_rate_drift"
	RuleSpO2Drift           Rule = "spo2_drift"
	RuleTemperatureDrift    Rule = "temperature_drift"
	RuleNEWS2Drift          Rule = "news2_drift"
	RulePulseAboveSystolic  Rule = "pulse_above_systolic"
	RuleHaemoglobinFall     Rule = "haemoglobin_fall"
	RuleOxygenRise          Rule = "oxygen_rise"
	RuleUnresponsive        Rule = "unresponsive"
	RuleNotMeasurable       Rule = "vitals_not_measurable"
	RuleUnreadableResult    Rule = "unreadable_result"
	RuleUnscoredResult      Rule = "unscored_result"
	RuleScoringFailed       Rule = "scoring_failed"
	RuleImplausibleReading  Rule = "implausible_reading"
	RuleStaffConcern        Rule = "staff_concern"
	RuleObservationsOverdue Rule = "observations_overdue"
	RuleWardFeedSilent      Rule = "ward_feed_silent"
)

// unscoredRules are raised by staff, by intake or by the clock.
var unscoredRules = []Rule{
	RuleBundleDue,
	RuleBundleOverdue,
	RuleSummaryUnsigned,
	RuleUnreadableResult,
	RuleUnscoredResult,
	RuleScoringFailed,
	RuleImplausibleReading,
	RuleStaffConcern,
	RuleObservationsOverdue,
	RuleWardFeedSilent,
}

var namedRules = []Rule{
	RuleOxygenRise,
	RuleUnresponsive,
	RuleNotMeasurable,
	RuleSepsisScreen,
	RuleInfectionQuestion,
	RuleSOFARise,
	RuleAKI,
	RuleAKIUrine,
	RuleSystolicFall,
	RuleGCSFall,
	RulePlateletFall,
	RuleLactateNotClearing,
	RulePulseDrift,
	RuleRespirationDrift,
	RuleSpO2Drift,
	RuleTemperatureDrift,
	RulePulseAboveSystolic,
	RuleHaemoglobinFall,
}

// JudgesReadings reports whether a known rule is a scorer's.
func (r Rule) JudgesReadings() bool { return !slices.Contains(unscoredRules, r) }

// Rules are those that are built in, or come with one of the measures or scores that are not retired.
func (c *Catalogue) Rules() []Rule {
	all := slices.Concat(namedRules, unscoredRules)
	for _, table := range c.tables {
		if !table.Retired {
			all = append(all, table.Rule(), table.DriftRule())
		}
	}
	for _, definition := range c.measures {
		if !definition.Retired && definition.Kind == Quantity {
			all = append(all, definition.lowRule, definition.highRule)
		}
	}
	return all
}

// HasRule reports whether a rule is one of Rules.
func (c *Catalogue) HasRule(r Rule) bool { return slices.Contains(c.Rules(), r) }

// ThresholdRule names the rule for one side of a measure's range, such as heart_rate_high.
func ThresholdRule(measure Measure, side Side) Rule {
	return Rule(string(measure) + "_" + side.String())
}

// ThresholdRule names the rule for one side of the measure's range.
func (d *Definition) ThresholdRule(side Side) Rule {
	if side == Low {
		return d.lowRule
	}
	return d.highRule
}

// Finding is what one rule makes of a patient at one clinical time, Normal included.
type Finding struct {
	Rule     Rule
	At       time.Time
	Severity Severity
	// Level grades findings of one severity. A rise of Step or more is getting worse; 0 turns that off.
	Level, Step int
	// Conclusive findings rest on complete, verified readings, so they can show recovery.
	Conclusive bool
	// Borderline findings are only just short of paging: that is no recovery, and a step back is no relapse.
	Borderline bool
	// AlwaysNews findings call someone even if an alert already says as much, as each critical result does.
	AlwaysNews bool
	Summary    string
	Response   string
	Readings   []*Reading
	// Score is the score behind the finding, if there is one.
	Score *Score
	// ScoreOmitted is true of a normal finding whose score was not written out, since nobody would be shown it.
	ScoreOmitted bool
}

// RestsOnAScore reports whether readings that the finding does not cite can have a say in it.
func (f Finding) RestsOnAScore() bool { return f.Score != nil || f.ScoreOmitted }

// IsWorseThan compares two findings of one rule.
func (f Finding) IsWorseThan(other Finding) bool {
	return f.Severity.Above(other.Severity) || f.Severity == other.Severity && f.Level > other.Level
}

// Explanation is why an alert was raised, as it is stored and shown.
type Explanation struct {
	Summary       string        `json:"summary"`
	Response      string        `json:"response,omitempty"`
	At            time.Time     `json:"at" doc:"The clinical time of the finding."`
	Readings      []Evidence    `json:"readings"`
	Score         *Score        `json:"score,omitempty"`
	RuleVersion   string        `json:"rule_version"`
	PolicyVersion PolicyVersion `json:"policy_version,omitempty,omitzero" doc:"The version of the hospital's policy that was in force."`
}

// Explain freezes the finding's reasons.
func (f Finding) Explain(policy PolicyVersion) Explanation {
	return Explanation{
		Summary: f.Summary, Response: f.Response, At: f.At,
		Readings: Cite(f.At, f.Readings...), Score: f.Score, RuleVersion: RuleVersion, PolicyVersion: policy,
	}
}
