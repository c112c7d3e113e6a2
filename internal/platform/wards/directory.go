// Package wards gives each ward one name, however a feed or a person writes it. The policy's names come first.
// Any other ward keeps the spelling in which it was first seen.
package wards

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/platform/wards/wardsdb"
	"github.com/vigil-health/vigil/internal/policy"
)

// Directory answers for the names that it was read for.
type Directory struct {
	hospital *policy.Policy
	// seen has every stem that was read, each with its oldest ward first.
	seen map[stem][]models.Ward
}

// stem is what the wards of one name at several sites have in common.
type stem string

func stemOf(name string) stem {
	bare, _, _ := strings.Cut(string(clinical.KeyOfWard(name)), "(")
	return stem(bare)
}

// Read reads what is known of some names.
func Read(ctx context.Context, db postgres.Querier, hospital *policy.Policy, names ...string) (Directory, error) {
	d := Directory{hospital: hospital, seen: map[stem][]models.Ward{}}
	var stems []string
	for _, name := range names {
		for _, related := range stemsOf(hospital, name) {
			d.seen[related] = nil
			stems = append(stems, string(related))
		}
	}
	if len(stems) == 0 {
		return d, nil
	}
	rows, err := wardsdb.New(db).WardsOfStems(ctx, stems)
	if err != nil {
		return d, fmt.Errorf("read the wards: %w", err)
	}
	d.add(rows)
	return d, nil
}

// ReadAll answers for any name.
func ReadAll(ctx context.Context, db postgres.Querier, hospital *policy.Policy) (Directory, error) {
	d := Directory{hospital: hospital, seen: map[stem][]models.Ward{}}
	rows, err := wardsdb.New(db).AllWards(ctx)
	if err != nil {
		return d, fmt.Errorf("read the wards: %w", err)
	}
	d.add(rows)
	return d, nil
}

func (d Directory) add(rows []models.Ward) {
	for _, row := range rows {
		d.seen[stemOf(row.Name)] = append(d.seen[stemOf(row.Name)], row)
	}
}

// stemsOf covers every name that the same ward can have.
func stemsOf(hospital *policy.Policy, name string) []stem {
	if clinical.TidyWard(name) == "" {
		return nil
	}
	stems := []stem{stemOf(name)}
	bare, _ := clinical.SplitWard(name)
	for _, listed := range []*policy.Ward{hospital.Ward(name), hospital.Ward(bare)} {
		if listed == nil {
			continue
		}
		for _, other := range listed.Names() {
			if !slices.Contains(stems, stemOf(other)) {
				stems = append(stems, stemOf(other))
			}
		}
	}
	return stems
}

func (d Directory) related(name string) (rows []models.Ward) {
	for _, related := range stemsOf(d.hospital, name) {
		rows = append(rows, d.seen[related]...)
	}
	return rows
}

// stored is the row with a name's own key, or else zero.
func (d Directory) stored(name string) models.Ward {
	for _, row := range d.seen[stemOf(name)] {
		if row.Key == string(clinical.KeyOfWard(name)) {
			return row
		}
	}
	return models.Ward{}
}

// rowsOf are those that the policy takes for the same ward.
func (d Directory) rowsOf(name string) []models.Ward {
	return slices.DeleteFunc(d.related(name), func(row models.Ward) bool { return !d.hospital.IsSameWard(name, row.Name) })
}

// Name is a ward's one name. One that has never been seen is only tidied.
func (d Directory) Name(written string) string {
	if listed := d.hospital.Ward(written); listed != nil && !listed.OnlyPaged {
		return listed.Name
	}
	if bare, site := clinical.SplitWard(written); site != "" && d.isSameSite(d.feedSite(bare), site) {
		return d.Name(bare)
	}
	if rows := d.rowsOf(written); len(rows) > 0 {
		return rows[0].Name
	}
	return clinical.TidyWard(written)
}

// nameAt leaves a bare name to one site: the policy's for it, or else the first that was seen with it.
func (d Directory) nameAt(ward, site string) string {
	if site == "" {
		return d.Name(ward)
	}
	atSite := clinical.WardOfSite(ward, site)
	if d.hospital.Ward(atSite) != nil || len(d.rowsOf(atSite)) > 0 {
		return d.Name(atSite)
	}
	name := d.Name(ward)
	if d.canBeAt(name, site) {
		return name
	}
	listed := d.hospital.Ward(ward)
	if listed != nil && listed.Site != nil && clinical.KeyOfWard(name) != clinical.KeyOfWard(ward) {
		name = ward // another site's other names say nothing of this one's
	}
	return d.Name(clinical.WardOfSite(name, d.siteName(site)))
}

// canBeAt allows that feeds call a listed site by a code which the policy lacks.
func (d Directory) canBeAt(name, site string) bool {
	listed := d.hospital.Ward(name)
	if listed != nil && listed.Site != nil && d.hospital.Site(site) != nil {
		return listed.Site == d.hospital.Site(site)
	}
	first := d.feedSite(name)
	return first == "" || d.isSameSite(first, site)
}

func (d Directory) feedSite(name string) string {
	for _, row := range d.rowsOf(name) {
		if row.FeedSite != "" && !isAtAnotherSite(d.hospital, row) {
			return row.FeedSite
		}
	}
	return ""
}

// isAtAnotherSite is true if the policy has a ward at one of its sites, and feeds have had it at another.
func isAtAnotherSite(hospital *policy.Policy, row models.Ward) bool {
	listed := hospital.Ward(row.Name)
	sent := hospital.Site(row.FeedSite)
	return listed != nil && listed.Site != nil && sent != nil && sent != listed.Site
}

func (d Directory) siteName(site string) string {
	if listed := d.hospital.Site(site); listed != nil {
		return listed.Name
	}
	return strings.ToUpper(site)
}

func (d Directory) isSameSite(a, b string) bool {
	return clinical.KeyOfWard(d.siteName(a)) == clinical.KeyOfWard(d.siteName(b))
}

// Site names a ward's site, or is empty if nobody has.
func (d Directory) Site(ward string) string {
	name := d.Name(ward)
	if listed := d.hospital.Ward(name); listed != nil && listed.Site != nil {
		return listed.Site.Name
	}
	if _, ending := clinical.SplitWard(name); d.hospital.Site(ending) != nil {
		return d.siteName(ending)
	}
	return d.siteName(d.feedSite(name))
}

// Split gives a ward's name within its site, and the site as its feed writes it.
func (d Directory) Split(written string) (ward, site string) {
	ward = d.Name(written)
	site = cmp.Or(d.feedSite(ward), d.Site(ward))
	if bare, ending := clinical.SplitWard(ward); ending != "" && (d.isSameSite(ending, site) || d.hospital.Site(ending) != nil) {
		ward = bare
	}
	return ward, site
}
