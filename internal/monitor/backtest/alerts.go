package backtest

import (
	"encoding/csv"
	"io"
	"iter"
	"maps"
	"slices"
	"strconv"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/inorder"
	"github.com/vigil-health/vigil/internal/policy"
)

// Triage gives the alerts and episodes that findings would have made, live, with each page answered at once.
func Triage(findings []clinical.Finding, policy *triage.Policy) *triage.Subject {
	ward := newWard(policy)
	ward.triage(findings)
	return ward.subject
}

// ward answers each page about one patient before their next set.
type ward struct {
	subject *triage.Subject
	sets    int64
}

func newWard(policy *triage.Policy) *ward {
	return &ward{subject: &triage.Subject{Policy: policy, Audience: triage.ForWard}}
}

func (w *ward) triage(findings []clinical.Finding) {
	for _, finding := range findings {
		if !finding.At.Equal(w.subject.Now) {
			w.subject.Answer("replay")
			w.subject.Now = finding.At
			w.sets++
		}
		w.subject.Apply(finding, triage.Origin{Seq: w.sets})
	}
}

// forgetWhatEnded keeps only what the live scorers would load.
func (w *ward) forgetWhatEnded() {
	w.subject.Alerts = slices.DeleteFunc(w.subject.Alerts, (*triage.Alert).Ended)
	w.subject.Episodes = slices.DeleteFunc(w.subject.Episodes, func(episode *triage.Episode) bool { return episode.ClosedAt != nil })
	w.subject.Changes = nil
}

// burden counts by rule.
type burden struct {
	alerts, pages map[clinical.Rule]int
	days          float64
}

// count takes the alerts and episodes that have ended, or else those that have not.
func (b burden) count(subject *triage.Subject, ended bool) {
	for _, alert := range subject.Alerts {
		if alert.Ended() == ended {
			b.alerts[alert.Rule]++
		}
	}
	for _, episode := range subject.Episodes {
		if isClosed := episode.ClosedAt != nil; isClosed != ended {
			continue
		}
		for _, request := range episode.PageRequests {
			b.pages[request.Rule]++
		}
	}
}

func (s Stay) burden(scorers []rules.Scorer, hospital *policy.Policy) burden {
	counts := burden{alerts: map[clinical.Rule]int{}, pages: map[clinical.Rule]int{}}
	ward := newWard(&hospital.Alerts)
	length := s.find(scorers, &hospital.Rules, func(findings []clinical.Finding) {
		ward.triage(findings)
		counts.count(ward.subject, true)
		ward.forgetWhatEnded()
	})
	counts.count(ward.subject, false)
	counts.days = length.Hours() / 24
	return counts
}

// WriteBurden writes CSV of the alerts and pages that a policy would have made
// of the stays, by rule. A page counts toward the worst finding of its set.
func WriteBurden(out io.Writer, hospital *policy.Policy, stays iter.Seq[Stay]) error {
	const all clinical.Rule = "all"
	scorers := rules.Scorers(&hospital.Rules)
	alerts, pages := map[clinical.Rule]int{}, map[clinical.Rule]int{}
	var days float64
	for counts := range inorder.Map(stays, func(stay Stay) burden { return stay.burden(scorers, hospital) }) {
		days += counts.days
		for rule, count := range counts.alerts {
			alerts[rule] += count
			alerts[all] += count
		}
		for rule, count := range counts.pages {
			pages[rule] += count
			pages[all] += count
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
