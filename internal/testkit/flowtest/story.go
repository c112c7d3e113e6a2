package flowtest

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
)

// Story gives the words that an operator reads in a workflow's latest run: each step's summary, and each signal as "signal NAME".
func Story(t testing.TB, temporal client.Client, workflowID string) []string {
	t.Helper()
	var lines []string
	for _, event := range History(t, temporal, workflowID, "").GetEvents() {
		if signal := event.GetWorkflowExecutionSignaledEventAttributes(); signal != nil {
			lines = append(lines, "signal "+signal.GetSignalName())
		}
		if summary := event.GetUserMetadata().GetSummary(); summary != nil {
			var line string
			require.NoError(t, converter.GetDefaultDataConverter().FromPayload(summary, &line))
			lines = append(lines, line)
		}
	}
	return lines
}
