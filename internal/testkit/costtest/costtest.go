// Package costtest measures what taking in readings costs: statements, processor time, and room in Postgres.
package costtest

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// Open gives a pool like intake's, on the same database as another.
func Open(t testing.TB, other *postgres.DB, size int32) *postgres.DB {
	t.Helper()
	database, err := postgres.Open(other.Config().ConnString(), "cost", size, postgres.ByKey...)
	require.NoError(t, err)
	t.Cleanup(database.Close)
	return database
}

// Traffic is what was sent to Postgres within transactions.
type Traffic struct{ Statements, RoundTrips int }

// tally reads a trace of the protocol, a message at a time.
type tally struct {
	Traffic
	inTransaction bool
}

func (t *tally) Write(line []byte) (int, error) {
	isResult := bytes.HasPrefix(line, []byte("B\tCommandComplete"))
	if isResult && bytes.Contains(line, []byte("BEGIN")) {
		t.inTransaction = true
	}
	if isResult && t.inTransaction {
		t.Statements++
	}
	if t.inTransaction && bytes.HasPrefix(line, []byte("B\tReadyForQuery")) {
		t.RoundTrips++
		t.inTransaction = !bytes.HasSuffix(line, []byte(" I\n"))
	}
	return len(line), nil
}

// Count gives the traffic of work on a pool of one connection. Work runs once beforehand, to prepare its statements.
func Count(t testing.TB, single *postgres.DB, work func()) Traffic {
	t.Helper()
	withConnection := func(use func(*pgproto3.Frontend)) {
		conn, err := single.Acquire(t.Context())
		require.NoError(t, err)
		defer conn.Release()
		use(conn.Conn().PgConn().Frontend())
	}
	work()
	var counted tally
	withConnection(func(wire *pgproto3.Frontend) { wire.Trace(&counted, pgproto3.TracerOptions{SuppressTimestamps: true}) })
	work()
	withConnection((*pgproto3.Frontend).Untrace)
	require.True(t, counted.Statements > 0 && !counted.inTransaction, "the trace was not understood")
	return counted.Traffic
}

// FeedBytes is the room that messages, versions and identifiers take, with their indexes and dead rows.
func FeedBytes(t testing.TB, database *postgres.DB) int {
	return bytesOf(t, database, `relname IN ('inbound_messages', 'result_sets', 'result_versions', 'fhir_results', 'fhir_identifiers')`)
}

func allBytes(t testing.TB, database *postgres.DB) int {
	return bytesOf(t, database, `relname <> 'outbox'`)
}

func bytesOf(t testing.TB, database *postgres.DB, which string) (size int) {
	t.Helper()
	query := "SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables WHERE " + which
	require.NoError(t, database.QueryRow(t.Context(), query).Scan(&size))
	return size
}

// processorTimes are those of this process and, where the system shows them, of the database's sessions.
func processorTimes(t testing.TB, database *postgres.DB) (own, server time.Duration) {
	t.Helper()
	rows, err := database.Query(t.Context(), "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'vigil-cost'")
	require.NoError(t, err)
	pids, err := pgx.CollectRows(rows, pgx.RowTo[int])
	require.NoError(t, err)
	for _, pid := range pids {
		stats, _ := os.ReadFile(fmt.Sprintf("/proc/%d/schedstat", pid)) // only Linux has it
		running, _, _ := strings.Cut(string(stats), " ")
		nanoseconds, _ := strconv.ParseInt(running, 10, 64)
		server += time.Duration(nanoseconds)
	}
	var usage syscall.Rusage
	require.NoError(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), server
}

// Load is messages that each give the same number of new readings, from senders that each wait for an answer.
type Load struct {
	Senders, Readings int
	// Next makes a sender's next message, which must be later than its last.
	Next func(sender int) []byte
	// Open gives a way to send to a database.
	Open func(*postgres.DB) func(message []byte) error
}

// Benchmark reports a load's processor time and statements for each message, and its bytes for each reading.
func Benchmark(b *testing.B, database *postgres.DB, load Load) {
	b.Helper()
	single := Open(b, database, 1)
	sendAlone := load.Open(single)
	traffic := Count(b, single, func() { require.NoError(b, sendAlone(load.Next(0))) })

	send := load.Open(Open(b, database, 8))
	run := func(messages [][][]byte) {
		var senders sync.WaitGroup
		for _, own := range messages {
			senders.Go(func() {
				for _, message := range own {
					assert.NoError(b, send(message))
				}
			})
		}
		senders.Wait()
	}
	prepare := func(count int) [][][]byte {
		messages := make([][][]byte, load.Senders)
		for i := range count {
			messages[i%load.Senders] = append(messages[i%load.Senders], load.Next(i%load.Senders))
		}
		return messages
	}
	run(prepare(2 * load.Senders))
	messages := prepare(b.N)
	feedBefore := FeedBytes(b, database)
	allBefore := allBytes(b, database)
	ownBefore, serverBefore := processorTimes(b, database)
	b.ReportAllocs()
	b.ResetTimer()
	run(messages)
	b.StopTimer()
	own, server := processorTimes(b, database)

	readings := float64(b.N * load.Readings)
	b.ReportMetric(float64((own-ownBefore).Microseconds())/float64(b.N), "vigil-µs/op")
	b.ReportMetric(float64((server-serverBefore).Microseconds())/float64(b.N), "postgres-µs/op")
	b.ReportMetric(float64(traffic.Statements), "statements-alone")
	b.ReportMetric(float64(traffic.RoundTrips), "round-trips-alone")
	b.ReportMetric(float64(FeedBytes(b, database)-feedBefore)/readings, "feed-B/reading")
	b.ReportMetric(float64(allBytes(b, database)-allBefore)/readings, "stored-B/reading")
}
