package inbox_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
)

var (
	operator   = auth.Principal{Name: "olga", Role: auth.Operator}
	laboratory = auth.Principal{Name: "LAB@MAIN", Role: auth.Device}
)

// labFeed sends results with the local code X, in one format.
type labFeed struct {
	*hospital
	format string
}

func inEachFormat(t *testing.T, test func(t *testing.T, h labFeed)) {
	t.Parallel()
	for _, format := range []string{"hl7", "observation", "bundle"} {
		t.Run(format, func(t *testing.T) { test(t, labFeed{admitted(t), format}) })
	}
}

// report sends a version of a result, whose status is F, C or W.
func (h labFeed) report(order string, ago time.Duration, value, unit, status string) {
	h.t.Helper()
	at := h.then.Add(-ago)
	if h.format == "hl7" {
		h.send("ORU^R01", "OBR|1||"+order+"|panel|||"+stamp(at), obx("X^Test^L", value, unit, "", status))
		return
	}
	statuses := map[string]string{"F": "final", "C": "corrected", "W": "entered-in-error"}
	text := fmt.Sprintf(`{"resourceType": "Observation", "status": %q, "identifier": [{"system": "urn:results", "value": %q}],
		"subject": {"identifier": {"value": "S1"}}, "effectiveDateTime": %q, "code": {"coding": [{"system": "L", "code": "X", "display": "Test"}]},
		"valueQuantity": {"value": %s, "unit": %q}}`, statuses[status], order, at.Format(time.RFC3339), value, unit)
	parcel := inbox.Parcel{By: laboratory, Observations: []*inbox.Observation{{Text: []byte(text)}}}
	if h.format == "bundle" {
		parcel.Bundle = fmt.Appendf(nil, `{"resourceType": "Bundle", "type": "transaction", "entry": [{"request": {"method": "POST", "url": "Observation"}, "resource": %s}]}`, text)
	}
	require.NoError(h.t, h.inbox.CommitFHIR(h.t.Context(), parcel))
	h.settle()
}

func local(measure clinical.Measure) inbox.Mapping {
	return inbox.Mapping{Sender: "LAB@MAIN", System: "L", Code: "X", Measure: measure}
}

func (h *hospital) saveMapping(mapping inbox.Mapping) {
	h.t.Helper()
	h.Do(func(tx *postgres.Tx) error {
		_, err := h.inbox.Map(h.t.Context(), tx, operator, mapping)
		return err
	})
}

func (h *hospital) remap(mapping inbox.Mapping) inbox.Progress {
	h.t.Helper()
	h.saveMapping(mapping)
	return h.finishedChange()
}

func (h *hospital) unmap(system, code string) inbox.Progress {
	h.t.Helper()
	h.Do(func(tx *postgres.Tx) error {
		return h.inbox.Unmap(h.t.Context(), tx, operator, inbox.SenderCode{Sender: "LAB@MAIN", Code: terminology.NewCode(system, code)})
	})
	return h.finishedChange()
}

func (h *hospital) finishedChange() inbox.Progress {
	h.t.Helper()
	h.settle()
	changes, err := inbox.ListChanges(h.t.Context(), h.DB, intakedb.ListCodeChangesParams{Before: time.Now().Add(time.Hour), RowLimit: 1})
	require.NoError(h.t, err)
	require.True(h.t, changes[0].IsDone())
	require.Zero(h.t, changes[0].Progress.Failed)
	return changes[0].Progress
}

// values are the chart's, oldest first.
func (h *hospital) values() string {
	return strings.Join(h.texts(`SELECT measure || '=' || reported_value FROM observations o
		WHERE status = 'current' AND encounter_id IN (SELECT id FROM encounters WHERE status <> 'cancelled') ORDER BY effective_at, measure`), " ")
}

func (h *hospital) readingOf(value string) uuid.UUID {
	return uuid.MustParse(h.texts("SELECT id::text FROM observations WHERE status = 'current' AND reported_value = '" + value + "'")[0])
}

