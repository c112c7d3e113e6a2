// Package chaos_test runs two of each role under load and a seeded schedule of
// faults, and then compares what clients were told with what exists.
package chaos_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/cmd/vigil/internal/app"
	"github.com/vigil-health/vigil/cmd/vigil/internal/cli"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

func TestMain(m *testing.M) { wardtest.Main(m, cli.Main) }

func TestPromisesHoldThroughFaults(t *testing.T) {
	seeds := strings.Fields(os.Getenv("VIGIL_CHAOS_SEEDS"))
	if len(seeds) == 0 || os.Getenv("VIGIL_TEST_KAFKA") != "apache" {
		t.Skip("run by `task chaos`, which sets VIGIL_CHAOS_SEEDS and VIGIL_TEST_KAFKA=apache")
	}
	length, err := time.ParseDuration(cmp.Or(os.Getenv("VIGIL_CHAOS_OUTAGE"), "30s"))
	require.NoError(t, err, "VIGIL_CHAOS_OUTAGE")
	for _, text := range seeds {
		seed, err := strconv.ParseUint(text, 10, 64)
		require.NoError(t, err, "VIGIL_CHAOS_SEEDS")
		t.Run("seed "+text, func(t *testing.T) { runSeed(t, seed, length) })
	}
}

func runSeed(t *testing.T, seed uint64, length time.Duration) {
	random := rand.New(rand.NewPCG(seed, 0))
	site := openSite(t)
	load := startLoad(site, seed)
	roles := random.Perm(len(app.AllRoles))
	for i, drawn := range outagesOf(seed) {
		// Someone collapses just before each fault and someone in the middle of it, so that every one falls on an escalation.
		for _, role := range roles[i*3 : min(i*3+3, len(roles))] {
			load.collapse()
			load.await(random.IntN(2 * beds))
			site.kill(app.AllRoles[role], random.IntN(copies))
			load.poison(random)
		}
		load.collapse()
		load.await(random.IntN(beds))
		during := time.AfterFunc(length/2, load.collapse)
		drawn.inflict(site, length)
		during.Stop()
		t.Logf("RESULT seed %d: %s: recovered in %.1f s", seed, drawn.name, site.awaitRecovery().Seconds())
	}
	told := load.stop()
	site.awaitRecovery()
	testenv.Eventually(t, func() error {
		broken := check(site.Ward, told)
		return testenv.Unless(len(broken) == 0, "promises are broken: %v", broken)
	})
	t.Logf("RESULT seed %d: %d readings, %d collapses, %d pages, %d poison records", seed, told.readings(), len(told.collapsed), len(site.Pages()), told.poison)
	t.Run("the checker notices each broken promise", func(t *testing.T) { breakPromises(t, site.Ward, told) })
}

// outagesOf deals two from a deck that is shuffled afresh every four seeds, so twelve seeds draw each three times.
func outagesOf(seed uint64) []outage {
	perDeck := uint64(len(outages) / 2)
	deck := rand.New(rand.NewPCG((seed-1)/perDeck, 1)).Perm(len(outages))[(seed-1)%perDeck*2:]
	return []outage{outages[deck[0]], outages[deck[1]]}
}

func TestTwelveSeedsDrawEveryOutageThreeTimes(t *testing.T) {
	drawn := map[string]int{}
	for seed := range uint64(12) {
		for _, outage := range outagesOf(seed + 1) {
			drawn[outage.name]++
		}
	}
	for _, outage := range outages {
		assert.Equal(t, 3, drawn[outage.name], outage.name)
	}
}

// breakPromises damages a run that passed, in one way for each promise.
func breakPromises(t *testing.T, ward *wardtest.Ward, told *receipts) {
	stay := told.collapsed[0].ID
	sql := func(statement string) func() {
		return func() {
			_, err := ward.DB.Exec(t.Context(), fmt.Sprintf(statement, stay))
			require.NoError(t, err)
		}
	}
	first := testenv.Published(t, ward.Kafka, events.ObservationRecorded)[0]
	for promise, damage := range map[promise]func(){
		readingsKept: sql("DELETE FROM reading_sets WHERE id = (SELECT id FROM reading_sets WHERE encounter_id = '%s' LIMIT 1)"),
		scoresRight: sql(`UPDATE scores s SET total = 19, detail = (SELECT jsonb_set(x.detail::jsonb, '{total}', '19')::json FROM score_shapes x WHERE x.id = s.shape)
			WHERE encounter_id = '%s' AND name = 'news2'`),
		alertsSingle: sql("UPDATE alerts SET rule = 'news2', ended_at = now() WHERE encounter_id = '%s'"),
		goodUnparked: sql("UPDATE cases SET value = '%s' WHERE number = (SELECT min(number) FROM cases)"),
		inOrder: func() {
			// An event that nobody has seen, from the start of a stay.
			id := strings.Index(string(first.Value), `"id":"`) + len(`"id":"`)
			copy(first.Value[id:], "00000000")
			testenv.Produce(t, ward.Kafka, first)
		},
		pagesSingle:    sql("UPDATE pages SET recipient = 'registrar', step = 2 WHERE encounter_id = '%s'"),
		pagesDelivered: func() { told.collapsed = append(told.collapsed, told.beds[beds-1]) },
	} {
		damage()
		assert.NotEmpty(t, check(ward, told)[promise], "the checker missed that this is broken: %s", promise)
	}
}
