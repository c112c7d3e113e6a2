package reporting

import (
	"context"
	"fmt"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
)

// UnfinishedJobs are the reports, patients, censuses and discharge lags that are open.
func UnfinishedJobs(ctx context.Context, db postgres.Querier) ([]flow.UnfinishedJob, error) {
	rows, err := reportingdb.New(db).UnfinishedJobs(ctx)
	if err != nil {
		return nil, fmt.Errorf("find the unfinished jobs: %w", err)
	}
	var jobs []flow.UnfinishedJob
	for _, row := range rows {
		job := flow.ReportJob{Workflow: flow.ReportWorkflow(row.Workflow), ID: row.ID}
		jobs = append(jobs, flow.UnfinishedJob{ReportJob: job, Queued: row.Queued, Undone: row.Undone})
	}
	return jobs, nil
}
