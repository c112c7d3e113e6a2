package wards

import (
	"context"
	"fmt"
	"slices"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/wards/wardsdb"
	"github.com/vigil-health/vigil/internal/policy"
)

// Register gives the name under which to store a ward, and remembers one that is new. The site may be empty. No ward gives no name.
func Register(ctx context.Context, tx *postgres.Tx, hospital *policy.Policy, ward, site string) (string, error) {
	ward = clinical.TidyWard(ward)
	site = clinical.TidyWard(site)
	if ward == "" {
		return "", nil
	}
	names := []string{ward, clinical.WardOfSite(ward, site)}
	for {
		known, err := Read(ctx, tx, hospital, names...)
		if err != nil {
			return "", err
		}
		name := known.nameAt(ward, site)
		if _, wasRead := known.seen[stemOf(name)]; !wasRead {
			names = append(names, name)
			continue
		}
		isSaved, err := known.save(ctx, tx, name, site)
		if isSaved || err != nil {
			return name, err
		}
	}
}

// save is false if another transaction has just changed the ward, which may then have another spelling or be another site's.
func (d Directory) save(ctx context.Context, tx *postgres.Tx, name, site string) (bool, error) {
	was := d.stored(name)
	row := wardsdb.SaveWardParams{
		Key: string(clinical.KeyOfWard(name)), Name: name, FeedSite: was.FeedSite, Spellings: was.Spellings, FirstSeenAt: tx.Now, WasName: was.Name, WasFeedSite: was.FeedSite,
	}
	if site != "" && !d.isSameSite(site, was.FeedSite) {
		row.FeedSite = site
	}
	if row.Name == was.Name && row.FeedSite == was.FeedSite {
		return true, nil
	}
	if !slices.Contains(row.Spellings, name) {
		row.Spellings = append(row.Spellings, name)
	}
	saved, err := wardsdb.New(tx).SaveWard(ctx, row)
	if err != nil {
		return false, fmt.Errorf("store a ward: %w", err)
	}
	return saved > 0, nil
}
