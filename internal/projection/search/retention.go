package search

import (
	"context"
	"fmt"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// Removed are stays that Postgres no longer has.
type Removed struct {
	Stays, Patients []uuid.UUID
	// Others are documents that go with the stays, and may not name them.
	Others []uuid.UUID
}

// Delete deletes the documents of removed stays, from indices that are being rebuilt too.
func (s *Server) Delete(ctx context.Context, database *postgres.DB, removed Removed) error {
	// A patient's document names one stay. Those who have another are moved to it, and so are not deleted.
	remaining, err := OfPatients(ctx, database, removed.Patients)
	if err != nil {
		return err
	}
	if err := s.Write(ctx, Changes{Documents: remaining}); err != nil {
		return err
	}
	var indices []string
	for _, kind := range Kinds {
		indices = append(indices, s.alias(kind), s.nextAlias(kind))
	}
	if _, err := call[nothing](ctx, s, esapi.IndicesRefreshRequest{Index: indices, IgnoreUnavailable: new(true)}); err != nil {
		return fmt.Errorf("refresh the indices: %w", err)
	}
	matches := []object{{"terms": object{"encounter_id": removed.Stays}}}
	if len(removed.Others) > 0 {
		matches = append(matches, object{"ids": object{"values": removed.Others}})
	}
	// In parts, so that each request ends within its timeout. A conflict fails the request, and the caller tries again.
	const documentsAtOnce = 5000
	for {
		reply, err := call[struct{ Total int }](ctx, s, esapi.DeleteByQueryRequest{
			Index: indices, IgnoreUnavailable: new(true), Refresh: new(true),
			Body: body(object{"max_docs": documentsAtOnce, "query": object{"bool": object{"should": matches}}}),
		})
		if err != nil {
			return fmt.Errorf("delete documents: %w", err)
		}
		if reply.Total == 0 {
			return nil
		}
	}
}
