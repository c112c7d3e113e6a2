package wards

import (
	"context"
	"fmt"
	"slices"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/platform/wards/wardsdb"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/problem"
)

// CheckSites refuses a policy that gives one site a name under which another site has patients, since it would make one ward of two.
func CheckSites(ctx context.Context, db postgres.Querier, inForce, next *policy.Policy) error {
	census, err := wardsdb.New(db).PatientsByWard(ctx)
	if err != nil {
		return fmt.Errorf("count each ward's patients: %w", err)
	}
	known, err := ReadAll(ctx, db, next)
	if err != nil {
		return err
	}
	for _, occupied := range census {
		was := inForce.Ward(occupied.Ward)
		row := known.stored(occupied.Ward)
		if was != nil && was.Site != nil || !known.isAnotherSites(row) {
			continue
		}
		listed := next.Ward(row.Name)
		return problem.Invalid("wards."+listed.Name, "the patients now on %q were sent from %s; name the ward at %s %q",
			row.Name, known.siteName(row.FeedSite), listed.Site.Name, clinical.WardOfSite(row.Name, listed.Site.Name))
	}
	return nil
}

// isAnotherSites takes a code that the policy lacks for another site's, once feeds have sent the ward's own site as well.
func (d Directory) isAnotherSites(row models.Ward) bool {
	listed := d.hospital.Ward(row.Name)
	if listed == nil || listed.Site == nil || row.FeedSite == "" {
		return false
	}
	if d.hospital.Site(row.FeedSite) != nil {
		return isAtAnotherSite(d.hospital, row)
	}
	return slices.ContainsFunc(d.rowsOf(row.Name), func(other models.Ward) bool { return d.hospital.Site(other.FeedSite) == listed.Site })
}
