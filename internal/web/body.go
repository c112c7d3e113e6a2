package web

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"sync"

	"github.com/vigil-health/vigil/internal/platform/budget"
	"github.com/vigil-health/vigil/internal/problem"
)

// receive replaces the request's body with a copy in memory, which it gives.
func (e *exchange) receive(request *http.Request) ([]byte, error) {
	if request.ContentLength == 0 {
		return nil, nil
	}
	arriving := http.MaxBytesReader(e.ResponseWriter, request.Body, MaxBody)
	steps, err := e.readSteps(arriving)
	if errors.Is(err, budget.ErrBusy) {
		e.room.Release()
		// A caller that is still sending would see a broken connection, and not the answer.
		_, err = io.Copy(io.Discard, arriving)
		if err == nil {
			return nil, budget.ErrBusy
		}
	}
	_, isTooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case err == nil:
		body := bytes.Join(steps, nil)
		request.Body = io.NopCloser(bytes.NewReader(body))
		return body, nil
	case isTooLarge:
		return nil, err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, problem.TooSlow("body", "it did not all come in time, and nothing was stored; send the request again")
	default:
		return nil, problem.Invalid("body", "it broke off before its end")
	}
}

// readSteps takes room only as bytes come, so a length that is stated and never sent costs nothing.
func (e *exchange) readSteps(arriving io.Reader) (net.Buffers, error) {
	first, err := io.ReadAll(io.LimitReader(arriving, budget.Small))
	if err != nil || len(first) < budget.Small {
		return net.Buffers{first}, err
	}
	body := &partialBody{steps: net.Buffers{first}}
	defer body.take() // or a body that is refused would stay in memory while the rest is read
	e.room = e.router.Bytes.Hold(e.sender, func() { body.take() })
	for err == nil {
		if err := e.room.Grow(budget.Small); err != nil {
			return nil, err
		}
		var step []byte
		step, err = readStep(arriving)
		if !body.add(step) {
			return nil, budget.ErrBusy
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	steps := body.take()
	if steps == nil {
		return nil, budget.ErrBusy
	}
	return steps, nil
}

// partialBody can be taken away while its reader waits for more. If the sender was only slow, it then gets a proper refusal.
type partialBody struct {
	mu sync.Mutex
	// steps is nil once they have been taken.
	steps net.Buffers
}

// add reports whether the body is still there.
func (b *partialBody) add(step []byte) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.steps == nil {
		return false
	}
	b.steps = append(b.steps, step)
	return true
}

func (b *partialBody) take() net.Buffers {
	b.mu.Lock()
	defer b.mu.Unlock()
	steps := b.steps
	b.steps = nil
	return steps
}

// readStep is not io.ReadFull, which gives one error for a body that ends early in a step and one that was cut short.
func readStep(arriving io.Reader) ([]byte, error) {
	step := make([]byte, budget.Small)
	filled := 0
	for filled < len(step) {
		read, err := arriving.Read(step[filled:])
		filled += read
		if err != nil {
			return step[:filled], err
		}
	}
	return step, nil
}
