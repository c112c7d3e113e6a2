package scenarios_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	indexer "github.com/vigil-health/vigil/consumers/search"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/projection/search"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

// searchModel is search at its plainest: the latest state of each reading, which every query looks through.
type searchModel map[uuid.UUID]search.Versioned

func (m searchModel) apply(event events.Set) {
	for _, o := range event.Observations {
		reading := search.Document{
			Kind: search.Reading, ID: o.ID, EncounterID: event.EncounterID, Ward: event.Ward, At: o.EffectiveAt, Status: search.Status(o.Status),
			Measure: o.Measure, Value: &o.Value, Comparator: o.Comparator, Unit: o.Unit, Flag: o.Flag, Replaces: o.Replaces,
			ReportedValue: o.ReportedValue, ReportedUnit: o.ReportedUnit,
		}
		charted := clinical.Reading{Measure: o.Measure, Value: o.Value, Comparator: o.Comparator, ReportedValue: o.ReportedValue, ReportedUnit: o.ReportedUnit}
		reading.Display = charted.Display()
		if o.Value.IsNumber() {
			reading.Number = new(o.Value.Number.InexactFloat64())
		}
		if event.Seq > m[o.ID].Version {
			m[o.ID] = search.Versioned{Document: reading, Version: event.Seq}
		}
	}
}

func (m searchModel) find(query search.Query) []search.Document {
	found := []search.Document{}
	for _, reading := range m {
		if satisfies(reading.Document, query) {
			found = append(found, reading.Document)
		}
	}
	slices.SortFunc(found, func(a, b search.Document) int {
		return cmp.Or(cmp.Compare(b.At.UnixMilli(), a.At.UnixMilli()), bytes.Compare(a.ID[:], b.ID[:]))
	})
	return found
}

func satisfies(d search.Document, q search.Query) bool {
	statuses := q.Statuses
	if len(statuses) == 0 {
		statuses = []search.Status{"current"}
	}
	conditions := []bool{
		slices.Contains(statuses, d.Status),
		q.Text == "" || strings.ReplaceAll(q.Text, " ", "_") == string(d.Measure),
		len(q.Measures) == 0 || slices.Contains(q.Measures, d.Measure),
		q.Ward == "" || q.Ward == d.Ward,
		q.EncounterID == uuid.Nil || q.EncounterID == d.EncounterID,
		q.From.IsZero() || d.At.UnixMilli() >= q.From.UnixMilli(),
		q.To.IsZero() || d.At.UnixMilli() < q.To.UnixMilli(),
		q.Min == nil || d.Number != nil && *d.Number >= *q.Min,
		q.Max == nil || d.Number != nil && *d.Number <= *q.Max,
	}
	return !slices.Contains(conditions, false)
}

func countFacets(found []search.Document, facets []search.Facet) map[search.Facet][]search.FacetCount {
	counted := map[search.Facet][]search.FacetCount{}
	for _, facet := range facets {
		counts := map[string]int64{}
		for _, d := range found {
			fields := map[search.Facet]string{"kind": string(d.Kind), "ward": d.Ward, "status": string(d.Status), "measure": string(d.Measure)}
			counts[fields[facet]]++
		}
		delete(counts, "")
		counted[facet] = []search.FacetCount{}
		for _, value := range slices.Sorted(maps.Keys(counts)) {
			counted[facet] = append(counted[facet], search.FacetCount{Value: value, Count: counts[value]})
		}
		slices.SortStableFunc(counted[facet], func(a, b search.FacetCount) int { return cmp.Compare(b.Count, a.Count) })
	}
	return counted
}

// randomQuery takes its values from readings, so that they fall on the edges of its ranges.
func randomQuery(random *rand.Rand, readings []search.Document) search.Query {
	some := func() search.Document { return readings[random.IntN(len(readings))] }
	sometimes := func() bool { return random.IntN(4) == 0 }
	example := some()
	query := search.Query{Kinds: []search.Kind{search.Reading}}
	switch random.IntN(5) {
	case 0:
		query.Measures = []clinical.Measure{example.Measure}
		query.Min = example.Number
	case 1:
		query.Measures = []clinical.Measure{example.Measure}
		query.Max = example.Number
		if sometimes() {
			query.Min = query.Max
		}
	case 2:
		query.Measures = []clinical.Measure{example.Measure, some().Measure, some().Measure}
	}
	if sometimes() {
		query.Text = strings.ReplaceAll(string(some().Measure), "_", " ")
	}
	if sometimes() {
		query.Ward = example.Ward
	}
	if sometimes() {
		query.EncounterID = example.EncounterID
	}
	if sometimes() {
		query.From = example.At
	}
	if to := some().At; sometimes() && to.After(query.From) {
		query.To = to
	}
	for _, status := range everyStatus {
		if sometimes() {
			query.Statuses = append(query.Statuses, status)
		}
	}
	for _, facet := range []search.Facet{"kind", "ward", "status", "measure", "rule"} {
		if random.IntN(2) == 0 {
			query.Facets = append(query.Facets, facet)
		}
	}
	return query
}

