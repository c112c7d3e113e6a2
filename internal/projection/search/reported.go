package search

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/projection/search/searchdb"
)

// addReported reads from Postgres how a page's readings were reported, which serves an index of any format and adds to none.
func (f Finder) addReported(ctx context.Context, documents []Document) error {
	var query searchdb.ReportedValuesParams
	for _, document := range documents {
		if document.Kind == Reading {
			query.EncounterIds = append(query.EncounterIds, document.EncounterID)
			query.Times = append(query.Times, document.At)
			query.Ids = append(query.Ids, document.ID)
		}
	}
	if len(query.Ids) == 0 {
		return nil
	}
	rows, err := searchdb.New(f.DB).ReportedValues(ctx, query)
	if err != nil {
		return fmt.Errorf("read how the readings found were reported: %w", err)
	}
	reported := map[uuid.UUID]searchdb.ReportedValuesRow{}
	for _, row := range rows {
		reported[row.ID] = row
	}
	for i := range documents {
		d := &documents[i]
		if d.Kind != Reading {
			continue
		}
		d.ReportedValue = reported[d.ID].ReportedValue
		d.ReportedUnit = reported[d.ID].ReportedUnit
		reading := clinical.Reading{Measure: d.Measure, Value: *d.Value, Comparator: d.Comparator, ReportedValue: d.ReportedValue, ReportedUnit: d.ReportedUnit}
		d.Display = reading.Display()
	}
	return nil
}
