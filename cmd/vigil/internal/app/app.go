// Package app wires Vigil's roles to their servers. Each capability has a file
// here that adds its parts, for whichever roles this process runs.
package app

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/vigil-health/vigil/consumers/notification"
	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/dev/stack"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/ops/backlog"
	"github.com/vigil-health/vigil/internal/ops/health"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/retry"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/reporting"
	"github.com/vigil-health/vigil/internal/web"
)

// capabilities are wired in order. Consumers come last, once every group is known.
var capabilities = []func(*App){
	(*App).wireSecurity,
	(*App).wireTracing,
	(*App).wireAPI,
	(*App).wireRetention,
	(*App).wireFeeds,
	(*App).wireBundles,
	(*App).wireDischarge,
	(*App).wireScoring,
	(*App).wirePaging,
	(*App).wireSearch,
	(*App).wireLake,
	(*App).wireReporting,

	(*App).wireRecovery,
	(*App).wireRelay,
	(*App).wireConsumers,
	(*App).wireBoard,
}

// App is one Vigil process.
type App struct {
	Settings
	Policy *policy.Policy
	Router *web.Router
	// Reporting is nil when it is off.
	Reporting *reporting.Pipeline
	// AwaitTopics returns once the topics exist, or ctx ends.
	AwaitTopics func(context.Context)

	connections
	// lag is nil without Kafka.
	lag     func(context.Context) ([]backlog.GroupLag, error)
	version string
	// apiTLS is nil when the API is plain HTTP.
	apiTLS        *tls.Config
	kafkaSecurity []kgo.Opt
	listeners     []listener
	topics        []events.Topic
	// steps are those of workflows whose failures are announced as a topic's are.
	steps  []events.Topic
	groups []consume.Group
	// effects are further work for the scorers, by group name.
	effects map[string][]scoring.Effect
	// notifiers are further work for notification-publisher.
	notifiers []notification.Notifier
	checks    health.Checks
	tasks     []func(context.Context)
	// mistakes are what is wrong with the settings; they are reported together.
	mistakes []error
}

// New checks the settings and builds the parts. It reaches no server.
func New(settings Settings, hospital *policy.Policy, version string) (*App, error) {
	a := &App{Settings: settings, Policy: hospital, version: version, topics: slices.Clone(events.ClinicalTopics), effects: map[string][]scoring.Effect{}}
	intake, err := postgres.Open(settings.Postgres, "api", apiConnections)
	if err != nil {
		return nil, err
	}
	a.pools = map[string]*postgres.DB{"api": intake}
	a.Router = web.NewRouter(intake, version)
	a.Router.IntakeLimit, a.Router.RefuseDemo = a.IntakeLimit, !a.Development
	// Its own connection: a pool that is busy with requests is no reason to be taken out of service.
	a.checks = health.Checks{{Name: "postgres", Essential: true, Probe: health.Ping(a.pool("health", 1).Pool.Ping)}}
	for _, wire := range capabilities {
		wire(a)
	}
	if err := errors.Join(a.mistakes...); err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

// runs reports whether this process has any of the roles.
func (a *App) runs(roles ...Role) bool {
	return slices.ContainsFunc(roles, func(role Role) bool { return slices.Contains(a.Roles, role) })
}

// task adds background work, which lasts until its context ends.
func (a *App) task(role Role, run func(context.Context)) {
	if a.runs(role) {
		a.tasks = append(a.tasks, run)
	}
}

// need records a setting that is missing for one of this process's roles.
func (a *App) need(given bool, flag string, roles ...Role) {
	for _, role := range roles {
		if !given && a.runs(role) {
			a.mistakes = append(a.mistakes, fmt.Errorf("the %s role needs --%s", role, flag))
			return
		}
	}
}

// refuse records what is wrong with some flags, if anything is.
func (a *App) refuse(flags string, err error) {
	if err != nil {
		a.mistakes = append(a.mistakes, fmt.Errorf("%s: %w", flags, err))
	}
}

// listener is a server that speaks something other than HTTP.
type listener struct {
	name, address string
	serve         func(context.Context, net.Listener)
}

// Run serves until ctx ends. It calls ready, if given, once the database is migrated and the listeners are open.
func (a *App) Run(ctx context.Context, ready func()) error {
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()

	a.Router.Public("GET /healthz", http.HandlerFunc(health.Alive))
	a.Router.Public("GET /readyz", a.checks)
	operations := http.NewServeMux()
	operations.Handle("GET /metrics", promhttp.Handler())
	operations.Handle("GET /{$}", promhttp.Handler())
	operations.HandleFunc("GET /healthz", health.Alive)
	operations.Handle("GET /readyz", a.checks)
	if a.Profiling {
		operations.HandleFunc("GET /debug/pprof/", pprof.Index)
		operations.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	}

	if err := a.migrate(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	if err := Serve(ctx, &running, "metrics", a.MetricsListen, operations, nil); err != nil {
		return err
	}
	if a.runs(API) {
		if err := Serve(ctx, &running, "the API", a.Listen, a.Router, a.apiTLS); err != nil {
			return err
		}
	}
	for _, server := range a.listeners {
		open, err := listen(ctx, server.name, server.address)
		if err != nil {
			return err
		}
		running.Go(func() { server.serve(ctx, open) })
	}
	for _, task := range a.tasks {
		running.Go(func() { task(ctx) })
	}
	slog.Info("Vigil is running", "roles", a.Roles)
	if ready != nil {
		ready()
	}
	<-ctx.Done()
	return nil
}

// migrate waits for a database that is not there yet, but not for one that refuses Vigil.
func (a *App) migrate(ctx context.Context) (refusal error) {
	if a.Migrate {
		retry.Forever(ctx, "migrate", func(ctx context.Context) error {
			_, err := a.Router.DB.Migrate(ctx)
			if postgres.IsOutage(err) && !postgres.IsMisconfigured(err) {
				return err
			}
			refusal = err
			return nil
		})
	}
	return refusal
}

// listen takes an address with no host to mean loopback.
func listen(ctx context.Context, name, address string) (net.Listener, error) {
	if host, port, err := net.SplitHostPort(address); err == nil && host == "" {
		address = net.JoinHostPort(stack.Loopback, port)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("serve %s: %w", name, err)
	}
	return listener, nil
}

// Serve answers HTTP on an address until ctx ends, then lets the requests in hand finish.
func Serve(ctx context.Context, running *sync.WaitGroup, name, address string, handler http.Handler, secured *tls.Config) error {
	listener, err := listen(ctx, name, address)
	if err != nil {
		return err
	}
	if secured != nil {
		listener = tls.NewListener(listener, secured)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	running.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			slog.Error("stopped serving", "server", name, "error", err)
		}
	})
	running.Go(func() {
		<-ctx.Done()
		finishing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		if server.Shutdown(finishing) != nil {
			_ = server.Close() // whatever was cut off was not acknowledged
		}
	})
	return nil
}
