package scoring_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

const longStayHours = 24 * 20

// longStay has a set every two hours for 20 days, of which the first is as given. It returns that set's readings.
func longStay(hospital *scoringtest.Hospital, first string) (scoringtest.Stay, []intake.Outcome) {
	stay := hospital.Admit("4B")
	outcomes := stay.Store(charttest.Well + " " + first)
	var sets []string
	for hour := 2; hour < longStayHours; hour += 2 {
		sets = append(sets, fmt.Sprintf("%dh %s", hour, charttest.Well))
	}
	stay.Record(strings.Join(sets, "; "))
	return stay, outcomes
}

func idOf(outcomes []intake.Outcome, measure clinical.Measure) uuid.UUID {
	return outcomes[slices.IndexFunc(outcomes, func(o intake.Outcome) bool { return o.Reading.Measure == measure })].Reading.ID
}

// catchUpOnly does what the consumer groups do, and none of what they put off.
func catchUpOnly(t *testing.T, engines []*scoring.Engine, stays ...scoringtest.Stay) {
	wakes := map[uuid.UUID]scoring.Wake{}
	for _, stay := range stays {
		wakes[stay.ID] = scoring.Wake{Seq: math.MaxInt64, Cause: t.Context()}
	}
	for _, engine := range engines {
		_, err := engine.CatchUp(t.Context(), wakes, testenv.Timeout)
		require.NoError(t, err)
	}
}

const countBehind = "SELECT count(*) FROM scorer_cursors c JOIN encounters e ON e.id = c.encounter_id WHERE e.id = $1 AND c.applied_seq < e.seq"

func TestAnOldAmendmentRescoresOnlyWhatItCanReach(t *testing.T) {
	scoring.ShortenStretches(t, 10)
	hospital := scoringtest.Open(t)
	stay, first := longStay(hospital, "heart_rate=150")
	require.Equal(t, triage.Resolved, stay.Alerts("heart_rate_high")[0].Status)
	written := hospital.Count("SELECT max(xmin::text::bigint) FROM scores WHERE encounter_id = $1", stay.ID)

	stay.Amend(idOf(first, clinical.HeartRate), "75")
	stay.Store(fmt.Sprintf("%dh %s", longStayHours, charttest.Well))
	stay.Score()

	requireOfflineScores(t, hospital, stay)
	assert.Equal(t, triage.Retracted, stay.Alerts("heart_rate_high")[0].Status)
	rewritten := hospital.Count(fmt.Sprintf("SELECT count(*) FROM scores WHERE encounter_id = $1 AND name = 'news2' AND xmin::text::bigint > %d", written), stay.ID)
	assert.Less(t, rewritten, longStayHours/2/5, "most of the stay is left alone")
	assert.Zero(t, hospital.Count(countBehind, stay.ID))
	assert.Zero(t, hospital.Count("SELECT count(rescoring_lease) FROM scorer_cursors WHERE encounter_id = $1", stay.ID))
}

func TestRescoringWaitsBehindLiveWorkAndOutlivesItsProcess(t *testing.T) {
	scoring.ShortenStretches(t, 10)
	hospital := scoringtest.Open(t)
	long, first := longStay(hospital, "")
	other := hospital.Admit("4B")
	doomed := hospital.Engines()

	long.Amend(idOf(first, clinical.RespiratoryRate), "18")
	other.Store(charttest.Well + " heart_rate=150")
	catchUpOnly(t, doomed, long, other)
	assert.Equal(t, 1, other.PageRequests())
	assert.Positive(t, hospital.Count(countBehind, long.ID), "the long stay says that it is behind")

	// This event is passed over, and nothing will send it again.
	long.Store(fmt.Sprintf("%dh %s heart_rate=150", longStayHours, charttest.Well))
	catchUpOnly(t, doomed, long)
	for _, engine := range hospital.Engines() {
		require.NoError(t, engine.Rescore(t.Context(), postgres.Now().Add(time.Minute)))
	}

	assert.Zero(t, hospital.Count(countBehind, long.ID))
	assert.Equal(t, 1, long.PageRequests())
	requireOfflineScores(t, hospital, long)
}

func TestALateResultIsJudgedByWhatFollowedItHoweverMuchLater(t *testing.T) {
	scoring.ShortenStretches(t, 10)
	hospital := scoringtest.Open(t)
	overtaken, _ := longStay(hospital, "")
	overtaken.Record("400h potassium=4")
	standing, _ := longStay(hospital, "")

	overtaken.Record("1h potassium=7")
	standing.Record("1h potassium=7")

	assert.Zero(t, overtaken.PageRequests())
	assert.Contains(t, overtaken.Alerts("potassium_high")[0].Explanation.Summary, "A newer result exists")
	assert.Equal(t, 1, standing.PageRequests())
}

func TestAStayWhoseCursorsAFailoverLostIsStillScored(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	stay := hospital.Admit("4B")
	stay.Score()
	_, err := hospital.DB.Exec(t.Context(), "DELETE FROM scorer_cursors")
	require.NoError(t, err)
	stay.Record(charttest.Well + " heart_rate=150")
	assert.Equal(t, 1, stay.PageRequests())
}

// tell charts an unruly stay, and then its late readings and corrections. It gives what became of the alerts.
func tell(t *testing.T, seed uint64) []string {
	hospital := scoringtest.Open(t)
	random := rand.New(rand.NewPCG(seed, 3))
	stay := hospital.Admit("4B")
	var onTime, late []clinical.RawReading
	for _, raw := range charttest.Random(random, 70) {
		if random.IntN(100) == 0 {
			late = append(late, raw)
		} else {
			onTime = append(onTime, raw)
		}
	}
	var charted []intake.Outcome
	for _, raw := range splitByTime(onTime) {
		charted = append(charted, stay.Submit(intake.Submission{Readings: raw})...)
		stay.Score()
	}
	for _, raw := range late {
		stay.Submit(intake.Submission{Readings: []clinical.RawReading{raw}})
		stay.Score()
	}
	for _, pick := range random.Perm(len(charted))[:5] {
		stay.Withdraw(charted[pick].Reading.ID)
		stay.Score()
	}
	requireOfflineScores(t, hospital, stay)

	rows, err := hospital.DB.Query(t.Context(), "SELECT concat_ws(' ', rule, onset_at, severity, status, historical, pages) FROM alerts WHERE raiser <> 'intake' ORDER BY 1")
	require.NoError(t, err)
	alerts, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(t, err)
	return append(alerts, fmt.Sprint(stay.PageRequests(), " page requests"))
}

func splitByTime(readings []clinical.RawReading) (sets [][]clinical.RawReading) {
	for i, raw := range readings {
		if i == 0 || !raw.At.Equal(readings[i-1].At) {
			sets = append(sets, nil)
		}
		sets[len(sets)-1] = append(sets[len(sets)-1], raw)
	}
	return sets
}

func TestRescoringInStretchesGivesTheSameScoresAndAlertsAsAllAtOnce(t *testing.T) {
	for seed := range testenv.Volume(1, 3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			whole := tell(t, seed)
			scoring.ShortenStretches(t, 4)
			assert.Equal(t, whole, tell(t, seed))
		})
	}
}
