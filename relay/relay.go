// Package relay moves events from the Postgres outbox to Kafka. Any number of
// relays may run: one holds a lock and works, and the others wait to take over.
package relay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/vigil-health/vigil/internal/broker"
	"github.com/vigil-health/vigil/internal/keep"
	"github.com/vigil-health/vigil/internal/store"
	"github.com/vigil-health/vigil/internal/store/db"
)

var (
	published = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "vigil_relay_published_total", Help: "Events that the broker has accepted.",
	}, []string{"topic"})
	active = promauto.NewGauge(prometheus.GaugeOpts{Name: "vigil_relay_active", Help: "1 while this process is the working relay."})
)

// Config is a relay's settings.
type Config struct {
	// DB lends its settings to the relay's own connection, which must not pass through a transaction pooler.
	DB        *store.DB
	Kafka     broker.Config
	BatchSize int32
	// Poll is the longest wait for an event whose wake-up was lost.
	Poll time.Duration
}

// Run relays until ctx ends, waiting out any outage.
func Run(ctx context.Context, config Config) {
	keep.Trying(ctx, "relay", func(ctx context.Context) error { return lead(ctx, config) })
}

// session is one term as the working relay. It lasts as long as the connection that holds the lock.
type session struct {
	Config
	conn     *pgx.Conn
	queries  *db.Queries
	producer *kgo.Client
	woken    bool
}

func lead(ctx context.Context, config Config) (err error) {
	s := &session{Config: config}
	connConfig := config.DB.Pool.Config().ConnConfig
	connConfig.OnNotification = func(*pgconn.PgConn, *pgconn.Notification) { s.woken = true }
	// If this machine vanishes, Postgres must notice within seconds and pass the lock on.
	for name, value := range map[string]string{
		"application_name": "vigil-relay", "tcp_keepalives_idle": "3", "tcp_keepalives_interval": "1", "tcp_keepalives_count": "3", "tcp_user_timeout": "6000",
	} {
		connConfig.RuntimeParams[name] = value
	}
	if s.conn, err = pgx.ConnectConfig(ctx, connConfig); err != nil {
		return fmt.Errorf("connect to Postgres: %w", err)
	}
	defer func() { err = errors.Join(err, s.conn.Close(context.WithoutCancel(ctx))) }()
	s.queries = db.New(s.conn)
	if err := s.awaitLock(ctx); err != nil {
		return err
	}
	if _, err := s.conn.Exec(ctx, "LISTEN "+store.OutboxChannel); err != nil {
		return fmt.Errorf("listen for events: %w", err)
	}

	// The client is idempotent with acks=all by default. Only closing it ends a send that is waiting for a broker.
	if s.producer, err = config.Kafka.Client(kgo.ProducerLinger(0)); err != nil {
		return err
	}
	term, endTerm := context.WithCancel(ctx)
	defer endTerm()
	context.AfterFunc(term, s.producer.Close)

	slog.Info("this relay is now the active one")
	active.Inc()
	defer active.Dec()
	return s.relay(term)
}

// awaitLock polls: a statement that blocked on the lock would hold a snapshot, and keep vacuum off the outbox.
func (s *session) awaitLock(ctx context.Context) error {
	const relayLockClass, standbyPoll = 1, 250 * time.Millisecond
	for {
		won, err := s.queries.TrySessionLock(ctx, db.TrySessionLockParams{Class: relayLockClass})
		if err != nil || won {
			return err
		}
		if !keep.Sleep(ctx, standbyPoll) {
			return ctx.Err()
		}
	}
}

func (s *session) relay(ctx context.Context) error {
	for {
		s.woken = false
		// No cursor: ids are taken before commit, so a lower one can appear after a higher.
		rows, err := s.queries.OldestOutbox(ctx, s.BatchSize)
		if err != nil {
			return fmt.Errorf("read the outbox: %w", err)
		}
		if err := s.publish(ctx, rows); err != nil {
			return err
		}
		if len(rows) == int(s.BatchSize) || s.woken {
			continue
		}
		wait, cancel := context.WithTimeout(ctx, s.Poll)
		err = s.conn.PgConn().WaitForNotification(wait)
		cancel()
		if err != nil && (ctx.Err() != nil || !pgconn.Timeout(err)) {
			return fmt.Errorf("wait for events: %w", err)
		}
	}
}

// publish deletes each row that the broker has taken. A crash in between sends
// rows again, in the same order; consumers know events by their ids.
func (s *session) publish(ctx context.Context, rows []db.Outbox) error {
	if len(rows) == 0 {
		return nil
	}
	records, sources := make([]*kgo.Record, len(rows)), make(map[*kgo.Record]*db.Outbox, len(rows))
	for i := range rows {
		row := &rows[i]
		records[i] = &kgo.Record{Topic: s.Kafka.TopicName(row.Topic), Key: row.Key, Value: row.Value, Timestamp: row.CreatedAt}
		for name, value := range row.Headers {
			records[i].Headers = append(records[i].Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
		}
		sources[records[i]] = row
	}
	var sent []int64
	var refusal error
	for _, result := range s.producer.ProduceSync(ctx, records...) {
		row := sources[result.Record]
		if result.Err != nil {
			refusal = fmt.Errorf("publish outbox row %d to %s: %w", row.ID, row.Topic, result.Err)
			continue
		}
		sent = append(sent, row.ID)
		published.WithLabelValues(string(row.Topic)).Inc()
	}
	if err := s.queries.DeleteOutbox(ctx, sent); err != nil {
		return fmt.Errorf("clear the outbox: %w", err)
	}
	return refusal
}
