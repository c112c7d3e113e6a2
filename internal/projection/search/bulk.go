package search

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/google/uuid"
)

const bulkSize = 4000

// Write stores documents, except where the index has a version as new. They must stand for facts that Postgres has
// already committed: then a rebuild that began before this call gets a copy, and one that begins later reads them there.
func (s *Server) Write(ctx context.Context, documents []Versioned) error {
	if len(documents) == 0 {
		return nil
	}
	indexOf, err := s.prepared(ctx)
	if err != nil {
		return err
	}
	return s.bulk(ctx, documents, func(kind Kind) []string {
		if indexOf[s.nextAlias(kind)] == "" {
			return []string{s.alias(kind)}
		}
		return []string{s.alias(kind), s.nextAlias(kind)}
	})
}

type bulkAction struct {
	Index bulkTarget `json:"index"`
}

type bulkTarget struct {
	Alias       string    `json:"_index"`
	ID          uuid.UUID `json:"_id"`
	Version     int64     `json:"version"`
	VersionType string    `json:"version_type"`
}

type bulkReply struct {
	Items []struct{ Index refusal }
}

func (s *Server) bulk(ctx context.Context, documents []Versioned, aliases func(Kind) []string) error {
	for chunk := range slices.Chunk(withoutCanary(documents), bulkSize) {
		var content bytes.Buffer
		var sent []uuid.UUID
		lines := json.NewEncoder(&content)
		for _, document := range chunk {
			encoded, err := json.Marshal(sourceOf(document.Document))
			if err != nil {
				return fmt.Errorf("%s %s cannot be written as JSON", document.Kind, document.ID)
			}
			for _, alias := range aliases(document.Kind) {
				action := bulkAction{bulkTarget{Alias: alias, ID: document.ID, Version: document.Version, VersionType: "external"}}
				if err := lines.Encode(action); err != nil {
					return err
				}
				content.Write(append(encoded, '\n'))
				sent = append(sent, document.ID)
			}
		}
		// Without RequireAlias, a write that a rebuild overtook would create an index with guessed mappings.
		reply, err := call[bulkReply](ctx, s, esapi.BulkRequest{
			Body: &content, RequireAlias: new(true), FilterPath: []string{"items.*.status", "items.*.error.type", "error.type"},
		})
		if err != nil {
			return err
		}
		if len(reply.Items) != len(sent) {
			return fmt.Errorf("%w: it answered for %d of %d documents", ErrUnavailable, len(reply.Items), len(sent))
		}
		for i, item := range reply.Items {
			// A conflict means that the index has this version already, or a newer one.
			if result := item.Index; result.Status/100 != 2 && result.Status != http.StatusConflict {
				return fmt.Errorf("the search server answered %w for document %s", result, sent[i])
			}
		}
	}
	return nil
}
