package scenarios_test

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
)

// checkImport shows that files load as history, that every score read from the API is what `vigil score` prints, and that a second import adds nothing.
func checkImport(t *testing.T, paths []string) {
	ward := wardtest.Start(t)
	files := append([]string{"--profile", "physionet2019"}, paths...)
	assert.Contains(t, ward.Run(append([]string{"import"}, files...)...), fmt.Sprintf("for %[1]d patients (%[1]d new stays)", len(paths)))

	rows, err := csv.NewReader(strings.NewReader(ward.Run(append([]string{"score"}, files...)...))).ReadAll()
	require.NoError(t, err)
	require.Equal(t, []string{"patient", "time", "news2", "qsofa", "gcs", "sofa"}, rows[0][:6])
	offline := map[string][]string{}
	for _, row := range rows[1:] {
		for _, name := range rules.ScoreNames() {
			if total := row[slices.Index(rows[0], string(name))]; total != "" {
				offline[row[0]] = append(offline[row[0]], fmt.Sprint(row[1], " ", name, " ", total))
			}
		}
	}
	stays := wardtest.All[api.Encounter](ward, "/encounters")
	require.Len(t, stays, len(paths))
	require.Len(t, offline, len(paths))
	for _, stay := range stays {
		bed := ward.Bed(stay)
		assert.Zero(t, bed.PageRequests())
		var live []string
		for _, name := range rules.ScoreNames() {
			for _, score := range wardtest.All[clinical.Score](ward, bed.Path+"/scores/"+string(name)) {
				live = append(live, score.At.Format(time.RFC3339)+" "+string(name)+" "+strconv.Itoa(*score.Total))
			}
		}
		require.ElementsMatch(t, offline[stay.Patient.MRN], live, stay.Patient.MRN)
	}
	assert.Positive(t, ward.Count("SELECT count(*) FROM alerts WHERE status = 'historical' AND severity = 'critical'"))

	const changes = "SELECT sum(seq) FROM encounters WHERE backfill"
	before := ward.Count(changes)
	assert.Contains(t, ward.Run(append([]string{"import"}, files...)...), "Imported 0 readings")
	assert.Equal(t, before, ward.Count(changes))
}

func TestImportedHistoryIsScoredAndPagesNoOne(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "SYNTHETIC-1.psv")
	require.NoError(t, os.WriteFile(path, []byte(`HR|O2Sat|Temp|SBP|Resp|Platelets|ICULOS
80|98|36.9|120|16|NaN|1
NaN|NaN|NaN|NaN|NaN|90|2
140|88|39.5|85|30|NaN|3
`), 0o600))
	checkImport(t, []string{path})
}

func TestRealStaysScoreTheSameLiveAndOffline(t *testing.T) {
	t.Parallel()
	checkImport(t, testenv.RealStays(t))
}
