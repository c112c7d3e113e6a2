package postgres

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// usualLockWait outlasts an ordinary transaction. It is under deadlock_timeout, so its waiter gives way to whoever it has crossed.
	usualLockWait = 100 * time.Millisecond
	// shortestLockWait takes its place for waryFor after it has run out, since more work for the same row is likely to follow.
	shortestLockWait = 5 * time.Millisecond
	waryFor          = time.Second

	// lineRound is about how long it takes for all in the line to have tried again, however many they are.
	lineRound = 500 * time.Millisecond
	// While the line is not moving, a request leaves it after longestInLine, or sooner if more than longestLine are in it.
	longestInLine = 5 * time.Second
	longestLine   = 64
)

// lockWaits keeps the work for one locked row from taking a whole pool. Work that meets a lock rolls back, gives up its
// connection, and joins a line. Only the first few in the line wait in Postgres, and each goes to the back when its time is up.
type lockWaits struct {
	// turns has a place for each transaction that may run, and front for each of those that are in the line.
	// Both are nil unless the pool serves requests.
	turns, front chan struct{}
	length       atomic.Int64
	// ranOut is when a usualLockWait last did. moved is when the line began, or someone in it last got through.
	ranOut, moved moment
}

// moment is a time that many goroutines set.
type moment struct{ at atomic.Pointer[time.Time] }

func (m *moment) set() { m.at.Store(new(time.Now())) }

func (m *moment) isWithin(span time.Duration) bool {
	at := m.at.Load()
	return at != nil && time.Since(*at) < span
}

// ServeRequests must be called before the pool is used. From then on, transactions that wait for locks take at most a third
// of its connections, and end with an error that IsLocked knows. A sixth is kept for Groups, which carry the small requests.
func (d *DB) ServeRequests() {
	size := d.Config().MaxConns
	d.locks.turns = make(chan struct{}, size-size/6)
	d.locks.front = make(chan struct{}, max(size/3, 1))
}

type withoutWaitingKey struct{}

// WithoutWaiting is for work that has other patients to see to. Its transactions fail at a lock that is held for more than a moment.
func WithoutWaiting(ctx context.Context) context.Context {
	return context.WithValue(ctx, withoutWaitingKey{}, true)
}

// IsLocked reports whether work was rolled back because another transaction held a lock for too long.
func IsLocked(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == "55P03"
}

// attemptPatiently waits for locks for as long as the pool and the context allow.
func (d *DB) attemptPatiently(ctx context.Context, work func(*Tx) error) error {
	mayWait := ctx.Value(withoutWaitingKey{}) == nil
	if mayWait && d.locks.turns == nil {
		return d.attempt(ctx, work)
	}
	err := inTurn(ctx, d.locks.turns, func() error { return d.attemptBriefly(ctx, work) })
	if mayWait && IsLocked(err) {
		return d.attemptInLine(ctx, work)
	}
	return err
}

func (d *DB) attemptBriefly(ctx context.Context, work func(*Tx) error) error {
	if d.locks.ranOut.isWithin(waryFor) {
		return d.attemptWaiting(ctx, shortestLockWait, work)
	}
	err := d.attemptWaiting(ctx, usualLockWait, work)
	if IsLocked(err) {
		d.locks.ranOut.set()
	}
	return err
}

func (d *DB) attemptInLine(ctx context.Context, work func(*Tx) error) error {
	line := &d.locks
	joined := time.Now()
	if line.length.Add(1) == 1 {
		line.moved.set()
	}
	defer line.length.Add(-1)
	again := func() error {
		wait := lineRound * time.Duration(cap(line.front)) / time.Duration(line.length.Load())
		return d.attemptWaiting(ctx, min(max(wait, shortestLockWait), lineRound/2), work)
	}
	for {
		err := inTurn(ctx, line.front, func() error { return inTurn(ctx, line.turns, again) })
		if !IsLocked(err) {
			line.moved.set()
			return err
		}
		isTooLong := time.Since(joined) > longestInLine || line.length.Load() > longestLine
		if isTooLong && !line.moved.isWithin(lineRound) {
			return err
		}
	}
}

func (d *DB) attemptWaiting(ctx context.Context, lockWait time.Duration, work func(*Tx) error) error {
	return d.attempt(ctx, func(tx *Tx) error {
		milliseconds := strconv.FormatInt(lockWait.Milliseconds(), 10)
		if _, err := tx.Later.Exec(ctx, "SELECT set_config('lock_timeout', $1, true)", milliseconds); err != nil {
			return err
		}
		return work(tx)
	})
}

// inTurn holds one of the places, if there are any, while it runs work.
func inTurn(ctx context.Context, places chan struct{}, work func() error) error {
	if places == nil {
		return work()
	}
	select {
	case places <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-places }()
	return work()
}
