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
var hospitalsAlone = []string{"operator_steps", "give_up_after", "backstop_after", "link_lifetime", "next_channel_after", "storm_after", "storm_hold", "wards"}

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
		keys := branch(d.keys, "sites", name)
		site, err := p.addSite(name, d.Sites[name], keys, layers)
		if err != nil {
			return nil, problem.Within("sites."+name, err)
		}
		if changesRules(keys) {
			siteRules[site] = &site.Rules
		}
	}
	if err := p.indexSites(); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(d.Wards)) {
		if _, err := p.addWard(name, d.Wards[name], branch(d.keys, "wards", name), layers); err != nil {
			return nil, problem.Within("wards."+name, err)
		}
	}
	if err := p.addWardPaging(d, layers); err != nil {
		return nil, err
	}
	slices.SortFunc(p.Wards, func(a, b *Ward) int { return strings.Compare(a.Name, b.Name) })
	if err := p.indexWards(); err != nil {
		return nil, err
	}
	wardRules := map[clinical.WardKey]*rules.Policy{}
	for key, ward := range p.byKey {
		if ward.changesRules {
			wardRules[key] = &ward.Rules
		} else if siteRules[ward.Site] != nil {
			wardRules[key] = siteRules[ward.Site]
		}
	}
	return wardRules, nil
}

// changesRules counts what pages and the intervals too, so that a transfer has the new ward judge how the patient stands.
func changesRules(keys tree) bool {
	return keys["rules"] != nil || keys["primary"] != nil || keys["alerts"] != nil || keys["rounds"] != nil
}

func (p *Policy) addSite(name string, own siteChoices, keys tree, layers layering) (site *Site, err error) {
	site = &Site{Name: clinical.TidyWard(name)}
	site.Also, err = otherNames(own.Also)
	if err != nil {
		return nil, err
	}
	site.Local, err = layers.overAtPlace(p.Local, own.Choices, keys)
	if err != nil {
		return nil, err
	}
	p.Sites = append(p.Sites, site)
	return site, nil
}

func (p *Policy) addWard(name string, own wardChoices, keys tree, layers layering) (ward *Ward, err error) {
	ward = &Ward{Name: clinical.TidyWard(name), Local: p.Local, changesRules: changesRules(keys)}
	ward.Also, err = otherNames(own.Also)
	if err != nil {
		return nil, err
	}
	ward.Site, err = p.siteOfWard(name, own.Site)
	if err != nil {
		return nil, err
	}
	if ward.Site != nil {
		ward.Local = ward.Site.Local
	}
	ward.Local, err = layers.overAtPlace(ward.Local, own.Choices, keys)
	if err != nil {
		return nil, err
	}
	p.Wards = append(p.Wards, ward)
	return ward, nil
}

// siteOfWard is the site that is given for a ward, or that its name ends with.
func (p *Policy) siteOfWard(name, given string) (*Site, error) {
	_, ending := clinical.SplitWard(name)
	inName := p.Site(ending)
	site := p.Site(given)
	switch {
	case given == "":
		return inName, nil
	case site == nil:
		return nil, problem.Invalid("site", "there is no site %.40q under sites", given)
	case inName != nil && inName != site:
		return nil, problem.Invalid("site", "the ward's name says that it is at %s", inName.Name)
	default:
		return site, nil
	}
}

// addWardPaging reads paging.wards.NAME as wards.NAME.paging.
func (p *Policy) addWardPaging(d *document, layers layering) error {
	if err := p.indexWards(); err != nil {
		return err
	}
	written := d.Hospital.Local.Paging.Wards
	for _, name := range slices.Sorted(maps.Keys(written)) {
		field := "paging.wards." + name
		ward := p.Ward(name)
		if ward == nil {
			var err error
			ward, err = p.addWard(name, wardChoices{}, nil, layers)
			if err != nil {
				return problem.Within(field, err)
			}
			ward.OnlyPaged = true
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
		if err := firstMistake(problem.Require(name, clinical.TidyWard(name)), clinical.CheckLine(name, name, longestPlaceName)); err != nil {
			return err
		}
	}
	return nil
}