func TestWhatWasIgnoredIsChartedOnceItIsMappedAndOnlyTheNewestPages(t *testing.T) {
	inEachFormat(t, func(t *testing.T, h labFeed) {
		h.remap(local(""))
		h.report("A", 3*time.Hour, "7.4", "mmol/L", "F")
		h.report("B", 2*time.Hour, "7.6", "mmol/L", "F")
		h.report("B", 2*time.Hour, "4.6", "mmol/L", "C")
		h.report("C", time.Hour, "8.1", "mmol/L", "F")
		h.report("C", time.Hour, "8.1", "mmol/L", "W")
		h.report("B", 2*time.Hour, "7.6", "mmol/L", "F")

		assert.Equal(t, inbox.Tally{Charted: 2}, h.remap(local(clinical.Potassium)).Tally)
		assert.Equal(t, "potassium=7.4 potassium=4.6", h.values())
		h.report("B", 2*time.Hour, "7.6", "mmol/L", "F")
		h.report("C", time.Hour, "8.1", "mmol/L", "F")
		assert.Equal(t, "potassium=7.4 potassium=4.6", h.values(), "a resent original undoes nothing")
		assert.Empty(t, h.calls())

		h.remap(local(""))
		assert.Empty(t, h.values())
		h.report("D", 0, "7.2", "mmol/L", "F")
		h.remap(local(clinical.Potassium))
		assert.Equal(t, "potassium=7.4 potassium=4.6 potassium=7.2", h.values())
		assert.Equal(t, []string{ward}, h.calls())
		assert.NotContains(t, h.statuses(), "held")
	})
}

func TestAWrongMeasureLeavesTheChartAndLaterVersionsFindTheRightOne(t *testing.T) {
	inEachFormat(t, func(t *testing.T, h labFeed) {
		h.remap(local(clinical.Potassium))
		h.report("A", time.Hour, "1.9", "mmol/L", "F")
		h.report("A", time.Hour, "1.2", "mmol/L", "C")
		h.report("B", 0, "1.4", "mmol/L", "F")
		require.Contains(t, h.paging(), "potassium")

		assert.Equal(t, inbox.Tally{Charted: 2, Withdrawn: 2}, h.remap(local(clinical.Lactate)).Tally)
		assert.Equal(t, "lactate=1.2 lactate=1.4", h.values())
		assert.Equal(t, []string{"retracted"}, h.texts("SELECT DISTINCT status FROM alerts"))
		assert.Equal(t, inbox.Tally{}, h.remap(local(clinical.Lactate)).Tally, "doing it again changes nothing")

		h.report("B", 0, "1.5", "mmol/L", "C")
		h.report("A", time.Hour, "1.2", "mmol/L", "W")
		assert.Equal(t, "lactate=1.5", h.values())

		h.remap(local(clinical.Potassium))
		assert.Equal(t, "potassium=1.5", h.values())
		assert.Contains(t, h.paging(), "potassium")
		h.report("B", 0, "1.5", "mmol/L", "W")
		assert.Empty(t, h.values())
	})
}

func TestRemovingAMappingHoldsItsResultsAgain(t *testing.T) {
	inEachFormat(t, func(t *testing.T, h labFeed) {
		h.remap(local(clinical.Potassium))
		h.report("A", time.Hour, "4.9", "mmol/L", "F")
		h.report("A", time.Hour, "4.2", "mmol/L", "C")
		h.report("B", 0, "4.4", "mmol/L", "F")

		assert.Equal(t, inbox.Tally{Withdrawn: 2, Held: 2}, h.unmap("L", "X").Tally)
		assert.Empty(t, h.values())
		assert.ElementsMatch(t, []string{"Test 4.2 mmol/L", "Test 4.4 mmol/L"}, h.held())
		assert.Equal(t, []string{"X"}, h.texts("SELECT code FROM sender_codes WHERE measure IS NULL"))
		assert.Len(t, h.texts("SELECT id::text FROM inbound_messages WHERE status = 'held'"), 2)

		h.report("B", 0, "4.5", "mmol/L", "C")
		h.remap(local(clinical.Potassium))
		h.runAllAgain()
		assert.Equal(t, "potassium=4.2 potassium=4.5", h.values())
		assert.Empty(t, h.held())
		assert.NotContains(t, h.statuses(), "held")
	})
}

