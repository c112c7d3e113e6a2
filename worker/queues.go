package worker

import (
	"go.temporal.io/sdk/worker"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/workflows/bundles"
	"github.com/vigil-health/vigil/workflows/canary"
	"github.com/vigil-health/vigil/workflows/discharge"
	"github.com/vigil-health/vigil/workflows/erasure"
	"github.com/vigil-health/vigil/workflows/lake"
	"github.com/vigil-health/vigil/workflows/paging"
	"github.com/vigil-health/vigil/workflows/recovery"
	"github.com/vigil-health/vigil/workflows/reporting"
	"github.com/vigil-health/vigil/workflows/retention"
)

// ReportJobsAtOnce bounds one worker's memory, and its share of the cores.
const ReportJobsAtOnce = 4

// The task queues. Temporal's histories hold these names, so none may change.
var (
	Paging = Queue{
		name:      flow.PagingQueue,
		workflows: byName{flow.PagingWorkflow: paging.Workflow},
		scheduled: byName{flow.CanaryWorkflow: canary.Workflow},
	}
	Bundles = Queue{
		name:      flow.BundleQueue,
		workflows: byName{flow.BundleWorkflow: bundles.Workflow},
	}
	Summaries = Queue{
		name:      flow.SummaryQueue,
		workflows: byName{flow.SummaryWorkflow: discharge.Workflow},
		limits:    worker.Options{MaxConcurrentActivityExecutionSize: 4},
	}
	Lake = Queue{
		name:      flow.LakeQueue,
		scheduled: byName{flow.CompactionWorkflow: lake.Compaction},
		// Each activity holds a table file in memory.
		limits: worker.Options{MaxConcurrentActivityExecutionSize: 2},
	}
	Retention = Queue{
		name:      flow.RetentionQueue,
		scheduled: byName{flow.RetentionWorkflow: retention.Workflow},
	}
	Erasure = Queue{
		name:      flow.ErasureQueue,
		workflows: byName{flow.ErasureWorkflow: erasure.Workflow},
		// An activity may hold a table file in memory.
		limits: worker.Options{MaxConcurrentActivityExecutionSize: 2},
	}
	Recovery = Queue{
		name:      flow.RecoveryQueue,
		workflows: byName{flow.RecoveryWorkflow: recovery.Workflow},
		// Retries borrow their groups' connections.
		limits: worker.Options{MaxConcurrentActivityExecutionSize: 2, WorkerActivitiesPerSecond: 8},
	}
	Reports = Queue{
		name: flow.ReportQueue,
		workflows: byName{
			string(flow.QualityReportWorkflow): reporting.Report,
			string(flow.ReportPatientWorkflow): reporting.Patient,
			string(flow.CensusWorkflow):        reporting.Census,
			string(flow.DischargeLagWorkflow):  reporting.DischargeLag,
		},
		scheduled: byName{flow.ReportTickWorkflow: reporting.Tick},
		limits: worker.Options{
			MaxConcurrentActivityExecutionSize:      ReportJobsAtOnce,
			MaxConcurrentLocalActivityExecutionSize: ReportJobsAtOnce,
			// A patient takes two.
			TaskQueueActivitiesPerSecond: 50,
		},
	}
)
