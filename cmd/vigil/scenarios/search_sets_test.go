package scenarios_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/projection/search"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

// randomCharts changes a few synthetic patients' charts through intake.
type randomCharts struct {
	*scoringtest.Hospital
	t       *testing.T
	random  *rand.Rand
	stays   []scoringtest.Stay
	current []uuid.UUID
}

func newRandomCharts(t *testing.T, seed uint64) *randomCharts {
	charts := &randomCharts{Hospital: scoringtest.Open(t), t: t, random: rand.New(rand.NewPCG(seed, 2))}
	charts.Start = chartsStart
	for _, ward := range []string{"4B", "4B", "7A"} {
		charts.stays = append(charts.stays, charts.Admit(ward))
	}
	return charts
}

// Among these are codes, bounds, implausible values, zero and numbers below it.
var chartedValues = [][]string{
	{"heart_rate", "/min", "0", "8", "64", "64.5", "128", "130", "-3", "-20", "refused"},
	{"respiratory_rate", "/min", "9", "16", "32"},
	{"spo2", "%", "88", "97", "100", "not_measurable"},
	{"temperature", "Cel", "36.6", "37", "37.05", "99"},
	{"lactate", "mmol/L", "0", "0.25", "4", "<0.5", ">20"},
	{"urine_output", "mL", "0", "30", "1024"},
	{"urine_output_24h", "mL", "0", "1500"},
	{"acvpu", "", "A", "V"},
	{"on_oxygen", "", "true", "false"},
	{"gcs_eye", "", "3", "4"},
}

// someTime is one of few, so that sets share them. Some differ by less than the index can tell.
func (c *randomCharts) someTime() time.Time {
	return chartsStart.Add(time.Duration(c.random.IntN(5))*time.Hour + time.Duration(c.random.IntN(2))*time.Microsecond)
}

func (c *randomCharts) record(stay scoringtest.Stay, readings []clinical.RawReading) (ids []uuid.UUID) {
	c.Do(func(tx *postgres.Tx) error {
		submission := intake.Submission{EncounterID: stay.ID, Readings: readings, Backfill: true}
		outcomes, err := c.Intake.Record(c.t.Context(), tx, scoringtest.Physician, submission)
		for _, outcome := range outcomes {
			if !outcome.Duplicate {
				ids = append(ids, outcome.Reading.ID)
			}
		}
		return err
	})
	c.current = append(c.current, ids...)
	return ids
}

func (c *randomCharts) recordSome(stay scoringtest.Stay) {
	at := c.someTime()
	readings := make([]clinical.RawReading, 1+c.random.IntN(12))
	for i := range readings {
		choice := chartedValues[c.random.IntN(len(chartedValues))]
		values := choice[2:]
		readings[i] = clinical.RawReading{Measure: choice[0], Unit: choice[1], Value: values[c.random.IntN(len(values))], At: at}
	}
	c.record(stay, readings)
}

// end withdraws a reading or amends it, perhaps to another time.
func (c *randomCharts) end(id uuid.UUID) {
	c.current = slices.DeleteFunc(c.current, func(other uuid.UUID) bool { return other == id })
	if c.random.IntN(2) == 0 {
		c.stays[0].Withdraw(id)
		return
	}
	c.Do(func(tx *postgres.Tx) error {
		raw := clinical.RawReading{Value: "refused", At: c.someTime()}
		replacement, err := c.Intake.Amend(c.t.Context(), tx, scoringtest.Physician, id, raw, "mistyped")
		c.current = append(c.current, replacement.ID)
		return err
	})
}