func TestAChangedUnitAmendsAndAClinicianIsNotOverruled(t *testing.T) {
	inEachFormat(t, func(t *testing.T, h labFeed) {
		glucoseIn := func(unit string) inbox.Mapping {
			mapping := local(clinical.Glucose)
			mapping.Units = map[string]string{"u": unit}
			return mapping
		}
		numbers := func() []string {
			return h.texts("SELECT round(number, 1)::text FROM observations WHERE status = 'current' ORDER BY effective_at")
		}
		h.remap(local(clinical.Glucose))
		for n, value := range []string{"18", "19", "20"} {
			h.report(value, time.Duration(3-n)*time.Hour, value, "u", "F")
		}
		require.Len(t, h.held(), 3)
		h.remap(glucoseIn("mmol/L"))
		assert.Empty(t, h.held())
		assert.NotContains(t, h.statuses(), "held")
		h.Do(func(tx *postgres.Tx) error {
			_, err := h.Intake.Amend(t.Context(), tx, scoringtest.Physician, h.readingOf("19"), clinical.RawReading{Value: "9"}, "a slip")
			return err
		})
		h.Do(func(tx *postgres.Tx) error {
			_, err := h.Intake.Withdraw(t.Context(), tx, scoringtest.Physician, h.readingOf("20"), "another patient's")
			return err
		})
		first := numbers()
		require.Len(t, first, 2)

		assert.Equal(t, inbox.Tally{Amended: 1, Overruled: 2}, h.remap(glucoseIn("mg/dL")).Tally)
		assert.NotEqual(t, first[0], numbers()[0])
		assert.Equal(t, first[1:], numbers()[1:])

		h.remap(local(""))
		assert.Equal(t, "glucose=9", h.values())
		lactate := glucoseIn("mg/dL")
		lactate.Measure = clinical.Lactate
		h.remap(lactate)
		assert.Equal(t, "lactate=18 glucose=9", h.values())
		assert.Len(t, h.held(), 2, "the chart shows what was left out")

		h.remap(glucoseIn("mmol/L"))
		assert.Equal(t, first, numbers())
	})
}

func TestAStandardCodeCanBeGivenAnswersOverriddenAndRestored(t *testing.T) {
	h := admitted(t)
	h.result("L1", obx("67775-7^Response^LN", "R2", "", "", "F"), obx("2823-3^K^LN", "4.1", "mmol/L", "", "F"))
	require.Equal(t, "acvpu=not_measurable potassium=4.1", h.values())
	response := inbox.Mapping{Sender: "LAB@MAIN", System: "LN", Code: "67775-7", Measure: clinical.ACVPU, Answers: map[string]string{"R2": "A"}}
	h.remap(response)
	assert.Equal(t, "acvpu=A potassium=4.1", h.values())
	assert.Equal(t, []string{"applied"}, h.statuses())

	response.Answers["R2"] = "V"
	assert.Equal(t, inbox.Tally{Amended: 1}, h.remap(response).Tally)
	assert.Equal(t, []string{ward}, h.calls())

	h.remap(inbox.Mapping{Sender: "LAB@MAIN", System: "LN", Code: "2823-3"})
	assert.Equal(t, "acvpu=V", h.values())
	h.unmap("LN", "2823-3")
	assert.Equal(t, "acvpu=V potassium=4.1", h.values())
	assert.Empty(t, h.texts("SELECT code FROM sender_codes WHERE measure IS NULL"))
}

