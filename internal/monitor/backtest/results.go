package backtest

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Result is how one Trial did.
type Result struct {
	Policy string `json:"policy"`
	Figures
	// Gained and Lost count the outcomes that this trial warned of and the first did not, and the other way round.
	Gained int `json:"outcomes_gained"`
	Lost   int `json:"outcomes_lost"`
	// LeftOut counts the stays whose only outcomes lie outside their records.
	LeftOut int `json:"outcomes_left_out"`
	// IdleWards have rules of their own and had no stay. IdleRules are the hospital's own that never had all their inputs.
	IdleWards []string        `json:"wards_without_stays,omitempty"`
	IdleRules []clinical.Rule `json:"rules_without_inputs,omitempty"`
	// Outcome is nil if there was none to test against.
	Outcome *Definition `json:"outcome"`
	// Swept is nil for a policy as it was given.
	Swept *Swept `json:"swept,omitempty"`
	// ByRule and ByWard have the most pages first.
	ByRule []RuleFigures `json:"by_rule"`
	ByWard []WardFigures `json:"by_ward"`
}

// Definition is an Outcome as results state it.
type Definition struct {
	Name        string  `json:"name"`
	OffsetHours float64 `json:"offset_hours"`
	WindowHours float64 `json:"window_hours"`
}

// RuleFigures are of every page that the rule was on. PagesLed, which adds up to the whole, counts those on which it was the worst.
type RuleFigures struct {
	Rule clinical.Rule `json:"rule"`
	Figures
	PagesLed int `json:"pages_led"`
}

// WardFigures are of the pages and days on a ward, and of the outcomes that began there. Ward is blank where it is not known.
type WardFigures struct {
	Ward string `json:"ward"`
	Figures
}

// scoresheet gathers a Result a stay at a time.
type scoresheet struct {
	trial        Trial
	whole        tally
	gained, lost int
	rules        map[clinical.Rule]*tally
	pagesLed     map[clinical.Rule]int
	wards        map[string]*tally
	judged       map[clinical.Rule]bool
}

func newScoresheet(trial Trial) *scoresheet {
	return &scoresheet{
		trial: trial, rules: map[clinical.Rule]*tally{}, pagesLed: map[clinical.Rule]int{}, wards: map[string]*tally{}, judged: map[clinical.Rule]bool{},
	}
}

func tallyOf[Key comparable](tallies map[Key]*tally, key Key) *tally {
	if tallies[key] == nil {
		tallies[key] = &tally{}
	}
	return tallies[key]
}

func (s *scoresheet) add(stay *Replayed, course Course, onset onset) {
	for _, rule := range course.Judged {
		s.judged[rule] = true
	}
	pages := course.Pages
	days := stay.days()
	s.whole.addStay(days, pages, onset)
	s.whole.addOnset(onset, pages)

	byRule := map[clinical.Rule][]Page{}
	byWard := map[string][]Page{}
	for _, page := range pages {
		s.pagesLed[page.Rules[0]]++
		byWard[page.Ward] = append(byWard[page.Ward], page)
		for _, rule := range page.Rules {
			byRule[rule] = append(byRule[rule], page)
		}
	}
	for rule, own := range byRule {
		tallyOf(s.rules, rule).addStay(days, own, onset)
		tallyOf(s.rules, rule).addOnset(onset, own)
	}
	daysByWard := map[string]float64{}
	for ward := range byWard {
		daysByWard[ward] = 0 // a transfer can page in a gap whose days do not count
	}
	for _, spell := range stay.spells {
		daysByWard[nameOfWard(s.trial.Policy, spell.ward)] += spell.days()
	}
	for ward, days := range daysByWard {
		tallyOf(s.wards, ward).addStay(days, byWard[ward], onset)
	}
	if onset.happened() {
		// A transfer is often the outcome itself, and is then that of the ward which the patient left.
		ward := nameOfWard(s.trial.Policy, stay.wardAt(onset.at.Add(-time.Nanosecond)))
		tallyOf(s.wards, ward).addOnset(onset, pages)
	}
}

// compare takes the pages of one stay under this trial and under the first.
func (s *scoresheet) compare(pages, firstPages []Page, onset onset) {
	_, warns := onset.lead(pages)
	_, firstWarns := onset.lead(firstPages)
	switch {
	case warns && !firstWarns:
		s.gained++
	case firstWarns && !warns:
		s.lost++
	}
}

func (s *scoresheet) result(outcome *Outcome) Result {
	hasOutcome := outcome != nil
	result := Result{
		Policy: s.trial.Name, Swept: s.trial.Swept, Figures: s.whole.figures(hasOutcome), Gained: s.gained, Lost: s.lost,
		ByRule: []RuleFigures{}, ByWard: []WardFigures{}, IdleWards: s.idleWards(), IdleRules: s.idleRules(),
	}
	if hasOutcome {
		result.Outcome = &Definition{Name: outcome.Name, OffsetHours: outcome.Offset.Hours(), WindowHours: outcome.Window.Hours()}
	}
	for _, rule := range busiestFirst(s.rules) {
		figures := s.rules[rule].within(&s.whole).figures(hasOutcome)
		result.ByRule = append(result.ByRule, RuleFigures{Rule: rule, Figures: figures, PagesLed: s.pagesLed[rule]})
	}
	for _, ward := range busiestFirst(s.wards) {
		result.ByWard = append(result.ByWard, WardFigures{Ward: ward, Figures: s.wards[ward].figures(hasOutcome)})
	}
	return result
}

func (s *scoresheet) idleWards() (idle []string) {
	hospital := s.trial.Policy
	for _, ward := range hospital.Wards {
		hasOwnRules := hospital.Rules.In(clinical.KeyOfWard(ward.Name)) != &hospital.Rules
		if hasOwnRules && s.wards[ward.Name] == nil {
			idle = append(idle, ward.Name)
		}
	}
	return idle
}

func (s *scoresheet) idleRules() (idle []clinical.Rule) {
	for ward := range s.wards {
		for _, rule := range s.trial.Policy.For(ward).Rules.Custom {
			if !s.judged[rule.Name] {
				idle = append(idle, rule.Name)
			}
		}
	}
	slices.Sort(idle)
	return slices.Compact(idle)
}

func busiestFirst[Key ~string](tallies map[Key]*tally) []Key {
	return slices.SortedFunc(maps.Keys(tallies), func(a, b Key) int { return cmp.Or(tallies[b].Pages-tallies[a].Pages, cmp.Compare(a, b)) })
}
