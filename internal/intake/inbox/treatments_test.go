package inbox_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/monitor/bundles"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/projection/timeline"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
)

const (
	ceftriaxone = "1665021^ceftriaxone 1000 MG Injection^RXNORM"
	saline      = "1807639^1000 ML sodium chloride 9 MG/ML Injection^RXNORM"
)

func (h *hospital) bundles() bundles.Service { return bundles.Service{Policy: h.Intake.Policy} }

// openBundle has its time zero at then.
func (h *hospital) openBundle() {
	h.t.Helper()
	h.Do(func(tx *postgres.Tx) error {
		_, err := h.bundles().Open(h.t.Context(), tx, scoringtest.Physician, h.stay.ID, "hour-1", h.then)
		return err
	})
}

func (h *hospital) bundle() *care.Bundle {
	h.t.Helper()
	latest, err := bundles.Latest(h.t.Context(), h.DB, h.stay.ID)
	require.NoError(h.t, err)
	return latest[h.stay.ID].In(care.Sepsis)
}

// doneAt is in minutes from time zero.
func (h *hospital) doneAt(name care.ElementName) string {
	h.t.Helper()
	element := h.bundle().Elements.Named(name)
	if element.DoneAt.IsZero() {
		return string(element.Status)
	}
	return fmt.Sprint(element.DoneAt.Sub(h.then).Minutes())
}

func (h *hospital) minute(offset int) time.Time {
	return h.then.Add(time.Duration(offset) * time.Minute)
}

func (h *hospital) staffSay(name care.ElementName, status care.ElementStatus, minute int) {
	h.t.Helper()
	id := h.bundle().ID
	h.Do(func(tx *postgres.Tx) error {
		record := care.StaffRecord{Status: status, At: h.minute(minute), Reason: "as the ward saw it"}
		_, err := h.bundles().Record(h.t.Context(), tx, scoringtest.Physician, id, name, record)
		return err
	})
}

// give sends an intravenous dose. The action is RXA-21.
func (h *hospital) give(order, drug, amount string, minute int, action string) {
	h.t.Helper()
	rxa := fmt.Sprintf("RXA|0|1|%s||%s|%s%sCP|%s", stamp(h.minute(minute)), drug, amount, strings.Repeat("|", 13), action)
	h.send("RAS^O17", "ORC|RE||"+order, rxa, "RXR|IV^Intravenous^HL70162")
}

func (h *hospital) post(kind fhir.Type, members string) (filed inbox.FiledTreatment) {
	h.t.Helper()
	text := fmt.Sprintf(`{"resourceType": %q, "subject": {"identifier": {"value": "S1"}}, %s}`, kind, members)
	h.Do(func(tx *postgres.Tx) (err error) {
		filed, err = h.inbox.ReceiveTreatment(h.t.Context(), tx, gateway, inbox.SentTreatment{Kind: kind, Text: []byte(text)})
		return err
	})
	h.settle()
	return filed
}

func (h *hospital) administer(id, status, rxNorm string, minute int) inbox.FiledTreatment {
	h.t.Helper()
	return h.post(fhir.TypeMedicationAdministration, fmt.Sprintf(`"id": %q, "status": %q, "effectiveDateTime": %q, "dosage": {"route": {"text": "IV"}},
		"medicationCodeableConcept": {"coding": [{"system": "http://www.nlm.nih.gov/research/umls/rxnorm", "code": %q}]}`,
		id, status, h.minute(minute).Format(time.RFC3339), rxNorm))
}

