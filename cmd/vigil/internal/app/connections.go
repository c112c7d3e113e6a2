package app

import (
	"context"
	"slices"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/opentelemetry"
	"go.temporal.io/sdk/interceptor"
	temporallog "go.temporal.io/sdk/log"

	"github.com/vigil-health/vigil/internal/broker"
	"github.com/vigil-health/vigil/internal/health"
	"github.com/vigil-health/vigil/internal/keep"
	"github.com/vigil-health/vigil/internal/objects"
	"github.com/vigil-health/vigil/internal/queue"
	"github.com/vigil-health/vigil/internal/store"
	"github.com/vigil-health/vigil/internal/visibility"
)

const apiConnections = 12

// connections are made when first asked for, and none of them dials until it is used.
type connections struct {
	pools          map[string]*store.DB
	temporalClient client.Client
	queueClient    *queue.Client
	closers        []func()
}

// pool is a named budget of database connections, so that slow work cannot take those of a page.
func (a *App) pool(name string, size int32, tunings ...store.Tuning) *store.DB {
	if a.pools[name] == nil {
		a.pools[name], _ = store.Open(a.Postgres, name, size, tunings...) // New has already parsed the URL
	}
	return a.pools[name]
}

// check adds a dependency to /readyz, if this process is set up to reach it.
func (a *App) check(configured bool, name string, probe func(context.Context, *health.Finding) error) {
	if configured {
		a.checks = append(a.checks, health.Check{Name: name, Probe: probe})
	}
}

func (a *App) temporal() client.Client {
	if a.temporalClient != nil {
		return a.temporalClient
	}
	a.need(a.Temporal != "", "temporal", Consumers, Worker)
	options, err := a.TemporalAccess.Options(a.Temporal, a.TemporalNamespace)
	a.refuse("--temporal-ca, --temporal-cert and --temporal-key", err)
	options.Interceptors = []interceptor.ClientInterceptor{&visibility.Interceptor{}}
	if a.OTLP != "" {
		spans, err := opentelemetry.NewTracingInterceptor(opentelemetry.TracerOptions{DisableQueryTracing: true, DisableBaggage: true})
		a.refuse("--otlp", err)
		options.Interceptors = append(options.Interceptors, spans)
	}
	temporal, err := client.NewLazyClient(options)
	if err != nil {
		a.mistakes = append(a.mistakes, err)
		return nil
	}
	a.temporalClient, a.closers = temporal, append(a.closers, temporal.Close)
	a.task(Worker, func(ctx context.Context) {
		keep.Trying(ctx, "search attributes", func(ctx context.Context) error { return visibility.Register(ctx, temporal, a.TemporalNamespace) })
	})
	a.check(a.Temporal != "", "temporal", health.Ping(func(ctx context.Context) error {
		_, err := temporal.CheckHealth(ctx, nil)
		return err
	}))
	return temporal
}

// temporalLog makes a warning of an activity's failure, which its workflow expects and retries.
type temporalLog struct{ temporallog.Logger }

func (l temporalLog) Error(message string, keyvals ...any) {
	if message == "Activity error." {
		l.Warn(message, keyvals...)
		return
	}
	l.Logger.Error(message, keyvals...)
}

func (a *App) queue() *queue.Client {
	if a.queueClient == nil {
		a.need(a.AMQP != "", "amqp", Worker, Pager)
		a.queueClient = &queue.Client{URL: a.AMQP, Prefix: a.QueuePrefix}
		a.closers = append(a.closers, a.queueClient.Close)
		a.check(a.AMQP != "", "rabbitmq", health.Ping(a.queueClient.Ping))
	}
	return a.queueClient
}

// bucket is nil when there is no object store.
func (a *App) bucket(name string) *objects.Bucket {
	if a.S3 == "" {
		return nil
	}
	bucket, err := objects.Open(a.S3, name)
	if err != nil {
		a.mistakes = append(a.mistakes, err)
		return nil
	}
	a.check(!slices.ContainsFunc(a.checks, func(check health.Check) bool { return check.Name == "s3" }), "s3", health.Ping(bucket.Ping))
	return bucket
}

// Close releases every connection, after Run has returned.
func (a *App) Close() {
	for _, closer := range a.closers {
		closer()
	}
	for _, pool := range a.pools {
		pool.Close()
	}
}

// Reaches reports whether the dependency that /readyz knows by a name is up.
func (a *App) Reaches(ctx context.Context, name string) bool {
	return a.checks.Run(ctx).Dependencies[name].Status == health.Up
}

// Broker gathers the Kafka settings.
func (a *App) Broker() broker.Config {
	return broker.Config{Seeds: a.Kafka, Security: a.kafkaSecurity, Prefix: a.KafkaPrefix, Names: a.TopicNames, Partitions: a.Partitions, Replication: a.Replication}
}
