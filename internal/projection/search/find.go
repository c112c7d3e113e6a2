package search

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
)

// findTimeout is as long as a person will wait to hear that search is down.
const findTimeout = 5 * time.Second

// Finder answers searches, and audits them. Its Server is nil where there is no search.
type Finder struct {
	Server *Server
	DB     *postgres.DB
}

// FacetCount is how many results have one value.
type FacetCount struct {
	Value string `json:"value"`
	Count int64  `json:"count"`
}

// Found is a page of documents. Its counts are of every page.
type Found struct {
	Documents []Document
	// Next is the After of the next page; nil on the last.
	Next   *Position
	Total  int64
	Facets map[Facet][]FacetCount
}

type searchReply struct {
	Hits struct {
		Total struct{ Value int64 }
		Hits  []struct {
			Score  float64 `json:"_score"`
			Source source  `json:"_source"`
		}
	}
	Aggregations map[Facet]struct {
		Buckets []struct {
			Key   string
			Count int64 `json:"doc_count"`
		}
	}
}

// Find records a read of each encounter that it returns. The caller has checked the principal's role.
func (f Finder) Find(ctx context.Context, by auth.Principal, query Query) (Found, error) {
	if err := query.check(); err != nil {
		return Found{}, err
	}
	if f.Server == nil {
		return Found{}, problem.Unavailable("search is unavailable: this Vigil was started without --search")
	}
	found, err := f.Server.find(ctx, query)
	if errors.Is(err, ErrUnavailable) {
		slog.Warn("a search failed", "error", err)
		return Found{}, problem.Unavailable("search is unavailable, because its server is down or still starting; scores and pages do not depend on it")
	}
	if err != nil {
		return Found{}, err
	}
	return found, f.DB.InTx(ctx, func(tx *postgres.Tx) error {
		tx.Audit(ctx, postgres.Entry{By: by, Action: "search.run", Detail: fmt.Sprintf("%d found", found.Total)})
		seen := map[uuid.UUID]bool{uuid.Nil: true}
		for _, hit := range found.Documents {
			if !seen[hit.EncounterID] {
				seen[hit.EncounterID] = true
				tx.Audit(ctx, postgres.Entry{By: by, Action: "search.read", EncounterID: &hit.EncounterID})
			}
		}
		return nil
	})
}

func (s *Server) find(ctx context.Context, query Query) (Found, error) {
	var aliases []string
	for _, kind := range Kinds {
		if len(query.Kinds) == 0 || slices.Contains(query.Kinds, kind) {
			aliases = append(aliases, s.alias(kind))
		}
	}
	// A search of no index in particular would be one of the whole cluster.
	if len(aliases) == 0 {
		return Found{}, problem.Invalid("kind", "the kinds are %v", Kinds)
	}
	ctx, cancel := context.WithTimeout(ctx, findTimeout)
	defer cancel()
	// Part of an answer would pass for the whole of it.
	reply, err := call[searchReply](ctx, s, esapi.SearchRequest{Index: aliases, Body: body(query.request()), AllowPartialSearchResults: new(false)})
	if err != nil {
		return Found{}, err
	}
	found := Found{Documents: []Document{}, Total: reply.Hits.Total.Value, Facets: map[Facet][]FacetCount{}}
	hits := reply.Hits.Hits
	for _, hit := range hits[:min(len(hits), query.Size)] {
		found.Documents = append(found.Documents, hit.Source.document())
		if len(hits) > query.Size {
			found.Next = &Position{Score: hit.Score, Millis: hit.Source.At.UnixMilli(), ID: hit.Source.ID}
		}
	}
	for facet, counted := range reply.Aggregations {
		found.Facets[facet] = make([]FacetCount, len(counted.Buckets))
		for i, bucket := range counted.Buckets {
			found.Facets[facet][i] = FacetCount{Value: bucket.Key, Count: bucket.Count}
		}
	}
	return found, nil
}
