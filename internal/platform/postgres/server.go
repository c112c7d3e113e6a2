package postgres

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"
)

// server is what the pools of a process share about the Postgres behind one URL. It ends every wait on a connection
// that has gone silent. A fixed deadline could not tell that from a long statement, so it asks: see witness.
type server struct {
	url    string
	config *pgx.ConnConfig

	// begin starts the watch, when the first connection is wanted.
	begin    func()
	stop     context.CancelFunc
	watching sync.WaitGroup

	// silent is set while Postgres answers nothing. No pool connects then, or each caller in its queue would wait in turn.
	silent atomic.Bool
	// primary is the host that last took the witness, which is tried first.
	primary atomic.Pointer[host]
	pooler  pooler
	// slowConnect is how long the last connection that was timed took, and suspicion asks for another to be.
	slowConnect atomic.Int64
	suspicion   chan struct{}

	mu      sync.Mutex
	pools   []*pgxpool.Pool
	sockets map[*socket]struct{}
	// blind is how long the witness has gone without an answer, and unheard how long every connection has.
	blind, unheard time.Duration
	// witnessErr is why the last look failed.
	witnessErr error

	// users is under servers.mu.
	users int
}

var servers = struct {
	mu    sync.Mutex
	byURL map[string]*server
}{byURL: map[string]*server{}}

// useServer must be matched by a call of leave.
func useServer(url string, config *pgx.ConnConfig) *server {
	servers.mu.Lock()
	defer servers.mu.Unlock()
	if servers.byURL[url] == nil {
		servers.byURL[url] = newServer(url, config)
	}
	s := servers.byURL[url]
	s.users++
	return s
}

func newServer(url string, config *pgx.ConnConfig) *server {
	ctx, stop := context.WithCancel(context.Background())
	s := &server{url: url, config: config.Copy(), stop: stop, sockets: map[*socket]struct{}{}}
	s.suspicion = make(chan struct{}, 1)
	s.pooler.checking = semaphore.NewWeighted(1)
	s.begin = sync.OnceFunc(func() {
		s.watching.Go(func() { s.keepTime(ctx) })
		s.watching.Go(func() { s.timeConnections(ctx) })
		s.watching.Go(func() { (&witness{server: s}).run(ctx) })
	})
	return s
}

func (s *server) addPool(pool *pgxpool.Pool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pools = append(s.pools, pool)
}

// leave ends the watch with its last pool.
func (s *server) leave(pool *pgxpool.Pool) {
	s.mu.Lock()
	s.pools = slices.DeleteFunc(s.pools, func(other *pgxpool.Pool) bool { return other == pool })
	s.mu.Unlock()

	servers.mu.Lock()
	s.users--
	isLast := s.users == 0
	if isLast {
		delete(servers.byURL, s.url)
	}
	servers.mu.Unlock()
	if isLast {
		s.stop()
		s.watching.Wait()
	}
}

func (s *server) openPools() []*pgxpool.Pool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.pools)
}

// renewPools replaces every connection once it is free: what was found of one is likely of the rest.
func (s *server) renewPools() {
	for _, pool := range s.openPools() {
		pool.Reset()
	}
}
