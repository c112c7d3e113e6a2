package board_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/ops/canary"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/board"
)

func TestMain(m *testing.M) {
	if url := os.Getenv(benchDatabase); url != "" {
		serveForBenchmark(url)
		return
	}
	testenv.Main(m)
}

const collapsed = charttest.Well + " respiratory_rate=28 spo2=89 heart_rate=134"

// open returns a hospital, and a way to read its board with the number of times that took a connection.
func open(t testing.TB) (*scoringtest.Hospital, func() (page string, queries int64)) {
	h := scoringtest.Open(t)
	h.Start = postgres.Now().Add(-15 * time.Minute)
	router := web.NewRouter(h.DB, "test")
	router.Session = func(*http.Request) (auth.Principal, error) { return scoringtest.Physician, nil }
	// Its own pool, which nothing in the background uses.
	pool := testenv.Open(t, h.DB.Config().ConnString())
	(&board.Board{Router: router, DB: pool, Watch: pool, Policy: h.Policy}).Register()
	return h, func() (string, int64) {
		answer := httptest.NewRecorder()
		before := pool.Stat().AcquireCount()
		router.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", http.NoBody))
		require.Equal(t, http.StatusOK, answer.Code, answer.Body.String())
		return answer.Body.String(), pool.Stat().AcquireCount() - before
	}
}

func TestTheSickestComeFirstAndDoubtNeverLooksWell(t *testing.T) {
	t.Parallel()
	h, read := open(t)
	for _, chart := range []string{charttest.Well, "heart_rate=70", charttest.Well + " potassium=7.5", collapsed} {
		h.Admit("4B").Record(chart)
	}
	h.Start = postgres.Now().Add(-13 * time.Hour)
	h.Admit("4B").Record(charttest.Well)
	page, _ := read()
	var rows []string
	for _, row := range strings.Split(page, `<tr class="`)[1:] {
		tags := regexp.MustCompile(`Incomplete|Stale|Overdue|Potassium`).FindAllString(row, -1)
		rows = append(rows, fmt.Sprint(strings.Split(row, `"`)[0], tags))
	}
	assert.Equal(t, []string{"high[]", "low[Potassium]", "unscored[Incomplete]", "unscored[Stale Overdue]", "low[]"}, rows)
	assert.NotContains(t, page, "running late")
	assert.Equal(t, 5, h.Count("SELECT count(*) FROM audit_entries WHERE action = 'board.read' AND encounter_id <> $1", uuid.Nil))

	require.NoError(t, alerts.TellOperator(t.Context(), h.DB, h.Policy, clinical.Finding{Rule: canary.RuleLate, Severity: clinical.Critical}))
	page, _ = read()
	assert.Contains(t, page, "running late")
}

func TestTheNumberOfQueriesIsFixed(t *testing.T) {
	t.Parallel()
	h, read := open(t)
	var counts []int64
	for _, more := range []int{1, 10} {
		for range more {
			h.Admit("4B").Record(collapsed)
		}
		_, queries := read()
		counts = append(counts, queries)
	}
	assert.Equal(t, counts[0], counts[1])
}
