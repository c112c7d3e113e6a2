// Package wake is the handler of the consumer groups whose work is to wake workflows.
package wake

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/temporal"
	"github.com/vigil-health/vigil/internal/problem"
)

// tries are the time limits of the calls about one workflow. One that Temporal hangs on holds up later batches for their sum.
var tries = []time.Duration{3 * time.Second, 7 * time.Second}

// probeTimeout is short, so that a Temporal that is slow for everyone is not taken for a fault of one workflow.
const probeTimeout = time.Second

const causeNotWoken problem.CauseCode = "workflow_not_woken"

// Mode says what is expected of a workflow. A higher one does all that a lower one does.
type Mode int

// The modes.
const (
	// IfRunning starts no workflow. It lets that of a finished process end.
	IfRunning Mode = iota
	// OrStart starts the workflow if it is not running.
	OrStart
	// Fresh is OrStart for a workflow that is unlikely to be running, and starts it sooner.
	Fresh
)

// Call is a wake-up that a record asks for.
type Call struct {
	Record  *consume.Record
	Process flow.Process
	Mode    Mode
	// News names the signal. It is flow.WakeSignal if empty.
	News flow.News
}

// delivery is all that a batch has for one workflow.
type delivery struct {
	Call
	news []flow.News
}

// Handler tells each workflow each kind of news once, however many records of a batch bring it.
type Handler struct {
	DB       *postgres.DB
	Temporal client.Client
	// Plan reads a batch, and changes nothing.
	Plan func(context.Context, []*consume.Record) ([]Call, error)
	// AtOnce and Limiter bound its share of Temporal.
	AtOnce  int
	Limiter *rate.Limiter
}

// Healthy probes all that it needs.
func (h Handler) Healthy(ctx context.Context) error {
	return errors.Join(temporal.Ping(ctx, h.Temporal), h.DB.Ping(ctx))
}

// Handle returns the records whose workflows have all been woken. It refuses those of a workflow that a healthy Temporal will not wake.
func (h Handler) Handle(ctx context.Context, batch []*consume.Record) ([]*consume.Record, error) {
	calls, err := h.Plan(ctx, batch)
	if err != nil {
		return nil, err
	}
	outcomes, outage := h.sendAll(ctx, strongest(calls))
	unfinished := map[*consume.Record]bool{}
	refusals := consume.Refusals{}
	for _, call := range calls {
		refusal, settled := outcomes[call.Process.ID]
		if refusal != nil {
			refusals[call.Record] = problem.Retryable(causeNotWoken, refusal)
		}
		if !settled || refusal != nil {
			unfinished[call.Record] = true
		}
	}
	var done []*consume.Record
	for _, record := range batch {
		if !unfinished[record] {
			done = append(done, record)
		}
	}
	switch {
	case outage != nil:
		return done, problem.Outage(outage)
	case len(refusals) > 0:
		return done, refusals
	default:
		return done, nil
	}
}

// strongest keeps one call for each workflow, in the order in which they were first asked for.
func strongest(calls []Call) []delivery {
	var kept []delivery
	positions := map[string]int{}
	for _, call := range calls {
		position, seen := positions[call.Process.ID]
		if !seen {
			position = len(kept)
			positions[call.Process.ID] = position
			kept = append(kept, delivery{Call: call})
		}
		own := &kept[position]
		if call.Mode > own.Mode {
			own.Call = call
		}
		news := cmp.Or(call.News, flow.WakeSignal)
		if !slices.Contains(own.news, news) {
			own.news = append(own.news, news)
		}
	}
	return kept
}

// sendAll gives nil for each workflow that was woken, and why for each that was refused. An outage leaves the rest out.
func (h Handler) sendAll(ctx context.Context, calls []delivery) (outcomes map[string]error, outage error) {
	outcomes = map[string]error{}
	var mu sync.Mutex
	sending, ctx := errgroup.WithContext(ctx)
	sending.SetLimit(h.AtOnce)
	for _, call := range calls {
		sending.Go(func() error {
			refusal, outage := h.insist(ctx, call)
			if outage != nil {
				return outage
			}
			mu.Lock()
			defer mu.Unlock()
			outcomes[call.Process.ID] = refusal
			return nil
		})
	}
	outage = sending.Wait()
	return outcomes, outage
}

// insist tries again after a failure that Temporal's health does not explain, since an outage may have ended in between.
func (h Handler) insist(ctx context.Context, call delivery) (refusal, outage error) {
	for _, timeout := range tries {
		if err := h.Limiter.Wait(ctx); err != nil {
			return nil, err
		}
		refusal = h.send(call.Record.Context(ctx), call, timeout)
		if refusal == nil {
			return nil, nil
		}
		if err := h.probe(ctx); err != nil {
			return nil, err
		}
	}
	return refusal, nil
}

func (h Handler) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return temporal.TryWaking(ctx, h.Temporal)
}

func (h Handler) send(ctx context.Context, call delivery, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if call.Mode == Fresh {
		started, err := temporal.Start(ctx, h.Temporal, call.Process)
		if err != nil || started {
			return err
		}
	}
	for _, news := range call.news {
		var err error
		if call.Mode == IfRunning {
			err = temporal.WakeIfRunning(ctx, h.Temporal, call.Process.ID, news)
		} else {
			err = temporal.Wake(ctx, h.Temporal, call.Process, news)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
