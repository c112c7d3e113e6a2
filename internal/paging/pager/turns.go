package pager

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/vigil-health/vigil/internal/platform/postgres"
)

const (
	// usualStatement is how long a subject whose statements hang keeps a connection from the others, once.
	usualStatement = 2 * time.Second
	// slowStatement takes its place from then on, so that a page which is merely slow still goes.
	slowStatement = 10 * time.Second
)

// turns keeps one subject's locked or hanging rows from taking the pool. A subject, which is a patient's stay or the system,
// runs one transaction at a time. All the subjects whose last one ran out of time share one connection.
type turns struct {
	mu       sync.Mutex
	subjects map[uuid.UUID]*turn
	slowLane chan struct{}
}

type turn struct {
	place chan struct{}
	// users is guarded by turns.mu, and slow by place.
	users int
	slow  bool
}

// join gives a subject's turn, which is remembered until all have left it.
func (t *turns) join(subject uuid.UUID) (own *turn, leave func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.subjects == nil {
		t.subjects = map[uuid.UUID]*turn{}
		t.slowLane = make(chan struct{}, 1)
	}
	own = t.subjects[subject]
	if own == nil {
		own = &turn{place: make(chan struct{}, 1)}
		t.subjects[subject] = own
	}
	own.users++
	return own, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		own.users--
		if own.users == 0 {
			delete(t.subjects, subject)
		}
	}
}

// inTx tries work once, in the subject's turn. It fails at a lock, or at a statement that hangs, with an error that isHeldUp knows.
func (t *turns) inTx(ctx context.Context, db *postgres.DB, subject uuid.UUID, work func(*postgres.Tx) error) error {
	own, leave := t.join(subject)
	defer leave()
	if err := enter(ctx, own.place); err != nil {
		return err
	}
	defer func() { <-own.place }()
	limit := usualStatement
	if own.slow {
		if err := enter(ctx, t.slowLane); err != nil {
			return err
		}
		defer func() { <-t.slowLane }()
		limit = slowStatement
	}
	err := db.InTx(postgres.WithoutWaiting(ctx), func(tx *postgres.Tx) error {
		milliseconds := strconv.FormatInt(limit.Milliseconds(), 10)
		if _, err := tx.Later.Exec(ctx, "SELECT set_config('statement_timeout', $1, true)", milliseconds); err != nil {
			return err
		}
		return work(tx)
	})
	own.slow = ranOutOfTime(err)
	return err
}

func enter(ctx context.Context, place chan<- struct{}) error {
	select {
	case place <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func ranOutOfTime(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == "57014"
}

func isHeldUp(err error) bool { return postgres.IsLocked(err) || ranOutOfTime(err) }
