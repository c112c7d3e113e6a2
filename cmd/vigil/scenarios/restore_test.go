package scenarios_test

import (
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/dev/bench"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

// It follows "Backup and restore" in docs/deployment.md.
func TestARestoredBackupCarriesOnScoringAndPaging(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t, wardtest.Policy("paging: {backstop_after: 1h}"))
	postgres, err := testenv.OwnStack(t).Program(t.Context(), "postgres")
	require.NoError(t, err)
	run := func(tool string, args ...string) {
		output, err := exec.CommandContext(t.Context(), filepath.Join(filepath.Dir(postgres), tool), args...).CombinedOutput()
		require.NoError(t, err, string(output))
	}
	well := ward.Admit("4B-11")
	sick := ward.Admit("4B-12")
	well.Record(wardtest.FullSet(wardtest.Pulse(95))...)
	well.AwaitScoring()
	before := well.Scores().ByName[clinical.NEWS2]

	// The backup catches a reading that has left the outbox, and is not yet scored.
	ward.Vigil.Stop()
	intake := ward.Serve(wardtest.Settings{"ROLES": "api,relay"})
	sick.Record(wardtest.Pulse(140))
	awaitEmptyOutbox := func() {
		testenv.Eventually(t, func() error {
			return testenv.Unless(ward.Count("SELECT count(*) FROM outbox") == 0, "the outbox is not empty")
		})
	}
	awaitEmptyOutbox()
	backup := filepath.Join(t.TempDir(), "vigil.dump")
	run("pg_dump", "--format=custom", "--file", backup, ward.Settings["POSTGRES"])
	// The scorers then commit their offsets past it, and a patient is admitted whom the backup lacks.
	scorers := ward.Serve(wardtest.Settings{"ROLES": "consumers", "GROUPS": "news2-scoring,warning-evaluator"})
	lost := ward.Admit("4B-13")
	lost.Record(wardtest.Pulse(70))
	testenv.Eventually(t, func() error {
		return testenv.Unless(ward.Count("SELECT count(*) FROM alerts") > 0, "the reading is not scored")
	})
	scorers.Stop()
	awaitEmptyOutbox()
	intake.Stop()

	ward.Settings["POSTGRES"] = testenv.EmptyDatabaseURL(t)
	run("pg_restore", "--single-transaction", "--no-owner", "--dbname", ward.Settings["POSTGRES"], backup)
	ward.DB = testenv.Open(t, ward.Settings["POSTGRES"])
	require.Zero(t, ward.Count("SELECT count(*) FROM alerts"))
	var groups []string
	for name := range bench.Groups {
		groups = append(groups, ward.Kafka.GroupName(name))
	}
	_, err = kadm.NewClient(testenv.KafkaClient(t, ward.Kafka)).DeleteGroups(t.Context(), groups...)
	require.NoError(t, err)
	ward.Settings["TEMPORAL_NAMESPACE"] = testenv.Namespace(t, ward.Settings["TEMPORAL"])
	ward.Serve(nil)

	ward.Pager("nurse in charge").Expect(sick)
	assert.Equal(t, before, well.Scores().ByName[clinical.NEWS2])
	testenv.Eventually(t, func() error {
		return testenv.Unless(ward.Count("SELECT count(*) FROM cases WHERE key = '"+lost.ID.String()+"'") > 0, "no case shows the stay that was lost")
	})
}

func TestInstancesThatStartTogetherMigrateOnce(t *testing.T) {
	t.Parallel()
	address := testenv.EmptyDatabaseURL(t)
	var total atomic.Int32
	var starting sync.WaitGroup
	for range 5 {
		database := testenv.Open(t, address)
		starting.Go(func() {
			applied, err := database.Migrate(t.Context())
			if assert.NoError(t, err) {
				total.Add(int32(applied))
			}
		})
	}
	starting.Wait()
	files, err := filepath.Glob("../../../internal/platform/postgres/migrations/*.sql")
	require.NoError(t, err)
	const inGo = 1
	assert.Equal(t, len(files)+inGo, int(total.Load()))
}
