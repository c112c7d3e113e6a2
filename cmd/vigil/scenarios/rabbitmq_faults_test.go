package scenarios_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/ops/health"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

// readinessOf fails the test if a process's /readyz hangs.
func readinessOf(t *testing.T, process *wardtest.Process) (readiness health.Readiness) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(process.Metrics, "metrics")+"readyz", nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	require.NoError(t, json.NewDecoder(response.Body).Decode(&readiness))
	return readiness
}

func awaitFinding(t *testing.T, process *wardtest.Process, name string, status health.State, detail string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		readiness := readinessOf(t, process)
		if readiness.Status == health.Down {
			return fmt.Errorf("the process is unready: %+v", readiness)
		}
		found := readiness.Dependencies[name]
		return testenv.Unless(found.Status == status && strings.Contains(found.Detail, detail), "%s is %+v", name, found)
	})
}

func TestLongRabbitMQsFaultsHangNothingAndMendThemselves(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	server, err := testenv.OwnStack(t).RabbitMQ(t.Context())
	require.NoError(t, err)
	var link *testenv.Link
	ward := wardtest.Start(t, wardtest.With(wardtest.Settings{"AMQP": server.Address}), wardtest.Through("AMQP", &link),
		wardtest.Policy(patientSteps+"  backstop_after: 1s"))
	pageAbout := func(name string) {
		bed := ward.Admit(name)
		bed.Record(wardtest.Pulse(140))
		ward.Pager("nurse in charge").Expect(bed)
	}

	conn, err := amqp.Dial(server.Address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) })
	channel, err := conn.Channel()
	require.NoError(t, err)
	queue := ward.Settings["QUEUE_PREFIX"] + string(pager.Queue)
	// A message that is no page becomes a case only if both of the pager's queues are being read.
	awaitRecovery := func(message string) {
		t.Helper()
		awaitFinding(t, ward.Vigil, "rabbitmq", health.Up, "")
		const cases = "SELECT count(*) FROM cases WHERE consumer_group = 'pager'"
		before := ward.Count(cases)
		testenv.Eventually(t, func() error {
			require.NoError(t, channel.PublishWithContext(t.Context(), "", queue, false, false, amqp.Publishing{Body: []byte(message)}))
			return testenv.Unless(ward.Count(cases) > before, "the pager does not read its queues")
		})
	}
	awaitRecovery("at first")

	require.NoError(t, server.Control(t.Context(), "set_disk_free_limit", "1000000GB"))
	pageAbout("4B-1")
	awaitFinding(t, ward.Vigil, "rabbitmq", health.Down, "alarm")
	require.NoError(t, server.Control(t.Context(), "set_disk_free_limit", "1MB"))
	awaitRecovery("after the alarm")

	for _, name := range []string{queue, queue + ".dead"} {
		_, err := channel.QueueDelete(name, false, false, false)
		require.NoError(t, err)
	}
	awaitRecovery("after the queues were deleted")

	link.Drop()
	pageAbout("4B-2")
	assert.Equal(t, health.Down, readinessOf(t, ward.Vigil).Dependencies["rabbitmq"].Status)
	link.Restore()
	awaitRecovery("after the silence")

	require.NoError(t, server.Control(t.Context(), "set_vm_memory_high_watermark", "absolute", "1MB"))
	awaitFinding(t, ward.Vigil, "rabbitmq", health.Down, "alarm") // with no page to publish
	pageAbout("4B-3")
	assert.Zero(t, ward.Vigil.Stop())
}
