package outbound

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/outbound/outbounddb"
)

// After a CA, the application's own reply is awaited for patientWait. Once none has come, it is awaited for briefWait, until one does.
const patientWait, briefWait = 2 * time.Second, 50 * time.Millisecond

var errClosed = errors.New("it closed the connection without an acknowledgement")

// RecordSystem is where ORU^R01 messages go.
type RecordSystem struct {
	Address string
	// TLS is nil for plain TCP.
	TLS *tls.Config
	hl7.Route
}

// Check refuses plain TCP to anywhere but this machine.
func (r *RecordSystem) Check() error {
	host, port, err := net.SplitHostPort(r.Address)
	if err != nil || host == "" || port == "" || strings.Contains(r.Address, "/") {
		return errors.New("must be HOST:PORT")
	}
	if r.TLS == nil && !isLoopback(host) {
		return errors.New("patients' results go without TLS only to loopback")
	}
	return nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

// mllpClient sends in original mode, and also understands a receiver that answers in enhanced mode.
type mllpClient struct {
	*RecordSystem
	conn net.Conn
	// frames is closed when the connection ends.
	frames          <-chan hl7.Frame
	applicationWait time.Duration
}

func (c *mllpClient) send(ctx context.Context, _ outbounddb.Receiver, m message) error {
	framed := hl7.Framed(c.report(m).Encode())
	wasOpen := c.conn != nil
	err := c.exchange(ctx, framed, m.controlID)
	if wasOpen && errors.Is(err, errClosed) {
		// Some receivers close after each message, or when idle.
		err = c.exchange(ctx, framed, m.controlID)
	}
	return err
}

func (c *mllpClient) report(m message) hl7.Report {
	_, id := m.resource()
	report := hl7.Report{
		Route: c.Route, ControlID: m.controlID, Created: m.created, ResultID: id,
		Subject: hl7.Subject{
			Identifier: hl7.Identifier{MRN: m.patient.MRN, Authority: m.patient.Authority}, Name: m.patient.Name, BirthDate: m.patient.BirthDate,
			Visit: m.stay.Visit, Ward: m.ward, Site: m.site, Bed: m.stay.Bed,
		},
	}
	if m.Alert != nil {
		report.Content = hl7.AlertContent(m.Alert)
	} else {
		report.Content = hl7.ScoreContent(m.Score)
	}
	switch {
	case m.Withdrawn:
		report.Status = hl7.Wrong
	case m.Corrects:
		report.Status = hl7.Corrected
	case m.isFinal():
		report.Status = hl7.Final
	default:
		report.Status = hl7.Preliminary
	}
	return report
}

// exchange gives up the connection after any failure, so that a late reply cannot pass for that to a resend.
func (c *mllpClient) exchange(ctx context.Context, framed []byte, controlID string) (err error) {
	if c.conn == nil {
		if err := c.connect(ctx); err != nil {
			return fmt.Errorf("%w: %w", errUnreachable, err)
		}
	}
	defer func() {
		if err != nil {
			c.close()
		}
	}()
	deadline, _ := ctx.Deadline()
	_ = c.conn.SetWriteDeadline(deadline) // if it fails, so does the write
	if _, err := c.conn.Write(framed); err != nil {
		return fmt.Errorf("%w: %w", errClosed, err)
	}
	reply, err := c.await(ctx, controlID)
	if err != nil {
		return err
	}
	if reply.Accepts() && reply.IsCommit() {
		reply = c.awaitApplication(ctx, reply)
	}
	if !reply.Accepts() {
		return fmt.Errorf("%w: %s", errRejected, strings.TrimSpace(reply.Code+" "+reply.Condition))
	}
	return nil
}

// awaitApplication gives the commit back if nothing follows it: the receiver has stored the message.
func (c *mllpClient) awaitApplication(ctx context.Context, commit hl7.Reply) hl7.Reply {
	ctx, cancel := context.WithTimeout(ctx, c.applicationWait)
	defer cancel()
	c.applicationWait = briefWait
	reply, err := c.await(ctx, commit.ControlID)
	if err != nil {
		return commit
	}
	c.applicationWait = patientWait
	return reply
}

// await passes over whatever does not answer the message.
func (c *mllpClient) await(ctx context.Context, controlID string) (hl7.Reply, error) {
	silence := errors.New("it sent no acknowledgement in time")
	for {
		select {
		case <-ctx.Done():
			return hl7.Reply{}, silence
		case frame, isOpen := <-c.frames:
			if !isOpen {
				return hl7.Reply{}, errClosed
			}
			reply, err := hl7.ReadReply(frame.Data)
			switch {
			case err != nil:
				silence = err
			// A receiver that could not read a message cannot say which it rejects.
			case reply.ControlID == controlID, reply.ControlID == "" && !reply.Accepts():
				return reply, nil
			default:
				silence = errors.New("its acknowledgement had another control id")
				c.applicationWait = patientWait
				if !reply.Accepts() {
					slog.Warn("the record system rejected a message after it had stored it", "control_id", fmt.Sprintf("%.20s", reply.ControlID), "code", reply.Code)
				}
			}
		}
	}
}

func (c *mllpClient) connect(ctx context.Context) (err error) {
	var conn net.Conn
	if c.TLS != nil {
		conn, err = (&tls.Dialer{Config: c.TLS}).DialContext(ctx, "tcp", c.Address)
	} else {
		conn, err = (&net.Dialer{}).DialContext(ctx, "tcp", c.Address)
	}
	if err != nil {
		return err
	}
	frames := make(chan hl7.Frame)
	go readFrames(conn, frames)
	c.conn = conn
	c.frames = frames
	return nil
}

func readFrames(conn net.Conn, frames chan<- hl7.Frame) {
	defer close(frames)
	framer := hl7.NewFramer(conn)
	for {
		frame, err := framer.Next()
		if err != nil {
			return
		}
		if frame.Fault == "" || frame.Fault == hl7.WrongEnd {
			frames <- frame
		}
	}
}

func (c *mllpClient) close() {
	if c.conn == nil {
		return
	}
	_ = c.conn.Close() // it is given up either way
	c.conn = nil
	for range c.frames { //nolint:revive // Draining lets the reader end.
	}
}
