package scenarios_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
)

func TestAPagingHistoryReadsAsWhatHappened(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t, wardtest.Policy(`
paging:
  backstop_after: 1m
  steps:
    - {roles: [nurse in charge], wait: 1h}
    - {roles: [registrar], wait: 1h}
    - {roles: [consultant], wait: 1h}
`))
	temporal := ward.Temporal()
	bed := ward.Admit("4B-12")
	bed.Record(wardtest.Pulse(134))
	first := ward.Pager("nurse in charge").Expect(bed)
	bed.AwaitScoring()
	id := flow.PagingID(first.EpisodeID)
	order := flow.Order{By: "synthetic operator", Reason: "asked by telephone"}

	require.NoError(t, temporal.SignalWorkflow(t.Context(), id, "", flow.RedeliverSignal, order))
	again := ward.Pager("nurse in charge").Expect(bed)
	assert.Equal(t, escalation.Redelivered, again.Cause)
	assert.NotEqual(t, first.ID, again.ID)
	wardtest.Call[api.Page](ward, auth.Nurse, "POST /pages/"+again.ID.String()+"/decline", struct{}{})
	ward.Pager("registrar").Expect(bed)
	require.NoError(t, temporal.SignalWorkflow(t.Context(), id, "", flow.EscalateSignal, order))
	ward.Pager("consultant").Expect(bed)
	bed.Acknowledge()

	testenv.Eventually(t, func() error {
		story := strings.Join(flowtest.Story(t, temporal, id), "\n")
		unread := story
		for _, line := range []string{
			"Page step 1: nurse in charge", "signal redeliver", "Send the pages again, as synthetic operator asks: asked by telephone",
			"signal declined", "Page step 2: registrar", "signal escalate", "Page step 3: consultant", "signal acknowledged", "Reassess by ",
		} {
			var found bool
			_, unread, found = strings.Cut(unread, line)
			if !found {
				return testenv.Unless(found, "%q is not in its place in:\n%s", line, story)
			}
		}
		return nil
	})
	flowtest.Record(t, temporal, id, "paging", "signalled_by_an_operator")
	ward.CheckHistoriesArePrivate()
}
