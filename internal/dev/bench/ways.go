package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/vigil-health/vigil/internal/dev/footprint"
	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

// senders work at once, and each waits for its answer before it sends again.
const senders = 32

// sending sends one way in's load, and gives the number of sets that were acknowledged.
type sending func(context.Context) (sets int, err error)

// timeWayIn times from the first send until everything that was sent has been dealt with.
func (r *Run) timeWayIn(ctx context.Context, way Part, result *Result) error {
	if err := r.drain(ctx); err != nil {
		return err
	}
	send, err := r.prepare(way)
	if err != nil {
		return err
	}
	sizeBefore, err := r.Store.size(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(r.Progress, "Sending by %s: ", way)
	before := r.Processes()
	started := time.Now()
	sets, err := send(ctx)
	if err != nil {
		return err
	}
	sendingTime := time.Since(started)
	end, err := r.catchUp(ctx)
	if err != nil {
		return err
	}
	readings := sets * setSize
	elapsed := end.at.Sub(started)
	result.Interfaces[way] = math.Round(float64(readings) / elapsed.Seconds())
	result.InterfaceBytes[way] = math.Round(float64(end.size-sizeBefore) / float64(readings))
	fmt.Fprintf(r.Progress, "%d readings were sent in %.1f s and dealt with in %.1f s; µs a reading:",
		readings, sendingTime.Seconds(), elapsed.Seconds())
	for _, name := range slices.Sorted(maps.Keys(end.use)) {
		spent := end.use[name].CPU - before[name].CPU
		fmt.Fprintf(r.Progress, " %s %.0f", name, float64(spent.Microseconds())/float64(readings))
	}
	fmt.Fprintln(r.Progress)
	return r.Store.check(ctx, started, readings)
}

// caughtUp is how things stood when nothing was left to do.
type caughtUp struct {
	at   time.Time
	size int64
	use  map[string]footprint.Use
}

// catchUp also asks Vigil, since a scorer may commit its offset and leave work for later.
// It asks last, as the asking takes time and is audited.
func (r *Run) catchUp(ctx context.Context) (caughtUp, error) {
	deadline := time.Now().Add(drainTimeout)
	for {
		if err := r.drain(ctx); err != nil {
			return caughtUp{}, err
		}
		now := time.Now()
		size, err := r.Store.size(ctx)
		if err != nil {
			return caughtUp{}, err
		}
		end := caughtUp{at: now, size: size, use: r.Processes()}
		isScored, err := r.Ward.isScored(ctx)
		if err != nil || isScored {
			return end, err
		}
		if now.After(deadline) || !ticker.Sleep(ctx, 500*time.Millisecond) {
			return caughtUp{}, errors.Join(errors.New("scoring did not catch up"), ctx.Err())
		}
	}
}

// prepare does what must not be timed.
func (r *Run) prepare(way Part) (sending, error) {
	switch way {
	case REST:
		return r.closedLoop(r.sendREST), nil
	case FHIR:
		return r.closedLoop(r.sendFHIR), nil
	case MLLP:
		return r.closedLoop(r.sendMLLP), nil
	default:
		return r.prepareImport(way)
	}
}

// closedLoop runs the senders, which share one round of the beds until the time is up.
func (r *Run) closedLoop(sender func(context.Context, iter.Seq[chartedSet]) error) sending {
	return func(ctx context.Context) (int, error) {
		first := r.sent
		deadline := time.Now().Add(r.Sending)
		group, ctx := errgroup.WithContext(ctx)
		var turn sync.Mutex
		sets := func(yield func(chartedSet) bool) {
			for time.Now().Before(deadline) {
				turn.Lock()
				next := r.nextSet(time.Now())
				turn.Unlock()
				if !yield(next) {
					return
				}
			}
		}
		for range senders {
			group.Go(func() error { return sender(ctx, sets) })
		}
		err := group.Wait()
		return r.sent - first, err
	}
}

// nextSet is for the next bed in turn.
func (r *Run) nextSet(at time.Time) chartedSet {
	_, of := r.Ward.occupant(r.sent, false)
	r.sent++
	return chartedSet{values: steadySet(), of: of, at: at.UTC(), number: r.sent}
}

func (r *Run) sendREST(ctx context.Context, sets iter.Seq[chartedSet]) error {
	for next := range sets {
		if err := r.Ward.post(ctx, next.of, next.values); err != nil {
			return err
		}
	}
	return nil
}

func (r *Run) sendFHIR(ctx context.Context, sets iter.Seq[chartedSet]) error {
	for next := range sets {
		if err := r.Ward.postBundle(ctx, next); err != nil {
			return err
		}
	}
	return nil
}

func (r *Run) sendMLLP(ctx context.Context, sets iter.Seq[chartedSet]) error {
	conn, err := r.DialMLLP(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := conn.SetDeadline(time.Now().Add(r.Sending + answerTimeout)); err != nil {
		return err
	}
	answers := hl7.NewFramer(conn)
	for next := range sets {
		if _, err := conn.Write(hl7.Framed(next.oru())); err != nil {
			return err
		}
		answer, err := answers.Next()
		if err != nil {
			return err
		}
		if !bytes.Contains(answer.Data, []byte("\rMSA|AA|")) {
			return fmt.Errorf("a message was not accepted: %q", answer.Data)
		}
	}
	return nil
}
