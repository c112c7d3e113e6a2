package fhirapi_test

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// poller asks each time for what has changed since the latest update that it has seen.
type poller struct {
	search      func(string) []searchResult
	query, last string
}

func (p *poller) statuses() (statuses []string) {
	for _, result := range p.search(p.query + "_lastUpdated=gt" + p.last) {
		p.last = max(p.last, result.Meta.LastUpdated)
		statuses = append(statuses, result.Status)
	}
	return statuses
}

func pollers(t *testing.T, hospital *scoringtest.Hospital) (scores, flags *poller) {
	hospital.Start = time.Now().Add(-time.Hour).Truncate(time.Second)
	search := searcher(t, hospital)
	return &poller{search, "Observation?code=news2&_count=2&", "2001"}, &poller{search, "Flag?code=heart_rate_high&_count=2&", "2001"}
}

func TestAPollSeesEachChangeOnce(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	scores, flags := pollers(t, hospital)
	first := hospital.Admit("4B")
	second := hospital.Admit("7A")
	first.Record(charttest.Well + "; 10m heart_rate=80; 20m heart_rate=82")
	mistake := second.Record("50m heart_rate=160")
	assert.Equal(t, []string{"final", "final", "final", "preliminary"}, scores.statuses())
	assert.Equal(t, []string{"active"}, flags.statuses())
	assert.Empty(t, scores.statuses())
	assert.Empty(t, flags.statuses())
	assert.Equal(t, 1, hospital.Count("SELECT count(*) FROM audit_entries WHERE action = 'alert.read' AND encounter_id = $1", second.ID))
	assert.Equal(t, 1, hospital.Count("SELECT count(*) FROM audit_entries WHERE action = 'score.read' AND encounter_id = $1", second.ID))

	first.Record("15m respiratory_rate=22")
	assert.Len(t, scores.statuses(), 2, "the late reading's, and the one that it rescored")

	second.Withdraw(mistake)
	second.Score()
	assert.Equal(t, []string{"entered-in-error"}, scores.statuses())
	assert.Equal(t, []string{"entered-in-error"}, flags.statuses())
	second.Record("50m heart_rate=161")
	assert.Equal(t, []string{"preliminary"}, scores.statuses(), "it has come back")
	assert.Equal(t, []string{"active"}, flags.statuses())
	assert.Len(t, scores.search("Observation?code=news2&_sort=_lastUpdated"), 5)

	second.Readmit()
	assert.Equal(t, []string{"inactive"}, flags.statuses())
}

func TestAPollDoesNotGoPastATransactionThatCommitsLate(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	scores, flags := pollers(t, hospital)
	engines := hospital.Engines()
	thresholds, primary := engines[:1], engines[1:2]
	// Two transactions that brought the same new shape of score would wait for each other.
	hospital.Admit("4B").Record("50m heart_rate=160")
	for poll, scorer := range map[*poller][]*scoring.Engine{flags: thresholds, scores: primary} {
		poll.statuses()
		slow := hospital.Admit("4B")
		quick := hospital.Admit("4B")
		slow.Store("50m heart_rate=160")
		quick.Store("50m heart_rate=160")
		release := stallCommits(t, hospital, slow)
		var stalled sync.WaitGroup
		stalled.Go(func() { slow.ScoreWith(scorer, math.MaxInt64) })
		testenv.Eventually(t, func() error {
			const waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory' AND $1::uuid IS NOT NULL"
			return testenv.Unless(hospital.Count(waiting, slow.ID) > 0, "no commit is waiting")
		})
		quick.ScoreWith(scorer, math.MaxInt64)
		seen := poll.statuses()
		release()
		stalled.Wait()
		assert.Len(t, append(seen, poll.statuses()...), 2, poll.query)
	}
}

