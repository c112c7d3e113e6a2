// Package testenv gives tests real servers. Each is started on first use,
// shared by the package's tests, and stopped by Main.
package testenv

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/namespace/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/vigil-health/vigil/internal/dev/stack"
	"github.com/vigil-health/vigil/internal/platform/kafka"
)

var shared *stack.Stack

// Main is the TestMain of any package that uses a server.
func Main(m *testing.M) {
	// A test that left out its keys to S3 must not ask this machine's cloud for some.
	_ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	// Tests with servers spend much of their time waiting out timers and outages. The command line can still say otherwise.
	const testsForEachCore = 3
	_ = flag.Set("test.parallel", strconv.Itoa(testsForEachCore*runtime.GOMAXPROCS(0))) // the flag exists in any test binary
	servers, remove, err := openStack()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	shared = servers
	code := m.Run()
	remove()
	os.Exit(code)
}

// openStack avoids t.TempDir, whose private parent an unprivileged server cannot enter.
func openStack() (servers *stack.Stack, remove func(), err error) {
	dir, err := os.MkdirTemp("", "vigil-test-")
	if err != nil {
		return nil, nil, err
	}
	servers, err = stack.Open(stack.Options{Dir: dir, FreePorts: true, Disposable: true})
	return servers, func() {
		servers.Close()
		_ = os.RemoveAll(dir)
	}, err
}

// OwnStack is for a test that stops or kills its servers, and so cannot share them.
func OwnStack(t testing.TB) *stack.Stack {
	t.Helper()
	servers, remove, err := openStack()
	require.NoError(t, err)
	t.Cleanup(remove)
	return servers
}

// Shared returns a function that gives tests the address of a server, which it starts once.
func Shared(start func(*stack.Stack, context.Context) (*stack.Server, error)) func(testing.TB) string {
	once := sync.OnceValues(func() (*stack.Server, error) { return start(shared, context.Background()) })
	return func(t testing.TB) string {
		t.Helper()
		require.NotNil(t, shared, "the package needs a TestMain that calls testenv.Main")
		server, err := once()
		require.NoError(t, err)
		return server.Address
	}
}

// The addresses of the shared servers. Keep tests apart on them with UniqueName.
var (
	RabbitMQ = Shared((*stack.Stack).RabbitMQ)
	S3       = Shared(func(servers *stack.Stack, ctx context.Context) (*stack.Server, error) {
		if own := os.Getenv("VIGIL_TEST_S3"); own != "" {
			return &stack.Server{Address: own}, nil
		}
		return servers.S3(ctx)
	})
	Search = Shared(func(servers *stack.Stack, ctx context.Context) (*stack.Server, error) {
		if OnElasticsearch() {
			return servers.Elasticsearch(ctx)
		}
		return servers.Search(ctx)
	})
	Temporal = Shared(func(servers *stack.Stack, ctx context.Context) (server *stack.Server, err error) {
		server, TemporalUI, err = servers.Temporal(ctx)
		return server, err
	})
	apacheKafka = Shared((*stack.Stack).ApacheKafka)
)

// OnElasticsearch reports whether Search is Elastic's minimal server in place of OpenSearch.
func OnElasticsearch() bool { return os.Getenv("VIGIL_TEST_ELASTICSEARCH") != "" }

// SharedServer is for a package whose tests run one at a time, and so may stop the servers that they share.
func SharedServer(t testing.TB, name stack.ServerName) *stack.Server {
	t.Helper()
	server := shared.Server(name)
	require.NotNil(t, server, "%s has not been started", name)
	return server
}

// TemporalUI is the URL of the shared Temporal's Web UI, once that has started.
var TemporalUI string

// UniqueName is valid as a database, namespace, bucket, or prefix of topics and queues.
func UniqueName() string { return "t" + strings.ToLower(rand.Text()[:12]) }

// Namespace registers a new namespace on a Temporal server.
func Namespace(t testing.TB, address string) string {
	t.Helper()
	name := UniqueName()
	RegisterNamespace(t, address, name)
	t.Cleanup(func() { retireNamespace(address, name) })
	return name
}

// retireNamespace stops the schedules, and the worker, that Temporal would keep running for it.
// That only saves work, so it gives up on a server that the test has left out of reach.
func retireNamespace(address, name string) {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_, _ = workflowservice.NewWorkflowServiceClient(conn).UpdateNamespace(ctx, &workflowservice.UpdateNamespaceRequest{
		Namespace: name, UpdateInfo: &namespace.UpdateNamespaceInfo{State: enums.NAMESPACE_STATE_DELETED},
	})
}

// RegisterNamespace is for a server that has lost one.
func RegisterNamespace(t testing.TB, address, name string) {
	t.Helper()
	namespaces, err := client.NewNamespaceClient(client.Options{HostPort: address})
	require.NoError(t, err)
	defer namespaces.Close()
	require.NoError(t, namespaces.Register(t.Context(), &workflowservice.RegisterNamespaceRequest{
		Namespace: name, WorkflowExecutionRetentionPeriod: durationpb.New(24 * time.Hour),
	}))
}

// Kafka returns the test's own names on a broker: an embedded one, or Apache Kafka when VIGIL_TEST_KAFKA=apache.
func Kafka(t testing.TB) kafka.Config {
	t.Helper()
	config := kafka.Config{Prefix: UniqueName() + ".", Partitions: 3, Replication: 1}
	if os.Getenv("VIGIL_TEST_KAFKA") == "apache" {
		config.Seeds = []string{apacheKafka(t)}
		return config
	}
	address, err := OwnStack(t).EmbeddedKafka()
	require.NoError(t, err)
	config.Seeds = []string{address}
	return config
}

// Data returns the path of a file in the folder of public data sets that VIGIL_TESTDATA names, or skips the test.
func Data(t testing.TB, path ...string) string {
	t.Helper()
	root := os.Getenv("VIGIL_TESTDATA")
	if root == "" {
		t.Skip("VIGIL_TESTDATA is not set")
	}
	return filepath.Join(append([]string{root}, path...)...)
}

// Volume is how much a test takes of a large input: the whole if VIGIL_TEST_VOLUME is set, and otherwise a sample.
func Volume(sample, whole uint64) uint64 {
	if os.Getenv("VIGIL_TEST_VOLUME") != "" {
		return whole
	}
	return sample
}

// Long skips a test that waits out outages or starts servers of its own, unless VIGIL_TEST_LONG is set.
func Long(t testing.TB) {
	t.Helper()
	require.True(t, strings.HasPrefix(t.Name(), "TestLong"), "CI finds the long tests by their names")
	if os.Getenv("VIGIL_TEST_LONG") == "" {
		t.Skip("VIGIL_TEST_LONG is not set")
	}
}

// RealStays lists the files of public stays, as many as Volume says.
func RealStays(t testing.TB) []string {
	t.Helper()
	paths, err := filepath.Glob(Data(t, "data", "physionet2019", "stays", "*.psv"))
	require.NoError(t, err)
	require.Len(t, paths, 200)
	return paths[:Volume(20, 200)]
}

// Timeout is how long a test waits for a condition. It bounds a failure; it measures nothing.
const Timeout = 90 * time.Second

// Eventually waits until check returns nil, and fails with its last error if it never does.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Timeout)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			require.NoError(t, err, "still so after %s", Timeout)
		}
		time.Sleep(pause)
	}
}

// Unless is nil when the condition holds, for use in Eventually.
func Unless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}
