package app

import (
	"errors"
	"time"

	"github.com/vigil-health/vigil/internal/web"

	activities "github.com/vigil-health/vigil/activities/discharge"
	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/discharge"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/ops/backstop"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/worker"
)

// DischargeSettings say where summaries are kept, and how long a draft may wait.
type DischargeSettings struct {
	SummaryBucket   string        `default:"vigil-discharge-summaries" help:"Bucket of the discharge summaries."`
	SummaryReminder time.Duration `default:"24h" help:"How long an unsigned summary waits for each reminder."`
}

func (e *env) summaries() discharge.Service {
	return discharge.Service{Policy: e.policy, RemindAfter: e.SummaryReminder, Off: e.s3 == nil}
}

func newDischarge(e *env) (part, error) {
	summaries := e.summaries()
	p := routes(func(router *web.Router) { api.RegisterSummaries(router, summaries) })
	if e.s3 == nil {
		return p, nil
	}
	archive := discharge.Archive{
		DB: e.pools.get(summariesPool), Bucket: e.s3.Sibling(e.SummaryBucket), Queue: e.rabbitMQ, Policy: e.policy,
	}
	steps := &activities.Activities{DB: archive.DB, Summaries: summaries, Archive: archive, Cases: e.cases(summariesPool)}
	p.topics = []events.Topic{events.SummarySigned, events.SummaryUpdated}
	p.caseHandlers = []consume.Group{e.caseHandler(discharge.CaseGroup, activities.RetryCase(steps, e.temporal))}
	p.tasks = []task{
		e.taskQueue(worker.Summaries, steps),
		// In the worker too, since a pager may be run without --s3.
		{roles: []Role{Pager, Worker}, run: backstop.SummaryDeadlines(e.pools.get(deadlinesPool), summaries).Run},
	}
	if e.SummaryReminder < time.Second {
		return p, errors.New("--summary-reminder must be at least 1s")
	}
	return p, nil
}
