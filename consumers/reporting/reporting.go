// Package reporting is the consumer groups of quality reporting.
package reporting

import (
	"context"
	"errors"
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
func Waker(workflows client.Client) func(context.Context, flow.ReportJob, flow.News) error {
	limiter := rate.NewLimiter(wakesPerSecond, wakesPerSecond)
	return func(ctx context.Context, job flow.ReportJob, news flow.News) error {
		if err := limiter.Wait(ctx); err != nil {
			return err
		}
		if news != flow.JobRequested { // it may have just ended, and an empty new run would hide its history
			return temporal.WakeIfRunning(ctx, workflows, job.WorkflowID(), news)
		}
		return temporal.Wake(ctx, workflows, job.Process(), news)
	}
}

type handlers map[events.Topic]func(context.Context, events.Message) error

// Groups are apart so that a thousand patients of one report hold up neither a census nor a submission.
// A record gets one attempt, and then recovery's retries.
func Groups(p *reporting.Pipeline, workflows client.Client) []consume.Group {
	healthy := func(ctx context.Context) error { return errors.Join(p.Healthy(ctx), temporal.Ping(ctx, workflows)) }
	groups := []consume.Group{
		groupOf(healthy, "report-census", handlers{
			reporting.PatientCensusScheduled: p.StartCensus,
			reporting.PatientListsAcquired:   p.ApplyCensus,
			reporting.PatientEvent:           p.StartLag,
		}),
		groupOf(healthy, "report-lifecycle", handlers{
			reporting.ReportScheduled:         p.StartScheduled,
			reporting.GenerateReportRequested: p.StartRequested,
			reporting.PatientListsAcquired:    p.EnterListed,
		}),
		groupOf(healthy, "report-acquisition", handlers{reporting.DataAcquisitionRequested: p.StartAcquisition}),
		groupOf(healthy, "report-submission", handlers{reporting.SubmitPayload: p.Submit, reporting.PayloadSubmitted: p.MarkSubmitted}),
		groupOf(healthy, "report-audit", handlers{reporting.AuditableEventOccurred: p.StoreAuditEvent}),
		// With no topics it has no consumer, and is here for recovery.
		{Name: reporting.StepGroup, Handler: consume.Each(p.HandBack), Healthy: healthy},
	}
	watcher := caseWatcher{pipeline: p}
	for _, watched := range groups {
		watcher.groups = append(watcher.groups, watched.Name)
	}
	watching := consume.Group{Name: "report-cases", Handler: watcher, Healthy: healthy}
	for _, topic := range slices.Concat(reporting.Topics, reporting.Steps) {
		watching.Topics = append(watching.Topics, topic.Error())
	}
	return append(groups, watching)
}

func groupOf(healthy func(context.Context) error, name string, byTopic handlers) consume.Group {
	handle := func(ctx context.Context, message events.Message) error { return byTopic[message.Topic](ctx, message) }
	return consume.Group{Name: name, Topics: slices.Sorted(maps.Keys(byTopic)), Attempts: 1, Healthy: healthy, Handler: consume.Each(handle)}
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
