package inbox_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnImportedStayThatWasInLiveUseStillPagesAfterTheUpgrade(t *testing.T) {
	h := open(t)
	h.admit("S2", true)
	h.admit("S1", true)
	migration, err := os.ReadFile("../../platform/postgres/migrations/00031_held_results.sql")
	require.NoError(t, err)
	_, err = h.DB.Exec(t.Context(), `DROP TABLE held_results CASCADE; ALTER TABLE encounters DROP COLUMN unscored_alert;
		UPDATE encounters SET last_heard_at = now() WHERE patient_id = (SELECT id FROM patients WHERE mrn = 'S1');`+string(migration)+
		"ALTER TABLE held_results ADD COLUMN dismissed boolean NOT NULL DEFAULT false")
	require.NoError(t, err)
	h.DB.Reset() // its statements were prepared against the dropped table
	assert.Equal(t, []string{"S2"}, h.texts("SELECT p.mrn FROM encounters e JOIN patients p ON p.id = e.patient_id WHERE e.backfill"))
	h.result("L1", obx("2823-3^^LN", "7.2", "mmol/L", "", "F"))
	assert.Equal(t, []string{ward}, h.calls())
}
