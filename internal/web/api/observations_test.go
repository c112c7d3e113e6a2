package api_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/auth"
)

const pulse = `{"measure": "heart_rate", "value": 80}`

func TestAReadingKeepsWhatWasReportedBesideItsCanonicalValue(t *testing.T) {
	s := serve(t)
	stay := s.admit("SYNTHETIC-1")
	receipt := s.expect(http.StatusCreated, auth.Nurse, "POST "+stay+"/observations", observations(
		`{"measure": "temperature", "value": 100.4, "unit": "[degF]", "effective_at": "2024-03-04T09:00:00+01:00"}`,
		`{"measure": "acvpu", "value": "V", "effective_at": "2024-03-04T08:01:00Z"}`,
		`{"measure": "on_oxygen", "value": true, "effective_at": "2024-03-04T08:02:00Z"}`,
		`{"measure": "gcs_verbal", "value": "NT", "effective_at": "2024-03-04T08:03:00Z"}`,
		`{"measure": "systolic_bp", "value": "refused", "effective_at": "2024-03-04T08:04:00Z"}`,
		`{"measure": "heart_rate", "value": 720, "effective_at": "2024-03-04T08:05:00Z"}`,
	))
	assert.Equal(t, []string{"6", "1"}, []string{receipt.text("accepted"), receipt.text("implausible")})
	assert.Equal(t, []string{"38", "V", "true", "NT", "refused", "720"}, s.column(stay+"/observations", "value"))
	stored := s.list(stay + "/observations")
	for field, want := range map[string]string{"unit": "Cel", "reported_value": "100.4", "reported_unit": "[degF]", "effective_at": "2024-03-04T08:00:00Z"} {
		assert.Equal(t, want, stored[0].text(field), field)
	}
	assert.Equal(t, "implausible", stored[5].text("flag"))

	s.expect(http.StatusCreated, auth.Device, "POST "+stay+"/observations", observations(`{"measure": "spo2", "value": 97}`))
	assert.Equal(t, []string{"monitor"}, s.column(stay+"/observations?measure=spo2", "source"))
}

func TestAWeightWithNoUnitIsInKilogramsAndTheReceiptSaysSo(t *testing.T) {
	s := serve(t)
	stay := s.admit("SYNTHETIC-1")
	receipt := s.send(auth.Nurse, "POST "+stay+"/observations", observations(`{"measure": "weight", "value": 80}`))
	assert.Contains(t, receipt.Body.String(), `"assumed_unit":"kg"`)
	s.expect(http.StatusCreated, auth.Nurse, "POST /observations/"+s.column(stay+"/observations", "id")[0]+"/amend", `{"value": 82, "reason": "mistyped"}`)
	assert.Equal(t, []string{"82"}, s.column(stay+"/observations", "value"))
}

func TestBadReadingsAreRefusedByNameAndNothingIsStored(t *testing.T) {
	s := serve(t)
	stay := s.admit("SYNTHETIC-1")
	events := s.count("outbox")
	tomorrow := time.Now().Add(24 * time.Hour).Format(time.RFC3339)
	for bad, want := range map[string][]string{
		`{"measure": "mood", "value": 3}`:                                      {"observations[1].measure", "mood"},
		`{"measure": "lactate", "value": 3, "unit": "furlongs"}`:               {"observations[1].unit", "furlongs"},
		`{"measure": "lactate", "value": 3}`:                                   {"observations[1].unit"},
		`{"measure": "temperature", "value": 37}`:                              {"observations[1].unit"},
		`{"measure": "spo2", "value": "high"}`:                                 {"observations[1].value"},
		`{"measure": "spo2", "value": 1e400}`:                                  {"400"},
		`{"measure": "spo2", "value": "1e999999999"}`:                          {"observations[1].value"},
		`{"measure": "spo2", "value": null}`:                                   {"observations[1]", "value"},
		`{"measure": "spo2", "value": [97]}`:                                   {"observations[1].value"},
		`{"measure": "spo2"}`:                                                  {"observations[1]", "value"},
		`{"measure": "acvpu", "value": "Z"}`:                                   {"observations[1].value"},
		`{"measure": "spo2", "value": 97, "unit": "%\u0000"}`:                  {"observations[1].unit", "NUL"},
		`{"measure": "spo2", "value": 97, "efective_at": "x"}`:                 {"observations[1].efective_at"},
		`{"measure": "spo2", "value": 97, "effective_at": "noon"}`:             {"observations[1].effective_at"},
		`{"measure": "spo2", "value": 97, "effective_at": "` + tomorrow + `"}`: {"observations[1].effective_at", "future"},
		`{"measure": `: {"body"},
	} {
		response := s.send(auth.Nurse, "POST "+stay+"/observations", observations(pulse, bad))
		assert.Equal(t, 4, response.Code/100, bad)
		assert.Equal(t, "application/problem+json", response.Header().Get("Content-Type"), bad)
		for _, text := range want {
			assert.Contains(t, response.Body.String(), text, bad)
		}
	}
	s.expect(http.StatusUnprocessableEntity, auth.Nurse, "POST "+stay+"/observations", observations())
	s.expect(http.StatusNotFound, auth.Nurse, "POST /encounters/"+uuid.NewString()+"/observations", observations(pulse))
	s.expect(http.StatusUnprocessableEntity, auth.Nurse, "POST /encounters/12/observations", observations(pulse))
	assert.Zero(t, s.count("observations"))
	assert.Equal(t, events, s.count("outbox"))
}

