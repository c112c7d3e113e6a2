// Package flowtest records workflow histories and replays them, so that a
// change that would break a running workflow fails the build.
package flowtest

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// RecordVariable is the variable that makes Record write the histories that are missing.
const RecordVariable = "VIGIL_RECORD_HISTORIES"

// History reads one run of a workflow; an empty run id means the latest.
func History(t testing.TB, temporal client.Client, workflowID, runID string) *history.History {
	t.Helper()
	var recorded history.History
	for events := temporal.GetWorkflowHistory(t.Context(), workflowID, runID, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		require.NoError(t, err)
		recorded.Events = append(recorded.Events, event)
	}
	return &recorded
}

// Record saves a workflow's history so far as workflows/PACKAGE/testdata/NAME.json, if RecordVariable is set.
// It never replaces a file: a history stands for workflows that a release may have left running.
func Record(t testing.TB, temporal client.Client, workflowID, workflowPackage, name string) {
	t.Helper()
	if os.Getenv(RecordVariable) == "" {
		return
	}
	// The go command is asked, because -trimpath leaves no source path in the binary.
	goMod, err := exec.CommandContext(t.Context(), "go", "env", "GOMOD").Output()
	require.NoError(t, err)
	path := filepath.Join(filepath.Dir(string(goMod)), "workflows", workflowPackage, "testdata", name+".json")
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return
	}
	recorded := History(t, temporal, workflowID, "")
	require.NoError(t, protorange.Range(recorded.ProtoReflect(), forgetHost))
	encoded, err := temporalproto.CustomJSONMarshalOptions{Indent: " "}.Marshal(recorded)
	require.NoError(t, errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o750)))
	require.NoError(t, os.WriteFile(path, append(encoded, '\n'), 0o600))
}

// forgetHost clears the fields that name the recording machine, none of which a replay reads.
func forgetHost(path protopath.Values) error {
	message, isMessage := path.Index(-1).Value.Interface().(protoreflect.Message)
	if !isMessage {
		return nil
	}
	names := []protoreflect.Name{"identity", "stack_trace"}
	if message.Descriptor().Name() == "WorkflowTaskScheduledEventAttributes" {
		names = append(names, "task_queue")
	}
	for _, name := range names {
		if field := message.Descriptor().Fields().ByName(name); field != nil {
			message.Clear(field)
		}
	}
	return nil
}

// Replay runs today's code against every history in the package's testdata, and fails if there is none.
// Workflows are given by the names under which they are registered.
func Replay[Workflow any](t *testing.T, workflows map[string]Workflow) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join("testdata", "*.json"))
	require.NoError(t, err)
	require.NotEmpty(t, paths, "no histories: run the scenarios with %s=1", RecordVariable)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			replayer := worker.NewWorkflowReplayer()
			for name, function := range workflows {
				replayer.RegisterWorkflowWithOptions(function, workflow.RegisterOptions{Name: name})
			}
			require.NoError(t, replayer.ReplayWorkflowHistoryFromJSONFile(nil, path),
				"if the change is meant, raise flow.Revision and record the history again")
		})
	}
}
