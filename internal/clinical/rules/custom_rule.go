package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/formula"
	"github.com/vigil-health/vigil/internal/problem"
)

// CustomRule is one of a hospital's own.
type CustomRule struct {
	Name     clinical.Rule     `json:"name"`
	When     string            `json:"when"`
	Severity clinical.Severity `json:"severity"`
	Says     string            `json:"says"`
	Response string            `json:"response"`
	// Enabled false switches off, for a site or a ward, a rule that it would inherit.
	Enabled *bool `json:"enabled"`

	condition *formula.Condition
	// measures and scores are those among the condition's inputs.
	measures []clinical.Measure
	scores   []clinical.ScoreName
	// edges are the numbers with which it compares each measure.
	edges map[clinical.Measure][]decimal.Decimal
}

// The inputs that describe the patient, and are no readings.
const (
	ageInput      = "age"
	adultInput    = "adult"
	pregnantInput = "pregnant"
)

const (
	mostCustomRules = 50
	// mostCustomCost is twice that of the most rules at their longest.
	mostCustomCost = 10_000
	longestSaying  = 200
)

// OverCustom lays a hospital's, a site's or a ward's rules over those that it inherits. One with the same name takes the other's place.
func OverCustom(inherited, own []CustomRule, catalogue *clinical.Catalogue) ([]CustomRule, error) {
	all := slices.Clone(inherited)
	for i, rule := range own {
		field := fmt.Sprintf("[%d]", i)
		hasName := func(other CustomRule) bool { return other.Name == rule.Name }
		wasInherited := slices.ContainsFunc(inherited, hasName)
		all = slices.DeleteFunc(all, hasName)
		isOff := rule.Enabled != nil && !*rule.Enabled
		switch {
		case slices.ContainsFunc(own[:i], hasName):
			return nil, problem.Invalid(field+".name", "%.40q is listed twice", rule.Name)
		case isOff && rule.When == "" && !wasInherited:
			return nil, problem.Invalid(field+".name", "there is no rule %.40q to switch off", rule.Name)
		case isOff:
			continue
		case len(all) == mostCustomRules:
			return nil, problem.Invalid(field, "a ward can have at most %d rules of the hospital's own", mostCustomRules)
		}
		if err := rule.compile(catalogue); err != nil {
			return nil, problem.Within(field, err)
		}
		all = append(all, rule)
	}
	return all, checkCost(all)
}

func checkCost(all []CustomRule) error {
	var total int
	for _, rule := range all {
		total += rule.condition.Cost()
	}
	if total <= mostCustomCost {
		return nil
	}
	dearest := slices.MaxFunc(all, func(a, b CustomRule) int { return cmp.Compare(a.condition.Cost(), b.condition.Cost()) })
	return problem.Invalid("", "a ward's rules may cost %d terms, and these cost %d, of which %s costs %d: "+
		"each input that can meet a rule both by rising and by falling doubles its cost, so write those as rules of their own",
		mostCustomCost, total, dearest.Name, dearest.condition.Cost())
}

func (r *CustomRule) compile(catalogue *clinical.Catalogue) (err error) {
	if err := r.checkWords(catalogue); err != nil {
		return err
	}
	r.Response = cmp.Or(r.Response, clinical.UsualResponse(r.Severity))
	r.condition, err = formula.Compile(r.When, func(name string) (formula.Input, bool) { return inputNamed(name, catalogue) })
	if err != nil {
		return problem.Invalid("when", "%v", err)
	}
	for _, name := range r.condition.Inputs {
		if catalogue.Definition(clinical.Measure(name)) != nil {
			r.measures = append(r.measures, clinical.Measure(name))
		} else if catalogue.Table(clinical.ScoreName(name)) != nil {
			r.scores = append(r.scores, clinical.ScoreName(name))
		}
	}
	r.edges = map[clinical.Measure][]decimal.Decimal{}
	for _, measure := range r.measures {
		for _, edge := range r.condition.Edges[string(measure)] {
			r.edges[measure] = append(r.edges[measure], decimal.NewFromFloat(edge))
		}
	}
	if len(r.measures)+len(r.scores) == 0 {
		return problem.Invalid("when", "it uses no measure or score, so no reading could make it fire")
	}
	return r.checkHealthyAdult(catalogue)
}

// checkHealthyAdult catches a number in the wrong unit that is plausible in both, as a glucose of 11 is.
func (r *CustomRule) checkHealthyAdult(catalogue *clinical.Catalogue) error {
	values := formula.Values{adultInput: true, pregnantInput: false}
	var inDoubt []string
	for _, measure := range r.measures {
		definition := catalogue.Definition(measure)
		healthy, isKnown := definition.Healthy()
		if !isKnown {
			return nil
		}
		values[string(measure)] = definition.ToShown(healthy).InexactFloat64()
		if definition.UnitVaries() {
			inDoubt = append(inDoubt, definition.Label+" "+definition.Show(healthy))
		}
	}
	if len(inDoubt) == 0 || len(r.scores) > 0 || slices.Contains(r.condition.Inputs, ageInput) {
		return nil
	}
	if holds, _ := r.condition.Find(true, nil, values); holds {
		return problem.Invalid("when", "a healthy adult meets it, with %s; its numbers must be in the display_units", strings.Join(inDoubt, " and "))
	}
	return nil
}

func (r *CustomRule) checkWords(catalogue *clinical.Catalogue) error {
	if err := clinical.CheckName("name", string(r.Name)); err != nil {
		return err
	}
	if catalogue.HasRule(r.Name) || slices.Contains(scorersRules, r.Name) {
		return problem.Invalid("name", "Vigil already has a rule %q; choose another name", r.Name)
	}
	if err := r.Severity.Validate(); err != nil {
		return problem.Invalid("severity", "%v", err)
	}
	if err := problem.Require("when", r.When); err != nil {
		return err
	}
	r.Says = strings.TrimSpace(r.Says)
	if r.Says == "" {
		return problem.Invalid("says", "give the words that the alert and its page will have")
	}
	if err := clinical.CheckLine("says", r.Says, longestSaying); err != nil {
		return err
	}
	r.Response = strings.TrimSpace(r.Response)
	return clinical.CheckLine("response", r.Response, longestSaying)
}

func inputNamed(name string, catalogue *clinical.Catalogue) (formula.Input, bool) {
	definition := catalogue.Definition(clinical.Measure(name))
	switch {
	case definition == nil && (name == adultInput || name == pregnantInput):
		return formula.Input{Kind: formula.YesNo}, true
	case definition == nil:
		return formula.Input{Kind: formula.Number}, name == ageInput || catalogue.Table(clinical.ScoreName(name)) != nil
	case definition.HasNumbers():
		return formula.Input{Kind: formula.Number, MayBeNegative: definition.ToShown(definition.Min).IsNegative(), CheckNumber: definition.CheckShown}, true
	case definition.Kind == clinical.YesNo:
		return formula.Input{Kind: formula.YesNo}, true
	}
	input := formula.Input{Kind: formula.Word}
	for _, code := range definition.Codes() {
		input.Words = append(input.Words, string(code))
	}
	return input, true
}
