package inbox_test

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/discharge"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

func TestNobodyIsRemindedOfAVisitThatWasOverWhenItWasReported(t *testing.T) {
	h := open(t)
	h.tell("S1", "A01 -200h V1 OLD^^1", "A03 -150h V1 OLD^^1", "A01 -5h V2 4B^^1", "A03 0s V2 4B^^1")
	h.stay = h.Admit("spare")
	for _, id := range h.texts("SELECT id::text FROM encounters WHERE status = 'discharged'") {
		h.stay.ID = uuid.MustParse(id)
		h.stay.Score()
		h.Do(func(tx *postgres.Tx) error {
			return discharge.Service{Policy: h.Policy}.Prepare(t.Context(), tx, h.stay.ID)
		})
	}
	assert.Equal(t, []string{"V2"}, h.texts("SELECT e.visit FROM summary_reminders r JOIN encounters e ON e.id = r.encounter_id"))
}
