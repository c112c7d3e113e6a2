package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/vigil-health/vigil/cmd/vigil/internal/app"
	"github.com/vigil-health/vigil/internal/dev/stack"
	"github.com/vigil-health/vigil/internal/policy"
)

type devCommand struct {
	Data      string   `type:"path" placeholder:"DIR" help:"Where the servers keep their data (default: ~/.local/share/vigil/dev; for root, /var/lib/vigil/dev)."`
	NoDemo    bool     `help:"Do not run the simulated ward."`
	FreePorts bool     `help:"Use free ports in place of the usual ones; dev.json says which."`
	Kafka     []string `placeholder:"HOST:PORT" help:"Use this Kafka in place of the embedded one."`
	Temporal  string   `placeholder:"HOST:PORT" help:"Use a Temporal that is already running."`

	app.Tuning `embed:""`
	Logging    logging `embed:""`
}

// devRun is one run of `vigil dev`.
type devRun struct {
	*devCommand
	stack    *stack.Stack
	settings app.Settings
	manifest manifestFile
	// background ends with the run's context, and is waited for before the servers stop.
	background   sync.WaitGroup
	searchFailed atomic.Bool
}

func (c *devCommand) Run(ctx context.Context) error {
	// A mistake in it should not wait for the servers to start.
	_, err := policy.Load(c.Config)
	if err != nil {
		return err
	}
	run := &devRun{devCommand: c}
	dir := c.Data
	if dir == "" {
		dir, err = stack.DefaultDir()
		if err != nil {
			return err
		}
	}
	run.stack, err = stack.Open(stack.Options{Dir: dir, FreePorts: c.FreePorts, Progress: os.Stdout, OnChange: run.refreshManifest})
	if err != nil {
		return err
	}
	defer run.stack.Close()
	run.manifest.path = filepath.Join(run.stack.Dir, "dev.json")
	run.manifest.remove()
	defer run.manifest.remove()

	log, err := os.OpenFile(run.logPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	// The terminal is for pages, and for errors; the rest goes to the file.
	slog.SetDefault(slog.New(slog.NewMultiHandler(
		slog.NewJSONHandler(log, c.Logging.handlerOptions()), slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}),
	)))
	err = run.serve(ctx)
	if ctx.Err() == nil {
		return err
	}
	fmt.Println("Stopping the servers")
	return nil
}

func (r *devRun) logPath() string { return filepath.Join(r.stack.Dir, "vigil.log") }

func (r *devRun) serve(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer r.background.Wait()
	defer stop(nil)

	r.settings = app.Settings{
		Roles: app.AllRoles, Migrate: true, Development: true, Tuning: r.Tuning,
		Servers: app.Servers{Kafka: r.Kafka, Temporal: r.Temporal, Replication: 1},
	}
	if err := r.choosePorts(); err != nil {
		return err
	}
	if err := r.startServers(ctx); err != nil {
		return err
	}
	if err := r.startSearch(ctx); err != nil {
		return err
	}
	if err := r.showPages(ctx); err != nil {
		return err
	}
	reportKey, err := r.stack.Secret("report")
	if err != nil {
		return err
	}
	r.settings.ReportKey = cmp.Or(r.ReportKey, reportKey)
	r.settings.TemporalUI = cmp.Or(r.TemporalUI, r.manifest.TemporalUI)
	vigil, err := app.New(r.settings, currentVersion())
	if err != nil {
		return err
	}
	defer vigil.Close()
	err = vigil.Run(ctx, func() {
		if err := r.prepareDemo(ctx, vigil); err != nil {
			stop(err)
		}
	})
	if err != nil {
		return err
	}
	return context.Cause(ctx)
}

// prepareDemo runs once Vigil is serving.
func (r *devRun) prepareDemo(ctx context.Context, vigil *app.App) error {
	if err := staffRota(ctx, vigil.Router.DB, vigil.Policy()); err != nil {
		return err
	}
	if err := r.installFacility(ctx, vigil); err != nil {
		return err
	}
	return r.announce(ctx, vigil)
}

// choosePorts reports together every port that is taken.
func (r *devRun) choosePorts() error {
	api, apiErr := r.stack.Port("the API", 8080)
	metrics, metricsErr := r.stack.Port("metrics", 9464)
	r.settings.Listen = api.Address()
	r.settings.MetricsListen = metrics.Address()
	if r.MLLPListen != "" {
		return errors.Join(apiErr, metricsErr)
	}
	mllp, mllpErr := r.stack.Port("HL7 v2", 2575)
	r.settings.MLLPListen = mllp.Address()
	return errors.Join(apiErr, metricsErr, mllpErr)
}

// startServers starts, all at once, those that the developer did not bring.
func (r *devRun) startServers(ctx context.Context) error {
	starting, ctx := errgroup.WithContext(ctx)
	start := func(address *string, server func(context.Context) (*stack.Server, error)) {
		starting.Go(func() error {
			started, err := server(ctx)
			if err != nil {
				return err
			}
			*address = started.Address
			return nil
		})
	}
	start(&r.settings.Postgres, r.stack.Postgres)
	start(&r.settings.AMQP, r.stack.RabbitMQ)
	start(&r.settings.S3, r.stack.S3)
	if r.Temporal == "" {
		start(&r.settings.Temporal, func(ctx context.Context) (server *stack.Server, err error) {
			server, r.manifest.TemporalUI, err = r.stack.Temporal(ctx)
			return server, err
		})
	} else {
		r.manifest.TemporalUI = usualTemporalUI(r.Temporal)
	}
	if len(r.Kafka) == 0 {
		starting.Go(func() error {
			address, err := r.stack.EmbeddedKafka()
			r.settings.Kafka = []string{address}
			return err
		})
	}
	return starting.Wait()
}
