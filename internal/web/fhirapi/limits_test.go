package fhirapi_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/testkit/memorytest"
)

func listOf(name, item string, count int) string {
	return fmt.Sprintf(`%q:[%s%s]`, name, strings.Repeat(item+",", count-1), item)
}

func TestARequestIsCountedBeforeItIsDecoded(t *testing.T) {
	f := openFeed(t)
	_, patient := f.admit()
	const many = 400_000
	with := func(member string) string { return observation(patient, f.then, pulse(72), member) }
	report := entryOf("", `{"resourceType":"DiagnosticReport",`+listOf("contained", `{"resourceType":"Observation"}`, 1000)+`}`)
	for name, c := range map[string]struct{ route, body, cause string }{
		"entries":         {"POST ", `{"resourceType":"Bundle","type":"batch",` + listOf("entry", "{}", many) + "}", "200000 items"},
		"fewer entries":   {"POST ", `{"resourceType":"Bundle","type":"batch",` + listOf("entry", "{}", 150_000) + "}", "limit of 20000"},
		"identifiers":     {"POST /Patient", `{"resourceType":"Patient",` + listOf("identifier", "null", many) + "}", "200000 items"},
		"locations":       {"POST /Encounter", `{"resourceType":"Encounter",` + listOf("location", "0", many) + "}", "200000 items"},
		"components":      {"POST /Observation", with(listOf("component", "{}", 150_000)), "limit of 20000"},
		"some components": {"POST /Observation", with(listOf("component", "{}", 1001)), "limit of 1000"},
		"members":         {"POST /Observation", with(strings.Repeat(`"":0,`, 1_000_000) + `"":0`), "1000000 values"},
		"contained":       {"POST ", string(bundleOf("batch", slices.Repeat([]string{report}, 21)...)), "limit of 20000"},
		"a search":        {"POST /Patient/_search", "_id=" + strings.Repeat("a,", many), "64 KiB"},
	} {
		var response *httptest.ResponseRecorder
		allocated := memorytest.Allocated(func() { response = f.send(c.route, []byte(c.body)) })
		assert.Less(t, allocated, 50, name)
		assert.Equal(t, http.StatusRequestEntityTooLarge, response.Code, name)
		assert.Contains(t, fmt.Sprintf("%.500s", response.Body), c.cause, name)
	}
}

func TestAHeldPanelIsReplacedOnceAndNotOnceForEachRow(t *testing.T) {
	f := openFeed(t)
	_, patient := f.admit()
	send := func(word, value string) {
		part := "{" + coded("2524-7", "Lactate") + `,"valueString":"` + value + `"}`
		body := observation(patient, f.then, coded("24323-8", "Panel"), identified("1"), status(word), listOf("component", part, 100))
		require.Equal(t, http.StatusAccepted, f.send("POST /Observation", []byte(body)).Code)
	}
	send("final", "clotted")
	assert.Less(t, memorytest.Allocated(func() { send("corrected", "haemolysed") }), 25)
	assert.Equal(t, []string{"haemolysed"}, f.texts("SELECT DISTINCT value FROM held_results WHERE NOT superseded"))
}

func TestABundleOfSearchesHasABoundedAnswer(t *testing.T) {
	f := openFeed(t)
	_, patient := f.admit()
	var entries []string
	for i := range 200 {
		entries = append(entries, observed(patient, f.then.Add(-time.Duration(i)*time.Second), pulse(72)))
	}
	f.post("transaction", entries...)
	search := `{"request":{"method":"GET","url":"Observation?_count=200&patient=` + patient + `"}}`
	response := f.send("POST ", bundleOf("batch", slices.Repeat([]string{search}, 200)...))
	assert.Less(t, response.Body.Len(), 17<<20)
	assert.Contains(t, response.Body.String()[response.Body.Len()-500:], "too-costly")
}