func TestLimits(t *testing.T) {
	s := serve(t)
	route := "POST " + s.admit("SYNTHETIC-1") + "/observations"
	many := func(count int, apart time.Duration) string {
		each := make([]string, count)
		for i := range each {
			at := time.Date(2024, 3, 4, 0, 0, 0, 0, time.UTC).Add(time.Duration(i) * apart)
			each[i] = fmt.Sprintf(`{"measure": "heart_rate", "value": 60.%04d1, "effective_at": %q}`, i, at.Format(time.RFC3339))
		}
		return observations(each...)
	}
	for body, limit := range map[string]string{many(10_001, time.Second): "10000", many(501, 0): "500", observations(pulse) + strings.Repeat(" ", 8<<20): "8 MiB"} {
		assert.Contains(t, s.expect(http.StatusRequestEntityTooLarge, auth.Nurse, route, body).text("detail"), limit)
	}
	assert.Zero(t, s.count("observations"))
	assert.Equal(t, "10000", s.expect(http.StatusCreated, auth.Nurse, route, many(10_000, time.Second)).text("accepted"))
}

func TestAnIdempotencyKeyStoresOnceEvenWhenRequestsRace(t *testing.T) {
	s := serve(t)
	route := "POST " + s.admit("SYNTHETIC-1") + "/observations"
	answers := make([]string, 6)
	var racing sync.WaitGroup
	for i := range answers {
		racing.Go(func() {
			answers[i] = s.send(auth.Nurse, route, observations(pulse), "Idempotency-Key", "k").Body.String()
		})
	}
	racing.Wait()
	require.Len(t, slices.Compact(answers), 1)
	assert.Contains(t, answers[0], `"accepted":1`)

	other := observations(`{"measure": "heart_rate", "value": 81}`)
	assert.Contains(t, s.expect(http.StatusUnprocessableEntity, auth.Nurse, route, other, "Idempotency-Key", "k").text("detail"), "Idempotency-Key")
	s.expect(http.StatusUnprocessableEntity, auth.Nurse, "POST "+s.admit("SYNTHETIC-2")+"/observations", observations(pulse), "Idempotency-Key", "k")
	assert.Equal(t, 1, s.count("observations"))
	s.expect(http.StatusCreated, auth.Physician, route, other, "Idempotency-Key", "k")
	assert.Equal(t, 2, s.count("observations"), "each sender has keys of their own")
}

func TestCorrectionsKeepTheirHistory(t *testing.T) {
	s := serve(t)
	stay := s.admit("SYNTHETIC-1")
	s.expect(http.StatusCreated, auth.Nurse, "POST "+stay+"/observations", observations(pulse))
	original := "/observations/" + s.column(stay+"/observations", "id")[0]
	s.expect(http.StatusUnprocessableEntity, auth.Nurse, "POST "+original+"/amend", `{"value": 88, "reason": " "}`)
	s.expect(http.StatusUnprocessableEntity, auth.Nurse, "POST "+original+"/amend", `{"value": "fast", "reason": "mistyped"}`)
	assert.Equal(t, []string{"80"}, s.column(stay+"/observations", "value"))

	amended := s.expect(http.StatusCreated, auth.Nurse, "POST "+original+"/amend", `{"value": 88, "reason": "mistyped"}`)
	assert.Equal(t, []string{"88"}, s.column(stay+"/observations", "value"))
	s.expect(http.StatusConflict, auth.Nurse, "POST "+original+"/withdraw", `{"reason": "again"}`)
	s.expect(http.StatusOK, auth.Physician, "POST /observations/"+amended.text("id")+"/withdraw", `{"reason": "wrong patient"}`)
	assert.Empty(t, s.list(stay+"/observations"))
	assert.Equal(t, []string{"mistyped", "wrong patient"}, s.column(stay+"/observations?history=true", "end_reason"))
}

func TestBackfillsWaitWhileLiveScoringLags(t *testing.T) {
	s := serve(t)
	route := "POST " + s.admit("SYNTHETIC-1") + "/observations"
	s.expect(http.StatusCreated, auth.Nurse, route, observations(pulse))
	_, err := s.db.Exec(t.Context(), "UPDATE reading_sets SET recorded_at = recorded_at - interval '1 minute'")
	require.NoError(t, err)

	response := s.send(auth.Nurse, route, `{"backfill": true, "observations": [`+pulse+`]}`)
	assert.Equal(t, http.StatusTooManyRequests, response.Code)
	assert.NotEmpty(t, response.Header().Get("Retry-After"))
	s.expect(http.StatusCreated, auth.Nurse, route, observations(pulse))
}
