package fhirclient_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/testkit/memorytest"
)

func TestAnAnswerIsCountedBeforeItIsDecoded(t *testing.T) {
	empties := func(count int) string { return "[" + strings.Repeat("{},", count) + "{}]" }
	observation := func(count int) string {
		return `{"resourceType": "Observation", "id": "1", "component": ` + empties(count) + `}`
	}
	for cause, answers := range map[string][]string{
		"800000 items":  {`200||{"resourceType": "Bundle", "entry": ` + empties(900_000) + `}`},
		"200000 items":  {page("", observation(200_000))},
		"1000000 items": {page("?p=2", observation(190_000), observation(190_000), observation(190_000)), page("", observation(190_000), observation(190_000), observation(190_000))},
	} {
		client := scripted(t, answers...)
		var err error
		allocated := memorytest.Allocated(func() { _, err = client.Search(t.Context(), "Observation", nil) })
		require.ErrorContains(t, err, cause)
		assert.Less(t, allocated, 80, cause)
	}
	_, err := scripted(t, "200||"+observation(200_000)).Read(t.Context(), "Observation", "1")
	require.ErrorContains(t, err, "200000 items")

	found, err := scripted(t, page("", `{"resourceType": "OperationOutcome", "issue": `+empties(5000)+`}`, outcome("error"))).Search(t.Context(), "Observation", nil)
	require.Error(t, err)
	assert.Len(t, found.Notes, 101)
}
