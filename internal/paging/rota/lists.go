package rota

import (
	"context"
	"fmt"

	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/platform/wards"
)

// Shifts have today's names for their wards.
func (r Rota) Shifts(ctx context.Context, db postgres.Querier, query pagingdb.ListShiftsParams) ([]models.RotaShift, error) {
	known, err := wards.ReadAll(ctx, db, r.Policy.Current())
	if err != nil {
		return nil, err
	}
	rows, err := pagingdb.New(db).ListShifts(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("read the rota's shifts: %w", err)
	}
	for i, row := range rows {
		rows[i].Ward = known.Name(row.Ward)
	}
	return rows, nil
}

// Overrides have today's names for their wards.
func (r Rota) Overrides(ctx context.Context, db postgres.Querier, query pagingdb.ListOverridesParams) ([]models.RotaOverride, error) {
	known, err := wards.ReadAll(ctx, db, r.Policy.Current())
	if err != nil {
		return nil, err
	}
	rows, err := pagingdb.New(db).ListOverrides(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("read the rota's overrides: %w", err)
	}
	for i, row := range rows {
		rows[i].Ward = known.Name(row.Ward)
	}
	return rows, nil
}
