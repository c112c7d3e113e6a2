package inbox_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestACorrectionToAnotherSpecimenTakesTheValueOffTheChart(t *testing.T) {
	h := admitted(t)
	glucose := func(value, status, specimen string) {
		h.result("N1", obx("2345-7^^LN", value, "mg/dL", "", status), "SPM|1|||"+specimen)
	}
	glucose("30", "F", "BLD")
	glucose("12", "C", "CSF")
	assert.Len(t, h.chart(), 1, "another value may be another result of the same order")
	assert.Contains(t, h.paging(), "glucose")

	glucose("30", "C", "CSF")
	assert.Empty(t, h.chart())
	assert.Empty(t, h.paging())

	glucose("30", "F", "BLD")
	h.runAllAgain()
	assert.Empty(t, h.chart(), "a resent original")
}

func TestACorrectionToAnotherSubjectTakesTheValueOffTheChart(t *testing.T) {
	h := admitted(t)
	const named = `"identifier": [{"system": "urn:example:results", "value": "1"}]`
	const fetal = `"status": "corrected", "focus": [{"display": "Fetus"}]`
	h.observe(gateway, named, loinc("8867-4", "152", "/min"))
	h.observe(gateway, named, loinc("8867-4", "140", "/min"), fetal)
	assert.Len(t, h.chart(), 1, "another value may be another result under the same identifier")

	h.observe(gateway, named, loinc("8867-4", "152", "/min"), fetal)
	assert.Empty(t, h.chart())
	assert.Empty(t, h.paging())

	h.observe(gateway, named, loinc("8867-4", "152", "/min"))
	h.runAllAgain()
	assert.Empty(t, h.chart(), "a resent original")
}
