package scenarios_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/wardtest"
)

func TestUnansweredPageReachesRegistrar(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t, wardtest.Policy(`
paging:
  steps:
    - {roles: [nurse in charge], wait: 1s}
    - {roles: [registrar], wait: 1h}
`))
	ward.AwaitSearchAttributes()
	bed := ward.Admit("4B-12")
	bed.Record(wardtest.RespRate(28), wardtest.SpO2(89), wardtest.Pulse(134))

	page := ward.Pager("nurse in charge").Expect(bed)
	assert.Equal(t, clinical.Critical, page.Severity)
	assert.Equal(t, 9, *bed.Scores().NEWS2.Total)
	workflow, err := ward.Temporal().DescribeWorkflow(t.Context(), flow.PagingID(page.EpisodeID), "")
	require.NoError(t, err)
	assert.Equal(t, enums.WORKFLOW_EXECUTION_STATUS_RUNNING, workflow.Status)

	assert.Equal(t, 2, ward.Pager("registrar").Expect(bed).Step)
	bed.Acknowledge()
	assert.Equal(t, 1, bed.Summonses(), "one set, however many alerts, calls once")
	assert.True(t, workflow.TypedSearchAttributes.ContainsKey(flow.StateKey))
	ward.CheckHistoriesArePrivate()
}
