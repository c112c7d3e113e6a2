package scenarios_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/dev/stack"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

// fallibleServer is one that a test can take away and bring back.
type fallibleServer struct {
	address     string
	stop, start func()
}

// checkCountsAgree imports stays in three parts. During the first the lake's writer is
// killed, and S3 and search stop; the second is sent without them; then every event is sent again.
func checkCountsAgree(t *testing.T, paths []string, s3, index fallibleServer) {
	var groups []string
	for _, scorer := range rules.Scorers(&policy.Default().Rules) {
		groups = append(groups, scorer.Name)
	}
	groups = append(groups, "es-indexer")
	lake := newLakeReader(t, s3.address)
	ward := searchWard{wardtest.Start(t, lake.settings(), wardtest.WithSearch(index.address), wardtest.With(wardtest.Settings{"GROUPS": strings.Join(groups, ",")}))}
	startWriter := func() *wardtest.Process {
		return ward.Serve(wardtest.Settings{"ROLES": "consumers", "GROUPS": "data-lake-writer"})
	}
	importPart := func(part int) *wardtest.Process {
		return ward.Command(append([]string{"import", "--profile", "physionet2019"}, paths[part*len(paths)/3:(part+1)*len(paths)/3]...)...)
	}
	awaitWaiting := func(process *wardtest.Process, group string) {
		testenv.Eventually(t, func() error {
			return testenv.Unless(strings.Contains(process.Stderr.String(), `"waiting for a dependency","group":"`+group), "%s has not met the outage", group)
		})
	}

	writer := startWriter()
	importing := importPart(0)
	testenv.Eventually(t, func() error {
		results, _ := ward.find("kind=reading")
		return testenv.Unless(len(lake.keys("incoming/")) > 0 && results.Total > 0, "nothing is staged and indexed yet")
	})
	writer.Kill()
	s3.stop()
	index.stop()
	require.Zero(t, importing.Wait())
	writer = startWriter()
	require.Zero(t, importPart(1).Wait())
	awaitWaiting(writer, "data-lake-writer")
	awaitWaiting(ward.Vigil, "es-indexer")
	s3.start()
	index.start()
	ward.Run("lake", "compact")
	require.Zero(t, importPart(2).Wait())
	ward.Redeliver(append(groups, "data-lake-writer")...)

	want := fmt.Sprintf("%d,%d,%d", ward.Count("SELECT count(*) FROM observations"), ward.Count("SELECT count(*) FROM alerts"), ward.Count("SELECT count(*) FROM encounters"))
	require.Equal(t, len(paths), ward.Count("SELECT count(*) FROM encounters"))
	require.Positive(t, ward.Count("SELECT count(*) FROM alerts"))
	testenv.Eventually(t, func() error {
		ward.Run("lake", "compact")
		inLake, err := lake.query("SELECT (SELECT count(*) FROM observations), (SELECT count(DISTINCT id) FROM alerts), (SELECT count(*) FROM encounters)")
		var inIndex []string
		for _, kind := range []string{"reading", "alert", "patient"} {
			results, _ := ward.find("limit=1&kind=" + kind)
			inIndex = append(inIndex, fmt.Sprint(results.Total))
		}
		return testenv.Unless(inLake == want && strings.Join(inIndex, ",") == want, "Postgres has %s, the lake %s (%v), and the index %s", want, inLake, err, inIndex)
	})
	// Each alert has a row in the lake for each of its versions.
	lake.await("SELECT count(*) FROM alerts", fmt.Sprint(ward.Count("SELECT sum(version) FROM alerts")))
	assert.Zero(t, ward.Count("SELECT count(*) FROM cases"), "an outage parks nothing")
	t.Log("readings, alerts and stays in Postgres, the index and the lake:", want)
}

func TestLongCountsAgreeAfterOutages(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	var paths []string
	for stay := range 6 {
		chart := "HR|O2Sat|Resp|ICULOS\n"
		for hour := 1; hour <= 12; hour++ {
			chart += fmt.Sprintf("%d|%d|%d|%d\n", 70+stay*hour, 99-hour, 12+hour, hour)
		}
		paths = append(paths, filepath.Join(t.TempDir(), fmt.Sprintf("SYNTHETIC-%d.psv", stay)))
		require.NoError(t, os.WriteFile(paths[stay], []byte(chart), 0o600))
	}
	behindLink := func(address string) fallibleServer {
		link := testenv.NewLink(t, address)
		return fallibleServer{link.Address, link.Cut, link.Restore}
	}
	checkCountsAgree(t, paths, behindLink(testenv.S3(t)), behindLink(testenv.Search(t)))
}

func TestLongCountsOfRealStaysAgreeAfterServersAreKilled(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	paths := testenv.RealStays(t)
	servers := testenv.OwnStack(t)
	killable := func(server *stack.Server, err error) fallibleServer {
		require.NoError(t, err)
		return fallibleServer{server.Address, server.Kill, func() { require.NoError(t, server.Start(t.Context())) }}
	}
	checkCountsAgree(t, paths, killable(servers.S3(t.Context())), killable(servers.Search(t.Context())))
}
