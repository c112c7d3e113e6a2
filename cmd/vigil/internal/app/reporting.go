package app

import (
	"context"
	"errors"
	"time"

	"github.com/vigil-health/vigil/internal/web"

	activities "github.com/vigil-health/vigil/activities/reporting"
	consumers "github.com/vigil-health/vigil/consumers/reporting"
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
	ReportKey        string `placeholder:"SECRET" help:"At least 24 random characters, which encrypt facilities' secrets and Subscriptions' headers."`
}

// newReporting also returns the pipeline, which is nil when reporting is off.
func newReporting(e *env) (part, *reporting.Pipeline, error) {
	if e.s3 == nil || !e.Reports {
		return part{}, nil, nil
	}
	pipeline := &reporting.Pipeline{
		DB: e.pools.get(reportsPool), Slots: e.pools.get(reportSlotsPool), Cases: e.cases(parkingPool),
		Files: e.s3.Sibling(e.ReportBucket), SubmissionBucket: e.SubmissionBucket,
		Wake: consumers.Waker(e.temporal), Key: e.ReportKey, Version: e.version,
	}
	schedule := func(ctx context.Context, f facility.Facility) error {
		return worker.ScheduleFacility(ctx, e.temporal, f)
	}

	p := routes(func(router *web.Router) { reportapi.Register(router, pipeline) })
	p.topics = reporting.Topics
	p.stepTopics = reporting.Steps
	p.groups = consumers.Groups(pipeline, e.temporal)
	p.tasks = []task{
		e.taskQueue(worker.Reports, &activities.Activities{Pipeline: pipeline}),
		every(Worker, "schedule facilities", 2*time.Second, func(ctx context.Context) error { return pipeline.SyncSchedules(ctx, schedule) }),
	}
	if e.ReportKey != "" && len(e.ReportKey) < 24 {
		return p, pipeline, errors.New("--report-key: needs at least 24 characters")
	}
	return p, pipeline, nil
}
