package scoring_test

import (
	"context"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

const (
	countParked = "SELECT count(*) FROM parked_changes WHERE encounter_id = $1"
	countCases  = "SELECT count(*) FROM cases WHERE encounter_id = $1"
	// poorly is a NEWS2 of 5, with nothing that another scorer would page for.
	poorly = " respiratory_rate=22 heart_rate=115 spo2=95"
)

// process is a set of scorers that is given turns by the test, on a clock that never makes it wait.
type process struct {
	t       *testing.T
	engines []*scoring.Engine
	clock   time.Time
}

func (p *process) score(stays ...scoringtest.Stay) {
	wakes := map[uuid.UUID]scoring.Wake{}
	for _, stay := range stays {
		wakes[stay.ID] = scoring.Wake{Seq: math.MaxInt64, Cause: p.t.Context()}
	}
	for _, engine := range p.engines {
		_, err := engine.Score(p.t.Context(), wakes)
		require.NoError(p.t, err)
	}
}

// settle does what Run would. The failures that it meets are those that the test has set up.
func (p *process) settle() {
	now := func() time.Time {
		p.clock = p.clock.Add(time.Second)
		return p.clock
	}
	for _, engine := range p.engines {
		_ = engine.Rescore(p.t.Context(), postgres.Now())
		_ = engine.WorkOnSuspects(p.t.Context(), now)
	}
}

func (p *process) retryParked() {
	for _, engine := range p.engines {
		require.NoError(p.t, engine.RetryParked(p.t.Context(), postgres.Now().Add(time.Minute)))
	}
}

func exec(t *testing.T, hospital *scoringtest.Hospital, format string, args ...any) {
	_, err := hospital.DB.Exec(t.Context(), fmt.Sprintf(format, args...))
	require.NoError(t, err)
}

// breakScores runs a statement before each of a stay's NEWS2 scores with a total is stored.
func breakScores(t *testing.T, hospital *scoringtest.Hospital, stay scoringtest.Stay, total int, statement string) (mend func()) {
	exec(t, hospital, `
		CREATE FUNCTION broken() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN %s; RETURN NEW; END $$;
		CREATE TRIGGER broken BEFORE INSERT ON scores FOR EACH ROW WHEN (NEW.encounter_id = '%s' AND NEW.name = 'news2' AND NEW.total = %d)
		EXECUTE FUNCTION broken()`, statement, stay.ID, total)
	return func() { exec(t, hospital, "DROP FUNCTION broken CASCADE") }
}

func TestAReadingThatFailsIsParkedWhateverItsErrorLooksLike(t *testing.T) {
	t.Parallel()
	for name, statement := range map[string]string{
		"an error":          "RAISE 'broken'",
		"a timeout":         "RAISE query_canceled",
		"a lack of memory":  "RAISE out_of_memory",
		"a lost connection": "PERFORM pg_terminate_backend(pg_backend_pid())",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hospital := scoringtest.Open(t)
			stay := hospital.Admit("4B")
			other := hospital.Admit("4B")
			mend := breakScores(t, hospital, stay, 1, statement)
			stay.Store(charttest.Well)
			stay.Store("1h " + charttest.Well + " heart_rate=95")
			stay.Store("2h " + charttest.Well + poorly)
			other.Store(charttest.Well + poorly)
			first := &process{t: t, engines: hospital.Engines()}

			first.score(stay, other)
			assert.Equal(t, 1, other.PageRequests())
			first.settle()
			assert.Equal(t, 1, stay.PageRequests(), "the newer set pages")
			assert.Len(t, stay.History(clinical.NEWS2), 2)
			assert.Equal(t, 1, hospital.Count(countCases, stay.ID))
			assert.Empty(t, stay.Alerts(clinical.RuleScoringFailed), "nothing in that set is worrying")

			mend()
			second := &process{t: t, engines: hospital.Engines()}
			second.retryParked()
			assert.Zero(t, hospital.Count(countParked, stay.ID))
			assert.Equal(t, 1, stay.PageRequests())
			requireOfflineScores(t, hospital, stay)
		})
	}
}

