package search

import (
	"context"
	"slices"

	"github.com/vigil-health/vigil/internal/platform/wards"
)

const wardFacet Facet = "ward"

// nameWards gives today's names, since a document keeps the one that its ward had then.
func (f Finder) nameWards(ctx context.Context, found *Found) error {
	var names []string
	for _, document := range found.Documents {
		names = append(names, document.Ward)
	}
	for _, counted := range found.Facets[wardFacet] {
		names = append(names, counted.Value)
	}
	known, err := wards.Read(ctx, f.DB, f.Policy.Current(), names...)
	if err != nil {
		return err
	}
	for i, document := range found.Documents {
		found.Documents[i].Ward = known.Name(document.Ward)
	}
	if len(found.Facets[wardFacet]) == 0 {
		return nil
	}
	totals := map[string]int64{}
	for _, counted := range found.Facets[wardFacet] {
		totals[known.Name(counted.Value)] += counted.Count
	}
	var merged []FacetCount
	for name, count := range totals {
		merged = append(merged, FacetCount{Value: name, Count: count})
	}
	slices.SortFunc(merged, commonestFirst)
	found.Facets[wardFacet] = merged
	return nil
}
