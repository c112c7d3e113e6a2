package inbox_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
)

func urine(volume, status string) string { return obx("9187-6^^LN", volume, "mL", "", status) }

func (h *hospital) volumes() []string {
	return h.texts(fmt.Sprintf("SELECT trim_scale(number)::text FROM observations WHERE status = 'current' AND encounter_id = '%s' ORDER BY number", h.stay.ID))
}

// submitVolumes sends one request, as the API and an import do.
func (h *hospital) submitVolumes(volumes ...string) (outcomes []intake.Outcome) {
	submission := intake.Submission{EncounterID: h.stay.ID}
	for _, volume := range volumes {
		submission.Readings = append(submission.Readings, clinical.RawReading{Measure: "urine_output", Value: volume, At: h.then})
	}
	h.Do(func(tx *postgres.Tx) (err error) {
		outcomes, err = h.Intake.Record(h.t.Context(), tx, scoringtest.Physician, submission)
		return err
	})
	return outcomes
}

func TestEqualVolumesInOneRequestAreTwoAndARepeatAddsNone(t *testing.T) {
	h := admitted(t)
	first := h.submitVolumes("35", "35")
	again := h.submitVolumes("35", "35")
	assert.Equal(t, []string{"35", "35"}, h.volumes())
	assert.Equal(t, first[0].Reading.ID, again[0].Reading.ID)
	assert.Equal(t, first[1].Reading.ID, again[1].Reading.ID)

	h.result("U1", urine("35", "F"))
	h.result("U2", urine("35", "F"))
	assert.Equal(t, []string{"35", "35"}, h.volumes(), "a feed tells of the same two")
	h.result("U1", urine("35", "W"))
	h.submitVolumes("35", "35")
	assert.Equal(t, []string{"35"}, h.volumes())
}

func TestEqualVolumesInHL7AreResultsOfTheirOwn(t *testing.T) {
	h := admitted(t)
	for range 2 {
		h.result("U1", urine("35", "F"), urine("35", "F"))
		h.result("U2", urine("35", "F"))
		h.result("U2", obx("NEPH^^L", "35", "mL", "", "F"))
	}
	h.mapCode("NEPH", clinical.UrineOutput)
	h.runAllAgain()
	assert.Equal(t, []string{"35", "35", "35", "35"}, h.volumes())

	h.result("U2", urine("50", "C"))
	h.result("U2", obx("NEPH^^L", "35", "mL", "", "W"))
	h.result("U2", urine("35", "F"))
	assert.Equal(t, []string{"35", "35", "50"}, h.volumes())
	h.result("U3", urine("50", "F"))
	assert.Equal(t, []string{"35", "35", "50", "50"}, h.volumes(), "one that equals another's amendment")
}

func TestEqualVolumesInFHIRAreToldApartByIdentifierOrSite(t *testing.T) {
	h := admitted(t)
	volume := loinc("9187-6", "35", "mL")
	named := func(identifier string) string { return fmt.Sprintf(`"identifier": [{"value": %q}]`, identifier) }
	for _, note := range []string{`"language": "en"`, `"language": "en"`, `"language": "en-GB"`} {
		h.observe(scoringtest.Physician, volume, note, named("left"))
		h.observe(scoringtest.Physician, volume, note, named("right"))
		h.observe(scoringtest.Physician, volume, note)
		h.observe(scoringtest.Physician, volume, note, `"bodySite": {"text": "suprapubic"}`)
	}
	assert.Equal(t, []string{"35", "35", "35", "35"}, h.volumes())
	h.observe(scoringtest.Physician, loinc("9187-6", "50", "mL"), named("right"))
	assert.Equal(t, []string{"35", "35", "35", "50"}, h.volumes())
}

func TestEqualVolumesStayApartThroughAMerge(t *testing.T) {
	h := admitted(t)
	h.result("U1", urine("35", "F"))
	h.result("U2", urine("35", "F"))
	h.admit("S2", false)
	merge := "MSH|^~\\&|ADT|MAIN|||" + stamp(h.then) + "||ADT^A40|1|P|2.5.1\rPID|1||S2\rMRG|S1"
	require.NoError(t, h.inbox.ReceiveHL7(t.Context(), hl7.Frame{Data: []byte(merge)}).Verdict.Refusal)
	assert.Equal(t, []string{"35", "35"}, h.volumes())
	h.result("U1", urine("50", "C"))
	h.result("U2", urine("35", "W"))
	assert.Equal(t, []string{"50"}, h.volumes())
}

func TestAFeedsWeightWithNoUnitIsHeld(t *testing.T) {
	h := admitted(t)
	h.result("W1", obx("29463-7^Weight^LN", "176", "", "", "F"))
	h.observe(gateway, loinc("29463-7", "180", ""))
	assert.Empty(t, h.chart())
	assert.Len(t, h.held(), 2)
}
