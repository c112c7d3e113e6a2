package app

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	canaryactivities "github.com/vigil-health/vigil/activities/canary"
	activities "github.com/vigil-health/vigil/activities/recovery"
	consumer "github.com/vigil-health/vigil/consumers/recovery"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/ops/backlog"
	"github.com/vigil-health/vigil/internal/ops/canary"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/ticker"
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
	CanaryTimeout  time.Duration   `name:"canary-patience" default:"90s" help:"How long a canary may take before the operator is paged."`
	HeartbeatURL   string          `placeholder:"URL" help:"Fetched for each canary that comes through, so that an outside monitor notices silence."`
}

func (s RecoverySettings) validate() error {
	heartbeat, err := url.Parse(s.HeartbeatURL)
	switch {
	case s.RelayAttempts < 1 || s.CaseTimeout <= 0 || s.CanaryTimeout <= 0 || slices.ContainsFunc(s.RetrySchedule, func(wait time.Duration) bool { return wait <= 0 }):
		return errors.New("--relay-attempts, --case-patience, --canary-patience and each wait in --retry-schedule must be more than 0")
	case s.CanaryInterval != 0 && s.CanaryInterval < time.Second:
		return errors.New("--canary-interval must be at least 1s, or 0 for no canary")
	case s.HeartbeatURL == "":
		return nil
	case err != nil || heartbeat.Host == "" || heartbeat.Scheme != "http" && heartbeat.Scheme != "https":
		return errors.New("--heartbeat-url must start with http:// or https:// and name a host")
	case s.CanaryInterval == 0:
		return errors.New("--heartbeat-url would never be fetched, as --canary-interval is 0")
	default:
		return nil
	}
}

const watchInterval = 5 * time.Second

// cases is where failures are parked. Its Open makes a case of work that is no consumed record.
func (a *App) cases() recovery.Cases {
	return recovery.Cases{DB: a.pool("parking", 4), Schedule: a.RetrySchedule}
}

// retryCases says how the cases that Open makes for a group are retried, in the worker role. Call it before wireRecovery.
// The retry does the work itself: nil resolves the case, and problem.Outage spends no retry.
func (a *App) retryCases(group string, retry func(context.Context, events.Message) error) {
	// With no topics, the group has no consumer.
	a.groups = append(a.groups, consume.Group{Name: group, Handler: consume.Each(retry), Healthy: a.cases().DB.Pool.Ping})
}

// watching has connections of its own, so that a flood of cases cannot blind Vigil to itself.
func (a *App) watching() *postgres.DB { return a.pool("watch", 3) }

func (a *App) wireRecovery() {
	if err := a.validate(); err != nil {
		a.mistakes = append(a.mistakes, err)
	}
	parked, temporal := recovery.Cases{DB: a.pool("recovery", 3), Schedule: a.RetrySchedule}, a.temporal()
	api.RegisterDeadLetters(a.Router, parked)
	a.retryCases(relay.Group, relay.Requeue(parked.DB))
	waker := consumer.NewWaker(parked, temporal)
	a.groups = append(a.groups, waker.Group(slices.Concat(a.topics, a.steps)))
	a.wireCanary()

	tasks := worker.Recovery(&activities.Activities{Cases: parked, Groups: a.groups})
	a.task(Worker, func(ctx context.Context) { tasks.Run(ctx, temporal) })
	a.task(Worker, func(ctx context.Context) { ticker.Every(ctx, "wake recovery", 30*time.Second, waker.WakeAll) })
	watched := recovery.Cases{DB: a.watching()}
	a.task(Consumers, func(ctx context.Context) {
		ticker.Every(ctx, "overdue cases", min(watchInterval, a.CaseTimeout/2), func(ctx context.Context) error {
			return watched.PageIfOverdue(ctx, &a.Policy.Alerts, a.CaseTimeout)
		})
	})
}

func (a *App) wireCanary() {
	bird := &canary.Canary{DB: a.watching(), Temporal: a.temporal(), Queue: a.queue(), Interval: a.CanaryInterval}
	for _, scorer := range rules.Scorers(&a.Policy.Rules) {
		bird.Scorers = append(bird.Scorers, scorer.Name)
	}
	// Even with the canary off, earlier ones may still be on the topics.
	for i, group := range a.groups {
		a.groups[i] = bird.Divert(group)
	}
	if a.CanaryInterval == 0 {
		return
	}
	tasks := worker.Canary(&canaryactivities.Activities{Canary: bird})
	a.task(Worker, func(ctx context.Context) { tasks.Run(ctx, bird.Temporal) })
	a.task(Pager, bird.Receive)
	watch := canary.Watch{Canary: bird, Alerts: &a.Policy.Alerts, Timeout: a.CanaryTimeout, Heartbeat: a.HeartbeatURL}
	a.check(true, "canary", watch.Probe)
	a.tasks = append(a.tasks, watch.Run)
}

// watchBacklog measures in two roles, so that either shows the backlog when the other is dead.
func (a *App) watchBacklog(admin *kgo.Client) {
	watched := recovery.Cases{DB: a.watching()}
	consumers := slices.DeleteFunc(slices.Clone(a.groups), func(group consume.Group) bool { return len(group.Topics) == 0 })
	lag := &backlog.Lag{Admin: kadm.NewClient(admin), Kafka: a.Broker(), Groups: consumers}
	if a.lag = lag.Measure; !a.runs(Relay, Consumers) {
		return
	}
	every := func(ctx context.Context, measure func(context.Context) error) {
		ticker.Every(ctx, "measure the backlog", watchInterval, func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, 2*watchInterval)
			defer cancel()
			return measure(ctx)
		})
	}
	a.tasks = append(a.tasks, func(ctx context.Context) {
		every(ctx, func(ctx context.Context) error { return backlog.MeasureStore(ctx, watched) })
	}, func(ctx context.Context) {
		a.AwaitTopics(ctx)
		every(ctx, func(ctx context.Context) error {
			_, err := lag.Measure(ctx)
			return err
		})
	})
}
