package scenarios_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
)

// reportContaining is a DiagnosticReport whose one Observation has neither a subject nor a time of its own.
func reportContaining(mrn, code, value, unit string, at time.Time) string {
	return fmt.Sprintf(`{"resourceType": "DiagnosticReport", "status": "final", "subject": {"identifier": {"value": %q}}, "effectiveDateTime": %q,
		"contained": [{"resourceType": "Observation", "id": "1", "status": "final", "interpretation": [{"coding": [{"code": "HH"}]}],
		"code": {"coding": [{"system": "http://loinc.org", "code": %q}]}, "valueQuantity": {"value": %s, "unit": %q}}]}`, mrn, at.Format(time.RFC3339), code, value, unit)
}

func TestAContainedObservationIsChartedOrHeld(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t)
	ward.IgnorePages(func(page pager.Page) bool { return page.Recipient == "registrar" })
	for code, unit := range map[string]string{"2823-3": "mmol/L", "33959-8": "ng/mL"} {
		bed := ward.Admit("4B-" + code)
		entry := `{"request": {"method": "POST", "url": "DiagnosticReport"}, "resource": ` + reportContaining(bed.Patient.MRN, code, "7.5", unit, time.Now()) + `}`
		fhirCall[fhir.Bundle](ward, http.StatusOK, "POST ", `{"resourceType": "Bundle", "type": "transaction", "entry": [`+entry+`]}`)
		assert.Contains(t, ward.Pager("nurse in charge").Expect(bed).Summary, "7.5")
		bed.Acknowledge()
	}
}

func TestALiveFileWithOnlyACriticalRowOpensAStay(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t)
	ward.IgnorePages(func(page pager.Page) bool { return page.Recipient == "registrar" })
	path := filepath.Join(t.TempDir(), "results")
	require.NoError(t, os.WriteFile(path, []byte(reportContaining("NEW", "33959-8", "5.2", "ng/mL", time.Now())), 0o600))
	ward.Run("import", "--live", path)
	bed := ward.Bed(wardtest.All[api.Encounter](ward, "/encounters?mrn=NEW")[0])
	assert.Contains(t, ward.Pager("nurse in charge").Expect(bed).Summary, "5.2 ng/mL (flagged HH)")
}

func TestALiveFilesCriticalResultThatCannotBeReadPagesOnce(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t)
	at := time.Now().Add(-time.Minute)
	ward.IgnorePages(func(page pager.Page) bool { return page.Recipient == "registrar" })
	message := func(mrn, row string) string {
		return fmt.Sprintf("MSH|^~\\&|LAB|MAIN|||%s||ORU^R01|1|P|2.5.1\rPID|1||%s\rOBX|1|NM|%s||HH|||F\r", at.Format("20060102150405-0700"), mrn, row)
	}
	for mrn, file := range map[string]struct{ content, words string }{
		"HL7-CODE":  {message("HL7-CODE", "TNI^Troponin^L||5.2|ng/mL"), "Troponin 5.2 ng/mL (flagged HH)"},
		"HL7-UNIT":  {message("HL7-UNIT", "2823-3^Potassium^LN||7.9|mmoles"), "Potassium 7.9 mmoles (flagged HH)"},
		"FHIR-CODE": {reportContaining("FHIR-CODE", "33959-8", "5.2", "ng/mL", at), "5.2 ng/mL (flagged HH)"},
		"TABLE":     {"mrn,time,test,value,unit,flag\nTABLE," + at.Format(time.RFC3339) + ",Potassium,7.9,mmoles,HH\n", "Potassium 7.9 mmoles (flagged HH)"},
	} {
		bed := ward.Admit("4B-"+mrn, func(admission *api.Admission) { admission.Patient = api.Person{MRN: mrn} })
		path := filepath.Join(t.TempDir(), "results")
		require.NoError(t, os.WriteFile(path, []byte(file.content), 0o600))

		ward.Command("import", path).Wait()
		require.Zero(t, bed.PageRequests(), "%s: history pages no one", mrn)
		for range 2 {
			ward.Command("import", "--live", path).Wait()
			require.Equal(t, 1, bed.PageRequests(), mrn)
		}
		assert.Contains(t, ward.Pager("nurse in charge").Expect(bed).Summary, file.words)
		assert.Len(t, wardtest.All[api.HeldResult](ward, bed.Path+"/held-results"), 1)
		bed.Acknowledge()
	}
}
