package bundles

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/google/uuid"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/monitor/bundles/bundlesdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// definitions are by their JSON. Many bundles share a few, and each batch of readings reads its stays' bundles.
var definitions, _ = lru.New[string, *care.Definition](128) // it fails only for a size below 1

func definitionOf(stored []byte) (*care.Definition, error) {
	key := string(stored)
	if known, found := definitions.Get(key); found {
		return known, nil
	}
	var definition care.Definition
	if err := json.Unmarshal(stored, &definition); err != nil {
		return nil, err
	}
	definitions.Add(key, &definition)
	return &definition, nil
}

// FromRows gives stored bundles, each with the definition that it began with.
func FromRows(rows ...models.SepsisBundle) ([]care.Bundle, error) {
	all := make([]care.Bundle, len(rows))
	for i, row := range rows {
		definition, err := definitionOf(row.Definition)
		if err != nil {
			return nil, fmt.Errorf("read the definition of bundle %s: %w", row.ID, err)
		}
		all[i] = care.Bundle{
			ID: row.ID, EncounterID: row.EncounterID, Ward: row.Ward, Protocol: row.Protocol, Status: row.Status, TimeZero: row.TimeZero,
			Elements: row.Elements, OutOfOrder: row.OutOfOrder, ScreenID: row.ScreenID, ObservationID: row.ObservationID, Version: row.Version,
			OpenedAt: row.OpenedAt, OpenedBy: row.OpenedBy, EndedAt: row.EndedAt, EndedBy: row.EndedBy, EndReason: row.EndReason,
		}
		all[i].Define(definition)
	}
	return all, nil
}

func save(ctx context.Context, tx *postgres.Tx, b *care.Bundle) error {
	definition, err := json.Marshal(b.Definition)
	if err != nil {
		return err
	}
	return bundlesdb.New(tx).SaveBundle(ctx, bundlesdb.SaveBundleParams{
		ID: b.ID, EncounterID: b.EncounterID, Ward: b.Ward, Protocol: b.Protocol, Status: b.Status, TimeZero: b.TimeZero,
		Elements: b.Elements, OutOfOrder: b.OutOfOrder, ScreenID: b.ScreenID, ObservationID: b.ObservationID, Version: b.Version,
		OpenedAt: b.OpenedAt, OpenedBy: b.OpenedBy, EndedAt: b.EndedAt, EndedBy: b.EndedBy, EndReason: b.EndReason,
		BundleGroup: b.Group, Definition: definition,
	})
}

// Get reads one bundle. The caller audits what it shows.
func Get(ctx context.Context, db postgres.Querier, id uuid.UUID) (care.Bundle, error) {
	row, err := bundlesdb.New(db).GetBundle(ctx, id)
	if postgres.IsNoRows(err) {
		return care.Bundle{}, problem.NotFound("there is no bundle %s", id)
	}
	if err != nil {
		return care.Bundle{}, fmt.Errorf("read bundle %s: %w", id, err)
	}
	found, err := FromRows(row)
	if err != nil {
		return care.Bundle{}, err
	}
	return found[0], nil
}

// OfStay is a stay's latest bundle of each group.
type OfStay []*care.Bundle

// In is nil if the stay has had no bundle of the group.
func (latest OfStay) In(group care.Group) *care.Bundle {
	for _, bundle := range latest {
		if bundle.Group == group {
			return bundle
		}
	}
	return nil
}

// Latest serves any number of encounters with one query. The caller audits what it shows.
func Latest(ctx context.Context, db postgres.Querier, encounterIDs ...uuid.UUID) (map[uuid.UUID]OfStay, error) {
	rows, err := bundlesdb.New(db).LatestBundles(ctx, encounterIDs)
	if err != nil {
		return nil, fmt.Errorf("read the latest bundles: %w", err)
	}
	all, err := FromRows(rows...)
	if err != nil {
		return nil, err
	}
	latest := make(map[uuid.UUID]OfStay, len(all))
	for i, bundle := range all {
		latest[bundle.EncounterID] = append(latest[bundle.EncounterID], &all[i])
	}
	return latest, nil
}

// AllOpen gives every bundle that is open, for those who keep their deadlines.
func AllOpen(ctx context.Context, db postgres.Querier) ([]care.Bundle, error) {
	rows, err := bundlesdb.New(db).OpenBundles(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the open bundles: %w", err)
	}
	return FromRows(rows...)
}
