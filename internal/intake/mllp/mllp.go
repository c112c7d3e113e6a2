// Package mllp listens for HL7 v2, and answers each message once it is committed.
package mllp

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.opentelemetry.io/otel/propagation"

	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/platform/budget"
	"github.com/vigil-health/vigil/internal/platform/retry"
	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/internal/platform/tracing"
)

const (
	maxConnections = 512
	// A quiet connection stays open until its place is needed. These bound a handshake, a frame once it has begun, its storing, and its answer.
	handshakeTimeout = 10 * time.Second
	frameTimeout     = 30 * time.Second
	storeTimeout     = 20 * time.Second
	answerTimeout    = 10 * time.Second
)

var framingFaults = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "vigil_mllp_framing_faults_total", Help: "Broken MLLP framing, by the sender's certificate name or address.",
}, []string{"peer", "fault"})

// Serve answers connections until ctx ends, and lets each message in hand finish.
func Serve(ctx context.Context, open *net.TCPListener, security *tls.Config, messages inbox.Inbox, bytes *budget.Bytes) {
	listener := budget.LimitConnections(open, "mllp_connections", maxConnections)
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	var connections sync.WaitGroup
	defer connections.Wait()
	retry.Forever(ctx, "accept HL7 connections", func(ctx context.Context) error {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return err
			}
			connections.Go(func() {
				socket := conn.(*budget.Conn)
				if security != nil {
					conn = tls.Server(socket, security)
				}
				defer conn.Close()
				err := converse(ctx, conn, socket, messages, bytes)
				if err != nil && ctx.Err() == nil && !socket.IsClosed() {
					slog.Warn("an HL7 connection ended", "peer", conn.RemoteAddr().String(), "error", err)
				}
			})
		}
	})
}

func identify(ctx context.Context, conn net.Conn) (string, error) {
	secure, isTLS := conn.(*tls.Conn)
	if !isTLS {
		host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
		return host, nil
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	if err := secure.HandshakeContext(ctx); err != nil {
		return "", err
	}
	return secure.ConnectionState().PeerCertificates[0].Subject.CommonName, nil
}

func converse(ctx context.Context, conn net.Conn, socket *budget.Conn, messages inbox.Inbox, bytes *budget.Bytes) error {
	peer, err := identify(ctx, conn)
	if err != nil {
		return err
	}
	socket.SetPeer(peer)
	// A deadline that cannot be set means a closed connection, which the next read reports.
	readUntil := func(deadline time.Time) {
		_ = conn.SetReadDeadline(deadline)
		if ctx.Err() != nil {
			_ = conn.SetReadDeadline(time.Now())
		}
	}
	defer context.AfterFunc(ctx, func() { readUntil(time.Now()) })()
	startClock := func() { readUntil(time.Now().Add(frameTimeout)) }
	reader := &meteredReader{ctx: ctx, stream: conn, socket: socket, bytes: bytes, resumed: startClock}
	defer reader.endFrame()
	framer := hl7.NewFramer(reader)
	framer.Started = func() {
		reader.beginFrame()
		startClock()
	}
	mode := hl7.AsAsked
	for ctx.Err() == nil {
		reader.endFrame()
		readUntil(time.Time{})
		frame, ended := framer.Next()
		if frame.Fault != "" {
			framingFaults.WithLabelValues(peer, string(frame.Fault)).Inc()
		}
		if ended != nil {
			break
		}
		if len(frame.Data) == 0 {
			continue
		}
		var replies [][]byte
		replies, mode = answer(ctx, messages, frame, mode, reader)
		reader.endFrame()
		if frame.Fault == hl7.CutShort {
			continue // the sender is not waiting, and would take an answer for that of its next message
		}
		if err := send(conn, replies); err != nil {
			return err
		}
	}
	return nil
}

// answer stores a frame, and gives the replies with the sender's mode. While Postgres is away, the last mode known stands.
func answer(ctx context.Context, messages inbox.Inbox, frame hl7.Frame, mode hl7.AckMode, reader *meteredReader) ([][]byte, hl7.AckMode) {
	socket := reader.socket
	peer := socket.Owner().Peer
	for {
		reader.awaitTurn(frame)
		receipt := receive(ctx, messages, frame)
		socket.Heard(receipt.Header.Sender)
		mode = cmp.Or(receipt.Ack, mode)
		replies := receipt.Header.Acknowledge(receipt.Verdict, mode, time.Now())
		// A sender that takes no answers will not send it again.
		wouldBeLost := frame.Fault == "" && receipt.Verdict.NotTaken && len(replies) == 0
		if !wouldBeLost {
			return replies, mode
		}
		reader.yield(frame)
		slog.Warn("an HL7 message waits for Postgres", "peer", peer)
		if !ticker.Sleep(ctx, time.Second) {
			return nil, mode
		}
	}
}

func send(conn net.Conn, replies [][]byte) error {
	for _, reply := range replies {
		if err := conn.SetWriteDeadline(time.Now().Add(answerTimeout)); err != nil {
			return err
		}
		if _, err := conn.Write(hl7.Framed(reply)); err != nil {
			return err
		}
	}
	return nil
}

func receive(ctx context.Context, messages inbox.Inbox, frame hl7.Frame) inbox.Receipt {
	ctx, span := tracing.Start(context.WithoutCancel(ctx), "HL7 message", propagation.MapCarrier{})
	defer span.End()
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return messages.ReceiveHL7(ctx, frame)
}
