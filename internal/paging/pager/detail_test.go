package pager

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
)

func TestWhatEachDetailSays(t *testing.T) {
	stay := uuid.New()
	total := 11
	page := Page{
		Kind: escalation.Alarm, EncounterID: &stay, Severity: clinical.Critical, Ward: "4B", Bed: "12", Reason: triage.BecauseCareResumed,
		MRN: "SYNTHETIC-1", PatientName: "Synthetic Patient", Summary: "Potassium is high", Response: "Take an ECG", Callback: "ext 4410", Link: "/answer/1",
		Score: &Score{Name: clinical.NEWS2, Point: Point{Total: &total}}, Vitals: []Vital{{Measure: clinical.HeartRate, Display: "140 /min"}},
	}
	page.Text = page.text()
	place := []string{"CRITICAL 4B bed 12", "ext 4410", "/answer/1"}
	condition := []string{"Potassium", "ECG", "NEWS2", "140 /min", "Comfort care", "Treatment limits", stay.String()}
	identity := []string{"SYNTHETIC-1", "Synthetic Patient"}
	for detail, levels := range map[Detail]int{"": 1, DetailPlace: 1, DetailClinical: 2, DetailFull: 3} {
		told, err := json.Marshal(page.within(detail))
		require.NoError(t, err)
		for level, facts := range [][]string{place, condition, identity} {
			for _, fact := range facts {
				assert.Equal(t, level < levels, strings.Contains(string(told), fact), "%s at %q", fact, detail)
			}
		}
	}

	stray := Page{Kind: escalation.Alarm, audience: triage.ForStrayResult, Summary: "Potassium is high for the unknown record SYNTHETIC-2"}
	assert.NotContains(t, stray.within(DetailClinical).Text, "SYNTHETIC-2")
}
