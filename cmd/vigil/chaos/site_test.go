package chaos_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/vigil-health/vigil/cmd/vigil/internal/app"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

const copies = 2

// The steps are short, so that a fault falls between them.
const hospitalPolicy = `
paging:
  steps:
    - {roles: [nurse in charge], wait: 4s}
    - {roles: [registrar], wait: 4s}
    - {roles: [consultant], wait: 1h}
`

var ladder = []string{"nurse in charge", "registrar", "consultant"}

// site is two processes of each role.
type site struct {
	*wardtest.Ward
	random      *rand.Rand
	apis, feeds [copies]string
	feedTLS     *tls.Config
	processes   map[app.Role]*[copies]*wardtest.Process
	// links carry every connection but Kafka's, whose brokers advertise their own addresses.
	links map[string]*testenv.Link
	// heartbeats counts the canaries that have come through, once for each process.
	heartbeats   atomic.Int64
	kafkaWipedAt time.Time
}

func openSite(t *testing.T, random *rand.Rand) *site {
	s := &site{random: random, processes: map[app.Role]*[copies]*wardtest.Process{}, links: map[string]*testenv.Link{}}
	monitor := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { s.heartbeats.Add(1) }))
	t.Cleanup(monitor.Close)
	files := testenv.Certificate(t)
	var err error
	s.feedTLS, err = files.Client()
	require.NoError(t, err)

	s.Ward = wardtest.Start(t, wardtest.Policy(hospitalPolicy), wardtest.WithObjectStore(), wardtest.WithSearch(testenv.Search(t)), func(w *wardtest.Ward) {
		s.apis = [copies]string{w.Settings["LISTEN"], w.FreeAddress()}
		s.feeds = [copies]string{w.FreeAddress(), w.FreeAddress()}
		wardtest.With(wardtest.Settings{
			"ROLES": "api", "LAKE_FLUSH_AFTER": "2s", "CANARY_INTERVAL": "3s", "HEARTBEAT_URL": monitor.URL,
			"MLLP_LISTEN": s.feeds[0], "MLLP_CA": files.CA, "MLLP_CERT": files.Cert, "MLLP_KEY": files.Key,
		})(w)
		for _, setting := range everyLink {
			var link *testenv.Link
			wardtest.Through(setting, &link)(w)
			s.links[setting] = link
		}
	})
	s.IgnorePages(func(pager.Page) bool { return true }) // the checker accounts for each
	for _, role := range app.AllRoles {
		s.processes[role] = new([copies]*wardtest.Process)
		for number := range copies {
			s.processes[role][number] = s.Vigil
			if role != app.API || number > 0 {
				s.start(role, number)
			}
		}
	}
	return s
}

func (s *site) start(role app.Role, number int) {
	s.processes[role][number] = s.Serve(wardtest.Settings{"ROLES": string(role), "LISTEN": s.apis[number], "MLLP_LISTEN": s.feeds[number]})
}

// kill is kill -9, and then what a supervisor would do.
func (s *site) kill(role app.Role, number int) {
	s.processes[role][number].Kill()
	s.start(role, number)
}

var backstopPagesLine = regexp.MustCompile(`(?m)^vigil_backstop_pages_total (\d+)$`)

// backstopPages is how many the pagers that are running have sent straight from Postgres.
func (s *site) backstopPages() (total int) {
	for _, process := range s.processes[app.Pager] {
		found := backstopPagesLine.FindStringSubmatch(wardtest.Fetch(s.T, "GET", process.Metrics, "").Body)
		require.NotNil(s.T, found)
		count, err := strconv.Atoi(found[1])
		require.NoError(s.T, err)
		total += count
	}
	return total
}

// awaitRecovery times how long it takes until the backlog is gone and canaries come through.
func (s *site) awaitRecovery() time.Duration {
	started := time.Now()
	// More than the processes could owe for one that came through earlier.
	goal := s.heartbeats.Load() + int64(copies*len(app.AllRoles)) + 1
	s.awaitBacklog()
	testenv.Eventually(s.T, func() error { return testenv.Unless(s.heartbeats.Load() >= goal, "no canary comes through") })
	return time.Since(started)
}

// awaitBacklog waits until everything accepted so far is published, handled by every group, and paged.
func (s *site) awaitBacklog() {
	started := time.Now()
	s.awaitNone("SELECT count(*) FROM outbox WHERE created_at < $1", started)
	admin := kadm.NewClient(testenv.KafkaClient(s.T, s.Kafka))
	var goals kadm.DescribedGroupLags
	lags := func() (kadm.DescribedGroupLags, error) {
		groups, err := admin.ListGroups(s.T.Context())
		if err != nil {
			return nil, err
		}
		own := slices.DeleteFunc(groups.Groups(), func(name string) bool { return !strings.HasPrefix(name, s.Kafka.Prefix) })
		lags, err := admin.Lag(s.T.Context(), own...)
		const everyGroup = 12
		return lags, errors.Join(err, lags.Error(), testenv.Unless(len(own) >= everyGroup, "only %v have joined", own))
	}
	testenv.Eventually(s.T, func() (err error) {
		goals, err = lags()
		return err
	})
	testenv.Eventually(s.T, func() error {
		now, err := lags()
		for name, group := range goals {
			for _, goal := range group.Lag.Sorted() {
				if reached, _ := now[name].Lag.Lookup(goal.Topic, goal.Partition); max(reached.Commit.At, 0) < goal.End.Offset {
					return errors.Join(err, fmt.Errorf("%s is behind on %s", name, goal.Topic))
				}
			}
		}
		return err
	})
	s.awaitNone(`SELECT (SELECT count(*) FROM pages WHERE status = 'pending' AND created_at < $1)
		+ (SELECT count(*) FROM episodes e WHERE opened_at < $1 AND NOT EXISTS (SELECT FROM calls WHERE episode_id = e.id))`, time.Now())
}

// awaitLadders waits for every unanswered episode to reach its last step. Until then, a workflow whose task was lost in a fault may still be late.
func (s *site) awaitLadders() {
	s.awaitNone(`SELECT count(*) FROM episodes e WHERE opened_at < $1 AND encounter_id IS NOT NULL AND NOT EXISTS (
		SELECT FROM pages WHERE episode_id = e.id AND (acknowledged_at IS NOT NULL OR recipient = 'consultant' AND status <> 'pending'))`, time.Now())
}

func (s *site) awaitNone(query string, before time.Time) {
	testenv.Eventually(s.T, func() error {
		var left int
		err := s.DB.QueryRow(s.T.Context(), query, before).Scan(&left)
		return errors.Join(err, testenv.Unless(left == 0, "%d are left of: %s", left, query))
	})
}
