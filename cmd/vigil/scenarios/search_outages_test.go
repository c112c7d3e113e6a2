package scenarios_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	indexer "github.com/vigil-health/vigil/consumers/search"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

func TestIndexerIsHealthyOnlyWhileEveryIndexTakesWrites(t *testing.T) {
	t.Parallel()
	index := newModelledIndex(t, testenv.Database(t), 1)
	healthy := indexer.Group(index.server, index.db).Healthy
	require.NoError(t, index.server.Prepare(t.Context()))
	require.NoError(t, healthy(t.Context()))
	// The last is what a full disk sets.
	for kind, block := range map[string]string{"patient": "write", "alert": "read_only", "reading": "read_only_allow_delete"} {
		index.call("PUT", kind+"/_settings", `{"index.blocks.`+block+`": true}`)
		require.Error(t, healthy(t.Context()), block)
		index.call("PUT", kind+"/_settings", `{"index.blocks.`+block+`": false}`)
		require.NoError(t, healthy(t.Context()), block)
	}
	assert.Zero(t, index.documents(), "the probe stores nothing")
	index.call("POST", "gcs-0/_close", "")
	require.Error(t, healthy(t.Context()))
}

func TestLongSearchAndTheLakeResumeAfterTheirServersFallSilent(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	var searchLink, s3Link *testenv.Link
	ward := searchWard{wardtest.Start(t,
		wardtest.WithSearch(testenv.Search(t)), wardtest.Through("SEARCH", &searchLink),
		wardtest.WithObjectStore(), wardtest.Through("S3", &s3Link), wardtest.With(wardtest.Settings{"LAKE_FLUSH_EVENTS": "1"}),
	)}
	bed := ward.Admit("4B-1")
	bed.Record(wardtest.Pulse(61))
	ward.finds("kind=reading", "heart_rate 61")
	staged := func(events string) {
		testenv.Eventually(t, func() error {
			metrics := wardtest.Fetch(t, "GET", ward.Vigil.Metrics, "").Body
			const counter = `vigil_consumer_records_total{group="data-lake-writer"} `
			return testenv.Unless(strings.Contains(metrics, counter+events+"\n"), "the lake does not have %s events", events)
		})
	}
	staged("2")

	searchLink.Drop()
	s3Link.Drop()
	bed.Record(wardtest.Pulse(62))
	ready := wardtest.Fetch(t, "GET", ward.URL+"/readyz", "")
	assert.Equal(t, http.StatusOK, ready.Status)
	assert.Contains(t, ready.Body, `"s3":{"status":"down"`)
	assert.Contains(t, ready.Body, `"search":{"status":"down"`)
	assert.Equal(t, http.StatusServiceUnavailable, ward.Send(auth.Nurse, "GET /api/v1/search?q=anyone", "").Status)
	searchLink.Restore()
	s3Link.Restore()
	staged("3")
	ward.finds("kind=reading", "heart_rate 62", "heart_rate 61")
	assert.Zero(t, ward.Count("SELECT count(*) FROM cases"))

	searchLink.Freeze()
	s3Link.Freeze()
	bed.Record(wardtest.Pulse(63))
	wardtest.Fetch(t, "GET", ward.URL+"/readyz", "")
	assert.Zero(t, ward.Vigil.Stop())
}
