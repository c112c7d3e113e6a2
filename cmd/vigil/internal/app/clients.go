package app

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/opentelemetry"
	"go.temporal.io/sdk/interceptor"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/vigil-health/vigil/internal/ops/health"
	"github.com/vigil-health/vigil/internal/platform/kafka"
	"github.com/vigil-health/vigil/internal/platform/rabbitmq"
	"github.com/vigil-health/vigil/internal/platform/s3"
	"github.com/vigil-health/vigil/internal/platform/temporal"
	"github.com/vigil-health/vigil/internal/platform/tracing"
	"github.com/vigil-health/vigil/internal/projection/search"
)

// clients reach the servers other than Postgres. None of them dials until it is used.
type clients struct {
	kafka     kafka.Config
	temporal  client.Client
	namespace *temporal.Namespace
	rabbitMQ  *rabbitmq.Client
	// metrics are those of these clients, as opposed to the whole process.
	metrics *prometheus.Registry

	// Each of these is nil when its server is not set.
	kafkaAdmin *kgo.Client
	s3         *s3.Bucket
	search     *search.Server
	flushSpans func()
}

// newClients returns those that it could make, even with an error, so that the other settings can be checked too.
func newClients(s Settings, version string) (clients, error) {
	mistakes := []error{
		s.need(len(s.Kafka) > 0, "kafka", Relay, Consumers),
		s.need(s.Temporal != "", "temporal", Consumers, Worker),
		s.need(s.AMQP != "", "amqp", Worker, Pager),
	}
	c := clients{rabbitMQ: &rabbitmq.Client{URL: s.AMQP, Prefix: s.QueuePrefix}, metrics: prometheus.NewRegistry()}
	var err error
	if s.OTLP != "" {
		c.flushSpans, err = tracing.Export(s.OTLP, version)
		mistakes = append(mistakes, inFlags("--otlp", err))
	}
	c.temporal, err = newTemporalClient(s, c.metrics)
	mistakes = append(mistakes, err)
	c.namespace = temporal.NewNamespace(c.temporal, s.TemporalNamespace)
	c.kafka, err = newKafkaConfig(s, c.metrics)
	mistakes = append(mistakes, err)
	if len(s.Kafka) > 0 {
		c.kafkaAdmin, err = c.kafka.Client()
		mistakes = append(mistakes, err)
	}
	if s.S3 != "" {
		c.s3, err = s3.Open(s.S3, s.SummaryBucket)
		mistakes = append(mistakes, err)
	}
	if s.Search != "" {
		c.search, err = search.Open(s.Search, s.SearchPrefix)
		mistakes = append(mistakes, err)
	}
	return c, errors.Join(mistakes...)
}

func newKafkaConfig(s Settings, metrics prometheus.Registerer) (kafka.Config, error) {
	security, err := s.KafkaAccess.Options()
	config := kafka.Config{
		Seeds: s.Kafka, Security: security, Metrics: metrics, Tracing: s.OTLP != "", Troubles: &kafka.Troubles{},
		Prefix: s.KafkaPrefix, Names: s.TopicNames, Partitions: s.Partitions, Replication: s.Replication,
	}
	return config, inFlags("the --kafka-* flags", err)
}

func newTemporalClient(s Settings, metrics prometheus.Registerer) (client.Client, error) {
	options, err := s.TemporalAccess.Options(s.Temporal, s.TemporalNamespace)
	if err != nil {
		return nil, inFlags("--temporal-ca, --temporal-cert and --temporal-key", err)
	}
	// As it comes, the client takes up to 10 s to notice that Temporal is back, and 45 s that it has gone silent.
	reconnect := grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: 5 * time.Second}
	reconnect.Backoff.BaseDelay = 200 * time.Millisecond
	reconnect.Backoff.MaxDelay = 2 * time.Second
	options.ConnectionOptions.DialOptions = []grpc.DialOption{grpc.WithConnectParams(reconnect)}
	options.ConnectionOptions.KeepAliveTime = 15 * time.Second
	options.ConnectionOptions.KeepAliveTimeout = 5 * time.Second
	// Histories hold little but ids, so compressing them only costs both sides processor time.
	options.ConnectionOptions.GrpcCompression = &client.GrpcCompressionNone{}
	options.MetricsHandler = temporal.NewMetrics(metrics)
	options.Interceptors = []interceptor.ClientInterceptor{&temporal.Interceptor{}}
	if s.OTLP != "" {
		spans, err := opentelemetry.NewTracingInterceptor(opentelemetry.TracerOptions{DisableQueryTracing: true, DisableBaggage: true})
		if err != nil {
			return nil, inFlags("--otlp", err)
		}
		options.Interceptors = append(options.Interceptors, spans)
	}
	return client.NewLazyClient(options)
}

func (c clients) close() {
	if c.flushSpans != nil {
		c.flushSpans()
	}
	if c.temporal != nil {
		c.temporal.Close()
	}
	if c.kafkaAdmin != nil {
		c.kafkaAdmin.Close()
	}
	c.rabbitMQ.Close()
}

// newClientChecks adds to /readyz each server that this process is set up to reach.
func newClientChecks(e *env) (part, error) {
	checks := health.Checks{{Name: "postgres", Essential: true, Probe: health.Ping(e.pools.get(healthPool).Ping)}}
	if e.kafkaAdmin != nil {
		checks = append(checks, health.Check{Name: "kafka", Probe: e.probeKafka})
	}
	if e.Temporal != "" {
		checks = append(checks, health.Check{Name: "temporal", Probe: health.Ping(e.pingTemporal)})
	}
	if e.AMQP != "" {
		checks = append(checks, health.Check{Name: "rabbitmq", Probe: e.probeRabbitMQ})
	}
	if e.s3 != nil {
		checks = append(checks, health.Check{Name: "s3", Probe: health.Ping(e.s3.Ping)})
	}
	if e.search != nil {
		checks = append(checks, health.Check{Name: "search", Probe: health.Ping(e.search.CheckWritable)})
	}
	return part{checks: checks}, nil
}

func (c clients) probeRabbitMQ(ctx context.Context, finding *health.Finding) error {
	// A little sooner than /readyz gives up, so that it has the reason.
	ctx, cancel := context.WithTimeout(ctx, health.ProbeTimeout*9/10)
	defer cancel()
	err := c.rabbitMQ.Ping(ctx)
	if errors.Is(err, rabbitmq.ErrAlarm) {
		finding.Detail = "it has a disk or memory alarm, and takes no messages"
	}
	return err
}

func (c clients) probeKafka(ctx context.Context, finding *health.Finding) (err error) {
	finding.Brokers, err = kafka.CountBrokers(ctx, c.kafkaAdmin)
	if err != nil {
		return err
	}
	finding.Detail = c.kafka.Troubles.Summary()
	if finding.Detail != "" {
		return errors.New(finding.Detail)
	}
	return nil
}

func (c clients) pingTemporal(ctx context.Context) error { return temporal.Ping(ctx, c.temporal) }
