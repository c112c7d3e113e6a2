package testenv

import (
	"crypto/tls"
	"io"
	"net"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/dev/stack"
)

// Link is a TCP proxy that one test can break, so that a shared server is away for that test alone.
// It answers TCP's keepalives itself, so only a deadline of Vigil's own notices that it has gone silent.
type Link struct {
	// Address is the server's URL or host:port, with the proxy in the server's place.
	Address string

	mu      sync.Mutex
	changed *sync.Cond
	target  string
	state   linkState
	conns   []*carried
}

type linkState int

const (
	linkOpen linkState = iota
	linkCut
	linkFrozen
	linkDropping
)

// carried is one connection through the link.
type carried struct {
	client, server net.Conn
	// lost is set once nothing more will pass, not even word that the other end has closed.
	lost bool
}

// HostOf is the host:port of a server that is given either so or as a URL.
func HostOf(address string) string {
	if parsed, err := url.Parse(address); err == nil && parsed.Host != "" {
		return parsed.Host
	}
	return address
}

// NewLink proxies to a server, given as a URL or as host:port, until the test ends.
func NewLink(t testing.TB, address string) *Link {
	t.Helper()
	return NewSecureLink(t, address, nil)
}

// NewSecureLink speaks TLS to its clients, for a local server that does not.
func NewSecureLink(t testing.TB, address string, secured *tls.Config) *Link {
	t.Helper()
	target := HostOf(address)
	listener, err := net.Listen("tcp", stack.AnyPort.Address())
	require.NoError(t, err)
	if secured != nil {
		listener = tls.NewListener(listener, secured)
	}
	link := &Link{Address: strings.Replace(address, target, listener.Addr().String(), 1), target: target}
	link.changed = sync.NewCond(&link.mu)
	t.Cleanup(func() {
		_ = listener.Close()
		link.Cut()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go link.carry(client)
		}
	}()
	return link
}

func (l *Link) carry(client net.Conn) {
	l.mu.Lock()
	target := l.target
	l.mu.Unlock()
	server, err := net.Dial("tcp", target)
	if err != nil {
		_ = client.Close()
		return
	}
	conn := &carried{client: client, server: server}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state == linkCut {
		conn.close()
		return
	}
	conn.lost = l.state == linkDropping
	l.conns = append(l.conns, conn)
	go l.forward(conn, server, client)
	go l.forward(conn, client, server)
}

func (l *Link) forward(conn *carried, to io.Writer, from io.Reader) {
	buffer := make([]byte, 32<<10)
	for {
		count, readErr := from.Read(buffer)
		if !l.passes(conn) {
			return
		}
		_, writeErr := to.Write(buffer[:count])
		if readErr != nil || writeErr != nil {
			conn.close()
			return
		}
	}
}

// passes waits out a freeze.
func (l *Link) passes(conn *carried) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.state == linkFrozen {
		l.changed.Wait()
	}
	return !conn.lost
}

func (c *carried) close() {
	_ = c.client.Close()
	_ = c.server.Close()
}

// Cut closes every connection, and each new one until Restore.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		conn.close()
	}
	l.conns = nil
	l.become(linkCut)
}

// Freeze holds every byte back until Restore, as a stopped server does.
func (l *Link) Freeze() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.become(linkFrozen)
}

// Drop silences for good every connection, and each new one until Restore. Neither end is told.
func (l *Link) Drop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		conn.lost = true
	}
	l.become(linkDropping)
}

// Restore lets connections through again.
func (l *Link) Restore() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.become(linkOpen)
}

// Redirect sends new connections to another server, given as a URL or as host:port.
func (l *Link) Redirect(address string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.target = HostOf(address)
}

func (l *Link) become(state linkState) {
	l.state = state
	l.changed.Broadcast()
}
