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
	"github.com/vigil-health/vigil/internal/policy"
)

// WriteBurden writes CSV of the alerts and pages that a policy would have made
// of the stays, by rule. A page counts toward the worst finding of its set.
func WriteBurden(out io.Writer, hospital *policy.Policy, stays iter.Seq[Stay]) error {
	alerts, pages := map[clinical.Rule]int{}, map[clinical.Rule]int{}
	var allAlerts, allPages int
	var days float64
	for stay := range replayWith(stays, []*policy.Policy{hospital}, [][]rules.Scorer{rules.Scorers(&hospital.Rules)}) {
		days += stay.days()
		for rule, count := range stay.Courses[0].Alerts {
			alerts[rule] += count
			allAlerts += count
		}
		for _, page := range stay.Courses[0].Pages {
			pages[page.Rules[0]]++
			allPages++
		}
	}
	rate := func(count int) string {
		if days == 0 {
			return ""
		}
		return strconv.FormatFloat(100*float64(count)/days, 'f', 1, 64)
	}
	row := func(rule clinical.Rule, alerts, pages int) []string {
		return []string{string(rule), strconv.Itoa(alerts), strconv.Itoa(pages), rate(alerts), rate(pages), strconv.FormatFloat(days, 'f', 1, 64)}
	}
	rows := [][]string{{"rule", "alerts", "pages", "alerts_per_100_patient_days", "pages_per_100_patient_days", "patient_days"}}
	for _, rule := range slices.Sorted(maps.Keys(alerts)) {
		rows = append(rows, row(rule, alerts[rule], pages[rule]))
	}
	return csv.NewWriter(out).WriteAll(append(rows, row("all", allAlerts, allPages)))
}
