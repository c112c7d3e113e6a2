package app

import (
	"cmp"
	"context"
	"net"
	"time"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/ops/health"
	"github.com/vigil-health/vigil/internal/ops/reconcile"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/retry"
	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/worker"
)

// part is what one capability adds to a process.
type part struct {
	routes    []func(*web.Router)
	listeners []listener
	tasks     []task
	checks    health.Checks
	groups    []consume.Group
	// caseHandlers retry the cases of work that came from no topic.
	caseHandlers []consume.Group
	topics       []events.Topic
	// stepTopics name the workflow steps whose failures are announced as a topic's are.
	stepTopics []events.Topic
	// pager is for the board, from which people send themselves test pages.
	pager *pager.Pager
}

func merge(parts ...part) part {
	var all part
	for _, p := range parts {
		all.routes = append(all.routes, p.routes...)
		all.listeners = append(all.listeners, p.listeners...)
		all.tasks = append(all.tasks, p.tasks...)
		all.checks = append(all.checks, p.checks...)
		all.groups = append(all.groups, p.groups...)
		all.caseHandlers = append(all.caseHandlers, p.caseHandlers...)
		all.topics = append(all.topics, p.topics...)
		all.stepTopics = append(all.stepTopics, p.stepTopics...)
		all.pager = cmp.Or(all.pager, p.pager)
	}
	return all
}

// routes is a part that has nothing else.
func routes(register func(*web.Router)) part {
	return part{routes: []func(*web.Router){register}}
}

// listener is a server that speaks something other than HTTP.
type listener struct {
	name, address string
	serve         func(context.Context, *net.TCPListener)
}

// task is background work for a process that has any of the roles. It lasts until its context ends.
type task struct {
	roles []Role
	run   func(context.Context)
	// queue is the task queue that it works, if any.
	queue string
}

// background runs work in a role.
func background(role Role, run func(context.Context)) task {
	return task{roles: []Role{role}, run: run}
}

// every repeats work at an interval, in a role.
func every(role Role, name string, interval time.Duration, work func(context.Context) error) task {
	return background(role, func(ctx context.Context) { ticker.Every(ctx, name, interval, work) })
}

// untilDone retries work until it succeeds, in a role.
func untilDone(role Role, name string, work func(context.Context) error) task {
	return background(role, func(ctx context.Context) { retry.Forever(ctx, name, work) })
}

// taskQueue works one of Temporal's queues, in the worker role.
func (e *env) taskQueue(queue worker.Queue, activities any) task {
	work := background(Worker, func(ctx context.Context) { queue.Run(ctx, e.temporal, e.namespace, activities) })
	work.queue = queue.Name()
	return work
}

// schedule keeps one of Temporal's schedules there, in the worker role.
func (e *env) schedule(name string, schedule worker.Schedule) task {
	return every(Worker, "reconcile "+name, reconcile.Routine.Interval, func(ctx context.Context) error { return schedule.Ensure(ctx, e.temporal) })
}
