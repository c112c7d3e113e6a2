package paging

import (
	"context"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// DeleteSubjects deletes the calls and pages about subjects. It comes before their episodes are deleted.
func DeleteSubjects(ctx context.Context, tx *postgres.Tx, subjectIDs []uuid.UUID) error {
	return pagingdb.New(tx).DeleteCallsOfSubjects(ctx, subjectIDs)
}
