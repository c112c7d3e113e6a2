// Package chaos_test runs two of each role under load and a seeded schedule of
// faults, and then compares what clients were told with what exists.
package chaos_test

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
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
	length, err := time.ParseDuration(cmp.Or(os.Getenv("VIGIL_CHAOS_OUTAGE"), "16s"))
	require.NoError(t, err, "VIGIL_CHAOS_OUTAGE")
	for _, text := range seeds {
		seed, err := strconv.ParseUint(text, 10, 64)
		require.NoError(t, err, "VIGIL_CHAOS_SEEDS")
		t.Run("seed "+text, func(t *testing.T) { runSeed(t, seed, length) })
	}
}

func runSeed(t *testing.T, seed uint64, length time.Duration) {
	random := rand.New(rand.NewPCG(seed, 0))
	site := openSite(t, random)
	load := startLoad(site, seed)
	site.awaitRecovery()
	calm(load, random)

	roles := random.Perm(len(app.AllRoles))
	for i, drawn := range faultsOf(seed) {
		kills := &spell{name: "A process killed"}
		var pages []<-chan struct{}
		for _, role := range roles[i*3 : min(i*3+3, len(roles))] {
			pages = append(pages, load.collapse(kills, random))
			load.await(random.IntN(steadyBeds))
			site.kill(app.AllRoles[role], random.IntN(copies))
			load.poison(random)
		}
		// Only the first pages: the fault is meant to fall on their escalations.
		for _, paged := range pages {
			<-paged
		}
		suffer(load, drawn, length, random)
		t.Logf("RESULT seed %d: %s: recovered in %.1f s", seed, drawn.name, site.awaitRecovery().Seconds())
	}
	calm(load, random)

	told := load.stop()
	site.awaitBacklog()
	testenv.Eventually(t, func() error {
		broken := check(site.Ward, told)
		return testenv.Unless(len(broken) == 0, "promises are broken: %v", broken)
	})
	report(t, seed, site.Ward, told)
	t.Run("the checker notices each broken promise", func(t *testing.T) { breakPromises(t, site.Ward, told) })
}

// suffer has someone collapse as a fault begins, and a while into it. A deadline and a discharge fall in it too.
func suffer(load *load, drawn fault, length time.Duration, random *rand.Rand) {
	during := &spell{name: drawn.name, harmsPostgres: drawn.postgres != postgresSpared}
	load.neglectBundle(during, length/4)
	load.collapse(during, random)
	load.discharge()
	time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)

	ownRandom := rand.New(rand.NewPCG(random.Uint64(), 0))
	load.senders.Go(func() {
		time.Sleep(length / 5)
		load.collapse(during, ownRandom)
		load.discharge()
	})
	drawn.inflict(load.site, length)
	if drawn.postgres == postgresAway {
		during.postgresBackAt = time.Now()
	}
}

// calm has someone collapse while nothing is wrong with Vigil.
func calm(load *load, random *rand.Rand) {
	during := &spell{name: "Nothing broken", isCalm: true}
	load.site.awaitLadders()
	before := load.site.backstopPages()
	<-load.collapse(during, random)
	during.backstopPages = load.site.backstopPages() - before
}

func report(t *testing.T, seed uint64, ward *wardtest.Ward, told *receipts) {
	for _, emergency := range told.emergencies {
		kind := "collapse"
		if emergency.isBundle {
			kind = "deadline"
		}
		t.Logf("RESULT seed %d: %s: a %s paged in %.1f s", seed, emergency.spell.name, kind, emergency.delay(ward).Seconds())
	}
	t.Logf("RESULT seed %d: %d readings, %d emergencies, %d pages, %d poison records", seed, told.readings(), len(told.emergencies), len(ward.Pages()), told.poison)
}

// faultsOf deals two from a deck that is shuffled afresh every ten seeds, so thirty seeds draw each three times.
func faultsOf(seed uint64) []fault {
	perDeck := uint64(len(faults) / 2)
	deck := rand.New(rand.NewPCG((seed-1)/perDeck, 1)).Perm(len(faults))[(seed-1)%perDeck*2:]
	return []fault{faults[deck[0]], faults[deck[1]]}
}

func TestThirtySeedsDrawEveryFaultThreeTimes(t *testing.T) {
	drawn := map[string]int{}
	for seed := range uint64(30) {
		for _, fault := range faultsOf(seed + 1) {
			drawn[fault.name]++
		}
	}
	for _, fault := range faults {
		assert.Equal(t, 3, drawn[fault.name], fault.name)
	}
}

// breakPromises damages a run that passed, in one way for each promise.
func breakPromises(t *testing.T, ward *wardtest.Ward, told *receipts) {
	first := told.emergencies[0]
	sql := func(statement string, stay *chart) {
		_, err := ward.DB.Exec(t.Context(), fmt.Sprintf(statement, stay.ID))
		require.NoError(t, err)
	}
	// Not the total, but which readings a score cites.
	sql(`UPDATE scores s SET particulars = (SELECT x.particulars FROM scores x WHERE x.encounter_id = s.encounter_id AND x.name = s.name ORDER BY x.at LIMIT 1),
		shape = (SELECT x.shape FROM scores x WHERE x.encounter_id = s.encounter_id AND x.name = s.name ORDER BY x.at LIMIT 1)
		WHERE encounter_id = '%s' AND name = 'news2'`, told.charts[0])
	sql("UPDATE encounters SET ward = 'elsewhere' WHERE id = '%s'", told.charts[0])
	sql("UPDATE alerts SET rule = 'news2', ended_at = now() WHERE encounter_id = '%s'", first.chart)
	sql("UPDATE cases SET value = '%s' WHERE number = (SELECT min(number) FROM cases)", first.chart)
	sql("UPDATE calls SET by_backstop = true WHERE episode_id IN (SELECT id FROM episodes WHERE encounter_id = '%s')", first.chart)
	first.readings[readingKey{"pulse that was lost", 0}] = sentReading{}
	first.dueAt = first.dueAt.Add(-time.Minute)
	first.answeredAt = first.dueAt
	told.charts[1].isDischarged = true
	// One whose pages are now for nothing, in place of one who was never paged about.
	told.emergencies[1].chart = told.charts[2]

	// An event that nobody has seen, from early in a stay.
	published := testenv.Published(t, ward.Kafka, events.ObservationRecorded)
	early := published[slices.IndexFunc(published, func(message events.Message) bool {
		return string(message.Key) == told.charts[0].ID.String() && bytes.Contains(message.Value, []byte(`"seq"`))
	})]
	id := bytes.Index(early.Value, []byte(`"id":"`)) + len(`"id":"`)
	copy(early.Value[id:], "00000000")
	testenv.Produce(t, ward.Kafka, early)

	broken := check(ward, told)
	for _, promise := range []promise{
		readingsKept, placesRight, scoresRight, inOrder, alertsSingle, pagesSingle,
		pagesDelivered, pagesPrompt, answersHold, summariesMade, backstopIdle, goodUnparked,
	} {
		assert.NotEmpty(t, broken[promise], "the checker missed that this is broken: %s", promise)
	}
}
