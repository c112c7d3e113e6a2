package scoring_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
)

const (
	wellInfant = "heart_rate=140 respiratory_rate=42 systolic_bp=80 spo2=98 temperature=37 acvpu=A on_oxygen=false"
	paging     = "SELECT count(*) FROM alerts WHERE subject_id = $1 AND pages"
)

func TestACorrectedBirthDateRetractsTheAlertsOfTheWrongAge(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	stay := hospital.Admit("4B")
	stay.Record(wellInfant + " potassium=7.1")
	hospital.Do(func(tx *postgres.Tx) error {
		_, err := hospital.Intake.UpdatePatient(t.Context(), tx, scoringtest.Physician, stay.Patient().ID, "", new(hospital.Start.AddDate(0, -1, 0)))
		return err
	})
	stay.Score()
	assert.Equal(t, []triage.Status{triage.Retracted}, statuses(stay.Alerts(clinical.RuleNEWS2)))
	assert.Equal(t, []triage.Status{triage.Open}, statuses(stay.Alerts(highPotassium)))
	assert.Equal(t, 1, hospital.Count(paging, stay.ID))
	assert.Equal(t, 1, stay.PageRequests())
}

// Birth dates that the scorers never hear of leave a stay as the first release did: with an adult's alerts, and no PEWS.
func TestTheUpgradeJudgesChildrenInHospitalAfresh(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	well := hospital.Admit("4B")
	sick := hospital.Admit("4B")
	well.Record(wellInfant)
	sick.Record("heart_rate=55")
	require.Positive(t, hospital.Count(paging, well.ID))
	require.Zero(t, sick.PageRequests())

	migration, err := os.ReadFile("../../platform/postgres/migrations/00037_rescore.sql")
	require.NoError(t, err)
	_, err = hospital.DB.Exec(t.Context(), "UPDATE patients SET birth_date = (SELECT min(admitted_at) FROM encounters) - interval '1 month';"+string(migration))
	require.NoError(t, err)
	hospital.Restart()
	hospital.Recheck(time.Second)

	assert.Zero(t, hospital.Count(paging, well.ID))
	assert.Equal(t, 1, sick.PageRequests())
	assert.Len(t, sick.History(clinical.PEWS), 1)
}