func TestAPairOfPressuresAndADefaultUnitCanBeMapped(t *testing.T) {
	h := admitted(t)
	h.result("L1", obx("X^BP^L", "118/76", "", "", "F"), obx("CR^Creatinine^L", "88", "", "", "F"))
	h.remap(local(terminology.BloodPressure))
	h.remap(inbox.Mapping{Sender: "LAB@MAIN", System: "L", Code: "CR", Measure: clinical.Creatinine, Unit: "umol/L"})
	assert.Equal(t, "creatinine=88 diastolic_bp=76 systolic_bp=118", h.values())
	assert.Equal(t, []string{"applied"}, h.statuses())
}

func TestIgnoringACodeLeavesAReadingThatAnotherCodeGaveToo(t *testing.T) {
	h := admitted(t)
	h.remap(local(clinical.HeartRate))
	h.result("L1", obx("X^Pulse^L", "80", "/min", "", "F"))
	h.result("L2", obx("8867-4^Heart rate^LN", "80", "/min", "", "F"))
	h.remap(local(""))
	assert.Equal(t, "heart_rate=80", h.values())
}

func TestAQualifiedCodeSaysWhyItIsHeldAndIsMappedByItself(t *testing.T) {
	h := admitted(t)
	h.result("L1", obx("2823-3^K^LN", "4.1", "mmol/L", "", "F"), "SPM|1|||GOLD")
	h.then = h.then.Add(time.Minute)
	h.result("L2", obx("2823-3^K^LN", "4.3", "mmol/L", "", "F"))
	assert.Contains(t, h.texts("SELECT reason FROM held_results")[0], "means Potassium, but it came with the specimen, site or wording “GOLD”")
	assert.Contains(t, inbox.WhyUnmapped(terminology.NewCode("MDC", "150344 (low)")), "may be the skin's")

	h.remap(inbox.Mapping{Sender: "LAB@MAIN", System: "LN", Code: "2823-3 (GOLD)", Measure: clinical.Potassium})
	assert.Equal(t, "potassium=4.1 potassium=4.3", h.values())
	h.unmap("LN", "2823-3 (GOLD)")
	assert.Equal(t, "potassium=4.3", h.values())
}

func TestALiveFilesRowIsReadAgain(t *testing.T) {
	h := admitted(t)
	h.Do(func(tx *postgres.Tx) error {
		row := inbox.FileRow{Code: "K", Label: "K", Value: "7.2", Unit: "u", Flag: "HH", Critical: true, At: h.then, Obstacle: terminology.Unreadable}
		return h.inbox.ReceiveFileRows(t.Context(), tx, scoringtest.Physician, intake.Person{MRN: "S1"}, []inbox.FileRow{row})
	})
	h.remap(inbox.Mapping{Sender: "import", Code: "K", Measure: clinical.Lactate, Units: map[string]string{"u": "mmol/L"}})
	assert.Equal(t, "lactate=7.2", h.values())
	h.remap(inbox.Mapping{Sender: "import", Code: "K", Measure: clinical.Potassium, Units: map[string]string{"u": "mmol/L"}})
	assert.Equal(t, "potassium=7.2", h.values())
	assert.Empty(t, h.held())
}

func TestReadingAgainGoesOnAfterAnyStepAndBesideLiveVersions(t *testing.T) {
	inEachFormat(t, func(t *testing.T, h labFeed) {
		h.remap(local(clinical.Glucose))
		const results = 12
		for n := range results {
			h.report(fmt.Sprint(n), time.Duration(results-n)*time.Minute, "4.4", "mmol/L", "F")
		}
		h.report("0", results*time.Minute, "4.6", "mmol/L", "C")
		h.saveMapping(local(clinical.Lactate))
		for range 2 {
			_, err := inbox.New(h.DB, h.Intake).RereadOnce(t.Context())
			require.NoError(t, err)
		}
		require.Equal(t, 2, strings.Count(h.values(), "glucose"), "one step takes only so many")

		// The mapping changes again half way, and a correction comes before its result has been read again.
		h.saveMapping(local(clinical.Potassium))
		h.report("0", results*time.Minute, "4.8", "mmol/L", "C")
		h.finishedChange()
		assert.Equal(t, "potassium=4.8"+strings.Repeat(" potassium=4.4", results-1), h.values())
		assert.Empty(t, h.texts("SELECT message_id::text FROM code_mentions"))
	})
}

