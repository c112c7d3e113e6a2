package postgres

import (
	"context"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// usualConnectTimeout is short, so that a host that has gone silent is soon left for the next.
	usualConnectTimeout = 5 * time.Second
	longestConnect      = time.Minute
)

// connectTimeout is how long each host is given to accept a connection.
func (s *server) connectTimeout() time.Duration {
	return max(s.config.ConnectTimeout, 2*time.Duration(s.slowConnect.Load()))
}

// suspectSlowness follows a connection that is long in coming.
func (s *server) suspectSlowness() {
	select {
	case s.suspicion <- struct{}{}:
	default:
	}
}

// timeConnections tells a slow server from a silent one. An overloaded Postgres, or one that waits on DNS or LDAP,
// would otherwise have every connection dropped just before it was ready, for as long as it stayed slow.
func (s *server) timeConnections(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.suspicion:
		}
		took := s.timeOneConnection(ctx)
		s.slowConnect.Store(int64(took))
		if s.connectTimeout() > s.config.ConnectTimeout {
			slog.Warn("Postgres is slow to accept a connection", "seconds", took.Round(time.Second).Seconds())
			s.suspectSlowness() // to learn when it is quick again
		}
	}
}

// timeOneConnection gives 0 if none was made.
func (s *server) timeOneConnection(ctx context.Context) time.Duration {
	config := s.config.Copy()
	config.ConnectTimeout = longestConnect
	config.RuntimeParams["application_name"] = "vigil-witness"
	if primary := s.primary.Load(); primary != nil {
		setHosts(config, *primary)
	}
	started := time.Now()
	conn, err := pgconn.ConnectConfig(ctx, &config.Config)
	if err != nil {
		return 0
	}
	defer conn.Close(ctx)
	return time.Since(started)
}
