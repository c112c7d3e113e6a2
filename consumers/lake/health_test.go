package lake_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	writer "github.com/vigil-health/vigil/consumers/lake"
)

func TestTheWriterIsHealthyOnlyWhileItCanWrite(t *testing.T) {
	s := newSite(t)
	healthy := writer.Group(s.Lake, 1000, time.Hour).Healthy

	createsTheBucket := func(r *http.Request) bool {
		return r.Method == http.MethodPut && !strings.Contains(strings.Trim(r.URL.Path, "/"), "/")
	}
	s.refuse(createsTheBucket)
	require.Error(t, healthy(t.Context()), "the bucket is missing")
	s.mend()
	require.NoError(t, healthy(t.Context()))
	s.refuse(func(r *http.Request) bool { return r.Method == http.MethodPut })
	require.Error(t, healthy(t.Context()), "the store is full")
}
