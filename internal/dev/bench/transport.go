package bench

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	answerTimeout = 2 * time.Minute
	// longestIdle is less than Vigil's own limit, so that it has not closed a connection that is used again.
	longestIdle = time.Minute
	mostIdle    = 512
)

// NewHTTPClient is for one server, without TLS. It writes and reads on the caller's goroutine.
// The standard transport hands each request between three, and the sender shares its cores with what it measures.
func NewHTTPClient() *http.Client { return &http.Client{Transport: &transport{}} }

type transport struct {
	mu   sync.Mutex
	idle []*connection
}

type connection struct {
	net.Conn
	in   *bufio.Reader
	out  *bufio.Writer
	used time.Time
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	conn, err := t.take(request.Context(), request.URL.Host)
	if err != nil {
		return nil, err
	}
	keepOpen := context.AfterFunc(request.Context(), func() { _ = conn.Close() })
	response, err := conn.exchange(request)
	isOpen := keepOpen()
	if err != nil || !isOpen || response.Close {
		_ = conn.Close()
		return response, err
	}
	t.release(conn)
	return response, nil
}

func (t *transport) take(ctx context.Context, address string) (*connection, error) {
	if conn := t.takeIdle(); conn != nil {
		return conn, nil
	}
	var dialer net.Dialer
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	// A whole Bundle fits, and so goes in one write.
	return &connection{Conn: conn, in: bufio.NewReader(conn), out: bufio.NewWriterSize(conn, 8<<10)}, nil
}

func (t *transport) takeIdle() *connection {
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(t.idle) > 0 {
		conn := t.idle[len(t.idle)-1]
		t.idle = t.idle[:len(t.idle)-1]
		if time.Since(conn.used) < longestIdle {
			return conn
		}
		_ = conn.Close()
	}
	return nil
}

func (t *transport) release(conn *connection) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.idle) == mostIdle {
		_ = conn.Close()
		return
	}
	t.idle = append(t.idle, conn)
}

// exchange reads the whole answer, which leaves the connection free.
func (c *connection) exchange(request *http.Request) (*http.Response, error) {
	c.used = time.Now()
	if err := c.SetDeadline(c.used.Add(answerTimeout)); err != nil {
		return nil, err
	}
	if err := request.Write(c.out); err != nil {
		return nil, err
	}
	if err := c.out.Flush(); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(c.in, request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}
