package flow

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// News is a signal with no input, named for what happened. A workflow only reads Postgres again for it, so order and repeats do not matter.
type News string

// WakeSignal is the news that something may have changed.
const WakeSignal = "wake"

// StatusQuery asks any workflow where it stands.
const StatusQuery = "status"

const (
	longestOrder = 16 << 10
	refusalsKept = 10
)

// Order is a signal that an operator types. Temporal does not check who they are.
type Order struct {
	By     string `json:"by"`
	Reason string `json:"reason"`
}

// OrderExample is the input of an Order.
const OrderExample = `{"by": "NAME", "reason": "WHY"}`

// Check refuses an order that does not say who and why.
func (o Order) Check() error {
	if strings.TrimSpace(o.By) == "" || strings.TrimSpace(o.Reason) == "" {
		return errors.New(`the input must give "by" and "reason"`)
	}
	if strings.ContainsRune(o.By+o.Reason, 0) {
		return errors.New("the input has a NUL character, which cannot be stored")
	}
	return nil
}

// RefusedSignal says why a signal changed nothing.
type RefusedSignal struct {
	Signal string    `json:"signal"`
	At     time.Time `json:"at"`
	Why    string    `json:"why"`
}

// OrderHandler carries out a signal, or says why it will not.
type OrderHandler func(ctx workflow.Context, input []byte) error

// Handle decodes an order itself, because the SDK drops a signal that it cannot decode, and tells no one.
func Handle[T any](example string, carryOut func(workflow.Context, T) error) OrderHandler {
	return func(ctx workflow.Context, input []byte) error {
		if len(input) > longestOrder {
			return fmt.Errorf("the input is over %d bytes", longestOrder)
		}
		if !json.Valid(input) || !bytes.HasPrefix(bytes.TrimSpace(input), []byte("{")) {
			return errors.New("the input must be one JSON object, such as " + example)
		}
		var order T
		decoder := json.NewDecoder(bytes.NewReader(input))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&order); err != nil {
			return fmt.Errorf("the input cannot be read (%.200s); it should look like %s", err.Error(), example)
		}
		return carryOut(ctx, order)
	}
}

// Signals reads all of a workflow's signals, so that a mistyped order is refused and not ignored.
type Signals struct {
	// Orders are the signals that operators may send, in the order in which those that come together are carried out.
	Orders []NamedOrder
	// Refused are the latest that changed nothing, oldest first.
	Refused []RefusedSignal
}

// NamedOrder is a signal's name and its handler.
type NamedOrder struct {
	Name   string
	Handle OrderHandler
}

// Signalled reports whether a signal is unread.
func Signalled(ctx workflow.Context) bool { return len(workflow.GetUnhandledSignalNames(ctx)) > 0 }

// Channel is that of some news. The Web UI then offers it to operators, so it says that it is no order.
func Channel(ctx workflow.Context, news News) workflow.ReceiveChannel {
	return workflow.GetSignalChannelWithOptions(ctx, string(news), workflow.SignalChannelOptions{Description: "Not an order. Sending it changes nothing"})
}

// Take carries out the orders, drops the news, and returns with no signal unread.
func (s *Signals) Take(ctx workflow.Context) {
	// The Web UI offers the signals whose channels have been asked for, each with its first description.
	for _, order := range s.Orders {
		workflow.GetSignalChannelWithOptions(ctx, order.Name, workflow.SignalChannelOptions{Description: "An order. Say who and why: " + OrderExample})
	}
	for Signalled(ctx) {
		name, handle := s.next(ctx)
		var payload converter.RawValue
		if !Channel(ctx, News(name)).ReceiveAsync(&payload) {
			continue
		}
		input := payload.Payload().GetData()
		switch {
		case handle != nil:
			if err := handle(ctx, input); err != nil {
				s.refuse(ctx, name, err)
			}
		case len(input) > 0 && name != WakeSignal:
			s.refuse(ctx, name, s.noSuchOrder())
		}
	}
}

// next picks an unread signal. The SDK lists them in no fixed order, and a replay needs one.
func (s *Signals) next(ctx workflow.Context) (string, OrderHandler) {
	unread := workflow.GetUnhandledSignalNames(ctx)
	for _, order := range s.Orders {
		if slices.Contains(unread, order.Name) {
			return order.Name, order.Handle
		}
	}
	return slices.Min(unread), nil
}

func (s *Signals) noSuchOrder() error {
	if len(s.Orders) == 0 {
		return errors.New("this workflow takes no signal but " + WakeSignal)
	}
	var names []string
	for _, order := range s.Orders {
		names = append(names, order.Name)
	}
	return errors.New("there is no such signal: use " + strings.Join(names, " or "))
}

func (s *Signals) refuse(ctx workflow.Context, signal string, err error) {
	why := Cause(err)
	Note(ctx, "Refused the signal %.30s: %s", signal, why)
	s.Refused = append(s.Refused, RefusedSignal{Signal: signal, At: workflow.Now(ctx), Why: why})
	s.Refused = s.Refused[max(len(s.Refused)-refusalsKept, 0):]
}

// LastRefusal is a paragraph for a workflow's details, or nothing.
func (s *Signals) LastRefusal() string {
	if len(s.Refused) == 0 {
		return ""
	}
	last := s.Refused[len(s.Refused)-1]
	return fmt.Sprintf("\n\n**A signal was refused** at %s:\n\n    %q", last.At.UTC().Format(time.RFC3339), last.Why)
}

// Cause gives an activity's own words for its failure, without Temporal's around them.
func Cause(err error) string {
	if failure, isOwn := errors.AsType[*temporal.ApplicationError](err); isOwn {
		return failure.Message()
	}
	return err.Error()
}

// Await waits for any signal, which it leaves unread, or until a time. The label says what falls due then.
// With no time, it says what is awaited, and is noted in the history.
func Await(ctx workflow.Context, until time.Time, label string) error {
	if Signalled(ctx) {
		return nil
	}
	signalled := func() bool { return Signalled(ctx) }
	if until.IsZero() {
		Note(ctx, "%s", label)
		return workflow.Await(ctx, signalled)
	}
	// A worker whose clock is behind Temporal's names a time that has passed; the floor keeps that from spinning.
	timeout := max(until.Sub(workflow.Now(ctx)), time.Second)
	timing, cancel := workflow.WithCancel(ctx)
	defer cancel()
	timer := workflow.TimerOptions{Summary: Line("%s", label)}
	_, err := workflow.AwaitWithOptions(timing, workflow.AwaitOptions{Timeout: timeout, TimerOptions: timer}, signalled)
	return err
}
