package reporting

import (
	"context"
	"fmt"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

// UnfinishedJobs are those that should have a running workflow.
func UnfinishedJobs(ctx context.Context, db postgres.Querier) ([]flow.ReportJob, error) {
	reports, err := reportingdb.New(db).UnfinishedReports(ctx)
	if err != nil {
		return nil, fmt.Errorf("find the unfinished reports: %w", err)
	}
	pieces, err := reportingdb.New(db).UnfinishedWork(ctx)
	if err != nil {
		return nil, fmt.Errorf("find the unfinished work: %w", err)
	}
	var jobs []flow.ReportJob
	for _, id := range reports {
		jobs = append(jobs, flow.ReportJob{Workflow: flow.QualityReportWorkflow, ID: id})
	}
	for _, work := range pieces {
		job := flow.ReportJob{Workflow: flow.ReportPatientWorkflow, ID: work.ID}
		switch {
		case work.Stage == state.AwaitLag:
			job.Workflow = flow.DischargeLagWorkflow
		case work.Phase == state.Census:
			job.Workflow = flow.CensusWorkflow
		}
		jobs = append(jobs, job)
	}
	return jobs, nil
}
