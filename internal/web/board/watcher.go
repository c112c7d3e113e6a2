package board

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vigil-health/vigil/internal/platform/ticker"
)

const (
	// Between these, the watcher rests for several times as long as it worked, so a busy hospital gets fewer and larger updates.
	shortestRest = 400 * time.Millisecond
	longestRest  = time.Second
	restPerWork  = 5
	longestLook  = 10 * time.Second
	// feedLingers lets a page that has loaded, or lost its stream, go on from the version that it has.
	feedLingers = 15 * time.Second
)

// watcher looks at Postgres once for all the screens of a process, and not at all when there are none.
// It does not go by Kafka, because the board must stay true while that is down.
type watcher struct {
	// turn is held for a look, and guards painter.
	turn    chan struct{}
	painter *painter
	// closing ends the streams, which would otherwise hold up a shutdown.
	closing chan struct{}

	mu    sync.Mutex
	feeds map[scope]*feed
}

// feed is what the screens of one scope share.
type feed struct {
	scope  scope
	latest atomic.Pointer[sighting]

	// The watcher's mutex guards these.
	screens          int
	joinedAt, leftAt time.Time
}

// sighting is what one look made of a feed. It never changes.
type sighting struct {
	// at is when the look began, so the picture has whatever was committed by then.
	at time.Time
	// picture is the last that was drawn, and out of date if there is an err.
	picture *picture
	err     error
	// beat lets a page tell a quiet ward from a lost connection.
	beat     func() *packet
	replaced chan struct{}
}

func newWatcher(read reader, templates *zonedTemplates) *watcher {
	return &watcher{turn: make(chan struct{}, 1), painter: newPainter(read, templates), closing: make(chan struct{}), feeds: map[scope]*feed{}}
}

func (w *watcher) join(watched scope) *feed {
	w.mu.Lock()
	defer w.mu.Unlock()
	joined := w.feeds[watched]
	if joined == nil {
		joined = &feed{scope: watched}
		joined.latest.Store(&sighting{picture: &picture{}, replaced: make(chan struct{})})
		w.feeds[watched] = joined
	}
	joined.screens++
	joined.joinedAt = time.Now()
	return joined
}

func (w *watcher) leave(left *feed) {
	w.mu.Lock()
	defer w.mu.Unlock()
	left.screens--
	left.leftAt = time.Now()
}

// catchUp gives a sighting that has everything committed before the call. Callers who wait together share one look.
func (w *watcher) catchUp(ctx context.Context, wanted *feed) (*sighting, error) {
	asked := time.Now()
	for {
		latest := wanted.latest.Load()
		if latest.at.After(asked) {
			return latest, latest.err
		}
		select {
		case <-latest.replaced:
		case w.turn <- struct{}{}:
			if wanted.latest.Load() == latest {
				// Others are waiting for it, so it goes on if this caller leaves.
				w.look(context.WithoutCancel(ctx), w.awaited(wanted), true)
			}
			<-w.turn
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// awaited are a feed, and the others that a screen has joined since their last look.
func (w *watcher) awaited(wanted *feed) (feeds []*feed) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, f := range w.feeds {
		if f == wanted || f.joinedAt.After(f.latest.Load().at) {
			feeds = append(feeds, f)
		}
	}
	return feeds
}

// inUse drops the feeds that nobody has watched lately, and gives the rest.
func (w *watcher) inUse() []*feed {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.feeds, func(_ scope, f *feed) bool { return f.screens == 0 && time.Since(f.leftAt) > feedLingers })
	return slices.Collect(maps.Values(w.feeds))
}

func (w *watcher) run(ctx context.Context) {
	defer close(w.closing)
	for {
		worked := w.lookAtAll(ctx)
		if !ticker.Sleep(ctx, min(max(restPerWork*worked, shortestRest), longestRest)) {
			return
		}
	}
}

func (w *watcher) lookAtAll(ctx context.Context) (worked time.Duration) {
	select {
	case w.turn <- struct{}{}:
	case <-ctx.Done():
		return 0
	}
	defer func() { <-w.turn }()
	began := time.Now()
	w.painter.forgetExpired(began)
	if feeds := w.inUse(); len(feeds) > 0 {
		w.look(ctx, feeds, false)
	}
	return time.Since(began)
}

// look gives each of the feeds a new sighting. The caller has the turn.
func (w *watcher) look(ctx context.Context, feeds []*feed, forNewScreen bool) {
	began := time.Now()
	briefly, cancel := context.WithTimeout(ctx, longestLook)
	defer cancel()
	var scopes []scope
	for _, f := range feeds {
		scopes = append(scopes, f.scope)
	}
	var found *census
	readErr := guarded(func() (err error) {
		found, err = w.painter.read(briefly, scopes, forNewScreen)
		return err
	})
	beat := sync.OnceValue(func() *packet { return eventOf(beatMessage{LookedAt: began.UnixMilli()}) })
	var failure error
	for _, f := range feeds {
		last := f.latest.Load()
		next := &sighting{at: began, picture: last.picture, err: readErr, beat: beat, replaced: make(chan struct{})}
		if readErr == nil {
			next.err = guarded(func() error {
				drawn, err := w.painter.draw(briefly, f.scope, found)
				if err != nil {
					return err
				}
				next.picture = last.picture.followedBy(drawn)
				return nil
			})
		}
		if next.err != nil && last.err == nil {
			failure = next.err
		}
		f.latest.Store(next)
		close(last.replaced)
	}
	if failure != nil && ctx.Err() == nil {
		slog.Warn("boards are cut off", "error", failure)
	}
}

// guarded does what net/http does for a handler: a fault in a board must not end a process that also sends pages.
func guarded(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return work()
}
