// Package app wires Vigil's roles to their servers. Each capability has a file here,
// whose constructor returns that capability's part of the process. build.go puts the parts together.
package app

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"sync"

	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/ticker"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/vigil-health/vigil/internal/ops/health"
	"github.com/vigil-health/vigil/internal/platform/budget"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/retry"
	"github.com/vigil-health/vigil/internal/reporting"
	"github.com/vigil-health/vigil/internal/web"
)

// App is one Vigil process.
type App struct {
	Router *web.Router
	// Reporting is nil when it is off.
	Reporting *reporting.Pipeline
	// AwaitTopics returns once the topics that can be made have been, or ctx ends.
	AwaitTopics func(context.Context)

	env *env
	// apiTLS is nil when the API is plain HTTP.
	apiTLS    *tls.Config
	checks    health.Checks
	listeners []listener
	tasks     []task
}

// New checks the settings and builds the parts. It reaches no server.
// Every mistake in the settings is reported together.
func New(settings Settings, version string) (*App, error) {
	if err := settings.escapePasswords(); err != nil {
		return nil, err
	}
	config, hospital, err := readConfig(settings.Config)
	if err != nil {
		return nil, err
	}
	pools, err := newPools(settings.Postgres)
	if err != nil {
		return nil, err
	}
	clients, clientsErr := newClients(settings, version)
	e := &env{Settings: settings, clients: clients, pools: pools, bytes: budget.NewBytes(), policy: policies.NewLive(hospital), config: config, version: version}
	app, buildErr := build(e)
	if err := errors.Join(clientsErr, buildErr); err != nil {
		e.close()
		return nil, err
	}
	return app, nil
}

// Close releases every connection, after Run has returned.
func (a *App) Close() { a.env.close() }

// Reaches reports whether the dependency that /readyz knows by a name is up.
func (a *App) Reaches(ctx context.Context, name string) bool {
	return a.checks.Run(ctx).Dependencies[name].Status == health.Up
}

// Run serves until ctx ends. It calls ready, if given, once the database is migrated and the listeners are open.
func (a *App) Run(ctx context.Context, ready func()) error {
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()

	a.Router.Public("GET /healthz", http.HandlerFunc(health.Alive))
	a.Router.Public("GET /readyz", a.checks)

	if err := a.migrate(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	if err := a.startPolicy(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	if err := Serve(ctx, &running, "metrics", a.env.MetricsListen, a.operations(), nil); err != nil {
		return err
	}
	if a.env.runs(API) {
		if err := Serve(ctx, &running, "the API", a.env.Listen, a.Router, a.apiTLS); err != nil {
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
		if a.env.runs(task.roles...) {
			running.Go(func() { task.run(ctx) })
		}
	}
	running.Go(func() { paceCollector(ctx) })
	for _, warning := range a.checks.Warnings() {
		slog.Warn(warning)
	}
	slog.Info("Vigil is running", "roles", a.env.Roles)
	if ready != nil {
		ready()
	}
	<-ctx.Done()
	return nil
}

// operations is what every role serves on --metrics-listen.
func (a *App) operations() http.Handler {
	gathered := promhttp.HandlerFor(prometheus.Gatherers{prometheus.DefaultGatherer, a.env.metrics}, promhttp.HandlerOpts{})
	metrics := promhttp.InstrumentMetricHandler(prometheus.DefaultRegisterer, gathered)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics)
	mux.Handle("GET /{$}", metrics)
	mux.HandleFunc("GET /healthz", health.Alive)
	mux.Handle("GET /readyz", a.checks)
	if a.env.Profiling {
		mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	}
	return mux
}

// migrate waits for a database that is not there yet, but not for one that refuses Vigil.
func (a *App) migrate(ctx context.Context) error {
	if !a.env.Migrate {
		return a.refuseOldPostgres(ctx)
	}
	return awaitPostgres(ctx, "migrate", func() error {
		_, err := a.Router.DB.Migrate(ctx)
		return err
	})
}

// awaitPostgres does work again for as long as it meets an outage, or until ctx ends.
func awaitPostgres(ctx context.Context, task string, work func() error) error {
	delays := retry.NewBackoff()
	for {
		err := work()
		if !postgres.IsOutage(err) || postgres.IsMisconfigured(err) {
			return err
		}
		slog.Warn("will try again", "task", task, "error", err)
		if !ticker.Sleep(ctx, delays.NextBackOff()) {
			return nil
		}
	}
}
