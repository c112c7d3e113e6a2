package scenarios_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
)

func TestACollapseIsPagedWithOnlyPostgres(t *testing.T) {
	t.Parallel()
	links := make([]*testenv.Link, 3)
	ward := wardtest.Start(t, wardtest.Through("KAFKA", &links[0]), wardtest.Through("TEMPORAL", &links[1]), wardtest.Through("AMQP", &links[2]),
		wardtest.With(wardtest.Settings{"ROLES": "api"}))
	for _, link := range links {
		link.Cut()
	}
	ward.Serve(wardtest.Settings{"ROLES": "pager"})
	bed := ward.Admit("4B-12")
	home := ward.Admit("4B-13")
	home.Discharge()

	bed.Record(wardtest.FullSet(wardtest.Systolic(70), wardtest.Pulse(140))...)
	home.RecordAt(home.AdmittedAt, wardtest.Reading(clinical.Potassium, 7.2))

	ward.Pager("nurse in charge").Expect(bed)
	ward.Pager("duty doctor").Expect(home)
	assert.Equal(t, 6, *bed.Scores().ByName[clinical.NEWS2].Total)
	assert.Positive(t, ward.Count("SELECT count(*) FROM outbox"), "nothing has reached Kafka")
}

// breakScores runs a statement before each NEWS2 of a bed, with the total, is stored.
func breakScores(ward *wardtest.Ward, bed *wardtest.Bed, total int, statement string) {
	_, err := ward.DB.Exec(ward.T.Context(), fmt.Sprintf(`
		CREATE FUNCTION broken() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN %s; RETURN NEW; END $$;
		CREATE TRIGGER broken BEFORE INSERT ON scores FOR EACH ROW WHEN (NEW.encounter_id = '%s' AND NEW.name = 'news2' AND NEW.total = %d)
		EXECUTE FUNCTION broken()`, statement, bed.ID, total))
	require.NoError(ward.T, err)
}

func TestAReadingThatHangsItsScorerHoldsUpNobody(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t, wardtest.With(wardtest.Settings{"KAFKA_PARTITIONS": "1", "RETRY_SCHEDULE": "1h"}))
	stuck := ward.Admit("4B-1")
	other := ward.Admit("4B-2")
	breakScores(ward, stuck, 1, "PERFORM pg_sleep(600)")
	// Only NEWS2 finds anything in this set.
	poorly := wardtest.FullSet(wardtest.RespRate(22), wardtest.Pulse(115), wardtest.SpO2(95))

	stuck.Record(wardtest.FullSet(wardtest.Pulse(95))...)
	other.Record(poorly...)
	stuck.Record(poorly...)

	ward.Pager("nurse in charge").Expect(other)
	ward.Pager("nurse in charge").Expect(stuck)
	parked := awaitCases(ward, "group=news2-scoring", 1)[0]
	assert.Equal(t, &stuck.ID, parked.EncounterID)
	assert.True(t, wardtest.Get[api.Encounter](ward, stuck.Path).ScoringBehind)

	ward.Run("dead-letters", "discard", parked.ID.String(), "--reason", "it cannot be scored")
	assert.Equal(t, 5, *stuck.Scores().ByName[clinical.NEWS2].Total)
}

func TestLongACallThatHangsHoldsUpNoOtherAndPagesTheOperator(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	var temporal *testenv.Link
	ward := wardtest.Start(t, wardtest.Through("TEMPORAL", &temporal), wardtest.Policy("paging: {backstop_after: 1s}"))
	temporal.Cut()
	stuck := ward.Admit("4B-1")
	other := ward.Admit("4B-2")
	_, err := ward.DB.Exec(t.Context(), fmt.Sprintf(`
		CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(600); RETURN NEW; END $$;
		CREATE TRIGGER hang BEFORE INSERT ON pages FOR EACH ROW WHEN (NEW.encounter_id = '%s') EXECUTE FUNCTION hang()`, stuck.ID))
	require.NoError(t, err)

	stuck.Record(wardtest.Pulse(140))
	testenv.Eventually(t, func() error {
		hanging := ward.Count("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'")
		return testenv.Unless(hanging > 0, "no call is being made")
	})
	other.Record(wardtest.Pulse(140))
	ward.Pager("nurse in charge").Expect(other)
	expectOperatorPage(ward, alerts.RuleWardNotTold)

	_, err = ward.DB.Exec(t.Context(), "DROP FUNCTION hang CASCADE")
	require.NoError(t, err)
	ward.Pager("nurse in charge").Expect(stuck)
	awaitOperatorAlert(ward, alerts.RuleWardNotTold, "resolved")
}
