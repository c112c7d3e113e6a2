package report

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/vigil-health/vigil/internal/monitor/backtest"
)

// Text has a line for each policy, and then each policy as it was given by rule and by ward.
func (r Report) Text() string {
	var text strings.Builder
	if r.About != "" {
		fmt.Fprintln(&text, r.About)
	}
	fmt.Fprintf(&text, "%s\n%s\nIn brackets are 95%% confidence intervals.\n", r.Cohort(), r.Onset())
	for _, caution := range r.Cautions() {
		fmt.Fprintln(&text, "Caution:", caution)
	}
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	heading := func(of string) {
		fmt.Fprintf(table, "\n%s\tPages\tPer 100 patient-days", of)
		if r.Outcome() != nil {
			fmt.Fprint(table, "\tWarned of\tSensitivity\tPredictive value\tMedian lead")
		}
		fmt.Fprintln(table)
	}
	line := func(name string, figures backtest.Figures) {
		words := headlineOf(figures)
		fmt.Fprintf(table, "%s\t%d\t%s", name, figures.Pages, words.Burden)
		if r.Outcome() != nil {
			fmt.Fprintf(table, "\t%d of %d\t%s\t%s\t%s", figures.OutcomesWarned, figures.Outcomes, words.Sensitivity, words.PPV, words.Lead)
		}
		fmt.Fprintln(table)
	}
	heading("Policy")
	for _, result := range r.Results {
		line(shortName(result), result.Figures)
	}
	for _, result := range r.Results {
		if result.Swept != nil {
			continue
		}
		heading(result.Policy + ", by rule")
		for _, rule := range result.ByRule {
			line(string(rule.Rule), rule.Figures)
		}
		if hasWards(result) {
			heading(result.Policy + ", by ward")
			for _, ward := range result.ByWard {
				line(wardName(ward.Ward), ward.Figures)
			}
		}
	}
	_ = table.Flush() // a builder cannot fail
	return text.String()
}

// shortName is for a list in which a sweep follows its policy.
func shortName(result backtest.Result) string {
	if result.Swept == nil {
		return result.Policy
	}
	key := result.Swept.Key
	return fmt.Sprintf("  %s = %s", key[strings.LastIndex(key, ".")+1:], result.Swept.Value)
}