// change makes so many changes, and gives the events about readings since it was last called.
func (c *randomCharts) change(count int) []events.Set {
	for range count {
		stay := c.stays[c.random.IntN(len(c.stays))]
		switch choice := c.random.IntN(10); {
		case choice < 5 || len(c.current) == 0:
			c.recordSome(stay)
		case choice < 9:
			c.end(c.current[c.random.IntN(len(c.current))])
		default:
			c.Do(func(tx *postgres.Tx) error {
				return c.Intake.Transfer(c.t.Context(), tx, scoringtest.Physician, stay.ID, fmt.Sprint("W", c.random.IntN(3)), "", time.Time{})
			})
		}
	}
	rows, err := c.DB.Query(c.t.Context(), "DELETE FROM outbox WHERE topic = $1 RETURNING convert_from(value, 'UTF8')::json", events.ObservationRecorded)
	require.NoError(c.t, err)
	sets, err := pgx.CollectRows(rows, pgx.RowTo[events.Set])
	require.NoError(c.t, err)
	return sets
}

func (x *modelledIndex) rebuild(ctx context.Context, meanwhile func()) {
	progress := func(int64, int64) { meanwhile() }
	require.NoError(x.t, search.Rebuild{Server: x.server, DB: x.db, Progress: progress}.Run(ctx))
}

func TestSearchAgreesWithAModelWhateverTheOrderOfEvents(t *testing.T) {
	t.Parallel()
	const seed = 1
	charts := newRandomCharts(t, seed)
	index := newModelledIndex(t, charts.DB, seed)
	history := charts.change(80)
	index.deliver(history)
	index.agrees(40)

	later := charts.change(40)
	index.deliver(later)
	index.deliver(history)
	index.agrees(20)

	live := index.documents()
	index.rebuild(t.Context(), func() {})
	index.agrees(20)
	assert.Equal(t, live, index.documents())

	index.rebuild(t.Context(), func() { index.deliver(charts.change(8)) })
	index.deliver(slices.Concat(history, later))
	index.agrees(10)
}

func TestSearchHoldsASetAsOneDocumentUntilItsReadingsEnd(t *testing.T) {
	t.Parallel()
	charts := newRandomCharts(t, 2)
	index := newModelledIndex(t, charts.DB, 2)
	var set []clinical.RawReading
	for _, choice := range chartedValues {
		set = append(set, clinical.RawReading{Measure: choice[0], Unit: choice[1], Value: choice[3], At: chartsStart})
	}
	ids := charts.record(charts.stays[0], set)
	recorded := charts.change(0)
	index.deliver(recorded)
	assert.Equal(t, 1, index.documents())

	for _, id := range ids {
		charts.stays[0].Withdraw(id)
	}
	index.deliver(charts.change(0))
	index.deliver(recorded)
	index.agrees(5)

	// These are more than a page of a rebuild, which therefore ends inside one of them.
	for minute := range 9 {
		largest := make([]clinical.RawReading, intake.MaxSet-minute)
		for i := range largest {
			choice := chartedValues[i%3]
			largest[i] = clinical.RawReading{Measure: choice[0], Value: fmt.Sprintf("30.%03d", i), At: chartsStart.Add(time.Duration(minute) * time.Minute)}
		}
		ids = charts.record(charts.stays[1], largest)
	}
	charts.end(ids[250])
	index.deliver(charts.change(0))
	index.agrees(0)
	index.rebuild(t.Context(), func() {})
	index.agrees(0)
}

// Requests that ran together have given their readings ids in turn.
func TestSearchPagesThroughSetsWhoseIDsInterleave(t *testing.T) {
	t.Parallel()
	index := newModelledIndex(t, testenv.Database(t), 3)
	sets := make([]events.Set, 30)
	for i := range sets {
		sets[i] = events.Set{Header: events.NewHeader(events.ObservationRecorded, uuid.New(), 2, chartsStart), Ward: "4B"}
	}
	for place, turn := range index.random.Perm(4 * len(sets)) {
		set := &sets[turn/4]
		set.Observations = append(set.Observations, events.Observation{
			ID:      uuid.MustParse(fmt.Sprintf("019b0000-%04x-7000-8000-000000000000", 4*place)),
			Measure: clinical.Measure(chartedValues[turn%4][0]), Value: clinical.Value{Number: clinical.Number("30")},
			EffectiveAt: chartsStart, Status: clinical.Current,
		})
	}
	index.deliver(sets)
	index.agrees(0)
	readings := []search.Kind{search.Reading}
	index.agreesOn(search.Query{Kinds: readings}, 7)
	index.agreesOn(search.Query{Kinds: readings, Text: "spo2"}, 1)
}

