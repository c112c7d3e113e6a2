package app

import (
	"context"
	"slices"
	"time"

	activities "github.com/vigil-health/vigil/activities/canary"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/ops/canary"
	"github.com/vigil-health/vigil/internal/ops/health"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

// watchInterval is how often Vigil measures itself.
const watchInterval = 5 * time.Second

type canaryActivities = activities.Activities

func newCanary(e *env) *canary.Canary {
	return &canary.Canary{DB: e.pools.get(watchPool), Temporal: e.temporal, Queue: e.rabbitMQ, Scorers: rules.ScorerNames, Interval: e.CanaryInterval}
}

// divertCanary keeps the canary's records from the groups' own handlers.
func divertCanary(c *canary.Canary, groups []consume.Group, more ...consume.Group) []consume.Group {
	var diverted []consume.Group
	for _, group := range slices.Concat(groups, more) {
		diverted = append(diverted, c.Divert(group))
	}
	return diverted
}

// newCanaryWatch sends the canary, and notices when it is late.
func newCanaryWatch(e *env, c *canary.Canary, awaitTopics func(context.Context)) part {
	heartbeat := &canary.Heartbeat{URL: e.HeartbeatURL}
	p := part{checks: append(e.unwatched(), health.Check{Warning: heartbeat.Warning})}
	if e.CanaryInterval == 0 {
		return p
	}
	watch := canary.Watch{Canary: c, Policy: e.policy, Timeout: e.CanaryTimeout, Heartbeat: heartbeat}
	kafkaWatch := &canary.KafkaWatch{Canary: c, Kafka: e.kafka, Client: e.kafkaAdmin}
	watchKafka := func(ctx context.Context) {
		awaitTopics(ctx)
		kafkaWatch.Run(ctx)
	}
	p.checks = append(p.checks, health.Check{Name: "canary", Probe: watch.Probe})
	p.tasks = []task{{roles: AllRoles, run: watch.Run}, background(Relay, watchKafka)}
	return p
}

// unwatched warns of the ways in which Vigil has been set up to fail in silence.
func (s Settings) unwatched() (checks health.Checks) {
	if s.Development {
		return nil
	}
	warn := func(text string) {
		checks = append(checks, health.Check{Warning: func() string { return text }})
	}
	if s.HeartbeatURL == "" {
		warn("There is no heartbeat, so nobody will be told if Vigil or Postgres stops. Give --heartbeat-url the URL of a monitor that alarms on silence.")
	}
	if s.CanaryInterval == 0 {
		warn("The canary is off, so nobody will be told if the way from a reading to a page is blocked. Set --canary-interval above 0.")
	}
	return checks
}

// newWorkerWatch runs in every role, since it must tell when no worker runs. It expects the queues that these settings would give a worker.
func newWorkerWatch(e *env, tasks []task) part {
	if e.Temporal == "" {
		return part{}
	}
	workers := &health.Workers{Temporal: e.temporal}
	for _, task := range tasks {
		if task.queue != "" {
			workers.Queues = append(workers.Queues, task.queue)
		}
	}
	return part{checks: workers.Checks(), tasks: []task{{roles: AllRoles, run: workers.Run}}}
}

// newBacklogWatch also returns the measure of lag, which is nil without Kafka.
func newBacklogWatch(e *env, groups []consume.Group, awaitTopics func(context.Context)) (part, lagFunc) {
	if e.kafkaAdmin == nil {
		return part{}, nil
	}
	cases := e.cases(watchPool)
	lag := &health.Lag{Client: e.kafkaAdmin, Kafka: e.kafka, Groups: groups}
	measureStore := func(ctx context.Context) {
		keepMeasuring(ctx, func(ctx context.Context) error { return health.MeasureStore(ctx, cases) })
	}
	partitions := &canary.PartitionWatch{Canary: newCanary(e), Timeout: e.CanaryTimeout}
	measureLag := func(ctx context.Context) {
		awaitTopics(ctx)
		keepMeasuring(ctx, func(ctx context.Context) error {
			lags, err := lag.Measure(ctx)
			if err != nil || e.CanaryInterval == 0 {
				return err
			}
			return partitions.Note(ctx, lags)
		})
	}
	return part{tasks: []task{{roles: kafkaRoles, run: measureStore}, {roles: kafkaRoles, run: measureLag}}}, lag.Measure
}

func keepMeasuring(ctx context.Context, measure func(context.Context) error) {
	ticker.Every(ctx, "measure the backlog", watchInterval, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 2*watchInterval)
		defer cancel()
		return measure(ctx)
	})
}
