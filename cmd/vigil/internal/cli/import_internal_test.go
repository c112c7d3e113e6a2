package cli

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/web/api"
)

func TestAnImportReadsByTheServersPolicy(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		assert.NoError(t, json.NewEncoder(w).Encode(api.Policy{YAML: charttest.OwnMeasures}))
	}))
	defer server.Close()
	command := importCommand{Remote: remote{URL: server.URL, Token: "token"}}
	knowsFerritin := func() bool {
		hospital, err := command.loadPolicy()
		require.NoError(t, err)
		return hospital.Catalogue().Definition("ferritin") != nil
	}
	assert.True(t, knowsFerritin())
	command.DryRun = true
	assert.True(t, knowsFerritin())

	server.Close()
	assert.False(t, knowsFerritin(), "a dry run needs no server")
	command.DryRun = false
	_, err := command.loadPolicy()
	assert.ErrorContains(t, err, "read the hospital's policy")
}
