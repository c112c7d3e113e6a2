package budget

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Listener always takes a new connection. At its limit it closes another to make room, so that a quiet one can otherwise stay for good.
type Listener struct {
	*net.TCPListener
	limit   int
	evicted *refusals

	mu   sync.Mutex
	open map[*Conn]struct{}
}

// LimitConnections counts those that it closes under a name.
func LimitConnections(listener *net.TCPListener, name string, limit int) *Listener {
	return &Listener{TCPListener: listener, limit: limit, evicted: newRefusals(name), open: map[*Conn]struct{}{}}
}

// Conn is a connection that a Listener accepted.
type Conn struct {
	*net.TCPConn
	listener *Listener
	owner    atomic.Pointer[Owner]
	// usedAt is in Unix nanoseconds.
	usedAt atomic.Int64
	closed atomic.Bool
}

// Owner is whose connection it is, as far as is known.
type Owner struct {
	// Peer is the address, until a certificate gives a name.
	Peer string
	// Sender tells apart the systems behind one peer, by what they call themselves. It is empty until they have.
	Sender string
}

// Accept returns a *Conn.
func (l *Listener) Accept() (net.Conn, error) {
	accepted, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	conn := &Conn{TCPConn: accepted, listener: l}
	host, _, _ := net.SplitHostPort(accepted.RemoteAddr().String())
	conn.SetPeer(host)
	conn.markUsed()
	if spare := l.add(conn); spare != nil {
		l.evicted.add(spare.Owner().Peer)
		_ = spare.Close() // its own goroutine may have got there first
	}
	return conn, nil
}

// add returns the connection that must make room, if one must.
func (l *Listener) add(conn *Conn) (spare *Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.open) >= l.limit {
		spare = l.leastNeeded()
	}
	l.open[conn] = struct{}{}
	return spare
}

// leastNeeded is the longest unused connection of the sender with the most, at the peer with the most.
func (l *Listener) leastNeeded() (least *Conn) {
	ofPeer := map[string]int{}
	ofSender := map[Owner]int{}
	for conn := range l.open {
		owner := conn.Owner()
		ofPeer[owner.Peer]++
		ofSender[owner]++
	}
	isLessNeeded := func(a, b *Conn) bool {
		one := a.Owner()
		other := b.Owner()
		switch {
		case ofPeer[one.Peer] != ofPeer[other.Peer]:
			return ofPeer[one.Peer] > ofPeer[other.Peer]
		case ofSender[one] != ofSender[other]:
			return ofSender[one] > ofSender[other]
		default:
			return a.usedAt.Load() < b.usedAt.Load()
		}
	}
	for conn := range l.open {
		if least == nil || isLessNeeded(conn, least) {
			least = conn
		}
	}
	return least
}

// Owner is as last set.
func (c *Conn) Owner() Owner { return *c.owner.Load() }

// SetPeer forgets the sender.
func (c *Conn) SetPeer(peer string) { c.owner.Store(&Owner{Peer: peer}) }

// Heard says that a whole message has come, from a sender of that name. It counts as use.
func (c *Conn) Heard(sender string) {
	c.markUsed()
	owner := c.Owner()
	if owner.Sender != sender {
		c.owner.Store(&Owner{Peer: owner.Peer, Sender: sender})
	}
}

func (c *Conn) markUsed() { c.usedAt.Store(time.Now().UnixNano()) }

// Write counts as use. Reading does not, or a dripping request would pass for a busy one.
func (c *Conn) Write(data []byte) (int, error) {
	c.markUsed()
	return c.TCPConn.Write(data)
}

// IsClosed reports whether this end has closed it.
func (c *Conn) IsClosed() bool { return c.closed.Load() }

// Close frees its place.
func (c *Conn) Close() error {
	c.closed.Store(true)
	c.listener.mu.Lock()
	delete(c.listener.open, c)
	c.listener.mu.Unlock()
	return c.TCPConn.Close()
}
