package search

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/wards"
	"github.com/vigil-health/vigil/internal/problem"
)

// findTimeout is as long as a person will wait to hear that search is down.
const findTimeout = 5 * time.Second

// Finder answers searches, and audits them. Its Server is nil where there is no search.
type Finder struct {
	Server *Server
	DB     *postgres.DB
	Policy *policies.Live
}

// Found is a page of documents. Its counts are of every page.
type Found struct {
	Documents []Document
	// Next is the After of the next page; nil on the last.
	Next   *Position
	Total  int64
	Facets map[Facet][]FacetCount
}

// Find records a read of each encounter that it returns. The caller has checked the principal's role.
func (f Finder) Find(ctx context.Context, by auth.Principal, query Query) (Found, error) {
	if err := query.check(); err != nil {
		return Found{}, err
	}
	if f.Server == nil {
		return Found{}, problem.Unavailable("search is unavailable: this Vigil was started without --search")
	}
	ward, err := wards.Find(ctx, f.DB, f.Policy.Current(), query.Ward)
	if err != nil {
		return Found{}, err
	}
	query.spellings = ward.Spellings()
	query.stays, err = f.staysInReach(ctx)
	if err != nil {
		return Found{}, err
	}
	found, err := f.Server.find(ctx, query)
	if errors.Is(err, ErrUnavailable) {
		slog.Warn("a search failed", "error", err)
		return Found{}, problem.Unavailable("search is unavailable, because its server is down or still starting; scores and pages do not depend on it")
	}
	if err != nil {
		return Found{}, err
	}
	if err := f.nameWards(ctx, &found); err != nil {
		return Found{}, err
	}
	if err := f.addReported(ctx, found.Documents); err != nil {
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

type searchReply struct {
	Hits struct {
		Total struct{ Value int64 }
		Hits  []hit
	}
	Aggregations counts
}

func (s *Server) find(ctx context.Context, query Query) (Found, error) {
	var aliases []string
	for _, kind := range Kinds {
		if query.includes(kind) {
			aliases = append(aliases, s.alias(kind))
		}
	}
	// A search of no index in particular would be one of the whole cluster.
	if len(aliases) == 0 {
		return Found{}, problem.Invalid("kind", "the kinds are %v", Kinds)
	}
	ctx, cancel := context.WithTimeout(ctx, findTimeout)
	defer cancel()

	page := newResultPage(query)
	request := page.request()
	request["track_total_hits"] = true
	request["aggs"] = query.aggregations()
	first, err := s.search(ctx, aliases, request)
	if err != nil {
		return Found{}, err
	}
	page.take(first.Hits.Hits)
	for !page.isComplete() {
		more, err := s.search(ctx, aliases, page.request())
		if err != nil {
			return Found{}, err
		}
		page.take(more.Hits.Hits)
	}

	counted := first.Aggregations
	counted.Documents = first.Hits.Total.Value
	found := Found{Total: counted.results(), Facets: map[Facet][]FacetCount{}}
	found.Documents, found.Next = page.documents()
	for facet, values := range counted.Facets {
		found.Facets[facet] = values.commonest()
	}
	return found, nil
}

func (s *Server) search(ctx context.Context, aliases []string, request object) (searchReply, error) {
	// Part of an answer would pass for the whole of it.
	return call[searchReply](ctx, s, esapi.SearchRequest{Index: aliases, Body: body(request), AllowPartialSearchResults: new(false)})
}
