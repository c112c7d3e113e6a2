package fhirapi_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheReadsOfABundleStopAtALimit(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	_, patient := f.admit()
	var readings []string
	for i := range 100 {
		readings = append(readings, observed(patient, f.then.Add(-time.Duration(i)*time.Second), pulse(70)))
	}
	f.post("transaction", readings...)

	search := `{"request": {"method": "GET", "url": "Observation?_count=100&patient=` + patient + `"}}`
	assert.Regexp(t, `^(200 )+(413 )+413$`, codesOf(f.post("batch", slices.Repeat([]string{search}, 150)...)))
}
