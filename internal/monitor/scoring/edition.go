package scoring

import (
	"errors"
	"slices"

	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/policy"
)

// Edition is a scorer under one policy. An update goes by one from start to end.
type Edition struct {
	Policy *policy.Policy
	Scorer rules.Scorer
}

// EditionOf is for one of rules.ScorerNames.
func EditionOf(hospital *policy.Policy, scorer string) *Edition {
	return &Edition{Policy: hospital, Scorer: rules.Scorers(&hospital.Rules)[slices.Index(rules.ScorerNames, scorer)]}
}

// errNewPolicy rolls back a transaction that found a policy which the process has yet to load.
var errNewPolicy = errors.New("the policy has changed")

// edition is the scorer under the policy in force. Folds that were made under another are of no use to it.
func (e *Engine) edition() *Edition {
	hospital := e.Policy.Current()
	latest := e.latest.Load()
	if latest != nil && latest.Policy == hospital {
		return latest
	}
	next := EditionOf(hospital, e.name)
	if e.latest.CompareAndSwap(latest, next) {
		e.cache.Purge()
	}
	return next
}
