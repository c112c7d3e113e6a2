package scenarios_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

const collapseAsJSON = `{"observations": [{"measure": "respiratory_rate", "value": 38}]}`

func sendUntilAccepted(ward *wardtest.Ward, bed *wardtest.Bed) {
	testenv.Eventually(ward.T, func() error {
		answer := ward.Send(auth.Nurse, "POST /api/v1"+bed.Path+"/observations", collapseAsJSON)
		assert.Contains(ward.T, []int{http.StatusCreated, http.StatusServiceUnavailable}, answer.Status, answer.Body)
		return testenv.Unless(answer.Status != http.StatusServiceUnavailable, "still 503")
	})
}

func TestPagesResumeAfterASilentFailoverAndAFrozenPostgresGets503(t *testing.T) {
	t.Parallel()
	var database *testenv.Link
	f := openFeed(t, wardtest.Through("POSTGRES", &database))
	t.Cleanup(database.Cut)
	before := f.Admit("4B-1")
	after := f.Admit("4B-2")
	sendUntilAccepted(f.Ward, before) // so that every pool on the way has connections to lose
	f.Pager("nurse in charge").Expect(before)
	before.Acknowledge()

	database.Drop()
	database.Restore()
	failedOver := time.Now()
	sendUntilAccepted(f.Ward, after)
	f.Pager("nurse in charge").Expect(after)
	t.Logf("paged %s after the failover", time.Since(failedOver))
	after.Acknowledge()

	database.Freeze()
	frozen := time.Now()
	var callers sync.WaitGroup
	for route, body := range map[string]string{
		"POST /api/v1" + after.Path + "/observations": collapseAsJSON,
		"GET /api/v1/encounters":                      "",
		"GET /fhir/Encounter/" + after.ID.String():    "",
		"GET /":       "",
		"GET /readyz": "",
	} {
		callers.Go(func() { assert.Equal(t, http.StatusServiceUnavailable, f.Send(auth.Nurse, route, body).Status, route) })
	}
	f.send("AR", "ADT^A01", pid("S1"), pv1("4B^^12", "V1"))
	callers.Wait()
	t.Logf("refused %s after the freeze", time.Since(frozen))
	assert.Zero(t, f.Vigil.Stop())
}

func throughPgBouncer(settings ...string) wardtest.Option {
	return func(w *wardtest.Ward) {
		w.Settings["POSTGRES"] = testenv.PgBouncer(w.T, w.Settings["POSTGRES"], settings...)
	}
}

// Its default pool has fewer connections than Vigil would like.
func TestPgBouncerAsItComesCarriesEveryRole(t *testing.T) {
	t.Parallel()
	testenv.NeedPgBouncer(t)
	ward := wardtest.Start(t, throughPgBouncer(), wardtest.WithReports())
	assert.Contains(t, ward.Run("migrate"), "up to date")
	var beds []*wardtest.Bed
	for number := range 20 {
		beds = append(beds, ward.Admit(fmt.Sprint("4B-", number)))
	}
	var nurses sync.WaitGroup
	started := time.Now()
	for _, bed := range beds {
		nurses.Go(func() { sendUntilAccepted(ward, bed) })
	}
	nurses.Wait()
	for _, bed := range beds {
		ward.Pager("nurse in charge").Expect(bed)
		bed.Acknowledge()
	}
	t.Logf("all were paged and answered in %s", time.Since(started))
}

func TestPgBouncerCarriesAFirstMigration(t *testing.T) {
	t.Parallel()
	testenv.NeedPgBouncer(t)
	database := testenv.PgBouncer(t, testenv.EmptyDatabaseURL(t))
	assert.NotContains(t, wardtest.Run(t, []string{"VIGIL_POSTGRES=" + database}, "migrate"), " 0 migrations")
}

func TestPgBouncerThatSharesSessionsIsRefusedByName(t *testing.T) {
	t.Parallel()
	testenv.NeedPgBouncer(t)
	ward := wardtest.Start(t, wardtest.With(wardtest.Settings{"ROLES": "api"}))
	direct := ward.Settings["POSTGRES"]
	for _, settings := range [][]string{
		{"pool_mode = transaction"},
		{"pool_mode = transaction", "server_round_robin = 1", "min_pool_size = 2"},
		{"pool_mode = statement"},
	} {
		wardtest.With(wardtest.Settings{
			"POSTGRES": testenv.PgBouncer(t, direct, settings...), "LISTEN": ward.FreeAddress(), "METRICS_LISTEN": ward.FreeAddress(),
		})(ward)
		for _, command := range []string{"migrate", "serve"} {
			process := ward.Command(command)
			assert.NotZero(t, process.Wait(), settings)
			assert.Contains(t, process.Stderr.String(), "pool_mode to session", settings)
		}
	}
}
