package fhirapi_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/web/signin"
)

// as gives the same feed under a token of another role.
func (f *feed) as(role auth.Role) *feed {
	other := *f
	other.token = auth.NewToken()
	require.NoError(f.t, signin.AddUser(f.t.Context(), f.DB, auth.Vigil, auth.Principal{Name: "test " + string(role), Role: role}, other.token))
	return &other
}

func TestAnIntegrationPagesAndReadsScoresButNotTheChart(t *testing.T) {
	t.Parallel()
	nurse := openFeed(t)
	engine := nurse.as(auth.Integration)
	stay, patient := nurse.admit()
	nurses := nurse.post("batch", observed(patient, nurse.then, identified("N"), temperature(37.3)))[0].Location
	engine.post("batch", observed(patient, nurse.then, identified("E"), pulse(160)))
	stay.Score()
	assert.Positive(t, stay.PageRequests(), "a monitor's one value would have waited")

	for path, want := range map[string]int{
		patient: http.StatusOK, "Encounter?patient=" + patient: http.StatusOK, "Flag?patient=" + patient: http.StatusOK,
		nurses: http.StatusForbidden, nurses + "/_history/2": http.StatusForbidden, "Observation?identifier=N": http.StatusForbidden,
		"Observation?category=vital-signs&patient=" + patient: http.StatusForbidden,
	} {
		assert.Equal(t, want, engine.send("GET /"+path, nil).Code, path)
		assert.Equal(t, want == http.StatusOK, codesOf(engine.post("batch", `{"request":{"method":"GET","url":"`+path+`"}}`)) == "200", path)
	}
	everything := engine.send("GET /Observation?patient="+patient, nil).Body.String()
	assert.Contains(t, everything, "news2")
	assert.NotContains(t, everything, strings.TrimPrefix(nurses, "Observation/"))

	repeat := engine.send("POST /Observation", []byte(observation(patient, nurse.then, temperature(37.3))))
	assert.Contains(t, repeat.Body.String(), "OperationOutcome")
	assert.Equal(t, "403 200", codesOf(engine.post("batch",
		observed(patient, nurse.then, identified("N"), temperature(37.3), status("entered-in-error")),
		observed(patient, nurse.then, identified("E"), pulse(60), status("corrected")),
	)))
}
