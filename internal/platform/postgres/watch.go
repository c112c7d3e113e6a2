package postgres

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/vigil-health/vigil/internal/platform/ticker"
)

const (
	// Waits are counted in ticks and not by the clock, so that a process that was itself stopped does not blame Postgres.
	tick = 250 * time.Millisecond
	// askAfter is how long a call waits before the witness asks what its backend is doing.
	askAfter = 2 * time.Second
	// One look could fall between a backend's finishing and its answer's arriving.
	doubtsToLose = 2
	// silentAfter is how long Postgres may answer nothing on any connection. A busy one still answers something.
	silentAfter = 6 * time.Second
	// blindLimit is how long a call may wait while the witness cannot ask about it.
	blindLimit = 10 * time.Second
	// forgetAfter bounds how long a closed socket is kept for the witness to end its backend.
	forgetAfter = time.Hour
)

var (
	errSilent = errors.New("no answer from Postgres on any connection")
	errLost   = errors.New("the connection is lost: Postgres is not working on its statement")
)

func (s *server) keepTime(ctx context.Context) {
	for ticker.Sleep(ctx, tick) {
		if cause := s.countTick(); cause != nil {
			s.giveUp(cause)
		}
	}
}

// giveUp follows the abandoning of some connections.
func (s *server) giveUp(cause error) {
	slog.Warn("gave up connections to Postgres", "error", cause)
	s.renewPools()
}

// countTick abandons the connections that have waited too long with no word from the witness, and says why if there were any.
func (s *server) countTick() (cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.blind += tick
	s.unheard += tick
	for socket := range s.sockets {
		s.count(socket)
	}
	isSilent := s.unheard >= silentAfter && pgconn.Timeout(s.witnessErr)
	s.silent.Store(isSilent)
	for socket := range s.sockets {
		switch {
		case socket.closedAt.Load() != nil:
		case isSilent:
			cause = errSilent
			socket.abandon(cause)
		case s.blind >= blindLimit && socket.stalled >= blindLimit && s.witnessErr != nil:
			cause = fmt.Errorf("no answer from Postgres, which cannot be asked why: %s", s.witnessErr.Error())
			socket.abandon(cause)
		}
	}
	return cause
}

func (s *server) count(socket *socket) {
	// A pooler greets new connections by itself, whether or not Postgres is there.
	wasReady := socket.backend.Load() != nil
	if socket.heard.Swap(false) && wasReady {
		s.unheard = 0
	}
	if socket.moved.Swap(false) || socket.calls.Load() == 0 {
		socket.stalled = 0
		socket.doubts = 0
	} else {
		socket.stalled += tick
	}
	if !wasReady && socket.stalled == askAfter {
		s.suspectSlowness()
	}
	closedAt := socket.closedAt.Load()
	if closedAt != nil && (!wasReady || time.Since(*closedAt) > forgetAfter) {
		delete(s.sockets, socket)
	}
}

// inQuestion gives the sockets that the witness is to ask about.
func (s *server) inQuestion() (stalled, closed []*socket) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for socket := range s.sockets {
		closedAt := socket.closedAt.Load()
		switch {
		case socket.backend.Load() == nil:
		case closedAt == nil && socket.stalled >= askAfter:
			stalled = append(stalled, socket)
		case closedAt != nil && time.Since(*closedAt) >= lookInterval: // its backend has had time to go
			closed = append(closed, socket)
		}
	}
	return stalled, closed
}

// judge abandons each stalled socket whose backend is gone, or is itself waiting for Vigil, and reports whether there was one.
func (s *server) judge(stalled []*socket, seen activities) (anyLost bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, socket := range stalled {
		activity, isThere := seen.of(socket)
		isWorking := isThere && !activity.AwaitsClient
		hasMoved := socket.stalled < askAfter || socket.moved.Load()
		if isWorking || hasMoved {
			socket.doubts = 0
			continue
		}
		socket.doubts++
		if socket.doubts >= doubtsToLose {
			socket.abandon(errLost)
			anyLost = true
		}
	}
	return anyLost
}

func (s *server) track(socket *socket) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sockets[socket] = struct{}{}
}

func (s *server) forget(closed []*socket) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, socket := range closed {
		delete(s.sockets, socket)
	}
}

// noteLook records how a look ended.
func (s *server) noteLook(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.witnessErr = err
	if err == nil {
		s.blind = 0
		s.unheard = 0
	}
	if pgconn.Timeout(err) {
		s.suspectSlowness()
	} else {
		s.silent.Store(false)
	}
}
