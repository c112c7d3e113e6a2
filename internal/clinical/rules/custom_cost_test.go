package rules_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
)

// costlyPolicy has so many rules of one condition, which reads the measures za to zh.
func costlyPolicy(count int, when string) string {
	var text strings.Builder
	text.WriteString("measures:\n")
	for name := 'a'; name <= 'h'; name++ {
		fmt.Fprintf(&text, "  z%c: {unit: mL, plausible: [0, 1000]}\n", name)
	}
	text.WriteString("rules:\n  custom:\n")
	for i := range count {
		fmt.Fprintf(&text, "    - {name: rule_%d, when: %q, severity: warning, says: So}\n", i, when)
	}
	return text.String()
}

const eightInputs = "za+zb+zc+zd+ze+zf+zg+zh"

// costliest are policies at the limit.
var costliest = map[string]string{
	"longest":   costlyPolicy(50, strings.Repeat(eightInputs+"+", 6)+"1 > 0"),
	"powers":    costlyPolicy(50, eightInputs+strings.Repeat("+za**0.7**0.9", 13)+"+1.5+za > 0"),
	"functions": costlyPolicy(50, eightInputs+"+abs(za)"+strings.Repeat("+max(za,zb)", 20)+" > 0"),
	"two-way":   costlyPolicy(1, "abs("+eightInputs+strings.Repeat("+za**0.7", 5)+") > 0"),
	"undefined": costlyPolicy(1, "abs("+eightInputs+") * 0 / 0 > 0"),
}

// costlyStream has two values of each input every 10 s, from a monitor, so that each rule is also tried over the sustain time.
func costlyStream(t testing.TB, sets int) (stay [][]*clinical.Reading) {
	for number := range sets {
		var set []clinical.RawReading
		for name := 'a'; name <= 'h'; name++ {
			for _, value := range []int{10 + number%7, 20 + number%5} {
				at := charttest.Start.Add(time.Duration(number) * 10 * time.Second)
				set = append(set, clinical.RawReading{Measure: "z" + string(name), Value: fmt.Sprint(value), Unit: "mL", At: at, Source: clinical.Monitor})
			}
		}
		stay = append(stay, charttest.Normalize(t, set))
	}
	return stay
}

func costlyScorer(t testing.TB, yaml string) rules.Scorer {
	hospital, err := policy.Parse(yaml)
	require.NoError(t, err)
	hospital.Catalogue().Use()
	t.Cleanup(clinical.BuiltIn.Use)
	return rules.Primary(&hospital.Rules)
}

// Expr allocates for each step of arithmetic, so allocations count them.
func TestNoPolicyHasEveryChoiceOfValuesTried(t *testing.T) {
	for name, yaml := range costliest {
		scorer := costlyScorer(t, yaml)
		stay := costlyStream(t, 20)
		fold := scorer.NewFold()
		for _, set := range stay[:19] {
			observeSet(scorer, fold, set)
		}
		assert.Less(t, testing.AllocsPerRun(1, func() { observeSet(scorer, fold.Clone(), stay[19]) }), 30_000.0, name)
	}
}

func TestRulesThatCostTooMuchAreRefused(t *testing.T) {
	_, err := policy.Parse(costlyPolicy(3, "abs("+eightInputs+") > 0"))
	assert.ErrorContains(t, err, "line 11: rules.custom: a ward's rules may cost 10000 terms, and these cost 13824, of which rule_0 costs 4608")
}

// BenchmarkCostliestRules is one set through the scorer that runs them.
func BenchmarkCostliestRules(b *testing.B) {
	for name, yaml := range costliest {
		b.Run(name, func(b *testing.B) {
			scorer := costlyScorer(b, yaml)
			stay := costlyStream(b, 1000)
			var fold *rules.Fold
			b.ReportAllocs()
			for number := 0; b.Loop(); number++ {
				if number%len(stay) == 0 {
					fold = scorer.NewFold()
				}
				observeSet(scorer, fold, stay[number%len(stay)])
			}
		})
	}
}
