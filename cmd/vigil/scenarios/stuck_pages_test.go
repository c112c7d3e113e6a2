package scenarios_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

// fourAtOnce makes as many pages as the pager has connections.
const fourAtOnce = `
paging:
  steps: [{roles: [nurse in charge, registrar, consultant, outreach], wait: 1h}]
`

func TestPagesThatCannotBeRecordedGoOnceAndStopNobodyElse(t *testing.T) {
	t.Parallel()
	faults := map[string]string{
		"locked":  "PERFORM pg_advisory_xact_lock_shared(16)",
		"hanging": "WHILE NOT pg_try_advisory_xact_lock_shared(16) LOOP PERFORM pg_sleep(0.1); END LOOP",
		"raising": "IF NOT pg_try_advisory_xact_lock_shared(16) THEN RAISE 'refused'; END IF",
	}
	webhook := newGateway(t, func(*http.Request, pager.Page, int) int { return http.StatusOK })
	ward := wardtest.Start(t, wardtest.With(wardtest.Settings{"PAGE_WEBHOOK": webhook.url}), wardtest.Policy(fourAtOnce))
	lock := holdLock(t, ward, "SELECT pg_advisory_xact_lock(16)")
	for name, fault := range faults {
		_, err := ward.DB.Exec(t.Context(), fmt.Sprintf(`
			CREATE FUNCTION %[1]s() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN %[2]s; RETURN NEW; END $$;
			CREATE TRIGGER %[1]s BEFORE UPDATE ON pages FOR EACH ROW
			WHEN (lower(NEW.ward) = '%[1]s' AND NEW.status = 'delivered') EXECUTE FUNCTION %[1]s()`, name, fault))
		require.NoError(t, err)
	}
	var stuck []*wardtest.Bed
	for _, name := range []string{"RAISING-1", "LOCKED-1", "HANGING-1"} {
		bed := ward.Admit(name)
		bed.Record(wardtest.Pulse(140))
		id := awaitFirstPage(ward, bed, escalation.Pending, 0)
		testenv.Eventually(t, func() error { return testenv.Unless(webhook.postsOf(id) > 0, "%s was not paged", name) })
		stuck = append(stuck, bed)
	}

	free := ward.Admit("4B-1")
	free.Record(wardtest.Pulse(140))
	awaitFirstPage(ward, free, escalation.Delivered, 1)

	require.NoError(t, lock.Rollback(t.Context()))
	testenv.Eventually(t, func() error {
		left := ward.Count("SELECT count(*) FROM pages WHERE status <> 'delivered'")
		return testenv.Unless(left == 0, "%d pages are not recorded as delivered", left)
	})
	for _, bed := range stuck {
		pages := pagesOf(ward, bed)
		assert.Len(t, pages, 4)
		for _, page := range pages {
			assert.Equal(t, 1, webhook.postsOf(page.ID), bed.Name)
		}
	}
}