func TestSearchPagesThroughSetsWhoseFirstReadingsHaveEnded(t *testing.T) {
	t.Parallel()
	charts := newRandomCharts(t, 4)
	index := newModelledIndex(t, charts.DB, 4)
	for minute := range 30 {
		var set []clinical.RawReading
		for _, choice := range chartedValues[:2] {
			set = append(set, clinical.RawReading{Measure: choice[0], Unit: choice[1], Value: choice[3], At: chartsStart.Add(time.Duration(minute) * time.Minute)})
		}
		charts.stays[0].Withdraw(charts.record(charts.stays[0], set)[0])
	}
	index.deliver(charts.change(0))
	index.agrees(0)
	for _, size := range []int{13, 14, 20, 21} {
		index.agreesOn(search.Query{Kinds: []search.Kind{search.Reading}, Statuses: []search.Status{"current", "withdrawn"}}, size)
	}
}

// writeUngrouped makes the indices as the first release did, with a document for each reading.
func (x *modelledIndex) writeUngrouped(sets []events.Set) {
	if testenv.OnElasticsearch() {
		x.t.Skip("the minimal Elasticsearch lacks the analysers of the first release's indices")
	}
	definition, err := os.ReadFile("testdata/ungrouped_index.json")
	require.NoError(x.t, err)
	for _, kind := range search.Kinds {
		x.call("PUT", string(kind)+"-0", string(definition))
		x.call("PUT", fmt.Sprintf("%s-0/_alias/%s%[1]s", kind, x.prefix), `{"is_write_index": true}`)
	}
	for _, set := range sets {
		x.model.apply(set)
	}
	var bulk strings.Builder
	for id, reading := range x.model {
		fmt.Fprintf(&bulk, `{"index": {"_id": "%s", "version": %d, "version_type": "external"}}`+"\n", id, reading.Version)
		reading.ReportedValue, reading.ReportedUnit, reading.Display = "", "", ""
		require.NoError(x.t, json.NewEncoder(&bulk).Encode(reading.Document))
	}
	x.call("POST", "reading/_bulk", bulk.String())
}

func TestLongSearchAnswersFromAnUngroupedIndexUntilItIsUpgraded(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	charts := newRandomCharts(t, 4)
	index := newModelledIndex(t, charts.DB, 4)
	history := charts.change(50)
	index.writeUngrouped(history)
	index.agrees(15)

	index.deliver(charts.change(30))
	index.deliver(history)
	index.agrees(15)
	require.Equal(t, len(index.model), index.documents())

	upgraded := make(chan error, 1)
	go func() { upgraded <- search.Upgrade(t.Context(), index.server, charts.DB) }()
	// A write that the swap overtakes is refused, and the consumer loop offers it again.
	for len(upgraded) == 0 {
		sets := slices.Concat(charts.change(2), history[:10])
		for _, set := range sets {
			index.model.apply(set)
		}
		testenv.Eventually(t, func() error {
			_, err := index.handler.Handle(t.Context(), recordsOf(t, sets))
			return err
		})
	}
	require.NoError(t, <-upgraded)
	index.deliver(history)
	index.agrees(15)
	assert.Less(t, index.documents(), len(index.model))

	inUse := index.call("GET", "reading/_alias", "")
	require.NoError(t, search.Upgrade(t.Context(), index.server, charts.DB))
	assert.Equal(t, inUse, index.call("GET", "reading/_alias", ""), "a current index is left alone")
}