func TestAFeedTicksAndUnticksAndStaffOutrankIt(t *testing.T) {
	h := admitted(t)
	h.openBundle()
	h.give("A", ceftriaxone, "1|g", 8, "A")
	h.give("B", "29561^meropenem^RXNORM", "1|g", 3, "A")
	assert.Equal(t, "3", h.doneAt("antibiotics"), "the earliest counts")
	assert.Equal(t, "LAB@MAIN", h.bundle().Elements.Named("antibiotics").Feed.Sender)
	h.give("B", "29561^meropenem^RXNORM", "1|g", 3, "D")
	h.give("B", "29561^meropenem^RXNORM", "1|g", 3, "A")
	assert.Equal(t, "8", h.doneAt("antibiotics"), "a resend does not undo the deletion")
	h.give("A", "161^acetaminophen^RXNORM", "1|g", 8, "U")
	assert.Equal(t, "pending", h.doneAt("antibiotics"))

	h.staffSay("antibiotics", care.Done, 7)
	h.give("C", ceftriaxone, "1|g", 2, "A")
	assert.Equal(t, "7", h.doneAt("antibiotics"))
	h.give("C", ceftriaxone, "1|g", 2, "D")
	h.give("D", ceftriaxone, "1|g", 4, "A")
	assert.Equal(t, "7", h.doneAt("antibiotics"))
	h.staffSay("antibiotics", care.NotDone, 0)
	assert.Equal(t, "4", h.doneAt("antibiotics"), "staff took back only their own record")
	h.staffSay("antibiotics", care.NotDone, 0)
	h.give("D", ceftriaxone, "1|g", 4, "A")
	assert.Equal(t, "pending", h.doneAt("antibiotics"), "staff say that the feed is wrong")
	h.give("E", ceftriaxone, "1|g", 9, "A")
	assert.Equal(t, "9", h.doneAt("antibiotics"))

	entries, err := timeline.Read(t.Context(), h.DB, time.UTC, timeline.Query{EncounterID: h.stay.ID, Limit: 100})
	require.NoError(t, err)
	var told []string
	for _, entry := range entries {
		assert.NotContains(t, entry.Kind, "treatment", "not every dose belongs on the timeline")
		if entry.Kind == "bundle_feed" {
			told = append(told, entry.Actor+": "+entry.Text)
		}
	}
	require.Len(t, told, 6)
	assert.Equal(t, "LAB@MAIN: Sepsis bundle, from the feed: antibiotics taken back (ceftriaxone 1000 MG Injection no longer counts)", told[3])
}

func TestATreatmentWaitsForItsPatientAndItsBundle(t *testing.T) {
	h := open(t)
	h.give("P", "161^acetaminophen^RXNORM", "1|g", -5, "A")
	h.give("A", ceftriaxone, "1|g", -25*60, "A")
	h.give("B", ceftriaxone, "1|g", -30, "A")
	assert.Equal(t, inbox.Held, h.administer("early", "completed", "11124", -40).Status)
	h.result("C", obx("600-7^Blood culture^LN", "No growth", "", "", "P"))
	assert.Equal(t, []string{"applied", "held", "held", "held", "held"}, h.statuses())

	h.admit("S1", false)
	assert.NotContains(t, h.statuses(), "held")
	assert.Empty(t, h.held())
	h.openBundle()
	assert.Equal(t, "-40", h.doneAt("antibiotics"))
	assert.Equal(t, "0", h.doneAt("blood_cultures"))
	assert.True(t, h.bundle().OutOfOrder)
	assert.Empty(t, h.calls())
}

func TestATreatmentFromTheVisitBeforeCounts(t *testing.T) {
	h := admitted(t)
	h.send("ADT^A03")
	h.stay = h.stay.Readmit()
	h.openBundle()
	h.give("A", ceftriaxone, "1|g", -20*60, "A")
	assert.Equal(t, "-1200", h.doneAt("antibiotics"))
}

func TestFluidsAddUpAndLeadOnToVasopressors(t *testing.T) {
	h := admitted(t)
	h.then = h.then.Add(-30 * time.Minute)
	h.result("L", obx("2524-7^^LN", "4.4", "mmol/L", "", "F"))
	h.openBundle()
	h.give("F", saline, "1|L", 1, "A")
	h.give("F", saline, "1|L", 1, "A")
	h.give("F", saline, "1000|mL", 10, "A")
	h.give("G", saline, "10|mL", 11, "A")
	h.give("H", saline, "500|cc", 15, "A")
	assert.Equal(t, "pending", h.doneAt("fluids"), "without a weight there is no dose to reach")
	assert.EqualValues(t, 2500, h.bundle().Elements.Named("fluids").GivenML)
	h.result("W", obx("29463-7^^LN", "90", "kg", "", "F"))
	assert.Equal(t, "pending", h.doneAt("fluids"))
	h.give("I", saline, "5|mL/kg", 20, "A")
	assert.Equal(t, "20", h.doneAt("fluids"))

	h.send("ORU^R01", "OBR|1||BP|panel|||"+stamp(h.minute(25)), obx("8480-6^^LN", "80", "mm[Hg]", "", "F"))
	h.give("N", "8163^phenylephrine^RXNORM", "100|ug", -60, "A")
	assert.Equal(t, "pending", h.doneAt("vasopressors"), "a push an hour before the illness is no treatment of it")
	h.administer("drip", "in-progress", "7512", 28)
	h.administer("drip", "on-hold", "7512", 28)
	assert.Equal(t, "28", h.doneAt("vasopressors"), "it was started, whatever became of it")
	h.administer("drip", "entered-in-error", "7512", 28)
	assert.Equal(t, "pending", h.doneAt("vasopressors"))
	h.give("F", saline, "250|mL", 10, "U")
	assert.Equal(t, "pending", h.doneAt("fluids"))
}

