package search

import (
	"cmp"
	"slices"
)

const (
	// mostValues is how many values of a facet are given.
	mostValues = 200
	// mostBuckets is how many are asked for, since the server ranks them by documents and a document can be several results.
	mostBuckets = 1000

	measureFacet Facet = "measure"
)

// FacetCount is how many results have one value.
type FacetCount struct {
	Value string `json:"value"`
	Count int64  `json:"count"`
}

// tally is the server's count of some documents, and its answer to weighing.
type tally struct {
	Key       string                   `json:"key"`
	Documents int64                    `json:"doc_count"`
	Summed    *struct{ Value float64 } `json:"summed"`
	ByMeasure *buckets                 `json:"by_measure"`
}

type buckets struct{ Buckets []tally }

func (t tally) results() (count int64) {
	switch {
	case t.Summed != nil:
		return int64(t.Summed.Value)
	case t.ByMeasure != nil:
		for _, measure := range t.ByMeasure.Buckets {
			count += measure.Documents
		}
		return count
	default:
		return t.Documents
	}
}

// counts is the answer to aggregations.
type counts struct {
	tally
	Facets map[Facet]buckets `json:",inline"`
}

// aggregations count the results, and those of each facet.
func (q Query) aggregations() object {
	aggregations := q.weighing()
	for _, facet := range q.Facets {
		if facet == measureFacet {
			aggregations[string(facet)] = q.byMeasure()
		} else {
			aggregations[string(facet)] = object{"terms": object{"field": facet, "size": mostBuckets}, "aggs": q.weighing()}
		}
	}
	return aggregations
}

// weighing finds how many results some matching documents hold. It is empty when each holds one.
func (q Query) weighing() object {
	switch measures := q.wantedMeasures(); {
	case len(measures) > 1:
		return object{"by_measure": q.byMeasure()}
	case len(measures) == 1, q.ranked(), !q.includes(Reading):
		return object{}
	default:
		return object{"summed": object{"sum": object{"field": "count", "missing": 1}}}
	}
}

func (q Query) byMeasure() object {
	terms := object{"field": measureFacet, "size": mostBuckets}
	if measures := q.wantedMeasures(); len(measures) > 0 {
		terms["include"] = measures
	}
	return object{"terms": terms}
}

func (b buckets) commonest() []FacetCount {
	values := []FacetCount{}
	for _, bucket := range b.Buckets {
		if count := bucket.results(); count > 0 {
			values = append(values, FacetCount{Value: bucket.Key, Count: count})
		}
	}
	slices.SortFunc(values, commonestFirst)
	return values[:min(len(values), mostValues)]
}

func commonestFirst(a, b FacetCount) int {
	return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Value, b.Value))
}
