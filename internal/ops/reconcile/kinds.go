package reconcile

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/discharge"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/monitor/bundles"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/recovery/recoverydb"
)

// ifPassed names the work that fell due at a time, unless that is still to come or is zero.
func ifPassed(due time.Time) string {
	if due.IsZero() || due.After(time.Now()) {
		return ""
	}
	return "due at " + due.UTC().Format(time.RFC3339Nano)
}

// Episodes are open, or still owe a correction.
func Episodes(db *postgres.DB, service paging.Service) Kind {
	open := func(ctx context.Context) ([]Open, error) {
		episodes, err := pagingdb.New(db).UnfinishedEpisodes(ctx)
		if err != nil || len(episodes) == 0 {
			return nil, err
		}
		standings, err := service.Standings(ctx, db, postgres.Now(), episodes...)
		if err != nil {
			return nil, err
		}
		var found []Open
		for id, standing := range standings {
			undone := ifPassed(standing.Next().Due)
			// The workflow does not know of a call that the backstop made, and so has no timer for its answer.
			if undone == "" && standing.Last.ByBackstop && standing.HasCallOut() {
				undone = fmt.Sprint("call ", standing.Last.Number)
			}
			found = append(found, Open{Process: flow.Paging(id), Undone: undone})
		}
		return found, nil
	}
	return Kind{Name: "episodes", Workflows: []string{flow.PagingWorkflow}, Pace: Urgent, Open: open}
}

// Bundles are the open care bundles.
func Bundles(db *postgres.DB, hospital *policies.Live) Kind {
	open := func(ctx context.Context) ([]Open, error) {
		all, err := bundles.AllOpen(ctx, db)
		if err != nil {
			return nil, err
		}
		var found []Open
		for _, bundle := range all {
			found = append(found, Open{Process: flow.Bundle(&bundle), Undone: ifPassed(bundle.NextReview(&hospital.Current().SepsisBundles))})
		}
		return found, nil
	}
	return Kind{Name: "bundles", Workflows: []string{flow.BundleWorkflow}, Pace: Urgent, Open: open}
}

// Summaries are still to be drafted, signed, withdrawn or published.
func Summaries(db *postgres.DB) Kind {
	open := func(ctx context.Context) ([]Open, error) {
		stays, err := discharge.Unfinished(ctx, db)
		if err != nil {
			return nil, err
		}
		var found []Open
		for id, undone := range stays {
			found = append(found, Open{Process: flow.Summary(id), Undone: undone})
		}
		return found, nil
	}
	return Kind{Name: "summaries", Workflows: []string{flow.SummaryWorkflow}, Pace: Routine, Open: open}
}

// Cases are served by one workflow for each kind of them, however many there are.
func Cases(db *postgres.DB) Kind {
	open := func(ctx context.Context) ([]Open, error) {
		rows, err := recoverydb.New(db).OpenKindsOfCases(ctx)
		if err != nil {
			return nil, err
		}
		var found []Open
		for _, row := range rows {
			kind := flow.CaseKind{Group: row.ConsumerGroup, Topic: row.Topic, CauseCode: row.CauseCode}
			found = append(found, Open{Process: flow.Recovery(kind), Undone: ifPassed(row.NextRetryAt)})
		}
		return found, nil
	}
	return Kind{Name: "cases", Workflows: []string{flow.RecoveryWorkflow}, Pace: Routine, Open: open}
}

// Reports are the unfinished reports and pieces of work.
// It is given the query, because nothing that watches patients may import reporting.
func Reports(db *postgres.DB, unfinished func(context.Context, postgres.Querier) ([]flow.UnfinishedJob, error)) Kind {
	open := func(ctx context.Context) ([]Open, error) {
		jobs, err := unfinished(ctx, db)
		if err != nil {
			return nil, err
		}
		var found []Open
		for _, job := range jobs {
			found = append(found, Open{Process: job.Process(), Undone: job.Undone, ByParent: job.Queued})
		}
		return found, nil
	}
	kind := Kind{Name: "reports", Pace: Routine, Open: open}
	for _, workflow := range flow.ReportWorkflows {
		kind.Workflows = append(kind.Workflows, string(workflow))
	}
	return kind
}

// Erasures are those that have yet to finish. It is given the query, which is wiring's.
func Erasures(unfinished func(context.Context) ([]uuid.UUID, error)) Kind {
	open := func(ctx context.Context) ([]Open, error) {
		ids, err := unfinished(ctx)
		if err != nil {
			return nil, err
		}
		var found []Open
		for _, id := range ids {
			found = append(found, Open{Process: flow.Erasure(id)})
		}
		return found, nil
	}
	return Kind{Name: "erasures", Workflows: []string{flow.ErasureWorkflow}, Pace: Routine, Open: open}
}
