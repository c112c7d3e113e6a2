package app

import (
	"context"
	"errors"
	"time"

	activities "github.com/vigil-health/vigil/activities/reporting"
	consumers "github.com/vigil-health/vigil/consumers/reporting"
	"github.com/vigil-health/vigil/internal/platform/retry"
	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/internal/reporting"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/web/reportapi"
	"github.com/vigil-health/vigil/worker"
)

// ReportSettings say where reports are kept.
type ReportSettings struct {
	Reports          bool   `default:"true" negatable:"" help:"Run quality reporting. It needs --s3."`
	ReportBucket     string `default:"vigil-reports" help:"Bucket in which reports are built."`
	SubmissionBucket string `default:"vigil-submissions" help:"Bucket to which they are submitted, unless a facility names its own."`
	ReportKey        string `placeholder:"SECRET" help:"At least 24 random characters, which encrypt facilities' secrets."`
}

func (a *App) wireReporting() {
	files := a.bucket(a.ReportBucket)
	if files == nil || !a.Reports {
		return
	}
	if a.ReportKey != "" && len(a.ReportKey) < 24 {
		a.refuse("--report-key", errors.New("needs at least 24 characters"))
	}
	temporal := a.temporal()
	pipeline := &reporting.Pipeline{
		DB: a.pool("reports", 6), Slots: a.pool("report-slots", worker.ReportJobsAtOnce+2).Pool, Cases: a.cases(), Files: files,
		SubmissionBucket: a.SubmissionBucket, Wake: consumers.Waker(temporal), Key: a.ReportKey, Version: a.version,
	}
	a.Reporting = pipeline
	reportapi.Register(a.Router, pipeline)
	a.topics, a.steps, a.groups = append(a.topics, reporting.Topics...), reporting.Steps, append(a.groups, consumers.Groups(pipeline)...)
	a.task(Worker, func(ctx context.Context) {
		worker.Reports(&activities.Activities{Pipeline: pipeline}).Run(ctx, temporal)
	})
	a.task(Worker, func(ctx context.Context) {
		retry.Forever(ctx, "resume reports", pipeline.Resume)
		ticker.Every(ctx, "schedule facilities", 2*time.Second, func(ctx context.Context) error {
			return pipeline.SyncSchedules(ctx, func(ctx context.Context, f facility.Facility) error { return worker.ScheduleFacility(ctx, temporal, f) })
		})
	})
}
