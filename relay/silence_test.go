package relay_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// To Postgres, a relay behind a frozen link is like one whose process is stopped.
func TestAFrozenRelayGivesWayAndAnIdleOneDoesNot(t *testing.T) {
	t.Parallel()
	r := setUp(t, testenv.Kafka(t))
	link := testenv.NewLink(t, r.db.Config().ConnString())
	r.Cases.DB = testenv.Open(t, link.Address)
	r.start()
	t.Cleanup(link.Cut)
	r.commit(topic, "a", "1")
	r.await(depth, 0)

	link.Freeze()
	r.commit(topic, "a", "2", "3")
	r.Cases.DB = r.db
	r.Poll = time.Hour
	r.start()
	r.await(depth, 0)

	const leader = "SELECT coalesce(max(pid), 0) " + leaders
	successor := r.count(leader)
	link.Restore()
	r.await("SELECT count(*) FROM pg_stat_activity WHERE backend_start < now() - interval '12s' AND pid = ("+leader+")", 1)
	r.commit(topic, "a", "4")
	r.await(depth, 0)
	assert.Equal(t, successor, r.count(leader))
	assert.Equal(t, map[string][]string{"a": {"1", "2", "3", "4"}}, r.firsts(topic))
}
