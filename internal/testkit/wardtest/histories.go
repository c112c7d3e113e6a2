package wardtest

import (
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/failure/v1"
	"go.temporal.io/api/workflowservice/v1"
	temporalclient "go.temporal.io/sdk/client"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// word keeps an id, a time or an address whole, so that the digits in one are not taken for a reading.
var word = regexp.MustCompile(`\w+(?:[.:-]\w+)*`)

// AwaitSearchAttributes waits until Temporal knows Vigil's search attributes. Workflows started earlier go without.
func (w *Ward) AwaitSearchAttributes() {
	w.T.Helper()
	temporal := w.Temporal()
	testenv.Eventually(w.T, func() error {
		_, err := temporal.CountWorkflow(w.T.Context(), &workflowservice.CountWorkflowExecutionsRequest{Query: flow.StateKey.GetName() + " = 'any'"})
		return err
	})
}

// CheckHistoriesArePrivate fails the test if any workflow history in the ward's namespace holds a
// patient's name, an MRN or a reading. Readings of one digit are left out: they cannot be told from counts.
func (w *Ward) CheckHistoriesArePrivate() {
	w.T.Helper()
	identities := w.texts("SELECT unnest(ARRAY[name, mrn]) FROM patients WHERE name <> ''")
	readings := w.texts("SELECT DISTINCT reported_value FROM observations WHERE number IS NOT NULL AND length(reported_value) > 1")
	require.NotEmpty(w.T, identities, "there is no patient to look for")
	temporal := w.Temporal()
	for _, run := range w.runs(temporal) {
		recorded := flowtest.History(w.T, temporal, run.GetWorkflowId(), run.GetRunId())
		require.NoError(w.T, protorange.Range(recorded.ProtoReflect(), func(path protopath.Values) error {
			var text string
			switch value := path.Index(-1).Value.Interface().(type) {
			case string:
				text = value
			case protoreflect.Message:
				text = freeText(value)
				for _, found := range word.FindAllString(text, -1) {
					assert.False(w.T, slices.Contains(readings, found), "the history of %s holds the reading %s, in %s", run.GetWorkflowId(), found, text)
				}
			}
			for _, identity := range identities {
				assert.False(w.T, strings.Contains(text, identity), "the history of %s holds %q, in %s", run.GetWorkflowId(), identity, text)
			}
			return nil
		}))
	}
}

// freeText is what Vigil, and not Temporal, wrote: inputs, results, signals, summaries, attributes and errors.
func freeText(message protoreflect.Message) string {
	switch part := message.Interface().(type) {
	case *common.Payload:
		return string(part.GetData())
	case *failure.Failure:
		return part.GetMessage()
	default:
		return ""
	}
}

func (w *Ward) runs(temporal temporalclient.Client) (runs []*common.WorkflowExecution) {
	testenv.Eventually(w.T, func() error {
		listed, err := temporal.ListWorkflow(w.T.Context(), &workflowservice.ListWorkflowExecutionsRequest{Query: flow.AllRuns, PageSize: 1000})
		if err != nil {
			return err
		}
		for _, execution := range listed.GetExecutions() {
			runs = append(runs, execution.GetExecution())
		}
		return testenv.Unless(len(runs) > 0, "the namespace has no workflow")
	})
	return runs
}

func (w *Ward) texts(query string) []string {
	rows, err := w.DB.Query(w.T.Context(), query)
	require.NoError(w.T, err)
	texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(w.T, err)
	return texts
}
