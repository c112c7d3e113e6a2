package postgres

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"math"

	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

//go:embed migrations/*.sql
var migrations embed.FS

// lastAhead is the last migration that the previous release can run beside. Those after it must be quick, whatever the size of the chart.
const lastAhead = 29

// Migrate brings the schema up to date and says how many migrations that took.
// Instances that start together take turns, under an advisory lock.
func (d *DB) Migrate(ctx context.Context) (applied int, err error) {
	return d.migrateTo(ctx, math.MaxInt64)
}

// MigrateAhead does the slow part of an upgrade, and leaves the previous release working.
func (d *DB) MigrateAhead(ctx context.Context) (applied int, err error) {
	return d.migrateTo(ctx, lastAhead)
}

func (d *DB) migrateTo(ctx context.Context, version int64) (applied int, err error) {
	if err := d.CheckVersion(ctx); err != nil {
		return 0, err
	}
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return 0, err
	}
	const probeSeconds, probes = 1, 600
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(probeSeconds, probes))
	if err != nil {
		return 0, err
	}
	options := []goose.ProviderOption{goose.WithSessionLocker(locker), goose.WithGoMigrations(mergeWardSpellings)}
	provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(d.Pool), files, options...)
	if err != nil {
		return 0, fmt.Errorf("read the migrations: %w", err)
	}
	defer func() { err = errors.Join(err, provider.Close()) }()
	results, err := provider.UpTo(ctx, version)
	if err != nil {
		return 0, fmt.Errorf("migrate the database: %w", err)
	}
	return len(results), nil
}
