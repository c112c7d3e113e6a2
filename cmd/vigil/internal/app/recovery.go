package app

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/web"

	activities "github.com/vigil-health/vigil/activities/recovery"
	consumer "github.com/vigil-health/vigil/consumers/recovery"
	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/ops/canary"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/relay"
	"github.com/vigil-health/vigil/worker"
)

// RecoverySettings say how failures are retried, and when the operator is told.
type RecoverySettings struct {
	RetrySchedule  []time.Duration `default:"20s,60s,120s" help:"The wait before each automatic retry of a case."`
	RelayAttempts  int             `default:"10" help:"How many refusals by the broker park an event."`
	CaseTimeout    time.Duration   `name:"case-patience" default:"15m" help:"How long a clinical case may stay open before the operator is paged."`
	CanaryInterval time.Duration   `default:"1m" help:"Time between canaries; 0 sends none."`
	CanaryTimeout  time.Duration   `name:"canary-patience" default:"45s" help:"How long a canary may take before the operator is paged."`
	HeartbeatURL   string          `placeholder:"URL" help:"Fetched for each canary that comes through, so that an outside monitor notices silence."`
}

func (s RecoverySettings) checkRecovery() error {
	badWait := slices.ContainsFunc(s.RetrySchedule, func(wait time.Duration) bool { return wait <= 0 })
	if badWait || s.RelayAttempts < 1 || s.CaseTimeout <= 0 || s.CanaryTimeout <= 0 {
		return errors.New("--relay-attempts, --case-patience, --canary-patience and each wait in --retry-schedule must be more than 0")
	}
	if s.CanaryInterval != 0 && s.CanaryInterval < time.Second {
		return errors.New("--canary-interval must be at least 1s, or 0 for no canary")
	}
	if s.HeartbeatURL == "" {
		return nil
	}
	heartbeat, err := url.Parse(s.HeartbeatURL)
	if err != nil || heartbeat.Host == "" || !slices.Contains([]string{"http", "https"}, heartbeat.Scheme) {
		return errors.New("--heartbeat-url must start with http:// or https:// and name a host")
	}
	if s.CanaryInterval == 0 {
		return errors.New("--heartbeat-url would never be fetched, as --canary-interval is 0")
	}
	return nil
}

// cases reaches the cases through one of the pools.
func (e *env) cases(budget pool) recovery.Cases {
	return recovery.Cases{DB: e.pools.get(budget), Schedule: e.RetrySchedule}
}

// caseHandler says how the cases that recovery.Cases.Open makes for a group are retried.
// The retry does the work itself: nil resolves the case, and problem.Outage spends no retry.
func (e *env) caseHandler(group string, retry func(context.Context, events.Message) error) consume.Group {
	return consume.Group{Name: group, Handler: consume.Each(retry), Healthy: e.pools.get(parkingPool).Ping}
}

// newRecovery retries the failures of every capability. It also returns all the consumer groups,
// its own among them, as they must be run: each one passes the canary's records to the canary.
func newRecovery(e *env, capabilities part, c *canary.Canary) (part, []consume.Group, error) {
	cases := e.cases(recoveryPool)
	announcements := consumer.Group(cases.DB, e.temporal, slices.Concat(capabilities.topics, capabilities.stepTopics))

	// Even with the canary off, earlier ones may still be on the topics.
	groups := divertCanary(c, capabilities.groups, announcements)
	caseHandlers := divertCanary(c, capabilities.caseHandlers, e.caseHandler(relay.Group, relay.Requeue(cases.DB)))

	watched := e.cases(watchPool)
	p := routes(func(router *web.Router) { api.RegisterDeadLetters(router, cases) })
	p.tasks = []task{
		e.taskQueue(worker.Recovery, &activities.Activities{Cases: cases, Groups: slices.Concat(groups, caseHandlers), Policy: e.policy}),
		every(Consumers, "overdue cases", min(watchInterval, e.CaseTimeout/2), func(ctx context.Context) error {
			return watched.PageIfOverdue(ctx, e.policy, e.CaseTimeout)
		}),
	}
	return p, groups, e.checkRecovery()
}
