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

// Link is a TCP proxy that one test can cut, so that a shared server is down for that test alone.
type Link struct {
	// Address is the server's URL or host:port, with the proxy in the server's place.
	Address string

	mu    sync.Mutex
	cut   bool
	conns []net.Conn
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
	link := &Link{Address: strings.Replace(address, target, listener.Addr().String(), 1)}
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
			go link.carry(client, target)
		}
	}()
	return link
}

func (l *Link) carry(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	l.mu.Lock()
	cut := l.cut
	l.conns = append(l.conns, client, server)
	l.mu.Unlock()
	if cut {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// Cut drops every connection, and each new one until Restore.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		_ = conn.Close()
	}
	l.cut = true
	l.conns = nil
}

// Restore lets connections through again.
func (l *Link) Restore() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut = false
}
