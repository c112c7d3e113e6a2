package intake

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/overdue"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/problem"
)

func (s Service) applyRulesOff(order Order, settings *clinical.Settings, now time.Time) error {
	off := clinical.RulesOff{}
	maps.Copy(off, settings.RulesOff)
	for _, rule := range slices.Sorted(maps.Keys(order.RulesOff)) {
		given, field := order.RulesOff[rule], "rules_off."+string(rule)
		_, wasOff := settings.RulesOff[rule]
		switch {
		case wasOff && given == clinical.RuleOff{}:
			delete(off, rule)
			continue
		case !rule.JudgesReadings():
			return problem.Invalid(field, "only a rule that judges readings can be turned off")
		case !s.Policy.Current().Rules.IsKnown(rule):
			return problem.Invalid("rules_off", "there is no rule %.40q; an alert names its own", rule)
		case given == clinical.RuleOff{}:
			return problem.Invalid(field, "the rule is not off; to turn it off, give until and a reason")
		}
		if err := checkExpiry(field, given.Until, now); err != nil {
			return err
		}
		given.Reason = cmp.Or(strings.TrimSpace(given.Reason), strings.TrimSpace(order.Reason))
		if given.Reason == "" {
			return problem.Invalid(field+".reason", "say why the rule does not suit this patient")
		}
		off[rule] = given
	}
	settings.RulesOff = off
	return nil
}

// followRulesOff ends the alerts of the rules that are off, and has those that were turned on again judge the patient.
func (s Service) followRulesOff(ctx context.Context, stay *stay, subject *alerts.Subject, before, after clinical.RulesOff) error {
	for _, rule := range slices.Sorted(maps.Keys(after)) {
		if after.Has(rule, stay.now) {
			subject.Resolve(subject.Current(rule, false), stay.by.Name, "the rule was turned off: "+after[rule].Reason)
		}
	}
	standing, err := scoring.ReadStanding(ctx, stay.tx, s.Policy.Current(), stay.Encounter, before.Lifted(after))
	if err != nil {
		return err
	}
	standing.Triage(subject, stay.Seq)
	return nil
}

func applyFrequency(ctx context.Context, stay *stay, order Order, settings *clinical.Settings) error {
	if order.ObserveEvery == nil {
		return nil
	}
	given := clinical.Frequency{Minutes: order.ObserveEvery.Minutes, Until: order.ObserveEvery.Until}
	if given.Equal(clinical.Frequency{}) {
		settings.ObserveEvery = clinical.Frequency{}
		return nil
	}
	least, most := overdue.ShortestOrdered.Minutes(), overdue.LongestOrdered.Minutes()
	if minutes := float64(given.Minutes); minutes < least || minutes > most {
		return problem.Invalid("observe_every.minutes", "it must be from %.0f to %.0f; 0, with no until, leaves it to the score", least, most)
	}
	if err := checkExpiry("observe_every", given.Until, stay.now); err != nil {
		return err
	}
	asked, err := overdue.AskedByScore(ctx, stay.tx, stay.ID)
	if err != nil {
		return err
	}
	if asked > 0 && asked < given.Every() {
		given.InPlaceOf = int(math.Ceil(asked.Minutes()))
		if strings.TrimSpace(order.Reason) == "" {
			return problem.Invalid("reason", "the score asks for observations every %d minutes: say why fewer will do", given.InPlaceOf)
		}
	}
	settings.ObserveEvery = given
	return nil
}

func checkExpiry(field string, until, from time.Time) error {
	if !until.After(from) || until.Sub(from) > LongestOrder {
		return problem.Invalid(field+".until", "the order must expire, within %.0f days", LongestOrder.Hours()/24)
	}
	return nil
}
