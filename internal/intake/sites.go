package intake

import (
	"context"
	"fmt"
	"strings"

	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// WardAt names a site's ward. The bare name is for the first site that was seen with it, so a hospital with one site never sees another.
func WardAt(ctx context.Context, tx *postgres.Tx, ward, site string) (string, error) {
	if ward == "" || site == "" {
		return ward, nil
	}
	site = strings.ToUpper(site)
	if err := intakedb.New(tx.Later).AddWardSite(ctx, intakedb.AddWardSiteParams{Ward: ward, Site: site}); err != nil {
		return "", fmt.Errorf("store a ward's site: %w", err)
	}
	first, err := intakedb.New(tx).SiteOfWard(ctx, ward)
	if err != nil {
		return "", fmt.Errorf("read a ward's site: %w", err)
	}
	if first == site {
		return ward, nil
	}
	return fmt.Sprintf("%s (%s)", ward, site), nil
}
