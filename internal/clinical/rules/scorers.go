package rules

import (
	"slices"

	"github.com/vigil-health/vigil/internal/clinical"
)

// The scorers' names.
const (
	ThresholdScorer = "warning-evaluator"
	PrimaryScorer   = "news2-scoring"
	SepsisScorer    = "sepsis-engine"
	GCSScorer       = "gcs-scoring"
	SOFAScorer      = "sofa-scoring"
	TrendScorer     = "trend-analyzer"
)

// Scorers lists every scorer under a policy. Each runs as a consumer group of its own.
func Scorers(policy *Policy) []Scorer {
	return []Scorer{
		Thresholds(policy),
		Primary(policy),
		Sepsis(policy),
		GCS(),
		SOFA(policy),
		Trends(policy),
	}
}

// ScoreNames lists the scores that the scorers keep, in the order that outputs give them.
var ScoreNames = func() (names []clinical.ScoreName) {
	for _, scorer := range Scorers(&Policy{}) {
		names = append(names, scorer.Scores...)
	}
	return names
}()

// IsKnown reports whether a policy may name the rule.
func (p *Policy) IsKnown(rule clinical.Rule) bool {
	return rule.Known() || slices.ContainsFunc(Scorers(p), func(scorer Scorer) bool { return slices.Contains(scorer.Rules, rule) })
}