// stallCommits stops a stay's scorers at their commit, until it is released.
func stallCommits(t *testing.T, hospital *scoringtest.Hospital, stay scoringtest.Stay) (release func()) {
	_, err := hospital.DB.Exec(t.Context(), fmt.Sprintf(`
		CREATE OR REPLACE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END $$;
		CREATE CONSTRAINT TRIGGER "stall %[1]s" AFTER UPDATE ON scorer_cursors INITIALLY DEFERRED FOR EACH ROW
		WHEN (new.encounter_id = '%[1]s') EXECUTE FUNCTION stall()`, stay.ID))
	require.NoError(t, err)
	holder, err := hospital.DB.Begin(t.Context())
	require.NoError(t, err)
	_, err = holder.Exec(t.Context(), "SET LOCAL idle_in_transaction_session_timeout = 0; SELECT pg_advisory_xact_lock(1)")
	require.NoError(t, err)
	return func() { require.NoError(t, holder.Rollback(t.Context())) }
}

func TestUpdatesAreNarrowedSortedAndPaged(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	search := searcher(t, hospital)
	const sick = charttest.Well + "; 1h heart_rate=160 respiratory_rate=30; 2h heart_rate=70"
	older := hospital.Admit("4B")
	older.Record(sick)
	// It is left as the migration leaves what an earlier release stored.
	_, err := hospital.DB.Exec(t.Context(), `TRUNCATE score_changes; UPDATE scores SET updated_at = now(); UPDATE alert_updates SET updated_at = now();
		INSERT INTO unlisted_scores SELECT now(), encounter_id FROM scores LIMIT 1`)
	require.NoError(t, err)
	newer := hospital.Admit("4B")
	newer.Record(sick)
	ofNewer := "&patient=" + newer.Patient().ID.String()

	for _, kind := range []string{"Observation?category=survey", "Flag?category=clinical"} {
		each := len(search(kind + ofNewer))
		require.Greater(t, each, 1)
		for order, sign := range map[string]int{"&_sort=_lastUpdated": 1, "&_sort=-_lastUpdated": -1} {
			whole := search(kind + order)
			require.Len(t, whole, 2*each, kind)
			assert.True(t, slices.IsSortedFunc(whole, func(a, b searchResult) int { return sign * strings.Compare(a.Meta.LastUpdated, b.Meta.LastUpdated) }))
			assert.Equal(t, whole, search(kind+order+"&_count=1"))
			assert.Equal(t, whole, search(kind+order+"&_count=4"))
			assert.Len(t, search(kind+order+ofNewer+"&_count=1"), each)
		}
		all := search(kind + "&_lastUpdated=ge2001")
		upgrade, first, last := all[0].Meta.LastUpdated, all[each].Meta.LastUpdated, all[2*each-1].Meta.LastUpdated
		for bounds, want := range map[string][]searchResult{
			upgrade: all[:each], "le" + upgrade: all[:each], "lt" + first: all[:each], "eb" + first: all[:each], "lt" + upgrade: nil,
			"gt" + upgrade: all[each:], "sa" + upgrade: all[each:], "ge" + first + "&_lastUpdated=lt" + last: all[each : 2*each-1],
			"gt" + upgrade[:len("2006-01-02T15:04:05")] + "Z": all,
		} {
			assert.Equal(t, want, search(kind+"&_lastUpdated="+bounds), "%s, %s", kind, bounds)
		}
	}
	for query, count := range map[string]int{
		"Observation?code=urn:vigil:score|news2": 6, "Observation?code=news2&date=gt2024-03-04T09:30:00Z": 2, "Observation?code=pews": 0,
		"Observation?code=news2&status=final,preliminary": 6, "Observation?status=entered-in-error": 0,
		"Flag?code=urn:vigil:rule|heart_rate_high&category=critical,urgent,warning": 2, "Flag?code=other|heart_rate_high": 0,
		"Flag?category=safety": 0, "Flag?status=entered-in-error": 0,
	} {
		assert.Len(t, search(query+"&_lastUpdated=gt2001"), count, query)
	}
}

func TestASearchByUpdateThatCannotBeAnsweredIsRefused(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	for _, query := range []string{
		"Observation?_lastUpdated=gt2001&code=8867-4", "Observation?_lastUpdated=gt2001&_sort=date", "Observation?_lastUpdated=yesterday",
		"Flag?_lastUpdated=ne2001", "Flag?status=active", "Patient?_lastUpdated=gt2001",
	} {
		assert.Equal(t, http.StatusBadRequest, f.send("GET /"+query, nil).Code, query)
	}
	assert.Equal(t, http.StatusOK, f.as(auth.Integration).send("GET /Observation?_lastUpdated=gt2001", nil).Code)
}
