package app

import (
	"context"
	"slices"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/opentelemetry"
	"go.temporal.io/sdk/interceptor"
	temporallog "go.temporal.io/sdk/log"

	"github.com/vigil-health/vigil/internal/ops/health"
	"github.com/vigil-health/vigil/internal/platform/kafka"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/rabbitmq"
	"github.com/vigil-health/vigil/internal/platform/retry"
	"github.com/vigil-health/vigil/internal/platform/s3"
	"github.com/vigil-health/vigil/internal/platform/temporal"
)

const apiConnections = 12

// connections are made when first asked for, and none of them dials until it is used.
type connections struct {
	pools          map[string]*postgres.DB
	temporalClient client.Client
	queueClient    *rabbitmq.Client
	closers        []func()
}

// pool is a named budget of database connections, so that slow work cannot take those of a page.
func (a *App) pool(name string, size int32, tunings ...postgres.Tuning) *postgres.DB {
	if a.pools[name] == nil {
		a.pools[name], _ = postgres.Open(a.Postgres, name, size, tunings...) // New has already parsed the URL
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
	options.Interceptors = []interceptor.ClientInterceptor{&temporal.Interceptor{}}
	if a.OTLP != "" {
		spans, err := opentelemetry.NewTracingInterceptor(opentelemetry.TracerOptions{DisableQueryTracing: true, DisableBaggage: true})
		a.refuse("--otlp", err)
		options.Interceptors = append(options.Interceptors, spans)
	}
	lazy, err := client.NewLazyClient(options)
	if err != nil {
		a.mistakes = append(a.mistakes, err)
		return nil
	}
	a.temporalClient, a.closers = lazy, append(a.closers, lazy.Close)
	a.task(Worker, func(ctx context.Context) {
		retry.Forever(ctx, "search attributes", func(ctx context.Context) error { return temporal.Register(ctx, lazy, a.TemporalNamespace) })
	})
	a.check(a.Temporal != "", "temporal", health.Ping(func(ctx context.Context) error {
		_, err := lazy.CheckHealth(ctx, nil)
		return err
	}))
	return lazy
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

func (a *App) queue() *rabbitmq.Client {
	if a.queueClient == nil {
		a.need(a.AMQP != "", "amqp", Worker, Pager)
		a.queueClient = &rabbitmq.Client{URL: a.AMQP, Prefix: a.QueuePrefix}
		a.closers = append(a.closers, a.queueClient.Close)
		a.check(a.AMQP != "", "rabbitmq", health.Ping(a.queueClient.Ping))
	}
	return a.queueClient
}

// bucket is nil when there is no object store.
func (a *App) bucket(name string) *s3.Bucket {
	if a.S3 == "" {
		return nil
	}
	bucket, err := s3.Open(a.S3, name)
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
func (a *App) Broker() kafka.Config {
	return kafka.Config{Seeds: a.Kafka, Security: a.kafkaSecurity, Prefix: a.KafkaPrefix, Names: a.TopicNames, Partitions: a.Partitions, Replication: a.Replication}
}
