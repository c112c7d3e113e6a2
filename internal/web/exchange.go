package web

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/format/limit"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/budget"
)

// Deadlines bound each stage of a request.
type Deadlines struct {
	// Body is for its body to arrive, Turn for a large one to be let in, Work for its handler, and Answer for the caller to read that.
	Body, Turn, Work, Answer time.Duration
}

var usualDeadlines = Deadlines{Body: 30 * time.Second, Turn: 20 * time.Second, Work: 25 * time.Second, Answer: 30 * time.Second}

var errTookTooLong = errors.New("the request took too long")

// exchange is one request and its answer. It holds a place and a turn only while Vigil itself is at work,
// so a caller that is slow to send or to read keeps nobody waiting.
type exchange struct {
	http.ResponseWriter
	router *Router
	// status is 0 until the answer has begun.
	status   int
	isStream bool

	sender   string
	hasPlace bool
	// room is nil unless the body is large.
	room *budget.Hold
}

// enter checks the credential, reads the whole body, and waits until there is room to work on it.
// It returns the handler's context or, with an error, one in which to refuse.
func (e *exchange) enter(request *http.Request, rule Rule, most limit.JSON) (context.Context, context.CancelFunc, error) {
	by, err := e.admit(request, rule.Roles)
	if err != nil {
		return request.Context(), nil, err
	}
	e.sender = by.Name
	if err := e.takeIn(request, rule.Roles, most); err != nil {
		return request.Context(), nil, err
	}
	known := context.WithValue(request.Context(), principalKey{}, by)
	limited, err := e.router.limit(known, request, rule.Guard, by)
	if err != nil {
		return known, nil, err
	}
	ctx, cancel := e.withDeadline(limited)
	return ctx, cancel, nil
}

func (e *exchange) takeIn(request *http.Request, roles Roles, most limit.JSON) error {
	body, err := e.receive(request)
	if err != nil {
		return err
	}
	size, err := weigh(body, most)
	if err != nil {
		return err
	}
	isIntake := request.Method != http.MethodGet && slices.Contains(roles, auth.Device)
	if isIntake {
		if err := e.router.Intake.Take(e.sender); err != nil {
			return err
		}
		e.hasPlace = true
	}
	return e.awaitTurn(request.Context(), size)
}

func (e *exchange) withDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	if e.isStream {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, e.router.Deadlines.Work, errTookTooLong)
}

func (e *exchange) admit(request *http.Request, roles Roles) (auth.Principal, error) {
	ctx, cancel := context.WithTimeout(request.Context(), e.router.Deadlines.Work)
	defer cancel()
	by, err := e.router.admit(request.WithContext(ctx), roles)
	if err != nil && request.ContentLength != 0 {
		// net/http reads what is left of a body before it answers.
		e.readWithin(500 * time.Millisecond)
	}
	return by, err
}

// AwaitTurn is for a handler which finds that a small request will take as much memory as a large one of some size.
func AwaitTurn(ctx context.Context, w http.ResponseWriter, size int64) error {
	e := w.(*exchange)
	if e.room.HasTurn() {
		return nil
	}
	return e.awaitTurn(ctx, size)
}

func (e *exchange) awaitTurn(ctx context.Context, size int64) error {
	if e.room == nil && size <= budget.Small {
		return nil
	}
	if e.room == nil {
		e.room = e.router.Bytes.Hold(e.sender, func() {}) // nothing of it is on its way
	}
	ctx, cancel := context.WithTimeout(ctx, e.router.Deadlines.Turn)
	defer cancel()
	return e.room.AwaitTurn(ctx, size)
}

// A writer that takes no deadlines cannot block, and a closed connection reports itself at its next use.
func (e *exchange) readWithin(span time.Duration) {
	_ = http.NewResponseController(e.ResponseWriter).SetReadDeadline(time.Now().Add(span))
}

func (e *exchange) writeWithin(span time.Duration) {
	_ = http.NewResponseController(e.ResponseWriter).SetWriteDeadline(time.Now().Add(span))
}

// leave may be called more than once.
func (e *exchange) leave() {
	e.room.Release()
	if e.hasPlace {
		e.hasPlace = false
		e.router.Intake.Leave(e.sender)
	}
}

func (e *exchange) WriteHeader(status int) {
	e.status = status
	e.leave()
	e.writeWithin(e.router.Deadlines.Answer)
	e.ResponseWriter.WriteHeader(status)
}

// Write takes room for a large answer, until the caller has read it. A stream's bytes are shared by every screen.
func (e *exchange) Write(data []byte) (written int, err error) {
	if e.status == 0 {
		e.WriteHeader(http.StatusOK)
	}
	if len(data) <= budget.Small || e.isStream {
		return e.ResponseWriter.Write(data)
	}
	cutOff := func() { e.writeWithin(0) }
	room := e.router.Bytes.Hold(e.sender, cutOff)
	defer room.Release()
	if err := room.Keep(int64(len(data))); err != nil {
		cutOff()
		return 0, err
	}
	for step := range slices.Chunk(data, budget.Small) {
		sent, err := e.ResponseWriter.Write(step)
		written += sent
		if err != nil {
			return written, err
		}
		room.Moved()
	}
	return written, nil
}

// Unwrap lets http.ResponseController flush and set deadlines.
func (e *exchange) Unwrap() http.ResponseWriter { return e.ResponseWriter }
