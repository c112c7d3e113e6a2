package board

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
)

// ruleOff is a physician's order that is in force.
type ruleOff struct {
	clinical.RuleOff
	Rule  clinical.Rule
	Label string
}

// RulesOff leave out the orders that have expired.
func (p *patient) RulesOff() (off []ruleOff) {
	for _, rule := range slices.Sorted(maps.Keys(p.Settings.RulesOff)) {
		if p.Status == clinical.Active && p.Settings.RulesOff.Has(rule, p.now) {
			off = append(off, ruleOff{p.Settings.RulesOff[rule], rule, ruleLabel(rule)})
		}
	}
	return off
}

// Frequency is nil unless one has been ordered, and has not expired.
func (p *patient) Frequency() *clinical.Frequency {
	if p.Status != clinical.Active || !p.now.Before(p.Settings.ObserveEvery.Until) {
		return nil
	}
	return &p.Settings.ObserveEvery
}

// Frequencies are the minutes that the dialog offers.
func (*patient) Frequencies() []int { return []int{5, 10, 15, 30, 60, 120, 240, 360, 480, 720, 1440} }

// describeMinutes is exact, as an order must be.
func describeMinutes(minutes int) string {
	if minutes%60 != 0 {
		return fmt.Sprintf("%d min", minutes)
	}
	return fmt.Sprintf("%d h", minutes/60)
}

// ruleChoices are the ward's rules that a physician can turn off.
func ruleChoices(ward *rules.Policy) (choices []option) {
	all := ward.Catalogue.Rules()
	for _, custom := range ward.Custom {
		all = append(all, custom.Name)
	}
	for _, rule := range all {
		if rule.JudgesReadings() {
			choices = append(choices, option{string(rule), ruleLabel(rule)})
		}
	}
	slices.SortFunc(choices, func(a, b option) int { return cmp.Compare(a.Label, b.Label) })
	return choices
}
