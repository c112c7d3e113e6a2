package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/vigil-health/vigil/cmd/vigil/internal/app"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/serverurl"
)

type serveCommand struct {
	app.Settings `embed:""`
	Logging      logging `embed:""`
}

func (c *serveCommand) Run(ctx context.Context) error {
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, c.Logging.handlerOptions())))
	vigil, err := app.New(c.Settings, currentVersion())
	if err != nil {
		return err
	}
	defer vigil.Close()
	return vigil.Run(ctx, nil)
}

type migrateCommand struct {
	app.Database `embed:""`
	Ahead        bool `env:"-" help:"Do only the slow part of an upgrade, which the previous release can go on running beside."`
}

func migrateAhead(ctx context.Context, database *postgres.DB) error {
	applied, err := database.MigrateAhead(ctx)
	if err != nil {
		return err
	}
	_, err = fmt.Printf("The slow part is done; %d migrations were applied. Now stop the previous release, and start this one.\n", applied)
	return err
}

func (c *migrateCommand) Run(ctx context.Context) error {
	return withDatabase(c.Database, func(database *postgres.DB) error {
		if c.Ahead {
			return migrateAhead(ctx, database)
		}
		applied, err := database.Migrate(ctx)
		if err != nil {
			return err
		}
		if err := database.AddPartitions(ctx, postgres.Now()); err != nil {
			return err
		}
		_, err = fmt.Printf("The database is up to date; %d migrations were applied.\n", applied)
		return err
	})
}

func withDatabase(settings app.Database, work func(*postgres.DB) error) error {
	address, err := serverurl.Escape(settings.Postgres)
	if err != nil {
		return fmt.Errorf("--postgres: %w", err)
	}
	database, err := postgres.Open(address, "command", 4)
	if err != nil {
		return err
	}
	defer database.Close()
	return work(database)
}
