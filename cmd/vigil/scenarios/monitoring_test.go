package scenarios_test

import (
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

func TestOneTraceRunsFromTheRequestToThePage(t *testing.T) {
	t.Parallel()
	const traceID = "0af7651916cd43dd8448eb211c80319c"
	var names sync.Map
	var exported wardtest.Output
	spans := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var batch collector.ExportTraceServiceRequest
		body, _ := io.ReadAll(io.TeeReader(r.Body, &exported))
		assert.NoError(t, proto.Unmarshal(body, &batch))
		for _, resource := range batch.GetResourceSpans() {
			for _, scope := range resource.GetScopeSpans() {
				for _, span := range scope.GetSpans() {
					if hex.EncodeToString(span.GetTraceId()) == traceID {
						names.Store(span.GetName(), true)
						for _, attribute := range span.GetAttributes() {
							names.Store(span.GetName()+": "+attribute.GetValue().GetStringValue(), true)
							assert.NotContains(t, attribute.GetKey(), "message.key")
						}
					}
				}
			}
		}
	}))
	t.Cleanup(spans.Close)
	ward := wardtest.Start(t, wardtest.With(wardtest.Settings{"OTLP": spans.URL}))
	bed := ward.Admit("4B-12")
	ward.Send(auth.Nurse, "GET /api/v1/encounters?mrn=SOUGHT-MRN", "")
	ward.Send(auth.Nurse, "POST /api/v1/encounters/"+bed.ID.String()+"/observations", `{"observations": [{"measure": "heart_rate", "value": 140}]}`,
		"traceparent", "00-"+traceID+"-b7ad6b7169203331-01")
	ward.Pager("nurse in charge").Expect(bed)

	for _, name := range []string{
		"POST /api/v1/encounters/{id}/observations", ward.Kafka.TopicName(events.ObservationRecorded) + " publish",
		ward.Kafka.TopicName(events.ObservationRecorded) + " process: news2-scoring",
		ward.Kafka.TopicName(events.AlertGenerated) + " process: notification-publisher",
		"RunActivity:Decide", "RunActivity:SendPages", "deliver vigil.pages",
	} {
		testenv.Eventually(t, func() error {
			_, found := names.Load(name)
			return testenv.Unless(found, "the trace has no span %q", name)
		})
	}
	assert.NotContains(t, exported.String(), "SOUGHT-MRN")

	exposed := wardtest.Fetch(t, "GET", ward.Vigil.Metrics, "").Body
	assert.Contains(t, exposed, `vigil_kafka_produce_bytes_total{client="relay"`)
	assert.Contains(t, exposed, `vigil_kafka_fetch_bytes_total{client="news2-scoring"`)
}

func TestEveryMetricInTheDashboardAndTheAlertRulesExists(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t, wardtest.EmptyRota(), wardtest.With(wardtest.Settings{"CANARY_INTERVAL": "1s"}))
	bed := ward.Admit("4B-12")
	bed.Record(wardtest.Pulse(140))
	ward.IgnorePages(func(pager.Page) bool { return true })
	testenv.Produce(t, ward.Kafka, events.Message{Topic: events.GCSScored, Key: []byte("key"), Value: []byte("not JSON")})

	for _, file := range []string{"grafana/vigil.json", "prometheus/alerts.yml"} {
		content, err := os.ReadFile("../../../deployments/" + file)
		require.NoError(t, err)
		named := regexp.MustCompile(`\b(vigil|kafka|process|go)_\w+`).FindAllString(string(content), -1)
		require.NotEmpty(t, named)
		testenv.Eventually(t, func() error {
			exposed := wardtest.Fetch(t, "GET", ward.Vigil.Metrics, "").Body
			missing := slices.DeleteFunc(slices.Clone(named), func(name string) bool {
				return strings.Contains(exposed, "\n"+name+" ") || strings.Contains(exposed, "\n"+name+"{")
			})
			return testenv.Unless(len(missing) == 0, "%s names %v, which Vigil does not expose", file, missing)
		})
	}
}
