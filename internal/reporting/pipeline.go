// Package reporting turns a facility's FHIR server into quality reports. Postgres says where each
// stands. Topics and workflows move them on, by handlers that are all safe to repeat.
package reporting

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/google/uuid"
	"go.opentelemetry.io/otel/propagation"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/s3"
	"github.com/vigil-health/vigil/internal/platform/tracing"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
)

// Pipeline is safe for concurrent use.
type Pipeline struct {
	DB *postgres.DB
	// Slots hold the locks that bound a facility's requests, each for as long as a query runs.
	Slots *postgres.DB
	Cases recovery.Cases
	// Files are built here, and then copied to a facility's own bucket or to SubmissionBucket.
	Files            *s3.Bucket
	SubmissionBucket string
	// Wake sends a workflow some news. That of flow.JobRequested starts it.
	Wake func(context.Context, flow.ReportJob, flow.News) error
	// Key encrypts facilities' secrets.
	Key     string
	Version string

	// clients caches each facility's FHIR client, which holds its token.
	clients sync.Map
}

// Queries run outside any transaction.
func (p *Pipeline) Queries() *reportingdb.Queries { return reportingdb.New(p.DB) }

// txn is a transaction, with the workflows to wake once it has committed.
type txn struct {
	*reportingdb.Queries
	// later is for writes that can go to Postgres with the next statement.
	later *reportingdb.Queries
	tx    *postgres.Tx
	wakes []wakeUp
}

func newTxn(tx *postgres.Tx) *txn {
	return &txn{Queries: reportingdb.New(tx), later: reportingdb.New(tx.Later), tx: tx}
}

type wakeUp struct {
	job  flow.ReportJob
	news flow.News
}

func (t *txn) wake(workflow flow.ReportWorkflow, id uuid.UUID, news flow.News) {
	t.wakes = append(t.wakes, wakeUp{flow.ReportJob{Workflow: workflow, ID: id}, news})
}

// transact reports a failure to wake as an outage, so that the message comes again, finds its work done, and wakes again.
func (p *Pipeline) transact(ctx context.Context, work func(*txn) error) error {
	var t *txn
	err := p.DB.InTx(ctx, func(tx *postgres.Tx) error {
		t = newTxn(tx)
		return work(t)
	})
	if err != nil {
		return err
	}
	for _, due := range t.wakes {
		if err := p.Wake(ctx, due.job, due.news); err != nil {
			return problem.Outage(err)
		}
	}
	return nil
}

// Healthy tells a failure of one message from an outage.
func (p *Pipeline) Healthy(ctx context.Context) error {
	return errors.Join(p.DB.Ping(ctx), p.Files.CheckWritable(ctx))
}

var idNamespace = uuid.MustParse("b6f3c1de-52a4-4f0e-8d1b-7a9e0c4d2f68")

// derivedID is the same each time that it is asked for, which is what makes a repeat harmless.
func derivedID(parts ...string) uuid.UUID {
	return uuid.NewSHA1(idNamespace, []byte(strings.Join(parts, "\x00")))
}

func correlated(ctx context.Context, id string) context.Context {
	return tracing.Continue(ctx, propagation.MapCarrier{tracing.CorrelationHeader: id})
}

// notFoundYet is for something that an earlier message, on another topic, should have made.
func notFoundYet(err error, id uuid.UUID) error {
	if postgres.IsNoRows(err) {
		return problem.Retryable(causeNotYet, fmt.Errorf("there is no report %s", id))
	}
	return err
}
