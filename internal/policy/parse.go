package policy

import (
	"maps"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/format/notation"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/problem"
)

// Parse lays a hospital's YAML over the defaults, each site's over the hospital's, and each ward's over its site's.
func Parse(text string) (*Policy, error) {
	text = strings.TrimPrefix(text, "\ufeff")
	doc, err := readDocument(text)
	if err != nil {
		return nil, err
	}
	policy, err := doc.build()
	return policy, Locate(text, err)
}

func (d *document) build() (*Policy, error) {
	defaults, err := defaultDocument()
	if err != nil {
		return nil, err
	}
	catalogue, err := d.catalogue()
	if err != nil {
		return nil, err
	}
	layers := layering{catalogue: catalogue, primaries: d.primaries(), builtInSteps: defaults.Hospital.Local.Paging.Steps}
	base, err := layers.base(defaults, d.Scores)
	if err != nil {
		return nil, err
	}
	policy := &Policy{SepsisBundles: defaults.SepsisBundles, Treatments: defaults.Treatments}
	policy.Local, err = layers.over(base, d.Hospital, d.keys)
	if err != nil {
		return nil, err
	}
	wardRules, err := policy.addPlaces(d, layers)
	if err != nil {
		return nil, err
	}
	rules.Join(catalogue, &policy.Rules, wardRules)
	for _, local := range policy.Locals() {
		local.Rules.Hospital = policy.Rules.Hospital
	}
	if err := decodeOver(branch(d.keys, "treatments"), &policy.Treatments); err != nil {
		return nil, err
	}
	if err := policy.addBundles(d); err != nil {
		return nil, err
	}
	return policy, policy.checkRuleNames()
}

func (d *document) catalogue() (*clinical.Catalogue, error) {
	catalogue, err := clinical.BuiltIn.WithMeasures(d.Measures)
	if err != nil {
		return nil, problem.Within("measures", err)
	}
	for _, measure := range slices.Sorted(maps.Keys(d.Measures)) {
		if clinical.BuiltIn.Table(clinical.ScoreName(measure)) != nil {
			return nil, problem.Invalid("measures."+string(measure), "a score has this name already")
		}
	}
	if err := terminology.CheckCodes(catalogue); err != nil {
		return nil, problem.Within("measures", err)
	}
	if err := notation.CheckNames(catalogue); err != nil {
		return nil, problem.Within("measures", err)
	}
	catalogue, err = catalogue.ShownIn(d.DisplayUnits)
	if err != nil {
		return nil, problem.Within("display_units", err)
	}
	catalogue, err = catalogue.WithScores(d.Scores)
	return catalogue, problem.Within("scores", err)
}

// primaries are the scores that are named as the primary one anywhere.
func (d *document) primaries() []clinical.ScoreName {
	names := []clinical.ScoreName{d.Hospital.Primary}
	for _, site := range d.Sites {
		names = append(names, site.Choices.Primary)
	}
	for _, ward := range d.Wards {
		names = append(names, ward.Choices.Primary)
	}
	return names
}

func (p *Policy) addBundles(d *document) (err error) {
	p.Bundles, err = overBuiltInBundles(branch(d.keys, "bundles"))
	if err != nil {
		return err
	}
	if err := p.Bundles.Prepare(care.Known{Catalogue: p.Catalogue(), IsRule: p.Rules.IsKnown}); err != nil {
		return problem.Within("bundles", err)
	}
	if err := decodeOver(branch(d.keys, "sepsis_bundles"), &p.SepsisBundles); err != nil {
		return err
	}
	return problem.Within("sepsis_bundles", p.prepareSepsisBundles())
}
