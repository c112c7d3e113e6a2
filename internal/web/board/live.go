package board

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/google/uuid"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/board/boarddb"
)

const (
	lookEvery = 250 * time.Millisecond
	// beatEvery lets a page tell a quiet ward from a lost connection.
	beatEvery = time.Second
	// streamLasts makes the browser show its session again.
	streamLasts = time.Minute
)

var watchers = web.Roles{auth.Physician, auth.Nurse, auth.Display}

// stamps looks at Postgres once for all the screens that watch the same thing.
// It does not go by Kafka, because the board must stay true while that is down.
type stamps struct {
	db     *postgres.DB
	recent *lru.Cache[boarddb.BoardStampParams, *stamp]
	// closing ends the streams, which would otherwise hold up a shutdown.
	closing chan struct{}
}

type stamp struct {
	mu     sync.Mutex
	value  int64
	seenAt time.Time
}

func newStamps(database *postgres.DB) *stamps {
	recent, _ := lru.New[boarddb.BoardStampParams, *stamp](4096) // fails only for a size below 1
	return &stamps{db: database, recent: recent, closing: make(chan struct{})}
}

func (s *stamps) of(ctx context.Context, scope boarddb.BoardStampParams) (int64, error) {
	latest := &stamp{}
	if shared, found, _ := s.recent.PeekOrAdd(scope, latest); found {
		latest = shared
	}
	latest.mu.Lock()
	defer latest.mu.Unlock()
	if time.Since(latest.seenAt) >= lookEvery {
		value, err := boarddb.New(s.db).BoardStamp(ctx, scope)
		if err != nil {
			return 0, err
		}
		latest.value = value
		latest.seenAt = time.Now()
	}
	return latest.value, nil
}

// Run ends every stream when ctx ends.
func (b *Board) Run(ctx context.Context) {
	<-ctx.Done()
	close(b.stamps.closing)
}

// streamChanges sends only a stamp. A page fetches itself again when that changes, so it can never miss an update.
func (b *Board) streamChanges(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), streamLasts)
	defer cancel()
	scope := boarddb.BoardStampParams{Ward: r.URL.Query().Get("ward")}
	scope.Stay, _ = uuid.Parse(r.URL.Query().Get("stay")) // with none, it is the ward that is watched
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	var sent int64
	var sentAt time.Time
	looks := time.NewTicker(lookEvery)
	defer looks.Stop()
	for {
		current, err := b.stamps.of(ctx, scope)
		if err != nil {
			return // the page says that it is cut off, and connects again
		}
		if current != sent || time.Since(sentAt) >= beatEvery {
			fmt.Fprintf(w, "retry: 250\ndata: %d\n\n", current)
			if err := http.NewResponseController(w).Flush(); err != nil {
				return
			}
			sent = current
			sentAt = time.Now()
		}
		select {
		case <-looks.C:
		case <-ctx.Done():
			return
		case <-b.stamps.closing:
			return
		}
	}
}
