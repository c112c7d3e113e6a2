package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/problem"
)

const mostOtherNames = 10

// Names has the site's own first.
func (s *Site) Names() []string { return append([]string{s.Name}, s.Also...) }

// Names has the ward's own first.
func (w *Ward) Names() []string { return append([]string{w.Name}, w.Also...) }

// Site is nil if the policy does not name it. Any of its names will do, in any case and spacing.
func (p *Policy) Site(name string) *Site { return p.sitesByKey[clinical.KeyOfWard(name)] }

// IsSameWard reports whether two names are one ward's, as far as the policy says.
func (p *Policy) IsSameWard(a, b string) bool {
	if a == b {
		return true
	}
	if listed := p.Ward(a); listed != nil {
		return listed == p.Ward(b)
	}
	return p.keyOfUnlisted(a) == p.keyOfUnlisted(b)
}

func (p *Policy) keyOfUnlisted(name string) clinical.WardKey {
	ward, ending := clinical.SplitWard(name)
	if site := p.Site(ending); site != nil {
		name = clinical.WardOfSite(ward, site.Name)
	}
	return clinical.KeyOfWard(name)
}

// ZoneAt gives the clocks of a ward as a feed names it, with its site or without.
func (p *Policy) ZoneAt(ward, site string) *time.Location {
	if listed := p.Ward(clinical.WardOfSite(ward, site)); listed != nil {
		return listed.TimeZone.Location
	}
	if listed := p.Site(site); listed != nil {
		return listed.TimeZone.Location
	}
	return p.For(ward).TimeZone.Location
}

func otherNames(written []string) (names []string, err error) {
	if len(written) > mostOtherNames {
		return nil, problem.Invalid("also", "there can be at most %d other names", mostOtherNames)
	}
	for i, name := range written {
		field := fmt.Sprintf("also[%d]", i)
		if err := firstMistake(problem.Require(field, clinical.TidyWard(name)), clinical.CheckLine(field, name, longestPlaceName)); err != nil {
			return nil, err
		}
		names = append(names, clinical.TidyWard(name))
	}
	return names, nil
}

func (p *Policy) indexSites() error {
	p.sitesByKey = map[clinical.WardKey]*Site{}
	for _, site := range p.Sites {
		p.sitesByKey[clinical.KeyOfWard(site.Name)] = site
	}
	for _, site := range p.Sites {
		for _, name := range site.Also {
			if other := p.Site(name); other != nil && other != site {
				return problem.Invalid("sites."+site.Name+".also", "%q is already a name of the site %s", name, other.Name)
			}
			p.sitesByKey[clinical.KeyOfWard(name)] = site
		}
	}
	return nil
}

// indexWards lets each ward be found by any of its names, alone or with any of its site's.
func (p *Policy) indexWards() error {
	p.byKey = map[clinical.WardKey]*Ward{}
	for _, ward := range p.Wards {
		p.byKey[clinical.KeyOfWard(ward.Name)] = ward
	}
	for _, ward := range p.Wards {
		for _, name := range p.namesWithSite(ward) {
			if other := p.Ward(name); other != nil && other != ward {
				return problem.Invalid("wards."+ward.Name, "%q would mean both this ward and %s", name, other.Name)
			}
			p.byKey[clinical.KeyOfWard(name)] = ward
		}
	}
	return p.indexOtherNames()
}

func (p *Policy) namesWithSite(ward *Ward) (names []string) {
	if ward.Site == nil {
		return nil
	}
	for _, name := range ward.Names() {
		if bare, ending := clinical.SplitWard(name); p.Site(ending) == ward.Site {
			name = bare
		}
		for _, site := range ward.Site.Names() {
			names = append(names, clinical.WardOfSite(name, site))
		}
	}
	return names
}

// indexOtherNames lets wards of different sites share a name. Alone, it then means the ward whose own it is, or neither.
func (p *Policy) indexOtherNames() error {
	claimants := map[clinical.WardKey][]*Ward{}
	for key, ward := range p.byKey {
		claimants[key] = []*Ward{ward}
	}
	for _, ward := range p.Wards {
		for _, name := range ward.Also {
			key := clinical.KeyOfWard(name)
			if slices.Contains(claimants[key], ward) {
				continue
			}
			for _, other := range claimants[key] {
				if ward.Site == nil || other.Site == nil {
					return problem.Invalid("wards."+ward.Name+".also", "%q is already a name of %s; only wards of different sites can share one", name, other.Name)
				}
			}
			claimants[key] = append(claimants[key], ward)
		}
	}
	for key, wards := range claimants {
		if len(wards) == 1 {
			p.byKey[key] = wards[0]
		}
	}
	return nil
}
