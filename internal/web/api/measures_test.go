package api_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/platform/auth"
)

func TestMeasuresAreThoseOfThePolicyInForce(t *testing.T) {
	s := serveAlone(t)
	t.Cleanup(clinical.BuiltIn.Use)
	listed := func(name string) object {
		for _, item := range s.list("/measures") {
			if item.text("name") == name {
				return item
			}
		}
		return nil
	}
	assert.Nil(t, listed("ferritin"))

	s.expect(http.StatusOK, auth.Admin, "PUT /policy", `{"display_units": "si", "measures": {
		"ferritin": {"unit": "ug/L", "plausible": [0, 100000], "loinc": ["2276-4"]}, "gait": {"values": ["steady", "unsteady"]}}}`)
	assert.Equal(t, `["2276-4"]`, listed("ferritin").text("loinc"))
	assert.Equal(t, `[0,100000]`, listed("ferritin").text("plausible"))
	assert.Equal(t, `["steady","unsteady"]`, listed("gait").text("values"))
	assert.Equal(t, "mg/dL", listed("glucose").text("unit"))
	assert.Equal(t, "mmol/L", listed("glucose").text("display_unit"))

	s.expect(http.StatusOK, auth.Admin, "PUT /policy", `{}`)
	assert.Equal(t, "true", listed("ferritin").text("retired"))
	assert.Equal(t, "ug/L", listed("ferritin").text("unit"))
}
