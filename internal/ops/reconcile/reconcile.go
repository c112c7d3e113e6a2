// Package reconcile keeps Temporal in line with Postgres. It starts a workflow
// for every open process that has none, and wakes one that has missed a change.
package reconcile

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/temporal"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

const (
	// patience is how long a difference must last. It gives events, workflows and Temporal's list time to catch up by themselves.
	patience      = 4 * time.Second
	repairsAtOnce = 4
	surveyTimeout = 30 * time.Second
)

var repairs = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "vigil_reconciled_workflows_total", Help: "Workflows that the reconciler had to start or wake.",
}, []string{"kind", "action"})

// Kind is one sort of process.
type Kind struct {
	Name      string
	Workflows []string
	Pace      Pace
	// Open reads Postgres alone, at a cost that does not grow with history.
	Open func(context.Context) ([]Open, error)
}

// Pace is how much of Temporal a kind may take.
type Pace struct {
	Interval         time.Duration
	RepairsPerSecond rate.Limit
}

// The paces. Urgent is for a process that pages.
var (
	Urgent  = Pace{Interval: 3 * time.Second, RepairsPerSecond: 40}
	Routine = Pace{Interval: 10 * time.Second, RepairsPerSecond: 5}
)

// Open is a process that should have a running workflow.
type Open struct {
	flow.Process
	// Undone names work that the workflow should be doing by now, if there is any. The same name earns only one wake-up.
	Undone string
	// ByParent is for a process that another workflow starts, when its turn comes.
	ByParent bool
}

type action string

const (
	start action = "start"
	wake  action = "wake"
	// finish wakes a workflow whose process is over.
	finish action = "finish"
)

// difference is one way in which Temporal does not match Postgres.
type difference struct {
	workflowID string
	action     action
	undone     string
}

// Run reconciles a kind until ctx ends. Any number may run at once.
func Run(ctx context.Context, workflows client.Client, kind Kind) {
	limiter := rate.NewLimiter(kind.Pace.RepairsPerSecond, repairsAtOnce)
	r := &reconciler{Kind: kind, temporal: workflows, limiter: limiter, signalled: map[difference]bool{}}
	ticker.Every(ctx, "reconcile "+kind.Name, kind.Pace.Interval, r.runOnce)
}

type reconciler struct {
	Kind
	temporal client.Client
	limiter  *rate.Limiter

	mu sync.Mutex
	// signalled are the differences that a workflow has been told of. One that lasts even so is the workflow's to deal with.
	signalled map[difference]bool
}

func (r *reconciler) runOnce(ctx context.Context) error {
	earlier, err := r.survey(ctx)
	if err != nil || len(earlier) == 0 {
		return err
	}
	if !ticker.Sleep(ctx, patience) {
		return nil
	}
	current, err := r.survey(ctx)
	if err != nil {
		return err
	}
	// A repair that fails stops no other, unless Temporal has gone.
	repairing, ctx := errgroup.WithContext(ctx)
	repairing.SetLimit(repairsAtOnce)
	for found, open := range current {
		if _, lasted := earlier[found]; !lasted {
			continue
		}
		if r.limiter.Wait(ctx) != nil {
			break
		}
		repairing.Go(func() error {
			err := r.repair(ctx, found, open)
			if err == nil || errors.Is(err, context.Canceled) {
				return nil
			}
			slog.Warn("will try again", "task", "reconcile "+r.Name, "error", err)
			return temporal.Ping(ctx, r.temporal)
		})
	}
	return repairing.Wait()
}

// survey finds the differences that are still to be repaired.
func (r *reconciler) survey(ctx context.Context) (map[difference]Open, error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	running, err := temporal.Running(ctx, r.temporal, r.Workflows)
	if err != nil {
		return nil, err
	}
	processes, err := r.Open(ctx)
	if err != nil {
		return nil, fmt.Errorf("find the open processes: %w", err)
	}
	found := map[difference]Open{}
	for _, open := range processes {
		switch {
		case open.ByParent:
		case !running[open.ID]:
			found[difference{workflowID: open.ID, action: start}] = open
		case open.Undone != "":
			found[difference{workflowID: open.ID, action: wake, undone: open.Undone}] = open
		}
		delete(running, open.ID)
	}
	for id := range running {
		found[difference{workflowID: id, action: finish}] = Open{}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.signalled, func(told difference, _ bool) bool {
		_, remains := found[told]
		return !remains
	})
	maps.DeleteFunc(found, func(d difference, _ Open) bool { return r.signalled[d] })
	return found, nil
}

func (r *reconciler) repair(ctx context.Context, found difference, open Open) error {
	if found.action == start {
		started, err := temporal.Start(ctx, r.temporal, open.Process)
		if started {
			r.report(found)
			// A new workflow reads everything, and so needs no wake-up.
			r.noteSignalled(difference{workflowID: open.ID, action: wake, undone: open.Undone})
		}
		return err
	}
	if err := temporal.WakeIfRunning(ctx, r.temporal, found.workflowID, flow.WakeSignal); err != nil {
		return err
	}
	r.report(found)
	r.noteSignalled(found)
	return nil
}

func (r *reconciler) noteSignalled(told difference) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.signalled[told] = true
}

func (r *reconciler) report(repaired difference) {
	repairs.WithLabelValues(r.Name, string(repaired.action)).Inc()
	slog.Warn("a workflow did not match Postgres", "workflow_id", repaired.workflowID, "action", repaired.action)
}
