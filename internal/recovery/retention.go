package recovery

import (
	"context"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/recovery/recoverydb"
)

// DeleteStay deletes the cases about a stay, with their records.
func DeleteStay(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID) error {
	return recoverydb.New(tx).DeleteCasesOfStay(ctx, encounterID)
}

// EraseCases deletes the cases that belong to no stay, and whose record, corrections or reasons are about an erased patient.
func EraseCases(ctx context.Context, db postgres.Querier, isTheirs func(text []byte) bool) error {
	query := recoverydb.CasesWithoutStayParams{RowLimit: 100}
	for {
		cases, err := recoverydb.New(db).CasesWithoutStay(ctx, query)
		if err != nil || len(cases) == 0 {
			return err
		}
		var theirs []uuid.UUID
		for _, found := range cases {
			if isTheirs(found.Text) {
				theirs = append(theirs, found.ID)
			}
			query.After = found.Number
		}
		if err := recoverydb.New(db).DeleteCases(ctx, theirs); err != nil {
			return err
		}
	}
}
