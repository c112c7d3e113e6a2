package board_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/web/board/boarddb"
)

func TestAChartReadsOneOfAMonitorsSetsForEachSlot(t *testing.T) {
	t.Parallel()
	h := scoringtest.Open(t)
	const slots = 10
	var setsRead []int
	for _, perSlot := range []int{6, 60} {
		stay := h.Admit("4B")
		var sets strings.Builder
		for set := range slots * perSlot {
			fmt.Fprintf(&sets, "%s monitor acvpu=A heart_rate=%d;", time.Duration(set)*time.Hour/time.Duration(perSlot), 60+set%perSlot)
		}
		stay.Store(sets.String() + "61s heart_rate=131; 62s heart_rate=132; 63s monitor systolic_bp=100; 64s monitor systolic_bp=101; 65s potassium=4")

		h.Do(func(tx *postgres.Tx) error {
			_, err := tx.Exec(t.Context(), "SET LOCAL enable_seqscan = off") // as on a table of any size
			require.NoError(t, err)
			before := setsReadSoFar(t, tx)
			rows, err := boarddb.New(tx).ChartReadings(t.Context(), boarddb.ChartReadingsParams{
				EncounterID: stay.ID, Measures: []string{"heart_rate", "systolic_bp"}, Plotted: []string{"heart_rate", "systolic_bp"},
				Since: h.Start,
				Slot:  pgtype.Interval{Microseconds: time.Hour.Microseconds(), Valid: true},
			})
			setsRead = append(setsRead, setsReadSoFar(t, tx)-before)
			want := []string{"131", "132", "101"}
			for range slots {
				want = append(want, fmt.Sprint(59+perSlot))
			}
			var got []string
			for _, row := range rows {
				got = append(got, chart.Value(row.Number, row.Code).String())
			}
			assert.Equal(t, want, got, "a nurse's every reading, and a monitor's last")
			return err
		})
	}
	assert.NotZero(t, setsRead[0])
	assert.LessOrEqual(t, setsRead[1], 2*setsRead[0])
}

func setsReadSoFar(t *testing.T, tx *postgres.Tx) (sets int) {
	const query = "SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables WHERE relname LIKE 'reading_sets_%'"
	require.NoError(t, tx.QueryRow(t.Context(), query).Scan(&sets))
	return sets
}
