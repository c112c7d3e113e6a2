// Package retentiontest runs the retention workflow for tests, at a time of their choosing and with no Temporal server.
package retentiontest

import (
	"log/slog"
	"time"

	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"

	"github.com/vigil-health/vigil/cmd/vigil/internal/retention"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	workflow "github.com/vigil-health/vigil/workflows/retention"
)

// Run gives the workflow's result.
func Run(keep retention.Periods, database *postgres.DB, now time.Time) (flow.Deleted, error) {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	env := suite.NewTestWorkflowEnvironment()
	env.SetTestTimeout(time.Minute)
	env.RegisterActivity(&retention.Activities{Keep: keep, DB: database, Now: func() time.Time { return now }})
	env.ExecuteWorkflow(workflow.Workflow)
	var deleted flow.Deleted
	err := env.GetWorkflowResult(&deleted)
	return deleted, err
}
