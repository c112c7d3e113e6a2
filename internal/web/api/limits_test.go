package api_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/memorytest"
	"github.com/vigil-health/vigil/internal/web"
)

func TestEveryBodyIsCountedBeforeItIsDecoded(t *testing.T) {
	s := serveAlone(t)
	stay := s.admit("SYNTHETIC-1")
	ids := strings.NewReplacer("{id}", strings.TrimPrefix(stay, "/encounters/"), " "+web.Prefix, " ")
	empties := `{"observations": [` + strings.Repeat("{},", 60_000) + "{}]}"
	for _, rule := range s.router.Rules() {
		if !rule.Public && !strings.HasPrefix(rule.Pattern, "GET") {
			assert.Equal(t, http.StatusRequestEntityTooLarge, s.send(auth.Admin, ids.Replace(rule.Pattern), empties).Code, rule.Pattern)
		}
	}
	for cause, body := range map[string]string{
		"50000 items":   `{"observations": [` + strings.Repeat("{},", 300_000) + "{}]}",
		"250000 values": "{" + strings.Repeat(`"":{},`, 250_000) + `"":0}`,
		"64 levels":     strings.Repeat("[", 5000) + strings.Repeat("]", 5000),
		"1000 bytes":    `{"` + strings.Repeat("a", 1<<20) + `": 1}`,
	} {
		var response *httptest.ResponseRecorder
		allocated := memorytest.Allocated(func() { response = s.send(auth.Nurse, "POST "+stay+"/observations", body) })
		assert.Less(t, allocated, 10, cause)
		assert.Equal(t, http.StatusRequestEntityTooLarge, response.Code, cause)
		if assert.Less(t, response.Body.Len(), 1000, cause) {
			assert.Contains(t, response.Body.String(), cause)
		}
	}
}

func TestARefusalDoesNotPrintTheBodyForEachFault(t *testing.T) {
	s := serveAlone(t)
	body := `{"padding": "` + strings.Repeat("x", 2<<20) + `"`
	for letter := 'a'; letter <= 'z'; letter++ {
		body += `, "` + string(letter) + `": 0`
	}
	allocated := memorytest.Allocated(func() { s.expect(http.StatusUnprocessableEntity, auth.Nurse, "POST /encounters", body+"}") })
	assert.Less(t, allocated, 40)
}
