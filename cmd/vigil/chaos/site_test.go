package chaos_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/vigil-health/vigil/cmd/vigil/internal/app"
	"github.com/vigil-health/vigil/internal/dev/stack"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

const copies = 2

// The steps are short, so that an outage falls between them, and the backstop is quicker than an outage is long.
const hospitalPolicy = `
paging:
  backstop_after: 15s
  steps:
    - {roles: [nurse in charge], wait: 4s}
    - {roles: [registrar], wait: 4s}
    - {roles: [consultant], wait: 1h}
`

var ladder = []string{"nurse in charge", "registrar", "consultant"}

// site is two processes of each role.
type site struct {
	*wardtest.Ward
	apis      [copies]string
	processes map[app.Role]*[copies]*wardtest.Process
	// links carry every connection but Kafka's, whose brokers advertise their own addresses.
	links []*testenv.Link
}

func openSite(t *testing.T) *site {
	s := &site{processes: map[app.Role]*[copies]*wardtest.Process{}}
	options := []wardtest.Option{
		wardtest.Policy(hospitalPolicy), wardtest.WithObjectStore(), wardtest.WithSearch(testenv.Search(t)),
		wardtest.With(wardtest.Settings{"ROLES": "api", "LAKE_FLUSH_AFTER": "2s"}),
	}
	linked := []string{"POSTGRES", "TEMPORAL", "AMQP", "S3", "SEARCH"}
	s.links = make([]*testenv.Link, len(linked))
	for i, setting := range linked {
		options = append(options, wardtest.Through(setting, &s.links[i]))
	}
	s.Ward = wardtest.Start(t, options...)
	s.IgnorePages(func(pager.Page) bool { return true }) // the checker accounts for each
	s.apis = [copies]string{s.Settings["LISTEN"], s.FreeAddress()}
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
	s.processes[role][number] = s.Serve(wardtest.Settings{"ROLES": string(role), "LISTEN": s.apis[number]})
}

// kill is kill -9, and then what a supervisor would do.
func (s *site) kill(role app.Role, number int) {
	s.processes[role][number].Kill()
	s.start(role, number)
}

// outage is a fault that lasts. The sleeps in these are the fault itself.
type outage struct {
	name    string
	inflict func(s *site, length time.Duration)
}

var outages = []outage{
	stopped("postgres"), stopped("kafka"), stopped("temporal"), stopped("rabbitmq"), stopped("search"), stopped("s3"),
	{"connections cut", func(s *site, length time.Duration) {
		for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(time.Second) {
			for _, link := range s.links {
				link.Cut()
				link.Restore()
			}
		}
	}},
	{"rebalances", func(s *site, length time.Duration) {
		for end, turn := time.Now().Add(length), 0; time.Now().Before(end); turn++ {
			s.processes[app.Consumers][turn%copies].Stop()
			s.start(app.Consumers, turn%copies)
			time.Sleep(2 * time.Second)
		}
	}},
}

func stopped(name stack.ServerName) outage {
	return outage{string(name) + " killed", func(s *site, length time.Duration) {
		server := testenv.SharedServer(s.T, name)
		server.Kill()
		time.Sleep(length)
		require.NoError(s.T, server.Start(s.T.Context()))
	}}
}

// awaitRecovery times how long it takes until everything accepted so far is published, handled by every group, and paged.
func (s *site) awaitRecovery() time.Duration {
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
		const everyGroup = 11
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
	return time.Since(started)
}

func (s *site) awaitNone(query string, before time.Time) {
	testenv.Eventually(s.T, func() error {
		var left int
		err := s.DB.QueryRow(s.T.Context(), query, before).Scan(&left)
		return errors.Join(err, testenv.Unless(left == 0, "%d are left of: %s", left, query))
	})
}
