package scenarios_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kversion"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"

	"github.com/vigil-health/vigil/internal/dev/stack"
	"github.com/vigil-health/vigil/internal/ops/health"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

// disguised is a real server behind a proxy that changes the version which it announces, for one as long.
func disguised(t *testing.T, address, actual, shown string) string {
	listener, err := net.Listen("tcp", stack.AnyPort.Address())
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	target := testenv.HostOf(address)
	carry := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", target)
		if err != nil {
			return
		}
		go func() {
			defer server.Close()
			_, _ = io.Copy(server, client)
		}()
		_, _ = io.Copy(replacer{client, actual, shown}, server)
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go carry(client)
		}
	}()
	return strings.Replace(address, target, listener.Addr().String(), 1)
}

type replacer struct {
	to            io.Writer
	actual, shown string
}

func (r replacer) Write(data []byte) (int, error) {
	return r.to.Write(bytes.ReplaceAll(data, []byte(r.actual), []byte(r.shown)))
}

type temporalOfVersion struct {
	workflowservice.UnimplementedWorkflowServiceServer
	version string
}

func (s temporalOfVersion) GetSystemInfo(context.Context, *workflowservice.GetSystemInfoRequest) (*workflowservice.GetSystemInfoResponse, error) {
	return &workflowservice.GetSystemInfoResponse{ServerVersion: s.version}, nil
}

// announcing are settings for mocks that say which version they are, and do little else.
func announcing(t *testing.T, kafka *kversion.Versions, temporal, search string) wardtest.Settings {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.MaxVersions(kafka))
	require.NoError(t, err)
	t.Cleanup(cluster.Close)

	listener, err := net.Listen("tcp", stack.AnyPort.Address())
	require.NoError(t, err)
	frontend := grpc.NewServer()
	workflowservice.RegisterWorkflowServiceServer(frontend, temporalOfVersion{version: temporal})
	go func() { _ = frontend.Serve(listener) }()
	t.Cleanup(frontend.Stop)

	searchServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, search) }))
	t.Cleanup(searchServer.Close)
	return wardtest.Settings{"KAFKA": cluster.ListenAddrs()[0], "TEMPORAL": listener.Addr().String(), "SEARCH": searchServer.URL}
}

// awaitTooOld waits until /readyz says this of the servers' versions, and is still ready.
func awaitTooOld(t *testing.T, vigil *wardtest.Process, detail string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		answer := wardtest.Fetch(t, "GET", strings.TrimSuffix(vigil.Metrics, "metrics")+"readyz", "")
		var ready health.Readiness
		require.NoError(t, json.Unmarshal([]byte(answer.Body), &ready))
		require.Contains(t, ready.Dependencies, "versions")
		found := ready.Dependencies["versions"]
		return testenv.Unless(answer.Status == http.StatusOK && found.Status == health.Down && found.Detail == detail, "%s", answer.Body)
	})
}

func TestAnOldPostgresIsRefused(t *testing.T) {
	t.Parallel()
	database := testenv.EmptyDatabaseURL(t)
	old := disguised(t, database, "server_version\x0018.", "server_version\x0013.")
	for _, command := range []string{"migrate", "migrate --ahead", "serve --roles=api", "serve --roles=api --no-migrate"} {
		env := []string{"VIGIL_POSTGRES=" + old, "VIGIL_LISTEN=127.0.0.1:0", "VIGIL_METRICS_LISTEN=127.0.0.1:0"}
		vigil := wardtest.Spawn(t, env, strings.Fields(command)...)
		require.Equal(t, 1, vigil.Wait(), command)
		assert.Contains(t, vigil.Stderr.String(), "Vigil needs Postgres 14 or later, and this is 13.", command)
	}
	var tables int
	require.NoError(t, testenv.Open(t, database).QueryRow(t.Context(), "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'").Scan(&tables))
	assert.Zero(t, tables)
}

func TestOtherOldServersAreReportedAndStopNoPage(t *testing.T) {
	t.Parallel()
	const version = "versionS\x00\x00\x00\x05"
	ward := wardtest.Start(t, wardtest.With(wardtest.Settings{"AMQP": disguised(t, testenv.RabbitMQ(t), version+"4.", version+"3.")}))
	ward.TolerateError("too old")
	awaitTooOld(t, ward.Vigil, "RabbitMQ is older than 4.0")
	assert.Regexp(t, `"level":"ERROR".*Vigil needs RabbitMQ 4.0 or later, and this is 3\.`, ward.Vigil.Stderr.String())
	bed := ward.Admit("4B-12")
	bed.Record(wardtest.Pulse(140))
	ward.Pager("nurse in charge").Expect(bed)
	bed.Acknowledge()

	mocks := announcing(t, kversion.V2_4_0(), "1.9.2", `{"version": {"number": "7.9.3"}}`)
	old := ward.Serve(with(mocks, wardtest.Settings{"ROLES": "api", "LISTEN": ward.FreeAddress()}))
	awaitTooOld(t, old, "Kafka is older than 2.5; Temporal is older than 1.20; RabbitMQ is older than 4.0; Elasticsearch is older than 7.10")
}