func TestASetThatCannotBeReadIsLeftOutOfWhatFollowsAndTheWardIsTold(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	stay := hospital.Admit("4B")
	stay.Record(charttest.Well)
	stay.Store("10m respiratory_rate=22")
	damage := "UPDATE reading_sets SET canonical = '%s' WHERE encounter_id = '%s' AND measures = 'respiratory_rate'"
	exec(t, hospital, damage, "2x", stay.ID)
	stay.Store("20m heart_rate=95")
	first := &process{t: t, engines: hospital.Engines()}
	first.score(stay)
	first.settle()
	assert.Equal(t, 1, *stay.History(clinical.NEWS2)[1].Total)
	assert.Equal(t, 1, stay.PageRequests())
	assert.Equal(t, triage.Open, stay.Alerts(clinical.RuleScoringFailed)[0].Status)

	exec(t, hospital, damage, "22", stay.ID)
	second := &process{t: t, engines: hospital.Engines()}
	second.retryParked()
	assert.Equal(t, triage.Resolved, stay.Alerts(clinical.RuleScoringFailed)[0].Status)

	// The first process has the stay cached without that set.
	stay.Store("30m heart_rate=96")
	first.score(stay)
	first.settle()
	requireOfflineScores(t, hospital, stay)
}

func TestADangerousSetThatCannotBeScoredPagesAndIsScoredOnceMended(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	stay := hospital.Admit("4B")
	mend := breakScores(t, hospital, stay, 5, "RAISE 'broken'")
	stay.Store(charttest.Well + poorly)
	scorers := &process{t: t, engines: hospital.Engines()}
	scorers.score(stay)
	scorers.settle()
	assert.Equal(t, 1, stay.PageRequests())

	mend()
	scorers.retryParked()
	assert.True(t, stay.Alerts("news2")[0].Pages)
}

func TestTheOperatorIsPagedIfAPatientsAlertsCannotBeStored(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	stay := hospital.Admit("4B")
	exec(t, hospital, "ALTER TABLE alerts ADD CONSTRAINT broken CHECK (subject_id <> '%s')", stay.ID)
	stay.Store(charttest.Well + poorly)
	scorers := &process{t: t, engines: hospital.Engines()}
	scorers.score(stay)
	scorers.settle()
	assert.Equal(t, 1, hospital.PageRequests(alerts.SubjectFor(alerts.RuleWardNotTold, "score a reading"+stay.ID.String())))
}

func TestARescoringThatFailsLetsNewerReadingsGoOn(t *testing.T) {
	scoring.ShortenStretches(t, 10)
	hospital := scoringtest.Open(t)
	stay, first := longStay(hospital, "")
	mend := breakScores(t, hospital, stay, 1, "RAISE 'broken'")
	stay.Amend(idOf(first, clinical.HeartRate), "95")
	stay.Store(fmt.Sprintf("%dh %s%s", longStayHours, charttest.Well, poorly))
	scorers := &process{t: t, engines: hospital.Engines()}

	scorers.score(stay)
	scorers.settle()
	assert.Equal(t, 1, stay.PageRequests())
	assert.Equal(t, 1, hospital.Count(countParked, stay.ID))

	mend()
	scorers.retryParked()
	requireOfflineScores(t, hospital, stay)
	assert.Equal(t, 1, stay.PageRequests())
}

func TestTheSweepFindsAnOldStayWhoseEventWasLost(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	stay := hospital.Admit("4B")
	stay.Store(charttest.Well)
	stay.Readmit()
	sweep := &scoring.Sweep{DB: hospital.DB, Policy: hospital.Policy, Engines: hospital.Engines()}
	for _, engine := range sweep.Engines {
		testenv.Background(t, engine.Run)
	}
	nextYear := postgres.Now().AddDate(1, 0, 0)
	testenv.Eventually(t, func() error {
		require.NoError(t, sweep.Once(t.Context(), nextYear))
		return testenv.Unless(len(stay.History(clinical.NEWS2)) == 1, "the stay is not scored")
	})
}

func TestTheOperatorHearsOfAStayThatStandsStill(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	stay := hospital.Admit("4B")
	stay.Store(charttest.Well)
	sweep := &scoring.Sweep{DB: hospital.DB, Policy: hospital.Policy, Engines: hospital.Engines()}
	openAfter := func(ctx context.Context, wait time.Duration) (open int) {
		require.NoError(t, sweep.Once(ctx, postgres.Now().Add(wait)))
		require.NoError(t, hospital.DB.QueryRow(ctx, "SELECT count(*) FROM alerts WHERE rule = $1 AND ended_at IS NULL", scoring.RuleStuck).Scan(&open))
		return open
	}
	assert.Zero(t, openAfter(t.Context(), 0))
	assert.Zero(t, openAfter(t.Context(), 10*time.Second))
	assert.Equal(t, 1, openAfter(t.Context(), 2*time.Minute))
	stay.Score()
	assert.Zero(t, openAfter(t.Context(), 3*time.Minute))
}
