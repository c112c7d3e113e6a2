package fhirapi_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAChangeToOneOfTwoEqualResultsLeavesTheOther(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	_, patient := f.admit()
	result := func(name string, value int, state string) string {
		return observed(patient, f.then, identified(name), pulse(value), status(state))
	}
	for _, name := range []string{"A", "B", "C"} {
		f.post("batch", result(name, 140, "final"))
	}
	f.post("batch", result("A", 140, "entered-in-error"))
	assert.Equal(t, []string{"heart_rate=140"}, f.sets())
	f.post("batch", result("B", 104, "corrected"))
	assert.Equal(t, []string{"heart_rate=140", "heart_rate=104"}, f.sets())

	f.post("batch", result("A", 140, "final"), result("B", 140, "final"))
	f.post("batch", result("C", 140, "entered-in-error"))
	assert.Equal(t, []string{"heart_rate=104"}, f.sets(), "the originals were only sent again")
}

func TestASupersededObservationThatComesAgainIsAnsweredWithItsResult(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	_, patient := f.admit()
	for i, first := range []string{pulse(140), measured("8867-4", "Heart rate", 140, "furlongs")} {
		at := f.then.Add(time.Duration(i) * time.Minute)
		name := identified(at.String())
		original := observed(patient, at, name, first)
		f.post("batch", original)
		corrected := f.post("batch", observed(patient, at, name, pulse(104), status("corrected")))[0]
		again := f.post("batch", original)[0]
		assert.Equal(t, "200 OK", again.Status, first)
		assert.Equal(t, corrected.Location, again.Location, first)
	}
}
