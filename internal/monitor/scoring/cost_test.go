package scoring_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/costtest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// rowsRead counts those that work fetches from any table. The hospital must have one connection.
func rowsRead(t *testing.T, hospital *scoringtest.Hospital, work func()) int {
	soFar := func() (rows int) {
		_, err := hospital.DB.Exec(t.Context(), "SELECT pg_stat_force_next_flush()")
		require.NoError(t, err)
		const query = "SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_user_tables"
		require.NoError(t, hospital.DB.QueryRow(t.Context(), query).Scan(&rows))
		return rows
	}
	before := soFar()
	work()
	return soFar() - before
}

// Each plan is made while the tables are empty, and kept, as on a hospital's first day.
func TestWorkForAReadingDoesNotGrowWithTheStayOrTheHospital(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	hospital.DB = costtest.Open(t, hospital.DB, 1)
	hospital.Restart()

	measure := func(minutes int) map[string]int {
		stay := hospital.Admit("4B")
		sets := []string{"0m " + charttest.Well}
		for minute := 1; minute < minutes; minute++ {
			sets = append(sets, fmt.Sprintf("%dm monitor heart_rate=%d spo2=97", minute, 70+minute%9))
		}
		last := stay.Record(strings.Join(sets, "; "))
		costs := map[string]int{}
		costs["a new set"] = rowsRead(t, hospital, func() { stay.Record(fmt.Sprintf("%dm %s", minutes, charttest.Well)) })
		costs["a late reading"] = rowsRead(t, hospital, func() { stay.Record(fmt.Sprintf("%dm temperature=37", minutes-3)) })
		costs["an amendment"] = rowsRead(t, hospital, func() {
			stay.Amend(last, "98")
			stay.Score()
		})
		costs["a page's vital signs"] = rowsRead(t, hospital, func() {
			query := pagingdb.VitalsForPageParams{EncounterID: stay.ID, Measures: []string{"heart_rate", "acvpu", "gcs_total"}, Since: clinical.Beginning}
			vitals, err := pagingdb.New(hospital.DB).VitalsForPage(t.Context(), query)
			require.NoError(t, err)
			require.Len(t, vitals, 2)
		})
		return costs
	}
	small := measure(60)

	others := map[uuid.UUID]scoring.Wake{}
	for range 100 {
		others[hospital.Admit("4B").ID] = scoring.Wake{Seq: math.MaxInt64, Cause: t.Context()}
	}
	for _, engine := range hospital.Engines() {
		_, err := engine.CatchUp(t.Context(), others, testenv.Timeout)
		require.NoError(t, err)
	}
	for work, rows := range measure(1200) {
		assert.Positive(t, rows, work)
		assert.LessOrEqual(t, rows, 2*small[work], work)
	}
}
