package mllp

import (
	"context"
	"io"
	"net"
	"time"

	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/platform/budget"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

// meteredReader takes room in the process's budget for a frame that turns out to be large.
// It waits for that, since a sender that takes no acknowledgements could not be told to send again.
type meteredReader struct {
	ctx    context.Context //nolint:containedctx // Read cannot be given one.
	stream io.Reader
	socket *budget.Conn
	bytes  *budget.Bytes
	// resumed is called after a wait, which was not the sender's doing.
	resumed func()

	inFrame bool
	// read counts the bytes since the frame began, or since its last whole step.
	read int
	room *budget.Hold
}

func (m *meteredReader) beginFrame() {
	m.inFrame = true
	m.read = 0
}

func (m *meteredReader) Read(into []byte) (int, error) {
	if m.inFrame && m.read >= budget.Small {
		m.read = 0
		if err := m.step(); err != nil {
			return 0, err
		}
	}
	read, err := m.stream.Read(into)
	m.read += read
	return read, err
}

// step takes room for the largest frame all at once, or frames that each had part of theirs could wait for one another.
func (m *meteredReader) step() error {
	if m.room != nil {
		m.room.Moved()
		return nil
	}
	m.room = m.newHold()
	for m.room.Grow(hl7.MaxMessage) != nil {
		if m.socket.IsClosed() || !ticker.Sleep(m.ctx, 250*time.Millisecond) {
			return net.ErrClosed
		}
	}
	m.resumed()
	return nil
}

func (m *meteredReader) newHold() *budget.Hold {
	return m.bytes.Hold(m.socket.Owner().Peer, func() { _ = m.socket.SetReadDeadline(time.Now()) })
}

// awaitTurn waits until a frame that has ended may be stored, even if Vigil is stopping.
func (m *meteredReader) awaitTurn(frame hl7.Frame) {
	if len(frame.Data) <= budget.Small {
		return
	}
	if m.room == nil {
		m.room = m.newHold()
	}
	_ = m.room.AwaitTurn(context.WithoutCancel(m.ctx), int64(len(frame.Data))) // it fails only when its context ends
}

// yield lets others have their turns before a frame is tried again.
func (m *meteredReader) yield(frame hl7.Frame) {
	if m.room.HasTurn() {
		m.room.Yield(int64(len(frame.Data)))
	}
}

func (m *meteredReader) endFrame() {
	m.room.Release()
	m.room = nil
	m.inFrame = false
}
