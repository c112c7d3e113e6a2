package scenarios_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	indexer "github.com/vigil-health/vigil/consumers/search"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/projection/search"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

// It is here, and not beside the indexer, so that only one package starts the slow search server.
func TestIndexerChecksEachItemAndKeepsTheNewest(t *testing.T) {
	t.Parallel()
	address := testenv.Search(t)
	prefix := testenv.UniqueName() + "-"
	database := testenv.Database(t)
	server, err := search.Open(address, prefix)
	require.NoError(t, err)
	index := func(alerts ...events.Alert) error {
		var batch []*consume.Record
		for _, alert := range alerts {
			value, err := json.Marshal(events.AlertChange{Header: events.NewHeader(events.AlertUpdated, *alert.EncounterID, 0, time.Now()), Alert: alert})
			require.NoError(t, err)
			batch = append(batch, &consume.Record{Message: events.Message{Topic: events.AlertUpdated, Key: []byte("key"), Value: value}})
		}
		durable, err := indexer.Group(server, database).Handler.Handle(t.Context(), batch)
		assert.Equal(t, err == nil, len(durable) == len(batch))
		return err
	}
	admin := func(method, path, body string) {
		require.Equal(t, http.StatusOK, wardtest.Fetch(t, method, address+"/"+prefix+"alert"+path, body).Status)
	}
	raised := events.Alert{ID: uuid.New(), EncounterID: new(uuid.New()), Ward: "4B", OnsetAt: time.Now(), Status: triage.Open, Version: 1}
	resolved := raised
	canary := raised
	oversized := raised
	nameless := raised
	resolved.Status = triage.Resolved
	resolved.Version = 2
	canary.ID = uuid.New()
	canary.EncounterID = &events.CanaryEncounter
	oversized.ID = uuid.New()
	oversized.Ward = strings.Repeat("secret", 10_000)
	nameless.ID = uuid.Nil

	require.NoError(t, index(resolved, canary))
	require.NoError(t, index(raised, resolved, raised))

	err = index(resolved, oversized)
	require.ErrorContains(t, err, oversized.ID.String())
	assert.NotErrorIs(t, err, problem.ErrOutage)
	assert.NotContains(t, err.Error(), "secret")
	require.ErrorAs(t, index(nameless), new(consume.Refusals))

	// A full disk blocks writes in this way: the call succeeds, and each of its items fails.
	admin("PUT", "/_settings", `{"index.blocks.write": true}`)
	require.ErrorIs(t, index(resolved), problem.ErrOutage)

	admin("PUT", "/_settings", `{"index.blocks.write": false}`)
	single := `{"kind": "alert", "id": "` + uuid.NewString() + `", "at": "2020-01-01T00:00:00Z", "severity": "urgent"}`
	require.Equal(t, http.StatusCreated, wardtest.Fetch(t, "POST", address+"/"+prefix+"alert/_doc", single).Status)
	admin("POST", "/_refresh", "")
	found, err := search.Finder{Server: server, DB: database, Policy: policies.NewLive(policy.Default())}.Find(t.Context(), auth.Vigil, search.Query{Size: 10})
	require.NoError(t, err)
	require.Len(t, found.Documents, 2)
	assert.EqualValues(t, "urgent", found.Documents[1].Severity, "a document with one severity, not a list, still reads")
	assert.EqualValues(t, triage.Resolved, found.Documents[0].Status)
}
