package rules

import "github.com/vigil-health/vigil/internal/clinical"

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
		GCS(policy),
		SOFA(policy),
		Trends(policy),
	}
}

// ScorerNames, and what the scorers keep and raise besides the catalogue's, are the same under every policy.
var (
	ScorerNames  []string
	otherScores  []clinical.ScoreName
	scorersRules []clinical.Rule
)

func init() {
	bare := &Policy{}
	Join(clinical.BuiltIn, bare, nil)
	for _, scorer := range Scorers(bare) {
		ScorerNames = append(ScorerNames, scorer.Name)
		scorersRules = append(scorersRules, scorer.Rules...)
		if scorer.Name != PrimaryScorer {
			otherScores = append(otherScores, scorer.Scores...)
		}
	}
}

// ScoreNames lists the scores of the catalogue in use and of the scorers, in the order that outputs give them.
func ScoreNames() []clinical.ScoreName { return append(tableNames(clinical.InUse()), otherScores...) }

func tableNames(catalogue *clinical.Catalogue) (names []clinical.ScoreName) {
	for _, table := range catalogue.Tables() {
		names = append(names, table.Name)
	}
	return names
}
