package board

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/web"
)

// recheckEvery is the longest that a stream is sent anything after its session has ended.
const recheckEvery = 2 * time.Second

var errWardsChanged = errors.New("the viewer's wards have changed")

var watchers = web.Roles{auth.Physician, auth.Nurse, auth.Display}

var openStreams = promauto.NewGauge(prometheus.GaugeOpts{Name: "vigil_board_streams", Help: "Screens that are following changes."})

// Run keeps the screens up to date, and ends every stream when ctx ends.
func (b *Board) Run(ctx context.Context) { b.watcher.run(ctx) }

// streamChanges ends at any failure. The page then connects again, and says that it is cut off until it has caught up.
func (b *Board) streamChanges(w http.ResponseWriter, r *http.Request) {
	watched, err := b.streamScope(r)
	if err != nil {
		web.WriteError(w, r, err)
		return
	}
	feed := b.watcher.join(watched)
	defer b.watcher.leave(feed)
	latest, err := b.watcher.catchUp(r.Context(), feed)
	if err != nil {
		web.WriteError(w, r, err)
		return
	}
	openStreams.Inc()
	defer openStreams.Dec()
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	screen := stream{board: b, request: r, watched: watched, body: newBody(w, r), version: r.URL.Query().Get("since")}
	defer screen.body.close()
	for latest.err == nil {
		if err := screen.show(latest); err != nil {
			return
		}
		select {
		case <-latest.replaced:
			latest = feed.latest.Load()
		case <-r.Context().Done():
			return
		case <-b.watcher.closing:
			return
		}
	}
}

// stream is one screen. It has no queue: however slow it is, it goes from the version that it has to the latest.
type stream struct {
	board     *Board
	request   *http.Request
	watched   scope
	body      *body
	version   string
	checkedAt time.Time
}

func (s *stream) show(latest *sighting) error {
	ctx := s.request.Context()
	if time.Since(s.checkedAt) >= recheckEvery {
		if err := s.recheck(ctx, latest.picture); err != nil {
			return err
		}
	}
	var events []*packet
	for _, update := range latest.picture.since(s.version) {
		if err := s.board.viewings.audit(ctx, boardRead, update.subjects); err != nil {
			return err
		}
		events = append(events, update.event())
	}
	s.version = latest.picture.version
	return s.body.send(append(events, latest.beat())...)
}

// recheck also renews the audit entries of a board on which nothing changes.
func (s *stream) recheck(ctx context.Context, shown *picture) error {
	s.checkedAt = time.Now()
	briefly, cancel := context.WithTimeout(ctx, longestLook)
	defer cancel()
	if err := s.board.Router.Recheck(s.request.WithContext(briefly), watchers); err != nil {
		return err
	}
	if err := s.recheckReach(briefly); err != nil {
		return err
	}
	return s.board.viewings.audit(ctx, boardRead, shown.subjects)
}

// recheckReach ends a stream whose patient has left the viewer's wards, or whose wards the policy or a feed has changed.
func (s *stream) recheckReach(ctx context.Context) error {
	reach, err := access.ReadReach(ctx, s.board.DB, s.board.Policy.Current(), web.Principal(ctx))
	if err != nil || reach == nil {
		return err
	}
	watched, err := s.board.streamScope(s.request.WithContext(access.WithReach(ctx, reach)))
	if err != nil {
		return err
	}
	if watched != s.watched {
		return errWardsChanged
	}
	return nil
}
