package app

import (
	"context"
	"errors"
	"time"

	activities "github.com/vigil-health/vigil/activities/discharge"
	"github.com/vigil-health/vigil/consumers/notification"
	"github.com/vigil-health/vigil/internal/discharge"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/worker"
)

// DischargeSettings say where summaries are kept, and how long a draft may wait.
type DischargeSettings struct {
	SummaryBucket   string        `default:"vigil-discharge-summaries" help:"Bucket of the discharge summaries."`
	SummaryReminder time.Duration `default:"24h" help:"How long an unsigned summary waits for each reminder."`
}

// summaries reads and signs discharge summaries.
func (a *App) summaries() discharge.Service {
	return discharge.Service{Policy: a.Policy, RemindAfter: a.SummaryReminder, Off: a.S3 == ""}
}

func (a *App) wireDischarge() {
	api.RegisterSummaries(a.Router, a.summaries())
	bucket := a.bucket(a.SummaryBucket)
	if bucket == nil {
		return
	}
	if a.SummaryReminder < time.Second {
		a.mistakes = append(a.mistakes, errors.New("--summary-reminder must be at least 1s"))
	}
	// Its own connections: notification-publisher must not wait for a summary to be gathered.
	waking, temporal := a.pool("summary-wakes", 2, postgres.ByKey...), a.temporal()
	a.topics = append(a.topics, events.SummarySigned)
	a.notifiers = append(a.notifiers, notification.Summaries(waking, temporal))
	a.groups = append(a.groups, notification.LateResults(waking, temporal))
	archive := discharge.Archive{DB: a.pool("summaries", 2, postgres.ByKey...), Bucket: bucket, Queue: a.queue(), Zone: a.Policy.TimeZone.Location}
	tasks := worker.Summaries(&activities.Activities{Summaries: a.summaries(), Archive: archive})
	a.task(Worker, func(ctx context.Context) { tasks.Run(ctx, temporal) })
}
