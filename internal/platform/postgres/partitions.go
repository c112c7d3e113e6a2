package postgres

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/vigil-health/vigil/internal/platform/ticker"
)

// partitioned are the tables that are split by encounter_id. A row that has no partition goes to the table's default one.
var partitioned = []string{"reading_sets", "scores"}

// monthsAhead always covers the whole of the next quarter. More would cost every query a lock on each empty partition.
const monthsAhead = 4

// Partition holds one table's rows of the stays whose ids are from From up to, and not including, To.
type Partition struct {
	Table, Name string
	From, To    uuid.UUID
}

// FirstIDAt is below every id that is made from a time on, since ids are UUIDv7 and start with their millisecond.
func FirstIDAt(at time.Time) (id uuid.UUID) {
	binary.BigEndian.PutUint64(id[:], uint64(at.UnixMilli())<<16)
	return id
}

// EndedBy reports whether no id made from a time on can fall in the partition.
func (p Partition) EndedBy(at time.Time) bool { return !isBelow(FirstIDAt(at), p.To) }

func (p Partition) overlaps(other Partition) bool {
	return p.Table == other.Table && isBelow(p.From, other.To) && isBelow(other.From, p.To)
}

func isBelow(a, b uuid.UUID) bool { return slices.Compare(a[:], b[:]) < 0 }

// quarterOf is a table's partition for the calendar quarter, in UTC, that has a time in it.
func quarterOf(table string, at time.Time) Partition {
	year, month, _ := at.UTC().Date()
	quarter := int(month-1) / 3
	start := time.Date(year, time.Month(3*quarter+1), 1, 0, 0, 0, 0, time.UTC)
	return Partition{
		Table: table, Name: fmt.Sprintf("%s_%d_q%d", table, year, quarter+1), From: FirstIDAt(start), To: FirstIDAt(start.AddDate(0, 3, 0)),
	}
}

// Partitions lists them, without the default ones.
func Partitions(ctx context.Context, db Querier) ([]Partition, error) {
	rows, err := db.Query(ctx, `
		SELECT parent, c.relname::text,
		       coalesce(substring(bounds FROM 'FROM \(''(.{36})''\)'), repeat('0', 32))::uuid,
		       coalesce(substring(bounds FROM 'TO \(''(.{36})''\)'), repeat('f', 32))::uuid
		FROM unnest($1::text[]) parent JOIN pg_inherits i ON i.inhparent = parent::regclass
		JOIN pg_class c ON c.oid = i.inhrelid, pg_get_expr(c.relpartbound, c.oid) bounds
		WHERE bounds <> 'DEFAULT' ORDER BY 1, 3`, partitioned)
	if err != nil {
		return nil, fmt.Errorf("list the partitions: %w", err)
	}
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Partition])
}

// AddPartitions makes those of this quarter and the months ahead. A role without schema rights makes none, which is no error.
func (d *DB) AddPartitions(ctx context.Context, now time.Time) error {
	existing, err := Partitions(ctx, d)
	if err != nil {
		return err
	}
	var failures []error
	for _, table := range partitioned {
		var wanted []Partition
		for month := range monthsAhead + 1 {
			wanted = append(wanted, quarterOf(table, now.AddDate(0, month, 0)))
		}
		for _, partition := range slices.Compact(wanted) {
			if slices.ContainsFunc(existing, partition.overlaps) {
				continue
			}
			err := d.changePartitions(ctx, table, func(tx pgx.Tx) error { return partition.add(ctx, tx) })
			if err != nil {
				failures = append(failures, fmt.Errorf("add partition %s: %w", partition.Name, err))
			}
		}
	}
	return errors.Join(failures...)
}

// add does nothing if another process has made the partition, or if its rows have begun to go to the default one, where they then stay.
func (p Partition) add(ctx context.Context, tx pgx.Tx) error {
	table := pgx.Identifier{p.Table}.Sanitize()
	name := pgx.Identifier{p.Name}.Sanitize()
	var tooLate bool
	check := fmt.Sprintf("SELECT to_regclass($1) IS NOT NULL OR EXISTS (SELECT FROM %s WHERE encounter_id >= $2 AND encounter_id < $3)", table)
	err := tx.QueryRow(ctx, check, name, p.From, p.To).Scan(&tooLate)
	if err != nil || tooLate {
		return err
	}
	// PARTITION OF would lock the whole table. Attaching locks only its default partition.
	_, err = tx.Exec(ctx, fmt.Sprintf(`
		CREATE TABLE %[2]s (LIKE %[1]s INCLUDING ALL);
		ALTER TABLE %[1]s ATTACH PARTITION %[2]s FOR VALUES FROM ('%[3]s') TO ('%[4]s')`, table, name, p.From, p.To))
	return err
}

// DropPartition deletes one with its rows. A role without schema rights leaves it, which is no error.
func (d *DB) DropPartition(ctx context.Context, p Partition) error {
	err := d.changePartitions(ctx, p.Table, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, "DROP TABLE IF EXISTS "+pgx.Identifier{p.Name}.Sanitize())
		return err
	})
	if err != nil {
		return fmt.Errorf("drop partition %s: %w", p.Name, err)
	}
	return nil
}

// changePartitions tries a few times for a moment when no long query has the table.
func (d *DB) changePartitions(ctx context.Context, table string, change func(pgx.Tx) error) error {
	const attempts, pause = 5, 500 * time.Millisecond
	const lockNotAvailable, insufficientPrivilege = "55P03", "42501"
	for attempt := 1; ; attempt++ {
		err := pgx.BeginFunc(ctx, d, func(tx pgx.Tx) error { return changeBriefly(ctx, tx, table, change) })
		refusal, isRefusal := errors.AsType[*pgconn.PgError](err)
		if isRefusal && refusal.Code == insufficientPrivilege {
			return nil
		}
		if !isRefusal || refusal.Code != lockNotAvailable || attempt == attempts {
			return err
		}
		if !ticker.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

// changeBriefly gives up sooner than hold intake up: readings queue behind a change both while it waits for its lock and while it has it.
func changeBriefly(ctx context.Context, tx pgx.Tx, table string, change func(pgx.Tx) error) error {
	// Asked first, because DROP TABLE would wait for its locks even to be refused.
	var isOwner bool
	err := tx.QueryRow(ctx, "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = $1::text::regclass", table).Scan(&isOwner)
	if err != nil || !isOwner {
		return err
	}
	_, err = tx.Exec(ctx, `
		SELECT pg_advisory_xact_lock(hashtextextended('partitions', 0));
		SET LOCAL lock_timeout = '50ms';
		SET LOCAL statement_timeout = '500ms'`)
	if err != nil {
		return err
	}
	return change(tx)
}
