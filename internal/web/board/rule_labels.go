package board

import (
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
)

// ruleLabels are for the rules whose names do not read well by themselves.
var ruleLabels = map[clinical.Rule]string{
	clinical.RuleAKI:      "Acute kidney injury, by creatinine or dialysis",
	clinical.RuleAKIUrine: "Acute kidney injury, by urine output",
	clinical.RuleSOFARise: "SOFA rise",
	clinical.RuleGCSFall:  "GCS fall",
}

// ruleLabel names a rule as the board names its measure or its score.
func ruleLabel(rule clinical.Rule) string {
	if label, isListed := ruleLabels[rule]; isListed {
		return label
	}
	if table := clinical.ScoreName(rule).Table(); table != nil {
		return table.Label
	}
	for _, ending := range []string{"low", "high", "drift"} {
		subject, hasEnding := strings.CutSuffix(string(rule), "_"+ending)
		switch {
		case hasEnding && clinical.Measure(subject).IsKnown():
			return clinical.Measure(subject).Definition().Label + " " + ending
		case hasEnding && clinical.ScoreName(subject).Table() != nil:
			return clinical.ScoreName(subject).Label() + " " + ending
		}
	}
	return capital(strings.ReplaceAll(string(rule), "_", " "))
}