var everyStatus = []search.Status{"current", "amended", "withdrawn"}

// modelledIndex is indices of their own, with a model of what they have been sent.
type modelledIndex struct {
	t       testing.TB
	random  *rand.Rand
	prefix  string
	server  *search.Server
	db      *postgres.DB
	handler consume.Handler
	model   searchModel
}

func newModelledIndex(t testing.TB, database *postgres.DB, seed uint64) *modelledIndex {
	prefix := testenv.UniqueName() + "-"
	server, err := search.Open(testenv.Search(t), prefix)
	require.NoError(t, err)
	return &modelledIndex{
		t: t, random: rand.New(rand.NewPCG(seed, 1)), prefix: prefix, server: server, db: database,
		handler: indexer.Group(server, database).Handler, model: searchModel{},
	}
}

// call takes a path that follows the prefix.
func (x *modelledIndex) call(method, path, body string) string {
	x.t.Helper()
	response := wardtest.Fetch(x.t, method, testenv.Search(x.t)+"/"+x.prefix+path, body)
	require.Equal(x.t, http.StatusOK, response.Status, response.Body)
	return response.Body
}

// documents is how many the server holds for the readings.
func (x *modelledIndex) documents() int {
	x.call("POST", "reading/_refresh", "")
	var reply struct{ Count int }
	require.NoError(x.t, json.Unmarshal([]byte(x.call("GET", "reading/_count", "")), &reply))
	return reply.Count
}

func recordsOf(t testing.TB, sets []events.Set) (records []*consume.Record) {
	for _, set := range sets {
		value, err := json.Marshal(set)
		require.NoError(t, err)
		records = append(records, &consume.Record{Message: events.Message{Topic: events.ObservationRecorded, Key: []byte("key"), Value: value}})
	}
	return records
}

// deliver gives the indexer the events in any order, and some of them twice.
func (x *modelledIndex) deliver(sets []events.Set) {
	for _, set := range sets {
		x.model.apply(set)
	}
	records := recordsOf(x.t, sets)
	for range len(sets) / 2 {
		records = append(records, records[x.random.IntN(len(sets))])
	}
	x.random.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
	for batch := range slices.Chunk(records, 1+len(records)/4) {
		_, err := x.handler.Handle(x.t.Context(), batch)
		require.NoError(x.t, err)
	}
}

// agrees compares a search for everything, and so many random ones, with the model.
func (x *modelledIndex) agrees(searches int) {
	x.t.Helper()
	x.call("POST", "reading/_refresh", "")
	everything := search.Query{Kinds: []search.Kind{search.Reading}, Statuses: everyStatus, Facets: []search.Facet{"status", "ward", "measure"}}
	x.agreesOn(everything, 1000)
	readings := x.model.find(everything)
	for range searches {
		query := randomQuery(x.random, readings)
		x.agreesOn(query, 1+len(x.model.find(query))/(1+x.random.IntN(4)))
	}
}

func (x *modelledIndex) agreesOn(query search.Query, pageSize int) {
	x.t.Helper()
	want := x.model.find(query)
	facets := countFacets(want, query.Facets)
	query.Size = pageSize
	for rest := want; ; {
		found, err := search.Finder{Server: x.server, DB: x.db, Policy: policies.NewLive(policy.Default())}.Find(x.t.Context(), auth.Vigil, query)
		require.NoError(x.t, err)
		asked := x.encoded(query)
		page := rest[:min(len(rest), pageSize)]
		rest = rest[len(page):]
		require.Equal(x.t, x.encoded(page), x.encoded(found.Documents), asked)
		require.EqualValues(x.t, len(want), found.Total, asked)
		require.Equal(x.t, facets, found.Facets, asked)
		require.Equal(x.t, len(rest) > 0, found.Next != nil, asked)
		if found.Next == nil {
			return
		}
		query.After = found.Next
	}
}

func (x *modelledIndex) encoded(value any) string {
	text, err := json.MarshalIndent(value, "", " ")
	require.NoError(x.t, err)
	return string(text)
}

// chartsStart is the first clinical time in these tests.
var chartsStart = time.Date(2026, 3, 1, 8, 0, 0, 0, time.UTC)