func TestAMessageThatWasBeingReadUnderTheOldMappingIsNotMissed(t *testing.T) {
	h := admitted(t)
	h.remap(local(""))
	reread := make(chan error, 1)
	h.Do(func(tx *postgres.Tx) error {
		text := fmt.Sprintf(`{"resourceType": "Observation", "status": "final", "subject": {"identifier": {"value": "S1"}}, "effectiveDateTime": %q,
			"code": {"coding": [{"system": "L", "code": "X"}]}, "valueQuantity": {"value": 4.4, "unit": "mmol/L"}}`, h.then.Format(time.RFC3339))
		err := h.inbox.ReceiveFHIR(t.Context(), tx, inbox.Parcel{By: laboratory, Observations: []*inbox.Observation{{Text: []byte(text)}}})
		h.saveMapping(local(clinical.Potassium))
		go func() { reread <- h.inbox.Reread(t.Context()) }()
		assert.Never(t, func() bool { return len(reread) > 0 }, 300*time.Millisecond, 20*time.Millisecond)
		return err
	})
	require.NoError(t, <-reread)
	assert.Equal(t, "potassium=4.4", h.values())
}

func TestAMergedRecordsCopiesAreReadAgain(t *testing.T) {
	h := admitted(t)
	h.remap(local(clinical.Glucose))
	h.result("L1", obx("X^Test^L", "4.4", "mmol/L", "", "F"))
	h.admit("S2", false)
	merge := "MSH|^~\\&|PAS|MAIN|||" + stamp(time.Now()) + "||ADT^A40|m|P|2.5.1\rPID|1||S2\rMRG|S1"
	require.NoError(t, h.inbox.ReceiveHL7(t.Context(), hl7.Frame{Data: []byte(merge)}).Verdict.Refusal)
	h.remap(local(clinical.Potassium))
	assert.Equal(t, "potassium=4.4", h.values())
}

func TestAChangeSaysWhatItsPrunedMessagesLeft(t *testing.T) {
	h := admitted(t)
	h.remap(local(clinical.Glucose))
	h.result("L1", obx("X^Test^L", "4.4", "mmol/L", "", "F"))
	_, err := inbox.DeleteAppliedBefore(t.Context(), h.DB, time.Now())
	require.NoError(t, err)
	h.then = h.then.Add(time.Minute)
	h.result("L2", obx("X^Test^L", "4.5", "mmol/L", "", "F"))

	progress := h.remap(local(clinical.Potassium))
	assert.Equal(t, "glucose=4.4 potassium=4.5", h.values())
	assert.Equal(t, []inbox.OlderReadings{{EncounterID: h.stay.ID, Readings: 1}}, progress.Older)
}

func TestACreatinineThatHasRisenPagesThoughItsBaselineIsHistory(t *testing.T) {
	h := labFeed{admitted(t), "hl7"}
	h.remap(local(""))
	h.report("A", 40*time.Hour, "70", "umol/L", "F")
	h.report("B", 0, "250", "umol/L", "F")
	h.remap(local(clinical.Creatinine))
	assert.Equal(t, []string{ward}, h.calls())
}

