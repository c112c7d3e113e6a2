package temporal_test

import (
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/vigil-health/vigil/internal/platform/temporal"
)

// BenchmarkMetricsOfOneCall does what the SDK does around each call to Temporal.
func BenchmarkMetricsOfOneCall(b *testing.B) {
	metrics := temporal.NewMetrics(prometheus.NewRegistry())
	for b.Loop() {
		tagged := metrics.WithTags(map[string]string{"workflow_type": "Paging", "task_queue": "vigil-paging", "operation": "StartWorkflowExecution"})
		tagged.Counter("temporal_request").Inc(1)
		tagged.Timer("temporal_request_latency").Record(time.Millisecond)
	}
}
