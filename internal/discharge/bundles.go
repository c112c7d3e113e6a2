package discharge

import (
	"slices"

	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/monitor/bundles"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

func (c *Content) addBundles(rows []models.SepsisBundle) error {
	all, err := bundles.FromRows(rows...)
	if err != nil {
		return err
	}
	c.Bundles = []care.Bundle{}
	for _, bundle := range all {
		if bundle.IsSepsis() {
			c.Bundles = append(c.Bundles, bundle)
		} else {
			c.OtherBundles = append(c.OtherBundles, bundle)
		}
	}
	return nil
}

// AllBundles has those for sepsis first.
func (c Content) AllBundles() []care.Bundle { return slices.Concat(c.Bundles, c.OtherBundles) }

// BundlesHeading is the title of their section.
func (c Content) BundlesHeading() string {
	if len(c.OtherBundles) == 0 {
		return "Sepsis bundles"
	}
	return "Care bundles"
}
