package board

import (
	"context"
	"log/slog"
	"slices"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/web"
)

// ownRules say how a patient stands under the rules that their hospital has written.
type ownRules struct {
	// Notable are met, off, or cannot say. Quiet ones have all their inputs, and are not met.
	Notable, Quiet []ownRule
	Failed         bool
}

type ownRule struct {
	Label, Says, When string
	Severity          clinical.Severity
	State             rules.RuleState
	IsOff             bool
	// Lacks are the labels of the inputs that have no recent value.
	Lacks []string
}

// loadOwnRules does not fail, since a stay that cannot be scored needs its chart all the more.
func (b *Board) loadOwnRules(ctx context.Context, p *patient) (own ownRules) {
	hospital := b.Policy.Current()
	if p.Status != clinical.Active || len(hospital.For(p.Ward).Rules.Custom) == 0 {
		return own
	}
	standings, err := web.Transact(ctx, b.DB, func(tx *postgres.Tx) ([]rules.RuleStanding, error) {
		return scoring.CustomRules(ctx, tx, hospital, p.Encounter)
	})
	if err != nil {
		slog.WarnContext(ctx, "a chart is shown without the hospital's own rules", "encounter_id", p.ID, "error", err)
		return ownRules{Failed: true}
	}
	for _, standing := range standings {
		rule := ownRule{Label: ruleLabel(standing.Rule.Name), Says: standing.Rule.Says, When: standing.Rule.When, Severity: standing.Rule.Severity, State: standing.State}
		rule.IsOff = p.Settings.RulesOff.Has(standing.Rule.Name, p.now)
		for _, input := range standing.Missing {
			rule.Lacks = append(rule.Lacks, inputLabel(input))
		}
		if standing.State == rules.RuleNotMet && !rule.IsOff {
			own.Quiet = append(own.Quiet, rule)
		} else {
			own.Notable = append(own.Notable, rule)
		}
	}
	return own
}

func inputLabel(name string) string {
	switch {
	case clinical.Measure(name).IsKnown():
		return clinical.Measure(name).Definition().Label
	case slices.Contains(rules.ScoreNames(), clinical.ScoreName(name)):
		return "a complete " + clinical.ScoreName(name).Label()
	default:
		return name
	}
}