func TestLongReindexTakesOverFromAnUpgrade(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	charts := newRandomCharts(t, 5)
	index := newModelledIndex(t, charts.DB, 5)
	index.writeUngrouped(charts.change(5))
	// This keeps the upgrade from its first page until the reindex is waiting.
	blocker, err := charts.DB.Begin(t.Context())
	require.NoError(t, err)
	_, err = blocker.Exec(t.Context(), "LOCK sepsis_bundles")
	require.NoError(t, err)
	awaitLocks := func(want int) {
		testenv.Eventually(t, func() error {
			const query = "SELECT count(*) FROM pg_locks l JOIN pg_database d ON d.oid = l.database WHERE d.datname = current_database() AND locktype = 'advisory'"
			var held int
			require.NoError(t, charts.DB.QueryRow(t.Context(), query).Scan(&held))
			return testenv.Unless(held == want, "%d locks are held", held)
		})
	}
	results := make(chan error, 2)
	go func() { results <- search.Upgrade(t.Context(), index.server, charts.DB) }()
	awaitLocks(1)
	go func() {
		results <- search.Rebuild{Server: index.server, DB: charts.DB, Progress: func(int64, int64) {}}.Run(t.Context())
	}()
	awaitLocks(2)
	require.NoError(t, blocker.Rollback(t.Context()))
	require.NoError(t, <-results)
	require.NoError(t, <-results)

	var finished int
	require.NoError(t, charts.DB.QueryRow(t.Context(), "SELECT count(*) FROM audit_entries WHERE action = 'search.reindex'").Scan(&finished))
	assert.Equal(t, 1, finished)
	index.agrees(0)
}

func TestLongVigilUpgradesAnUngroupedIndexByItself(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	index := newModelledIndex(t, nil, 6)
	index.writeUngrouped([]events.Set{{Header: events.Header{Seq: 1}, Observations: []events.Observation{{ID: uuid.New(), EffectiveAt: chartsStart}}}})
	ward := searchWard{wardtest.Start(t, wardtest.With(wardtest.Settings{"SEARCH": testenv.Search(t), "SEARCH_PREFIX": index.prefix}))}
	ward.Admit("4B-1").Record(wardtest.Pulse(61), wardtest.SpO2(97))
	testenv.Eventually(t, func() error {
		old := wardtest.Fetch(t, "GET", testenv.Search(t)+"/"+index.prefix+"reading-0", "")
		return testenv.Unless(old.Status == http.StatusNotFound, "the old index is still there")
	})
	ward.finds("kind=reading", "heart_rate 61", "spo2 97")
	assert.Equal(t, 1, index.documents())
}

// The names are made up.
func TestLongNamesAreFoundBeforeAndAfterAnUpgrade(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	index := newModelledIndex(t, nil, 7)
	index.writeUngrouped([]events.Set{{Header: events.Header{Seq: 1}, Observations: []events.Observation{{ID: uuid.New(), EffectiveAt: chartsStart}}}})
	// With no consumers, nothing upgrades the indices until it is told to.
	ward := searchWard{wardtest.Start(t, wardtest.With(wardtest.Settings{"SEARCH": testenv.Search(t), "SEARCH_PREFIX": index.prefix, "ROLES": "api"}))}
	const name = "Łukasz Müller-Lindqvist"
	patient := ward.admit("4B-1", name, "SYNTHETIC-004121").Patient
	documents, err := search.OfPatients(t.Context(), ward.DB, []uuid.UUID{patient.ID})
	require.NoError(t, err)
	require.NoError(t, index.server.Write(t.Context(), search.Changes{Documents: documents}))
	check := func() {
		for _, text := range []string{"łukasz MÜLLER", "lukasz", "lindq", "qvist", "Lindqvsit", "0041", "4121"} {
			ward.finds(typed(text), name)
		}
	}
	check()
	require.NoError(t, search.Upgrade(t.Context(), index.server, ward.DB))
	assert.Contains(t, index.call("GET", "patient/_alias", ""), "-format-3")
	check()
}