func TestAFeedEndsAnOverduePageAndItsCorrectionStartsOne(t *testing.T) {
	h := admitted(t)
	h.then = h.then.Add(-2 * time.Hour)
	h.result("L", obx("2524-7^^LN", "1.1", "mmol/L", "", "F"))
	h.openBundle()
	require.Contains(t, h.paging(), "blood cultures, antibiotics")
	h.post(fhir.TypeSpecimen, fmt.Sprintf(`"id": "s1", "type": {"text": "Blood"}, "collection": {"collectedDateTime": %q}`, h.minute(5).Format(time.RFC3339)))
	assert.Equal(t, "overdue", h.doneAt("blood_cultures"), "blood may be for anything")
	h.observe(gateway, `"code": {"coding": [{"system": "http://loinc.org", "code": "600-7"}]}, "valueString": "No growth", "specimen": {"reference": "Specimen/s1"}`)
	assert.Equal(t, "5", h.doneAt("blood_cultures"))
	h.administer("a1", "completed", "2193", 30)
	assert.Equal(t, care.Compliant, h.bundle().Status)
	assert.Empty(t, h.paging())
	assert.NotContains(t, h.statuses(), "held")

	h.administer("a1", "not-done", "2193", 30)
	h.administer("a1", "in-progress", "2193", 30)
	assert.Contains(t, h.paging(), "overdue: antibiotics")
}

func TestAHospitalsOwnCodesAreFoundAndThenCount(t *testing.T) {
	h := admitted(t)
	h.openBundle()
	culture := func(order string) {
		h.send("OML^O21", "ORC|SC||"+order, "OBR|1||"+order+"|BC1^Blood culture^99LAB", "SPM|1|||BLD"+strings.Repeat("|", 13)+stamp(h.then))
	}
	h.give("A", "TAZ^Tazocin^99PH", "4.5|g", 1, "A")
	culture("C")
	assert.Equal(t, "pending", h.doneAt("antibiotics"))
	assert.Equal(t, "pending", h.doneAt("blood_cultures"))
	assert.Equal(t, []string{"applied", "applied"}, h.statuses())
	assert.Equal(t, []string{"99LAB BC1 Blood culture f", "99PH TAZ Tazocin t"},
		h.texts("SELECT concat_ws(' ', system, code, label, intravenous) FROM unlisted_treatment_codes ORDER BY code"))

	own, err := policy.Parse(`treatments: {antibiotic: ["99PH|TAZ"], blood_culture: ["99LAB|BC1"], never: ["RXNORM|1665021"]}`)
	require.NoError(t, err)
	h.Intake.Policy = policies.NewLive(own)
	h.inbox = inbox.New(h.DB, h.Intake)
	h.give("B", ceftriaxone, "1|g", 1, "A")
	h.give("A", "TAZ^Tazocin^99PH", "4.5|g", 2, "A")
	culture("C")
	assert.Equal(t, "2", h.doneAt("antibiotics"))
	assert.Equal(t, "0", h.doneAt("blood_cultures"))

	_, err = policy.Parse("treatments:\n  antibiotic: [TAZ]")
	assert.ErrorContains(t, err, "line 2")
	assert.ErrorContains(t, err, "system|code")
}

func TestATreatmentThatCannotBeReadIsKeptAndTicksNothing(t *testing.T) {
	h := admitted(t)
	h.openBundle()
	h.give("A", ceftriaxone, "1|g", 120, "A")
	assert.Equal(t, []string{"held"}, h.statuses())
	assert.ErrorContains(t, h.administer(uuid.NewString(), "given", "2193", 1).Refusal, "status")
	h.runAllAgain()
	assert.Equal(t, []string{"held", "refused"}, h.statuses())
	assert.Equal(t, "pending", h.doneAt("antibiotics"))
}

func TestAMergeBringsTheOtherRecordsTreatments(t *testing.T) {
	h := admitted(t)
	h.give("A", ceftriaxone, "1|g", 4, "A")
	h.admit("S2", false)
	h.openBundle()
	require.Equal(t, "pending", h.doneAt("antibiotics"))
	merge := fmt.Sprintf("MSH|^~\\&|PAS|MAIN|||%s||ADT^A40|M|P|2.5.1\rPID|1||S2\rMRG|S1", stamp(time.Now()))
	require.NoError(t, h.inbox.ReceiveHL7(t.Context(), hl7.Frame{Data: []byte(merge)}).Verdict.Refusal)
	assert.Equal(t, "4", h.doneAt("antibiotics"))
}