func TestAPreviewShowsWhatWouldChangeAndChangesNothing(t *testing.T) {
	inEachFormat(t, func(t *testing.T, h labFeed) {
		h.remap(local(clinical.Glucose))
		h.report("A", 2*time.Hour, "19", "mmol/L", "F")
		h.report("B", time.Hour, "7.4", "mmol/L", "F")
		h.report("C", 0, "7.2", "mmol/L", "F")
		var preview inbox.Preview
		h.Do(func(tx *postgres.Tx) (err error) {
			preview, err = h.inbox.PreviewMap(t.Context(), tx, operator, local(clinical.Potassium))
			return err
		})
		h.settle()
		assert.Equal(t, "glucose=19 glucose=7.4 glucose=7.2", h.values())
		require.Len(t, preview.Results, 3)
		assert.True(t, preview.Complete)
		assert.Equal(t, "Potassium 7.2 mmol/L", preview.Results[0].Charts[0].Text)
		assert.Equal(t, clinical.Glucose, preview.Results[0].Withdraws[0].Measure)
		assert.Equal(t, 1, preview.Pages)
		assert.Equal(t, 1, preview.Implausible)
		assert.Equal(t, slices.Repeat([]string{h.stay.ID.String()}, 3), h.texts("SELECT encounter_id::text FROM audit_entries WHERE actor = 'olga' AND action = 'message.read'"))
		assert.Equal(t, preview.Tally, h.remap(local(clinical.Potassium)).Tally)
	})
}

func TestEqualVolumesOfOneTimeStayTwoResults(t *testing.T) {
	inEachFormat(t, func(t *testing.T, h labFeed) {
		h.report("left", 0, "50", "mL", "F")
		h.report("right", 0, "50", "mL", "F")
		for _, measure := range []clinical.Measure{clinical.UrineOutput, "", clinical.UrineOutput} {
			h.remap(local(measure))
		}
		assert.Equal(t, inbox.Tally{}, h.remap(local(clinical.UrineOutput)).Tally)
		assert.Equal(t, "urine_output=50 urine_output=50", h.values())
	})
}

func TestABundlesOwnNamesAndSpecimensHoldWhenItIsReadAgain(t *testing.T) {
	h := admitted(t)
	h.remap(local(""))
	h.Do(func(tx *postgres.Tx) error {
		patient := uuid.MustParse(h.texts("SELECT id::text FROM patients WHERE mrn = 'S1'")[0])
		inbox.KeepIdentifiers(tx, fhir.TypePatient, patient, []fhir.Identifier{{Value: "S1"}})
		return nil
	})
	entry := func(name, resource string) string {
		return fmt.Sprintf(`{"fullUrl": "urn:uuid:%s", "request": {"method": "POST", "url": "any"}, "resource": %s}`, name, resource)
	}
	result := func(subject, value, more string) string {
		return fmt.Sprintf(`{"resourceType": "Observation", "status": "final", "subject": %s, "effectiveDateTime": %q, %s
			"code": {"coding": [{"system": "L", "code": "X"}]}, "valueQuantity": {"value": %s, "unit": "mmol/L"}}`, subject, h.then.Format(time.RFC3339), more, value)
	}
	const named = `{"reference": "urn:uuid:patient"}`
	entries := []string{
		entry("patient", `{"resourceType": "Patient", "identifier": [{"value": "S1"}]}`),
		entry("urine", `{"resourceType": "Specimen", "type": {"text": "Urine"}}`),
		entry("1", result(named, "4.4", "")),
		entry("2", result(named, "5.5", `"specimen": {"reference": "urn:uuid:urine"},`)),
	}
	require.NoError(t, h.inbox.CommitFHIR(t.Context(), inbox.Parcel{
		By: laboratory, Bundle: []byte(`{"resourceType": "Bundle", "type": "transaction", "entry": [` + strings.Join(entries, ",") + `]}`),
		Observations: []*inbox.Observation{{Text: []byte(result(`{"identifier": {"value": "S1"}}`, "4.4", ""))}},
	}))
	h.remap(local(clinical.Potassium))
	assert.Equal(t, "potassium=4.4", h.values())
}
