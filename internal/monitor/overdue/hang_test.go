package overdue_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/monitor/overdue"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestASweepGoesOnPastAPatientWhoseAlertHangs(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	hospital.Start = postgres.Now().Add(-time.Minute)
	stuck := hospital.Admit("4B")
	other := hospital.Admit("5C")
	stuck.Record(charttest.Well)
	other.Record(charttest.Well)
	_, err := hospital.DB.Exec(t.Context(), fmt.Sprintf(`
		CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(600); RETURN NEW; END $$;
		CREATE TRIGGER hang BEFORE INSERT ON alerts FOR EACH ROW WHEN (NEW.subject_id = '%s') EXECUTE FUNCTION hang()`, stuck.ID))
	require.NoError(t, err)

	ctx, cancel := context.WithTimeout(t.Context(), testenv.Timeout)
	defer cancel()
	sweep := overdue.Sweep{DB: hospital.DB, Policy: hospital.Policy}
	assert.ErrorContains(t, sweep.Once(ctx, postgres.Now().Add(13*time.Hour)), stuck.ID.String())
	assert.Len(t, other.Alerts(clinical.RuleObservationsOverdue), 1)
}
