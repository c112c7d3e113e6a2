package backtest

import (
	"encoding/csv"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/policy"
)

// Findings are those of every scorer, in the order in which they are triaged.
func (s Stay) Findings(policy *rules.Policy) []clinical.Finding {
	var findings []clinical.Finding
	for _, scorer := range rules.Scorers(policy) {
		for _, assessment := range scorer.ReplayUntil(s.patient(), s.Readings, s.end().Add(policy.Freshness)) {
			findings = append(findings, assessment.Findings...)
		}
	}
	slices.SortStableFunc(findings, triage.InOrder)
	return findings
}

// Triage gives the alerts and episodes that findings would have made, live, with each page answered at once.
func Triage(findings []clinical.Finding, policy *triage.Policy) *triage.Subject {
	subject := &triage.Subject{Policy: policy, Audience: triage.ForWard}
	var set int64
	for _, finding := range findings {
		if !finding.At.Equal(subject.Now) {
			subject.Answer("replay")
			subject.Now = finding.At
			set++
		}
		subject.Apply(finding, triage.Origin{Seq: set})
	}
	return subject
}

// WriteBurden writes CSV of the alerts and pages that a policy would have made
// of the stays, by rule. A page counts toward the worst finding of its set.
func WriteBurden(out io.Writer, hospital *policy.Policy, stays []Stay) error {
	const all clinical.Rule = "all"
	alerts, pages := map[clinical.Rule]int{}, map[clinical.Rule]int{}
	var days float64
	for _, stay := range stays {
		if len(stay.Readings) > 0 {
			days += stay.Readings[len(stay.Readings)-1].At.Sub(stay.Readings[0].At).Hours() / 24
		}
		subject := Triage(stay.Findings(&hospital.Rules), &hospital.Alerts)
		for _, alert := range subject.Alerts {
			alerts[alert.Rule]++
			alerts[all]++
		}
		for _, episode := range subject.Episodes {
			for _, request := range episode.PageRequests {
				pages[request.Rule]++
				pages[all]++
			}
		}
	}
	rate := func(count int) string {
		if days == 0 {
			return ""
		}
		return strconv.FormatFloat(100*float64(count)/days, 'f', 1, 64)
	}
	rows := [][]string{{"rule", "alerts", "pages", "alerts_per_100_patient_days", "pages_per_100_patient_days", "patient_days"}}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(alerts)), func(rule clinical.Rule) bool { return rule == all })
	for _, rule := range append(names, all) {
		rows = append(rows, []string{
			string(rule), strconv.Itoa(alerts[rule]), strconv.Itoa(pages[rule]), rate(alerts[rule]), rate(pages[rule]), strconv.FormatFloat(days, 'f', 1, 64),
		})
	}
	return csv.NewWriter(out).WriteAll(rows)
}
