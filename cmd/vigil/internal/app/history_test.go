package app_test

import (
	_ "embed"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/cmd/vigil/internal/app"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

//go:embed testdata/history.sql
var historySQL string

// history is Vigil's api role, serving a synthetic hospital that has been open for some hours.
type history struct {
	vigil  *app.App
	server *httptest.Server
	token  string
	// names fills in the braces of a request.
	names *strings.Replacer
}

func openHistory(t testing.TB, hours int) *history {
	hospital := scoringtest.Open(t)
	now := postgres.Now()
	hospital.Start = now.Add(-time.Duration(hours) * time.Hour)
	long := hospital.Admit("ICU")
	reading := chartLongStay(long, now, hours)
	fill := fmt.Sprintf("SET vigil.hours = %d; SET vigil.long_stay = '%s';", hours, long.ID) + historySQL
	for _, statements := range []string{fill, "VACUUM ANALYZE"} {
		_, err := hospital.DB.Exec(t.Context(), statements)
		require.NoError(t, err)
	}

	var stay, patient, trouble string
	row := hospital.DB.QueryRow(t.Context(), `
		SELECT e.id, e.patient_id, p.id FROM encounters e JOIN episodes p ON p.encounter_id = e.id WHERE e.visit = 'VISIT-50'`)
	require.NoError(t, row.Scan(&stay, &patient, &trouble))
	names := strings.NewReplacer(
		"{long}", long.ID.String(), "{long_patient}", long.Patient().ID.String(), "{reading}", reading.String(),
		"{stay}", stay, "{patient}", patient, "{trouble}", trouble, "{three_days_ago}", now.Add(-72*time.Hour).Format(time.RFC3339),
	)

	var settings app.Settings
	flags := []string{"--roles=api", "--postgres=" + hospital.DB.Config().ConnString(), "--page-secret=secret", "--s3=" + testenv.S3(t)}
	_, err := kong.Must(&settings).Parse(flags)
	require.NoError(t, err)
	vigil, err := app.New(settings, "test")
	require.NoError(t, err)
	t.Cleanup(vigil.Close)
	server := httptest.NewServer(vigil.Router)
	t.Cleanup(server.Close)
	hospital.DB.Reset() // a connection reports what it has read as it closes, and would otherwise do so at any time
	return &history{vigil: vigil, server: server, token: tokenFor(t, vigil, auth.Admin), names: names}
}

// chartLongStay records and scores vital signs every other hour, and lactates on the last day. It returns the last reading's id.
func chartLongStay(stay scoringtest.Stay, now time.Time, hours int) (last uuid.UUID) {
	const batch = 500
	var readings []clinical.RawReading
	for ago := hours; ago > 0; ago -= 2 {
		random := rand.New(rand.NewPCG(1, uint64(ago)))
		add := func(measure, unit string, least, spread int) {
			value := strconv.Itoa(least + random.IntN(spread))
			readings = append(readings, clinical.RawReading{Measure: measure, Value: value, Unit: unit, At: now.Add(-time.Duration(ago) * time.Hour)})
		}
		add("heart_rate", "/min", 60, 30)
		add("spo2", "%", 96, 4)
		add("systolic_bp", "mmHg", 115, 30)
		add("diastolic_bp", "mmHg", 65, 20)
		if ago <= 24 {
			add("lactate", "mmol/L", 1, 1)
		}
		if len(readings) >= batch || ago <= 2 {
			outcomes := stay.Submit(intake.Submission{Readings: readings, Backfill: true})
			stay.Score()
			last = outcomes[len(outcomes)-1].Reading.ID
			readings = nil
		}
	}
	return last
}

// get makes a request that must succeed, and returns the length of the answer.
func (h *history) get(t testing.TB, address string) int {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, h.server.URL+h.names.Replace(address), nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", h.token)
	response, err := h.server.Client().Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s: %.300s", address, body)
	return len(body)
}

// rowsRead counts the rows and index entries that Postgres has read so far.
func (h *history) rowsRead(t testing.TB) (rows int) {
	for _, pool := range h.vigil.Pools() {
		for _, conn := range pool.AcquireAllIdle(t.Context()) {
			_, err := conn.Exec(t.Context(), "SELECT pg_stat_force_next_flush()")
			conn.Release()
			require.NoError(t, err)
		}
	}
	const query = "SELECT sum(pg_stat_get_tuples_returned(oid))::bigint FROM pg_class WHERE relnamespace = 'public'::regnamespace"
	require.NoError(t, h.vigil.Router.DB.QueryRow(t.Context(), query).Scan(&rows))
	return rows
}
