// Package reporting is the consumer groups of quality reporting.
package reporting

import (
	"context"
	"maps"
	"slices"

	"go.temporal.io/sdk/client"
	"golang.org/x/time/rate"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/temporal"
	"github.com/vigil-health/vigil/internal/reporting"
)

// wakesPerSecond leaves most of what Temporal can do to paging.
const wakesPerSecond = 20

// Waker starts or signals reporting's workflows.
func Waker(workflows client.Client) func(context.Context, flow.ReportJob) error {
	limiter := rate.NewLimiter(wakesPerSecond, wakesPerSecond)
	return func(ctx context.Context, job flow.ReportJob) error {
		if err := limiter.Wait(ctx); err != nil {
			return err
		}
		options := client.StartWorkflowOptions{ID: job.WorkflowID(), TaskQueue: flow.ReportQueue}
		return temporal.Wake(ctx, workflows, options, string(job.Workflow), job)
	}
}

type handlers map[events.Topic]func(context.Context, events.Message) error

// Groups are apart so that a thousand patients of one report hold up neither a census nor a submission.
// A record gets one attempt, and then recovery's retries.
func Groups(p *reporting.Pipeline) []consume.Group {
	groups := []consume.Group{
		groupOf(p, "report-census", handlers{
			reporting.PatientCensusScheduled: p.StartCensus,
			reporting.PatientListsAcquired:   p.ApplyCensus,
			reporting.PatientEvent:           p.StartLag,
		}),
		groupOf(p, "report-lifecycle", handlers{
			reporting.ReportScheduled:         p.StartScheduled,
			reporting.GenerateReportRequested: p.StartRequested,
			reporting.PatientListsAcquired:    p.EnterListed,
		}),
		groupOf(p, "report-acquisition", handlers{reporting.DataAcquisitionRequested: p.StartAcquisition}),
		groupOf(p, "report-submission", handlers{reporting.SubmitPayload: p.Submit, reporting.PayloadSubmitted: p.MarkSubmitted}),
		groupOf(p, "report-audit", handlers{reporting.AuditableEventOccurred: p.StoreAuditEvent}),
		// With no topics it has no consumer, and is here for recovery.
		{Name: reporting.StepGroup, Handler: consume.Each(p.RetryStep), Healthy: p.Healthy},
	}
	watcher := caseWatcher{pipeline: p}
	for _, watched := range groups {
		watcher.groups = append(watcher.groups, watched.Name)
	}
	watching := consume.Group{Name: "report-cases", Handler: watcher, Healthy: p.DB.Ping}
	for _, topic := range slices.Concat(reporting.Topics, reporting.Steps) {
		watching.Topics = append(watching.Topics, topic.Error())
	}
	return append(groups, watching)
}

func groupOf(p *reporting.Pipeline, name string, byTopic handlers) consume.Group {
	handle := func(ctx context.Context, message events.Message) error { return byTopic[message.Topic](ctx, message) }
	return consume.Group{Name: name, Topics: slices.Sorted(maps.Keys(byTopic)), Attempts: 1, Healthy: p.Healthy, Handler: consume.Each(handle)}
}

// caseWatcher takes announcements as wake-ups.
type caseWatcher struct {
	pipeline *reporting.Pipeline
	groups   []string
}

func (w caseWatcher) Handle(ctx context.Context, batch []*consume.Record) ([]*consume.Record, error) {
	if err := w.pipeline.NoticeCases(ctx, w.groups); err != nil {
		return nil, err
	}
	return batch, nil
}
