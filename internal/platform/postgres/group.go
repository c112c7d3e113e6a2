package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	mostMembers = 128
	// longestGathering is what a request may wait for company. A lone sender never waits.
	longestGathering = 20 * time.Millisecond
	// stalledAfter is when the next transaction starts without waiting for the one before.
	stalledAfter = 250 * time.Millisecond
	groupTimeout = 20 * time.Second
)

// errAlone sends a member off to run in a transaction of its own.
var errAlone = errors.New("run alone")

// Group commits the work of concurrent requests in one transaction. Each is answered alone, after
// the commit. Work that fails, or would wait for a lock, is run again by itself, so it holds up no other.
type Group[Key comparable, Row any] struct {
	db   *DB
	lock func(context.Context, *Tx, []Key) (map[Key]Row, error)

	mu      sync.Mutex
	waiting []*member[Key, Row]
	running bool
	// expected is the size of the last transaction, which is how many the next one waits for.
	expected int
	complete chan struct{}
}

// GroupWork may be run more than once, and must use the context that it is given.
// The row is its key's, locked and as yet unchanged, or nil if the work must lock it itself.
type GroupWork[Row any] func(ctx context.Context, tx *Tx, locked *Row) error

type member[Key comparable, Row any] struct {
	ctx     context.Context //nolint:containedctx // It is the request's, which waits for the answer.
	key     Key
	work    GroupWork[Row]
	hurried bool
	answer  chan error
}

// NewGroup takes a function that locks the rows of many keys at once, and leaves out any that another transaction holds.
func NewGroup[Key comparable, Row any](database *DB, lock func(context.Context, *Tx, []Key) (map[Key]Row, error)) *Group[Key, Row] {
	return &Group[Key, Row]{db: database, lock: lock, complete: make(chan struct{}, 1)}
}

// InTx commits what work does, or none of it.
func (g *Group[Key, Row]) InTx(ctx context.Context, key Key, work GroupWork[Row]) error {
	return g.join(&member[Key, Row]{ctx: ctx, key: key, work: work})
}

// InTxAtOnce is InTx for work that a page may follow from, which waits for no company.
func (g *Group[Key, Row]) InTxAtOnce(ctx context.Context, key Key, work GroupWork[Row]) error {
	return g.join(&member[Key, Row]{ctx: ctx, key: key, work: work, hurried: true})
}

func (g *Group[Key, Row]) join(m *member[Key, Row]) error {
	m.answer = make(chan error, 1)
	g.mu.Lock()
	g.waiting = append(g.waiting, m)
	if g.isComplete() {
		signal(g.complete)
	}
	if !g.running {
		g.running = true
		go g.run()
	}
	g.mu.Unlock()

	if err := <-m.answer; !errors.Is(err, errAlone) {
		return err
	}
	return g.db.InTx(m.ctx, func(tx *Tx) error { return m.work(m.ctx, tx, nil) })
}

func (g *Group[Key, Row]) isComplete() bool {
	return len(g.waiting) >= g.expected || slices.ContainsFunc(g.waiting, func(m *member[Key, Row]) bool { return m.hurried })
}

// run ends when nobody is waiting.
func (g *Group[Key, Row]) run() {
	for {
		members := g.gather()
		if len(members) == 0 {
			return
		}
		done := make(chan struct{})
		go func() {
			defer close(done)
			g.commit(members)
		}()
		select {
		case <-done:
		case <-time.After(stalledAfter):
		}
	}
}

func (g *Group[Key, Row]) gather() []*member[Key, Row] {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.waiting) == 0 {
		g.running = false
		return nil
	}
	select {
	case <-g.complete: // it may be from the last gathering
	default:
	}
	if !g.isComplete() {
		g.mu.Unlock()
		select {
		case <-g.complete:
		case <-time.After(longestGathering):
		}
		g.mu.Lock()
	}
	size := min(len(g.waiting), mostMembers)
	members := slices.Clone(g.waiting[:size])
	g.waiting = slices.Delete(g.waiting, 0, size)
	g.expected = size
	return members
}

// commit answers every member. After one has failed, it starts again without that one.
func (g *Group[Key, Row]) commit(members []*member[Key, Row]) {
	ctx, cancel := context.WithTimeout(context.Background(), groupTimeout)
	defer cancel()
	for len(members) > 0 {
		var failed *member[Key, Row]
		var committing bool
		err := g.db.attemptBriefly(ctx, func(tx *Tx) (err error) {
			members, failed, err = g.workTogether(ctx, tx, members)
			committing = err == nil
			return err
		})
		// Many may be bound for one lock, and the rest would wait while each of them met it.
		if failed != nil && !IsOutage(err) && !IsLocked(err) {
			failed.answer <- errAlone
			members = slices.DeleteFunc(members, func(m *member[Key, Row]) bool { return m == failed })
			continue
		}
		// A commit that got no answer may have happened, and work that is run again could then store its readings twice.
		refusal, wasRefused := errors.AsType[*pgconn.PgError](err)
		rolledBack := !committing || wasRefused && refusal.SeverityUnlocalized == "ERROR"
		if err != nil && rolledBack {
			err = errAlone
		}
		for _, m := range members {
			m.answer <- err
		}
		return
	}
}

// workTogether returns the members that it has not answered, and the one whose work failed, if any did.
func (g *Group[Key, Row]) workTogether(ctx context.Context, tx *Tx, members []*member[Key, Row]) (left []*member[Key, Row], failed *member[Key, Row], err error) {
	keys := make([]Key, len(members))
	for i, m := range members {
		keys[i] = m.key
	}
	rows, err := g.lock(ctx, tx, keys)
	if err != nil {
		return members, nil, err
	}
	for _, m := range members {
		if _, isLocked := rows[m.key]; isLocked && m.ctx.Err() == nil {
			left = append(left, m)
		} else {
			m.answer <- errAlone
		}
	}
	for _, m := range left {
		var locked *Row
		if row, isUnchanged := rows[m.key]; isUnchanged {
			locked = &row
			delete(rows, m.key)
		}
		if err := m.run(ctx, tx, locked); err != nil {
			return left, m, err
		}
	}
	return left, nil, nil
}

// run keeps the request's trace but not its cancellation, which would cost the others their connection.
func (m *member[Key, Row]) run(ctx context.Context, tx *Tx, locked *Row) (err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			err = fmt.Errorf("panicked with a %T", recovered) // it will again, alone, where the server reports it
		}
	}()
	return m.work(withValues{ctx, m.ctx}, tx, locked)
}

// withValues ends with one context, and has another's values.
type withValues struct {
	context.Context                 //nolint:containedctx // It is one.
	values          context.Context //nolint:containedctx // As above.
}

func (c withValues) Value(key any) any { return context.WithoutCancel(c.values).Value(key) }
