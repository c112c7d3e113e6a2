package search

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Position is a result's place in the order: best match first, then newest first, then by id.
type Position struct {
	Score  float64
	Millis int64
	ID     uuid.UUID
}

func (p Position) compare(other Position) int {
	return cmp.Or(cmp.Compare(other.Score, p.Score), cmp.Compare(other.Millis, p.Millis), bytes.Compare(p.ID[:], other.ID[:]))
}

// beforeItsGroups precedes every group that can hold a later result. No id ends in these zeros, since each has a version.
func (p Position) beforeItsGroups() Position {
	clear(p.ID[sharedIDBytes:])
	return p
}

type hit struct {
	Score  float64 `json:"_score"`
	Source source  `json:"_source"`
}

func (h *hit) positionOf(id uuid.UUID) Position {
	return Position{Score: h.Score, Millis: h.Source.At.UnixMilli(), ID: id}
}

type result struct {
	Position
	document Document
}

// resultPage turns hits into a page of results. The server puts a group where its first reading belongs, and
// the others can belong after later hits. So a result's place is certain once the hits have passed it.
type resultPage struct {
	query    Query
	measures []clinical.Measure
	// batch is how many hits to ask for.
	batch int

	// results are in order. Those up to reached are certain, and all are once there are no more hits.
	results   []result
	reached   *Position
	exhausted bool
}

func newResultPage(query Query) *resultPage {
	// Spare hits make a second request rare.
	const spareHits, smallSet = 10, 4
	page := &resultPage{query: query, measures: query.wantedMeasures(), batch: query.Size + spareHits}
	if len(page.measures) == 0 && slices.Equal(query.Kinds, []Kind{Reading}) {
		page.batch = query.Size/smallSet + spareHits
	}
	if query.After != nil {
		page.reached = new(query.After.beforeItsGroups())
	}
	return page
}

func (p *resultPage) request() object {
	// Without text this is the index's own order, so the server need not sort.
	order := []object{{"at": "desc"}, {"id": "asc"}}
	if p.query.ranked() {
		order = slices.Insert(order, 0, object{"_score": "desc"})
	}
	request := object{"query": p.query.clauses(), "sort": order, "size": p.batch, "track_total_hits": false}
	if p.reached != nil {
		// A group and its first reading, once that has ended, have one place. A prefix of the id fetches both again.
		id := p.reached.ID.String()
		place := []any{p.reached.Score, p.reached.Millis, id[:len(id)-1]}
		request["search_after"] = place[len(place)-len(order):]
	}
	return request
}

// take needs the answer to the latest request.
func (p *resultPage) take(hits []hit) {
	const largestBatch = 2000
	for i := range hits {
		h := &hits[i]
		p.reached = new(h.positionOf(h.Source.ID))
		for _, document := range h.Source.documents() {
			found := result{Position: h.positionOf(document.ID), document: document}
			if p.wants(found) {
				p.results = append(p.results, found)
			}
		}
	}
	slices.SortFunc(p.results, func(a, b result) int { return a.compare(b.Position) })
	// A hit can come twice, and a reading that has just ended can be both in its group and on its own.
	p.results = slices.CompactFunc(p.results, func(a, b result) bool { return a.Position == b.Position })
	p.exhausted = len(hits) < p.batch
	p.batch = min(4*p.batch, largestBatch)
}

func (p *resultPage) wants(found result) bool {
	if after := p.query.After; after != nil && found.compare(*after) <= 0 {
		return false
	}
	if found.document.Kind != Reading || len(p.measures) == 0 {
		return true
	}
	return slices.Contains(p.measures, found.document.Measure)
}

// isComplete needs one result more than the page holds, which shows that another follows.
func (p *resultPage) isComplete() bool {
	size := p.query.Size
	return p.exhausted || len(p.results) > size && p.results[size].compare(*p.reached) <= 0
}

func (p *resultPage) documents() (documents []Document, next *Position) {
	shown := p.results[:min(len(p.results), p.query.Size)]
	documents = make([]Document, len(shown))
	for i := range shown {
		documents[i] = shown[i].document
	}
	if len(shown) < len(p.results) {
		next = &shown[len(shown)-1].Position
	}
	return documents, next
}
