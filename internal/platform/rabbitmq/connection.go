package rabbitmq

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	dialTimeout  = 3 * time.Second
	callTimeout  = 5 * time.Second
	closeTimeout = time.Second
	heartbeat    = 5 * time.Second
)

var (
	// ErrAlarm means that the server is up, and takes no messages.
	ErrAlarm = errors.New("RabbitMQ has a disk or memory alarm")

	errSilent = errors.New("RabbitMQ did not answer in time")
)

// connection gives deadlines to the library's calls, which have none. Only closing the socket ends one.
type connection struct {
	*amqp.Connection
	socket net.Conn
	// name tells its own queue from those of other connections.
	name string
	// blocked is true while an alarm keeps the server from reading the socket.
	blocked atomic.Bool
}

func dial(url string) (*connection, error) {
	c := &connection{name: rand.Text()}
	open := func(network, address string) (_ net.Conn, err error) {
		c.socket, err = amqp.DefaultDial(dialTimeout)(network, address)
		return c.socket, err
	}
	var err error
	c.Connection, err = amqp.DialConfig(url, amqp.Config{Heartbeat: heartbeat, Dial: open})
	if err != nil {
		return nil, fmt.Errorf("connect to RabbitMQ: %w", err)
	}
	alarms := c.NotifyBlocked(make(chan amqp.Blocking, 1))
	go func() {
		for alarm := range alarms {
			c.blocked.Store(alarm.Active)
		}
	}()
	return c, nil
}

// call runs work for at most callTimeout. If ctx ends first work goes on, since others may be using the connection.
func (c *connection) call(ctx context.Context, work func() error) error {
	if c.blocked.Load() {
		return ErrAlarm
	}
	silent := make(chan struct{})
	deadline := time.AfterFunc(callTimeout, func() {
		// A blocked connection is kept, to hear when the alarm ends. Heartbeats show whether it still lives.
		if !c.blocked.Load() {
			_ = c.socket.Close()
		}
		close(silent)
	})
	done := make(chan error, 1)
	go func() {
		defer deadline.Stop()
		done <- work()
	}()
	var cause error
	select {
	case err := <-done:
		return err
	case <-silent:
		cause = errSilent
	case <-ctx.Done():
		cause = ctx.Err()
	}
	if c.blocked.Load() {
		return ErrAlarm
	}
	return cause
}

// close ignores errors, as nothing unconfirmed is relied on.
func (c *connection) close() {
	deadline := time.AfterFunc(closeTimeout, func() { _ = c.socket.Close() })
	defer deadline.Stop()
	_ = c.Close()
}

// attempt is one try at connecting, which any number of callers may wait for.
type attempt struct {
	done chan struct{}
	conn *connection
	err  error
}

func connect(url string) *attempt {
	a := &attempt{done: make(chan struct{})}
	go func() {
		defer close(a.done)
		a.conn, a.err = dial(url)
	}()
	return a
}

func (a *attempt) wait(ctx context.Context) (*connection, error) {
	select {
	case <-a.done:
		return a.conn, a.err
	case <-ctx.Done():
		return nil, fmt.Errorf("connect to RabbitMQ: %w", ctx.Err())
	}
}

// isSpent reports whether the attempt failed, or its connection has since ended.
func (a *attempt) isSpent() bool {
	select {
	case <-a.done:
		return a.err != nil || a.conn.IsClosed()
	default:
		return false
	}
}

// abandon closes the connection. It does not wait for one that is still being made.
func (a *attempt) abandon() {
	hangUp := func() {
		<-a.done
		if a.conn != nil {
			a.conn.close()
		}
	}
	select {
	case <-a.done:
		hangUp()
	default:
		go hangUp()
	}
}
