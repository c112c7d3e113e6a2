package web_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
)

// newRouter knows a request's sender by its From header.
func newRouter(t *testing.T) *web.Router {
	t.Parallel()
	router := web.NewRouter(nil, "test")
	router.Session = func(r *http.Request) (auth.Principal, error) {
		if r.Header.Get("From") == "" {
			return auth.Principal{}, problem.Unauthenticated("who?")
		}
		return auth.Principal{Name: r.Header.Get("From"), Role: auth.Device}, nil
	}
	router.Handle("POST /count", web.Senders, web.WriteError, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, size)
	}))
	return router
}

func serve(t *testing.T, router *web.Router) (send func(route, rest string) net.Conn) {
	server := httptest.NewServer(router)
	t.Cleanup(server.Close)
	return func(route, rest string) net.Conn {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Listener.Addr().String())
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		_, err = io.WriteString(conn, route+" HTTP/1.1\r\nHost: vigil\r\n"+rest)
		require.NoError(t, err)
		return conn
	}
}

// answerOn gives the status, Retry-After and body, with a bar after each of the first two.
func answerOn(t *testing.T, conn net.Conn) string {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return fmt.Sprintf("%d|%s|%s", response.StatusCode, response.Header.Get("Retry-After"), body)
}

func chunked(size int) string {
	return fmt.Sprintf("From: lab\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", size, strings.Repeat("x", size))
}

func TestABodyIsReadWholeUpToTheLimit(t *testing.T) {
	send := serve(t, newRouter(t))
	for _, size := range []int{1, 32 << 10, 32<<10 + 1, 64 << 10, web.MaxBody} {
		assert.Equal(t, fmt.Sprint("200||", size), answerOn(t, send("POST /count", chunked(size))))
	}
	assert.Regexp(t, `^413\|`, answerOn(t, send("POST /count", chunked(web.MaxBody+1))))

	cutShort := send("POST /count", "From: lab\r\nContent-Length: 50000\r\n\r\n"+strings.Repeat("x", 40000))
	require.NoError(t, cutShort.(*net.TCPConn).CloseWrite())
	assert.Regexp(t, `^422\|.*broke off`, answerOn(t, cutShort))
}

func TestAStalledBodyIsAnsweredOnAnyRoute(t *testing.T) {
	router := newRouter(t)
	router.Deadlines.Body = 200 * time.Millisecond
	send := serve(t, router)
	const stalled = "Content-Length: 100\r\n\r\n{"
	assert.Regexp(t, `^408\|1\|`, answerOn(t, send("POST /count", "From: lab\r\n"+stalled)))
	assert.Regexp(t, `^401\|`, answerOn(t, send("POST /count", stalled)))
	assert.Regexp(t, `^404\|`, answerOn(t, send("POST /nowhere", stalled)))
}

func TestEveryKindOfRouteButAStreamHasADeadline(t *testing.T) {
	router := newRouter(t)
	router.Deadlines.Work = 200 * time.Millisecond
	stuck := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		<-r.Context().Done()
		web.WriteError(w, r, r.Context().Err())
	})
	router.Public("GET /public", stuck)
	router.Handle("GET /page", web.Senders, web.WriteError, stuck)
	web.Route(router, web.Operation{Route: "GET /json", Roles: web.Senders}, func(ctx context.Context, _ auth.Principal, _ *struct{}) (*struct{}, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	router.Stream("GET /stream", web.Senders, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, hasDeadline := r.Context().Deadline()
		fmt.Fprint(w, hasDeadline)
	}))
	send := serve(t, router)
	for _, path := range []string{"/public", "/page", web.Prefix + "/json"} {
		assert.Regexp(t, `^503\|1\|.*took too long`, answerOn(t, send("GET "+path, "From: lab\r\n\r\n")), path)
	}
	assert.Equal(t, "200||false", answerOn(t, send("GET /stream", "From: lab\r\n\r\n")))
}

func TestACallerThatNeverReadsHoldsNoPlaceAndIsCutOff(t *testing.T) {
	router := newRouter(t)
	router.Intake.Limit = 1
	router.Deadlines.Answer = 2 * time.Second
	ended := make(chan error, 1)
	router.Handle("POST /long", web.Senders, web.WriteError, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, err := w.Write(make([]byte, 48<<20))
		ended <- err
	}))
	send := serve(t, router)
	_, err := send("POST /long", "From: lab\r\n\r\n").Read(make([]byte, 1))
	require.NoError(t, err)
	assert.Equal(t, "200||1", answerOn(t, send("POST /count", chunked(1))))
	assert.ErrorContains(t, <-ended, "timeout")
}

func TestAStalledBodyLosesItsRoomAndIsRefusedIfItGoesOn(t *testing.T) {
	send := serve(t, newRouter(t))
	const size = 8_000_000
	head := fmt.Sprintf("From: lab\r\nContent-Length: %d\r\n\r\n", size)
	allButOne := head + strings.Repeat("x", size-1)
	var stalled []net.Conn
	for range 12 {
		stalled = append(stalled, send("POST /count", allButOne))
	}
	assert.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.Equal(c, fmt.Sprint("200||", size), answerOn(t, send("POST /count", allButOne+"x")))
	}, time.Minute, time.Second)

	var answers []string
	for _, conn := range stalled {
		_, err := io.WriteString(conn, "x")
		require.NoError(t, err)
		answers = append(answers, answerOn(t, conn)[:len("429|1")])
	}
	assert.Contains(t, answers, "429|1")
}
