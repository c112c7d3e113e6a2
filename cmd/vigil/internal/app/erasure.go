package app

import (
	"github.com/vigil-health/vigil/cmd/vigil/internal/retention/erasure"
	"github.com/vigil-health/vigil/internal/reporting"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/worker"
)

var erasurePool = pool{name: "erasure", size: 2}

func newErasure(e *env) (part, error) {
	desk := erasure.Desk{Workflows: e.temporal, HasSearch: e.search != nil, HasBuckets: e.s3 != nil}
	steps := &erasure.Activities{DB: e.pools.get(erasurePool), Workflows: e.temporal, Search: e.search}
	if e.s3 != nil {
		steps.Buckets = &erasure.Buckets{
			Lake: e.lake(), Summaries: e.s3.Sibling(e.SummaryBucket),
			Reports: reporting.Eraser{DB: steps.DB, Files: e.s3.Sibling(e.ReportBucket), Submitted: e.s3.Sibling(e.SubmissionBucket)},
		}
	}
	p := routes(func(router *web.Router) { desk.Register(router) })
	p.tasks = []task{e.taskQueue(worker.Erasure, steps)}
	return p, nil
}
