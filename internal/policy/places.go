package policy

import (
	"maps"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/problem"
)

const (
	mostPlaces       = 500
	longestPlaceName = 60
)

// hospitalsAlone are the keys of paging in which no site or ward can differ.
var hospitalsAlone = []string{"operator_steps", "give_up_after", "backstop_after", "link_lifetime", "wards"}

// addPlaces gives the rules of the wards that do not go by the hospital's.
func (p *Policy) addPlaces(d *document, layers layering) (map[clinical.WardKey]*rules.Policy, error) {
	err := firstMistake(
		problem.Within("sites", checkPlaces(d.Sites)),
		problem.Within("wards", checkPlaces(d.Wards)),
		problem.Within("paging.wards", checkPlaces(d.Hospital.Local.Paging.Wards)),
	)
	if err != nil {
		return nil, err
	}
	siteRules := map[*Site]*rules.Policy{}
	for _, name := range slices.Sorted(maps.Keys(d.Sites)) {
		site, keys := &Site{Name: strings.TrimSpace(name)}, branch(d.keys, "sites", name)
		site.Local, err = layers.overAtPlace(p.Local, d.Sites[name], keys)
		if err != nil {
			return nil, problem.Within("sites."+name, err)
		}
		p.Sites = append(p.Sites, site)
		if changesRules(keys) {
			siteRules[site] = &site.Rules
		}
	}
	wardRules := map[clinical.WardKey]*rules.Policy{}
	for _, name := range slices.Sorted(maps.Keys(d.Wards)) {
		keys := branch(d.keys, "wards", name)
		ward, err := p.addWard(name, d.Wards[name], keys, layers)
		if err != nil {
			return nil, problem.Within("wards."+name, err)
		}
		if changesRules(keys) {
			wardRules[clinical.KeyOfWard(name)] = &ward.Rules
		} else if siteRules[ward.Site] != nil {
			wardRules[clinical.KeyOfWard(name)] = siteRules[ward.Site]
		}
	}
	return wardRules, p.addWardPaging(d, layers)
}

// changesRules counts what pages and the intervals too, so that a transfer has the new ward judge how the patient stands.
func changesRules(keys tree) bool {
	return keys["rules"] != nil || keys["primary"] != nil || keys["alerts"] != nil || keys["rounds"] != nil
}

func (p *Policy) addWard(name string, own wardChoices, keys tree, layers layering) (ward *Ward, err error) {
	ward = &Ward{Name: strings.TrimSpace(name), Site: p.Site(own.Site), Local: p.Local}
	if ward.Site != nil {
		ward.Local = ward.Site.Local
	} else if own.Site != "" {
		return nil, problem.Invalid("site", "there is no site %.40q under sites", own.Site)
	}
	ward.Local, err = layers.overAtPlace(ward.Local, own.Choices, keys)
	if err != nil {
		return nil, err
	}
	p.Wards = append(p.Wards, ward)
	p.byKey[clinical.KeyOfWard(name)] = ward
	return ward, nil
}

// Site is nil if the policy does not name it. Case and spacing do not matter.
func (p *Policy) Site(name string) *Site {
	for _, site := range p.Sites {
		if clinical.KeyOfWard(site.Name) == clinical.KeyOfWard(name) {
			return site
		}
	}
	return nil
}

// addWardPaging reads paging.wards.NAME as wards.NAME.paging.
func (p *Policy) addWardPaging(d *document, layers layering) error {
	written := d.Hospital.Local.Paging.Wards
	for _, name := range slices.Sorted(maps.Keys(written)) {
		field := "paging.wards." + name
		ward := p.Ward(name)
		if ward == nil {
			ward = &Ward{Name: strings.TrimSpace(name), Local: p.Local}
			p.Wards = append(p.Wards, ward)
			p.byKey[clinical.KeyOfWard(name)] = ward
		}
		for other := range d.Wards {
			if p.Ward(other) == ward && branch(d.keys, "wards", other, "paging") != nil {
				return problem.Invalid(field, "the ward's paging is also under wards.%s; give it in one place", other)
			}
		}
		keys := branch(d.keys, "paging", "wards", name)
		if err := checkPlacePaging(keys); err != nil {
			return problem.Within(field, err)
		}
		paging, err := layers.pagingOver(ward.Paging, written[name], keys)
		if err != nil {
			return problem.Within(field, err)
		}
		ward.Paging = paging
	}
	slices.SortFunc(p.Wards, func(a, b *Ward) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

func (l layering) overAtPlace(inherited Local, own choices, keys tree) (Local, error) {
	if err := checkPlacePaging(branch(keys, "paging")); err != nil {
		return inherited, problem.Within("paging", err)
	}
	return l.over(inherited, own, keys)
}

func checkPlacePaging(keys tree) error {
	for _, key := range hospitalsAlone {
		if _, isGiven := keys[key]; isGiven {
			return problem.Invalid(key, "this is the same for the whole hospital; give it at the top")
		}
	}
	return nil
}

func checkPlaces[Choices any](places map[string]Choices) error {
	if len(places) > mostPlaces {
		return problem.Invalid("", "there can be at most %d", mostPlaces)
	}
	seen := map[clinical.WardKey]string{}
	for _, name := range slices.Sorted(maps.Keys(places)) {
		key := clinical.KeyOfWard(name)
		if other, isRepeat := seen[key]; isRepeat {
			return problem.Invalid(name, "it is listed twice, also as %q; case and spacing do not tell names apart", other)
		}
		seen[key] = name
		if err := firstMistake(problem.Require(name, name), clinical.CheckLine(name, name, longestPlaceName)); err != nil {
			return err
		}
	}
	return nil
}
