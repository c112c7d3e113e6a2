package postgres_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// promised is how soon pages resume after a silent failover.
const promised = 30 * time.Second

// linked is a pool as Vigil opens one, through a link, and another way to the same database.
type linked struct {
	*testing.T
	link       *testenv.Link
	db, direct *postgres.DB
}

func open(t *testing.T, url string, size int32) *postgres.DB {
	database, err := postgres.Open(url, "linked", size)
	require.NoError(t, err)
	t.Cleanup(database.Close)
	return database
}

func openLinked(t *testing.T, size int32) linked {
	url := testenv.EmptyDatabaseURL(t)
	l := linked{T: t, link: testenv.NewLink(t, url), direct: testenv.Open(t, url)}
	l.db = open(t, l.link.Address, size)
	t.Cleanup(l.link.Cut)
	require.NoError(t, exec(t.Context(), l.direct, "CREATE TABLE notes (body text); INSERT INTO notes VALUES ('first')"))
	fill(t, l.db)
	return l
}

// fill opens every connection that a pool may have.
func fill(t *testing.T, database *postgres.DB) {
	var held []*pgxpool.Conn
	for range database.Stat().MaxConns() {
		conn, err := database.Acquire(t.Context())
		require.NoError(t, err)
		held = append(held, conn)
	}
	for _, conn := range held {
		conn.Release()
	}
}

func exec(ctx context.Context, db postgres.Querier, sql string, args ...any) error {
	_, err := db.Exec(ctx, sql, args...)
	return err
}

// inTime fails the test if work, which is given no deadline, is still waiting when pages should have resumed.
func inTime(t *testing.T, work func(context.Context) error) error {
	t.Helper()
	done := make(chan error, 1)
	go func() { done <- work(context.WithoutCancel(t.Context())) }()
	select {
	case err := <-done:
		return err
	case <-time.After(promised):
		require.FailNow(t, "it is still waiting")
		return nil
	}
}

func (l linked) awaitSessions(where string, want int) {
	l.Helper()
	testenv.Eventually(l, func() error {
		var got int
		query := "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'vigil-linked' AND " + where
		require.NoError(l, l.direct.QueryRow(l.Context(), query).Scan(&got))
		return testenv.Unless(got == want, "%d sessions, and not %d, have %s", got, want, where)
	})
}

