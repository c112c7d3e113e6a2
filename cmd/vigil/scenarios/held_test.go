package scenarios_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
)

func TestAnUnreadableResultReachesTheWardAndTheOperator(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t, wardtest.With(wardtest.Settings{"HELD_RESULTS_AFTER": "2s"}))
	bed := ward.Admit("4B-12")
	patient, now := "Patient/"+bed.Patient.ID.String(), time.Now()
	unmapped := fhirReading(patient, "final", "33959-8", 5.2, "ng/mL", now, `"interpretation": [{"coding": [{"code": "HH"}]}],`)
	malformed := strings.Replace(fhirReading(patient, "final", "2823-3", 99, "mmol/L", now), ": 99", `: "haemolysed"`, 1)
	stored := fhirCall[fhir.Bundle](ward, http.StatusOK, "POST ", fhirBundle("transaction", unmapped, malformed, fhirReading(patient, "final", "8867-4", 80, "/min", now)))
	assert.Equal(t, []string{"202", "202", "201"}, statusesOf(stored))
	assert.Contains(t, ward.Pager("nurse in charge").Expect(bed).Summary, "5.2 ng/mL (flagged HH)")
	ward.Pager("registrar").Expect(bed)
	bed.Acknowledge()

	held := wardtest.All[api.HeldResult](ward, bed.Path+"/held-results")
	require.Len(t, held, 2)
	assert.Equal(t, []string{"haemolysed", "5.2"}, []string{held[0].Value, held[1].Value})
	assert.Equal(t, 1, ward.Count("SELECT count(*) FROM audit_entries WHERE action = 'held_result.read'"))
	ward.ExpectPage("about the held results", func(page pager.Page) bool { return page.Recipient == "operator" })
}

func TestAFinishedEncounterIsHistoryUntilItIsReopened(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t)
	then := time.Now().Add(-30 * 24 * time.Hour)
	encounter := func(status string) string {
		return fmt.Sprintf(`{"resourceType": "Encounter", "status": %q, "identifier": [{"value": "V1"}], "subject": {"identifier": {"system": "urn:test:mrn", "value": "S1"}},
			"period": {"start": %q, "end": %q}, "location": [{"location": {"display": "4B"}}]}`, status, then.Add(-time.Hour).Format(time.RFC3339), then.Add(time.Hour).Format(time.RFC3339))
	}
	old := fhirReading("urn:uuid:0", "final", "2823-3", 7.1, "mmol/L", then, `"encounter": {"reference": "urn:uuid:1"},`)
	stored := fhirCall[fhir.Bundle](ward, http.StatusOK, "POST ", fhirBundle("transaction", fhirPatient, encounter("finished"), old))
	require.Equal(t, []string{"201", "201", "201"}, statusesOf(stored))
	assert.Zero(t, ward.Bed(wardtest.All[api.Encounter](ward, "/encounters")[0]).PageRequests())

	fhirCall[fhir.Encounter](ward, http.StatusOK, "POST /Encounter", encounter("in-progress"))
	bed := ward.Bed(wardtest.All[api.Encounter](ward, "/encounters")[0])
	assert.NotNil(t, bed.ObservationsDue)
	bed.Record(wardtest.Reading(clinical.Lactate, 9))
	ward.Pager("nurse in charge").Expect(bed)
}

func TestAnImportRecordsWhatDecidesTheScore(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t, wardtest.With(wardtest.Settings{"ROLES": "api"}))
	child := ward.Admit("4B-1", func(admission *api.Admission) { admission.Patient = api.Person{MRN: "CHILD"} })
	known := ward.Admit("4B-2", func(admission *api.Admission) { admission.Patient = api.Person{MRN: "KNOWN"} })
	known.Order(api.Order{Pregnant: new(true)})
	path := filepath.Join(t.TempDir(), "ward.csv")
	require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(`mrn,time,pulse,birth date,pregnant,gave_birth_at
CHILD,NOW,100,2020-01-01,,
KNOWN,NOW,80,,no,2019-05-01T10:00:00Z
NEW,NOW,80,,yes,
MOTHER,NOW,80,,,NOW
`, "NOW", time.Now().Add(-time.Minute).Format(time.RFC3339))), 0o600))
	for range 2 {
		ward.Run("import", "--live", path)
	}
	settings := func(mrn string) api.SettingsHistory {
		return wardtest.Get[api.SettingsHistory](ward, ward.Bed(wardtest.All[api.Encounter](ward, "/encounters?mrn="+mrn)[0]).Path+"/settings")
	}
	assert.Equal(t, "2020-01-01", wardtest.Get[api.Encounter](ward, child.Path).Patient.BirthDate)
	assert.True(t, settings("KNOWN").Current.Pregnant)
	assert.NotZero(t, settings("MOTHER").Current.GaveBirthAt)
	history := settings("NEW").History
	require.Len(t, history, 2, "a second import changes nothing")
	assert.True(t, history[1].Pregnant)
	assert.Equal(t, history[0].EffectiveAt, history[1].EffectiveAt, "it covers the first reading")
}
