package wards

import (
	"slices"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Places are some sites and wards, by any of their names. The directory must have been read for all.
type Places struct {
	known        Directory
	sites, wards []string
}

// Places takes names as people wrote them. One that means nothing covers nothing.
func (d Directory) Places(sites, wards []string) Places { return Places{d, sites, wards} }

// Has reports whether a ward is one of the wards, or at one of the sites.
func (p Places) Has(ward string) bool {
	if clinical.TidyWard(ward) == "" {
		return false
	}
	name := clinical.KeyOfWard(p.known.Name(ward))
	if slices.ContainsFunc(p.wards, func(own string) bool { return clinical.KeyOfWard(p.known.Name(own)) == name }) {
		return true
	}
	site := p.known.Site(ward)
	return site != "" && slices.ContainsFunc(p.sites, func(own string) bool { return p.known.isSameSite(own, site) })
}

// Spellings are all under which Postgres can have the wards, in order. They are never nil.
func (p Places) Spellings() []string {
	spellings := []string{}
	for _, listed := range p.known.hospital.Wards {
		if p.Has(listed.Name) {
			spellings = append(spellings, listed.Name)
		}
	}
	for _, rows := range p.known.seen {
		for _, row := range rows {
			if p.Has(row.Name) {
				spellings = append(spellings, row.Spellings...)
			}
		}
	}
	slices.Sort(spellings)
	return slices.Compact(spellings)
}

// Unknown are the names that cover no ward which the policy lists or a feed has sent.
func (p Places) Unknown() (names []string) {
	for _, site := range p.sites {
		if len(p.known.Places([]string{site}, nil).Spellings()) == 0 {
			names = append(names, site)
		}
	}
	for _, ward := range p.wards {
		if p.known.hospital.Ward(ward) == nil && len(p.known.rowsOf(p.known.Name(ward))) == 0 {
			names = append(names, ward)
		}
	}
	return names
}