// atOnce runs subtests that do little but wait. t.Parallel would run only as many as there are cores.
func atOnce(t *testing.T, tests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

func TestSilence(t *testing.T) {
	t.Parallel()
	atOnce(t, map[string]func(*testing.T){
		"no call waits long on a lost connection":                noCallWaitsLongOnALostConnection,
		"idle connections go with the first that is lost":        idleConnectionsGoWithTheFirstThatIsLost,
		"callers with short deadlines get past lost connections": callersWithShortDeadlinesGetPastLostConnections,
		"a queue for a frozen server is refused together":        aQueueForAFrozenServerIsRefusedTogether,
		"close does not wait long for a frozen server":           closeDoesNotWaitLongForAFrozenServer,
		"long statements finish on the connections they had":     longStatementsFinishOnTheConnectionsTheyHad,
		"a statement stops at the server when its context ends":  aStatementStopsAtTheServerWhenItsContextEnds,
		"locks of a client that is cut off are freed":            locksOfAClientThatIsCutOffAreFreed,
		"later connections pass over a silent host":              laterConnectionsPassOverASilentHost,
	})
}

func noCallWaitsLongOnALostConnection(t *testing.T) {
	l := openLinked(t, 6)
	large := strings.Repeat("x", 16<<20)
	calls := map[string]func(context.Context, *pgxpool.Conn) error{
		"query": func(ctx context.Context, conn *pgxpool.Conn) error { return exec(ctx, conn, "SELECT 1") },
		"ping":  func(ctx context.Context, conn *pgxpool.Conn) error { return conn.Ping(ctx) },
		"large": func(ctx context.Context, conn *pgxpool.Conn) error { return exec(ctx, conn, "SELECT '"+large+"'") },
		"batch": func(ctx context.Context, conn *pgxpool.Conn) error {
			return conn.SendBatch(ctx, &pgx.Batch{QueuedQueries: []*pgx.QueuedQuery{{SQL: "SELECT 1"}}}).Close()
		},
		"copy": func(ctx context.Context, conn *pgxpool.Conn) error {
			_, err := conn.Conn().PgConn().CopyFrom(ctx, strings.NewReader("second\n"), "COPY notes FROM STDIN")
			return err
		},
	}
	var callers sync.WaitGroup
	dropped := make(chan struct{})
	for name, call := range calls {
		conn, err := l.db.Acquire(t.Context())
		require.NoError(t, err)
		callers.Go(func() {
			defer conn.Release()
			<-dropped
			err := call(context.Background(), conn)
			assert.True(t, postgres.IsOutage(err), "%s: %v", name, err)
		})
	}
	err := inTime(t, func(ctx context.Context) error {
		defer callers.Wait()
		return l.db.InTx(ctx, func(tx *postgres.Tx) error {
			err := exec(ctx, tx, "UPDATE notes SET body = 'lost'")
			l.link.Drop()
			l.link.Restore()
			close(dropped)
			return err
		})
	})
	assert.True(t, postgres.IsOutage(err), "commit: %v", err)

	l.awaitSessions("true", 0)
	require.NoError(t, exec(t.Context(), l.db, "UPDATE notes SET body = 'second'"))
}

func idleConnectionsGoWithTheFirstThatIsLost(t *testing.T) {
	l := openLinked(t, 12)
	l.link.Drop()
	l.link.Restore()
	failures := 0
	require.NoError(t, inTime(t, func(ctx context.Context) error {
		for exec(ctx, l.db, "SELECT 1") != nil {
			failures++
		}
		return nil
	}))
	assert.LessOrEqual(t, failures, 1)
}

func callersWithShortDeadlinesGetPastLostConnections(t *testing.T) {
	l := openLinked(t, 2)
	l.link.Drop()
	l.link.Restore()
	timeouts := 0
	testenv.Eventually(t, func() error {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err := exec(ctx, l.db, "SELECT 1")
		if err != nil {
			timeouts++
		}
		return err
	})
	assert.Less(t, timeouts, 11, "pgx alone keeps their places in the pool for 15 s")
}

func aQueueForAFrozenServerIsRefusedTogether(t *testing.T) {
	l := openLinked(t, 2)
	l.link.Freeze()
	require.NoError(t, inTime(t, func(ctx context.Context) error {
		var callers sync.WaitGroup
		for range 50 {
			callers.Go(func() { assert.True(t, postgres.IsOutage(exec(ctx, l.db, "SELECT 1"))) })
		}
		callers.Wait()
		return nil
	}))
	l.link.Restore()
	testenv.Eventually(t, func() error { return l.db.Ping(t.Context()) })
}

func closeDoesNotWaitLongForAFrozenServer(t *testing.T) {
	l := openLinked(t, 2)
	conn, err := l.db.Acquire(t.Context())
	require.NoError(t, err)
	l.link.Freeze()
	go func() {
		defer conn.Release()
		_ = conn.Ping(context.Background())
	}()
	require.NoError(t, inTime(t, func(context.Context) error {
		l.db.Close()
		return nil
	}))
}

func longStatementsFinishOnTheConnectionsTheyHad(t *testing.T) {
	l := openLinked(t, 3)
	holder, err := l.direct.Begin(t.Context())
	require.NoError(t, err)
	require.NoError(t, exec(t.Context(), holder, "LOCK notes"))
	var callers sync.WaitGroup
	callers.Go(func() { assert.NoError(t, exec(t.Context(), l.db, "UPDATE notes SET body = 'waited'")) })
	assert.NoError(t, exec(t.Context(), l.db, "SELECT pg_sleep(12)"))
	assert.NoError(t, holder.Rollback(t.Context()))
	callers.Wait()
	fill(t, l.db)
	assert.EqualValues(t, 3, l.db.Stat().NewConnsCount())
}

func aStatementStopsAtTheServerWhenItsContextEnds(t *testing.T) {
	tests := map[string]func(*testing.T){}
	for _, isLost := range []bool{false, true} {
		tests[fmt.Sprint("the cancel request is lost: ", isLost)] = func(t *testing.T) {
			l := openLinked(t, 1)
			stop := testenv.Background(t, func(ctx context.Context) { _ = exec(ctx, l.db, "LOCK notes; SELECT pg_sleep(600)") })
			l.awaitSessions("wait_event = 'PgSleep'", 1)
			if isLost {
				l.link.Drop()
			}
			stop()
			testenv.Eventually(t, func() error {
				return testenv.Unless(l.db.Stat().TotalConns() == 0, "the connection has its place in the pool")
			})
			l.link.Restore()
			require.NoError(t, inTime(t, func(ctx context.Context) error { return exec(ctx, l.direct, "SELECT FROM notes") }))
		}
	}
	atOnce(t, tests)
}

func locksOfAClientThatIsCutOffAreFreed(t *testing.T) {
	const lock = "SELECT FROM notes FOR UPDATE"
	holders := map[string]func(linked){
		"in a transaction, with more queued behind it": func(l linked) {
			for range 6 {
				testenv.Background(l, func(ctx context.Context) {
					_ = l.db.InTx(ctx, func(tx *postgres.Tx) error {
						err := exec(ctx, tx, lock)
						<-ctx.Done()
						return err
					})
				})
			}
			l.awaitSessions("wait_event_type = 'Lock'", 5)
		},
		"within a COPY": func(l linked) {
			testenv.Background(l, func(ctx context.Context) {
				rows, sender := io.Pipe()
				context.AfterFunc(ctx, func() { _ = sender.Close() })
				_ = l.db.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
					_, err := conn.Conn().PgConn().CopyFrom(ctx, rows, "UPDATE notes SET body = ''; COPY notes FROM STDIN")
					return err
				})
			})
			l.awaitSessions("state = 'active' AND wait_event = 'ClientRead'", 1)
		},
	}
	tests := map[string]func(*testing.T){}
	for name, hold := range holders {
		tests[name] = func(t *testing.T) {
			l := openLinked(t, 6)
			hold(l)
			l.link.Drop()
			require.NoError(t, inTime(t, func(ctx context.Context) error { return exec(ctx, l.direct, lock) }))
		}
	}
	atOnce(t, tests)
}

func laterConnectionsPassOverASilentHost(t *testing.T) {
	url := testenv.EmptyDatabaseURL(t)
	first := testenv.NewLink(t, url)
	database := open(t, strings.Replace(url, testenv.HostOf(url), testenv.HostOf(first.Address)+","+testenv.HostOf(url), 1), 8)
	t.Cleanup(first.Cut)
	fill(t, database)
	first.Drop()
	require.NoError(t, inTime(t, func(ctx context.Context) error {
		for database.Ping(ctx) != nil {
			time.Sleep(50 * time.Millisecond)
		}
		for range 8 { // each would wait 5 s for the first host
			database.Reset()
			if err := database.Ping(ctx); err != nil {
				return err
			}
		}
		return nil
	}))
}
