// Package relay moves events from the Postgres outbox to Kafka. Any number of
// relays may run: one holds a lock and works, and the others wait to take over.
package relay

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/kafka"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/platform/postgres/postgresdb"
	"github.com/vigil-health/vigil/internal/platform/retry"
	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/internal/recovery"
)

var (
	published = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "vigil_relay_published_total", Help: "Events that the broker has accepted.",
	}, []string{"topic"})
	active = promauto.NewGauge(prometheus.GaugeOpts{Name: "vigil_relay_active", Help: "1 while this process is the working relay."})
)

// announcementPause follows each full batch of announcements, so that a flood of cases leaves the servers to live work.
const announcementPause = 500 * time.Millisecond

// Config is a relay's settings.
type Config struct {
	// Cases takes the events that the broker refuses. The relay's own connection is to the same database.
	Cases     recovery.Cases
	Kafka     kafka.Config
	BatchSize int32
	// Poll is the longest wait for an event whose wake-up was lost, and the wait before a refused one is sent again.
	Poll time.Duration
	// Attempts is how many refusals park an event.
	Attempts int
}

// Run relays until ctx ends, waiting out any outage.
func Run(ctx context.Context, config Config) {
	retry.Forever(ctx, "relay", func(ctx context.Context) error { return lead(ctx, config) })
}

// session is one term as the working relay. It lasts as long as the connection that holds the lock.
type session struct {
	Config
	conn     *postgres.Session
	producer *kgo.Client
	// refusals counts those of each row that has had any.
	refusals map[int64]int
	// held says until when a stream waits, after a refusal.
	held map[stream]time.Time
	// closed says until when a whole topic waits.
	closed map[events.Topic]time.Time
	vacuum *vacuum
	// announceAt is when more announcements may be sent.
	announceAt time.Time
}

// lead waits for the lock, and then relays for as long as it holds it.
func lead(ctx context.Context, config Config) (err error) {
	s := &session{
		Config: config, refusals: map[int64]int{}, held: map[stream]time.Time{}, closed: map[events.Topic]time.Time{},
		vacuum: &vacuum{db: config.Cases.DB},
	}
	// A deletion that a crash loses only has its rows sent again, so the next events need not wait for the disk.
	s.conn, err = config.Cases.DB.OpenSession(ctx, "relay", postgres.Set("synchronous_commit", "off"))
	if err != nil {
		return fmt.Errorf("connect to Postgres: %w", err)
	}
	defer s.conn.Close(ctx)
	if err := s.awaitLock(ctx); err != nil {
		return err
	}
	if err := s.conn.Listen(ctx, postgres.OutboxChannel); err != nil {
		return fmt.Errorf("listen for events: %w", err)
	}

	defer s.closeProducer()

	slog.Info("this relay is now the active one")
	active.Inc()
	defer active.Dec()
	return s.relay(ctx)
}

// awaitLock polls: a statement that blocked on the lock would hold a snapshot, and keep vacuum off the outbox.
func (s *session) awaitLock(ctx context.Context) error {
	const relayLockClass, standbyPoll = 1, 250 * time.Millisecond
	for {
		var won bool
		err := s.conn.Use(func(db postgres.Querier) (err error) {
			won, err = postgresdb.New(db).TrySessionLock(ctx, postgresdb.TrySessionLockParams{Class: relayLockClass})
			return err
		})
		if err != nil || won {
			return err
		}
		if !ticker.Sleep(ctx, standbyPoll) {
			return ctx.Err()
		}
	}
}

func (s *session) relay(ctx context.Context) error {
	for {
		// No cursor: ids are taken before commit, so a lower one can appear after a higher.
		query := s.nextQuery()
		var rows []models.Outbox
		err := s.conn.Use(func(db postgres.Querier) (err error) {
			rows, err = postgresdb.New(db).OldestOutbox(ctx, query)
			return err
		})
		if err != nil {
			return fmt.Errorf("read the outbox: %w", err)
		}
		if err := s.publish(ctx, rows); err != nil {
			return err
		}
		s.vacuum.after(ctx, len(rows))
		full := len(rows) == int(s.BatchSize)
		if full && rows[len(rows)-1].IsAnnouncement {
			s.announceAt = time.Now().Add(announcementPause)
		}
		pause := s.Poll
		if !query.WithAnnouncements {
			pause = min(pause, announcementPause)
		}
		if full {
			pause = 0
		}
		if err := s.conn.AwaitNotification(ctx, pause); err != nil {
			return fmt.Errorf("wait for events: %w", err)
		}
	}
}
