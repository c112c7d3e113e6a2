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
	"github.com/vigil-health/vigil/worker"
)

// watchInterval is how often Vigil measures itself.
const watchInterval = 5 * time.Second

func newCanary(e *env) *canary.Canary {
	var scorers []string
	for _, scorer := range rules.Scorers(&e.policy.Rules) {
		scorers = append(scorers, scorer.Name)
	}
	return &canary.Canary{DB: e.pools.get(watchPool), Temporal: e.temporal, Queue: e.rabbitMQ, Scorers: scorers, Interval: e.CanaryInterval}
}

// divertCanary keeps the canary's records from the groups' own handlers.
func divertCanary(c *canary.Canary, groups []consume.Group, more ...consume.Group) []consume.Group {
	var diverted []consume.Group
	for _, group := range slices.Concat(groups, more) {
		diverted = append(diverted, c.Divert(group))
	}
	return diverted
}

// newCanaryWatch sends the canary, carries it through the worker and the pager, and notices when it is late.
func newCanaryWatch(e *env, c *canary.Canary) part {
	if e.CanaryInterval == 0 {
		return part{}
	}
	watch := canary.Watch{Canary: c, Alerts: &e.policy.Alerts, Timeout: e.CanaryTimeout, Heartbeat: e.HeartbeatURL}
	return part{
		checks: health.Checks{{Name: "canary", Probe: watch.Probe}},
		tasks: []task{
			e.taskQueue(worker.Canary, &activities.Activities{Canary: c}),
			background(Pager, c.Receive),
			{roles: AllRoles, run: watch.Run},
		},
	}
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
	measureLag := func(ctx context.Context) {
		awaitTopics(ctx)
		keepMeasuring(ctx, func(ctx context.Context) error {
			_, err := lag.Measure(ctx)
			return err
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
