package app

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/vigil-health/vigil/internal/dev/stack"
	"github.com/vigil-health/vigil/internal/platform/budget"
)

// These bound the memory of requests that are too small, or have come too short a way, to count in any other budget.
// Headers take up to eight times their size once they are parsed.
const (
	mostConnections = 2048
	mostHeaderBytes = 16 << 10
)

// listen takes an address with no host to mean loopback.
func listen(ctx context.Context, name, address string) (*net.TCPListener, error) {
	if host, port, err := net.SplitHostPort(address); err == nil && host == "" {
		address = net.JoinHostPort(stack.Loopback, port)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("serve %s: %w", name, err)
	}
	return listener.(*net.TCPListener), nil
}

// Serve answers HTTP on an address until ctx ends, then lets the requests in hand finish.
func Serve(ctx context.Context, running *sync.WaitGroup, name, address string, handler http.Handler, tlsConfig *tls.Config) error {
	open, err := listen(ctx, name, address)
	if err != nil {
		return err
	}
	var listener net.Listener = budget.LimitConnections(open, "http_connections", mostConnections)
	if tlsConfig != nil {
		listener = tls.NewListener(listener, tlsConfig)
	}
	// The API's router sets deadlines of its own for bodies and answers.
	server := &http.Server{
		Handler: handler, MaxHeaderBytes: mostHeaderBytes,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, WriteTimeout: 2 * time.Minute, IdleTimeout: 2 * time.Minute,
	}
	running.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			slog.Error("stopped serving", "server", name, "error", err)
		}
	})
	running.Go(func() {
		<-ctx.Done()
		finishing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		if err := server.Shutdown(finishing); err != nil {
			_ = server.Close() // whatever was cut off was not acknowledged
		}
	})
	return nil
}
