package wards

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/platform/wards/wardsdb"
	"github.com/vigil-health/vigil/internal/policy"
)

// Register gives the name under which to store a stay's ward, and remembers one that is new. The site may be empty. No ward gives no name.
func Register(ctx context.Context, tx *postgres.Tx, hospital *policy.Policy, ward, site string) (string, error) {
	ward = clinical.TidyWard(ward)
	site = clinical.TidyWard(site)
	return register(ctx, tx, hospital, ward, func(known Directory) models.Ward {
		name := known.spelling(known.nameAt(ward, site), ward, site)
		row := known.stored(name)
		row.Name = name
		row.Spellings = including(row.Spellings, name)
		if site != "" && !known.isSameSite(site, row.FeedSite) {
			row.FeedSite = site
		}
		return row
	}, clinical.WardOfSite(ward, site))
}

// RegisterForRota is Register for a ward that may have had no stay yet, and leaves its spelling to the first.
func RegisterForRota(ctx context.Context, tx *postgres.Tx, hospital *policy.Policy, ward string) (string, error) {
	return register(ctx, tx, hospital, ward, func(known Directory) models.Ward {
		name := known.Name(ward)
		row := known.stored(name)
		row.Name = name
		if !slices.Contains(row.Spellings, name) {
			row.Replaced = including(row.Replaced, name)
		}
		return row
	})
}

// register decides again if another transaction has just changed the ward, which may then have another spelling or be another site's.
func register(
	ctx context.Context, tx *postgres.Tx, hospital *policy.Policy, ward string, decide func(Directory) models.Ward, related ...string,
) (string, error) {
	if clinical.TidyWard(ward) == "" {
		return "", nil
	}
	names := append([]string{ward}, related...)
	for {
		known, err := Read(ctx, tx, hospital, names...)
		if err != nil {
			return "", err
		}
		row := decide(known)
		if _, wasRead := known.seen[stemOf(row.Name)]; !wasRead {
			names = append(names, row.Name)
			continue
		}
		isSaved, err := save(ctx, tx, known.stored(row.Name), row)
		if isSaved || err != nil {
			return row.Name, err
		}
	}
}

// spelling lets a ward's first stay spell it, unless the policy does.
func (d Directory) spelling(name, ward, site string) string {
	listed := d.hospital.Ward(name)
	if len(d.stored(name).Spellings) > 0 || listed != nil && !listed.OnlyPaged {
		return name
	}
	for _, written := range []string{ward, clinical.WardOfSite(d.Name(ward), d.siteName(site))} {
		if clinical.KeyOfWard(written) == clinical.KeyOfWard(name) {
			return written
		}
	}
	return name
}

func including(names []string, name string) []string {
	if slices.Contains(names, name) {
		return names
	}
	return append(slices.Clone(names), name)
}

func save(ctx context.Context, tx *postgres.Tx, was, row models.Ward) (bool, error) {
	if reflect.DeepEqual(was, row) {
		return true, nil
	}
	saved, err := wardsdb.New(tx).SaveWard(ctx, wardsdb.SaveWardParams{
		Key: string(clinical.KeyOfWard(row.Name)), Name: row.Name, FeedSite: row.FeedSite, Spellings: row.Spellings, Replaced: row.Replaced,
		FirstSeenAt: tx.Now, WasName: was.Name, WasFeedSite: was.FeedSite, WasSpellings: was.Spellings, WasReplaced: was.Replaced,
	})
	if err != nil {
		return false, fmt.Errorf("store a ward: %w", err)
	}
	return saved > 0, nil
}
