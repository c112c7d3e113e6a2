package postgres

import (
	"crypto/tls"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"time"
)

// partingGrace bounds each step of leaving a statement whose context has ended: the cancel request, and the wait for
// the server to hang up. pgx would allow them 15 s, and keeps the connection's place in the pool meanwhile.
const partingGrace = 2 * time.Second

// socket is one connection to Postgres, as the server's watch sees it.
type socket struct {
	net.Conn

	// calls counts the reads and writes in progress.
	calls atomic.Int32
	// moved and heard say whether, since the watch last asked, a call has ended and bytes have come.
	moved, heard atomic.Bool
	// backend is set once the connection is ready for use.
	backend  atomic.Pointer[backend]
	closedAt atomic.Pointer[time.Time]
	// failure is why the watch closed the socket.
	failure atomic.Pointer[net.OpError]

	// stalled is how long the present call has waited, and doubts how many looks in a row found no work behind it.
	// Both are under server.mu.
	stalled time.Duration
	doubts  int
}

// socketOf finds the socket under a connection that dialSocket made.
func socketOf(conn any) *socket {
	if secured, isSecured := conn.(*tls.Conn); isSecured {
		conn = secured.NetConn()
	}
	found, _ := conn.(*socket)
	return found
}

func (s *socket) Close() error {
	s.closedAt.CompareAndSwap(nil, new(time.Now()))
	return s.Conn.Close()
}

// SetDeadline is called by pgx only to end a call or a connection.
func (s *socket) SetDeadline(deadline time.Time) error {
	if time.Until(deadline) > partingGrace {
		deadline = time.Now().Add(partingGrace)
	}
	return s.Conn.SetDeadline(deadline)
}

// abandon fails the present call, and every later one, with the cause.
func (s *socket) abandon(cause error) {
	s.failure.CompareAndSwap(nil, &net.OpError{Op: "wait", Net: s.RemoteAddr().Network(), Addr: s.RemoteAddr(), Err: cause})
	_ = s.Close() // it may be closed already
}

func (s *socket) await(call func([]byte) (int, error), data []byte) (int, error) {
	s.calls.Add(1)
	count, err := call(data)
	s.moved.Store(true)
	s.calls.Add(-1)
	if failure := s.failure.Load(); err != nil && failure != nil {
		return count, failure
	}
	return count, err
}

// stream tells a socket when pgx is waiting on it. The socket's own Read cannot, since pgx also reads ahead in the background.
type stream struct {
	socket *socket
	reader io.Reader
	writer io.Writer
}

func (s stream) Read(data []byte) (int, error) {
	count, err := s.socket.await(s.reader.Read, data)
	if count > 0 {
		s.socket.heard.Store(true)
	}
	return count, err
}

// Write goes in pieces, so that a large message on a slow link is seen to move.
func (s stream) Write(data []byte) (written int, err error) {
	const piece = 256 << 10
	for part := range slices.Chunk(data, piece) {
		count, err := s.socket.await(s.writer.Write, part)
		written += count
		if err != nil {
			return written, err
		}
	}
	return written, nil
}
