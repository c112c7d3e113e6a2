package inbox_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
)

const (
	ferritin     = "measures: {ferritin: {unit: ug/L, other_units: {pmol/L: 0.445}, plausible: [0, 100000], loinc: [2276-4]}}\n"
	withItsLimit = ferritin + "rules: {thresholds: {ferritin: {critical_high: 1000}}}"
)

func beforeItsPolicy(t *testing.T) *hospital {
	h := openAlone(t)
	h.Apply("{}")
	h.admit("S1", false)
	return h
}

func TestAPolicyChartsWhatWasHeldAndPagesNobody(t *testing.T) {
	h := beforeItsPolicy(t)
	h.result("L1", obx("FER^Ferritin^L^2276-4^Ferritin^LN", "5000", "ng/mL", "", "F"), obx("X^Other^L", "1", "g", "", "F"))
	h.observe(laboratory, loinc("2276-4", "6000", "ug/L"))
	require.Len(t, h.held(), 3)

	h.Apply(withItsLimit)
	h.settle()

	assert.ElementsMatch(t, []string{"ferritin 5000 lab", "ferritin 6000 lab"}, h.chart())
	assert.Equal(t, []string{"Other 1 g"}, h.held())
	assert.Equal(t, []string{"X"}, h.texts("SELECT code FROM sender_codes"))
	assert.Len(t, h.texts("SELECT code FROM code_changes"), 2)
	assert.Empty(t, h.calls())

	h.result("L1", obx("FER^Ferritin^L^2276-4^Ferritin^LN", "9000", "ng/mL", "", "C"))
	assert.Contains(t, h.paging(), "ferritin_high", "a correction is news")
}

func TestAPolicyLeavesStandingTheAlertAboutAHeldResult(t *testing.T) {
	h := beforeItsPolicy(t)
	h.result("L1", obx("2276-4^Ferritin^LN", "5000", "ug/L", "HH", "F"))

	h.Apply(withItsLimit)
	h.settle()

	assert.Equal(t, []string{"ferritin 5000 lab"}, h.chart())
	assert.Empty(t, h.held())
	assert.Regexp(t, "^unreadable_result: .*Ferritin 5000", h.paging())
	assert.Len(t, h.calls(), 1)
}

func TestAPolicyPagesNobodyAboutAPatientWhoIsNotAdmitted(t *testing.T) {
	h := openAlone(t)
	h.Apply("{}")
	h.result("L1", obx("2276-4^Ferritin^LN", "5000", "ug/L", "", "F"))

	h.Apply(withItsLimit)
	h.settle()
	assert.Empty(t, h.calls())

	h.admit("S1", false)
	assert.Equal(t, []string{"ferritin 5000 lab"}, h.chart())
}

func TestAResultThatAProcessHeldAfterThePolicyStillPages(t *testing.T) {
	h := beforeItsPolicy(t)
	h.result("L1", obx("2276-4^Ferritin^LN", "5000", "ug/L", "", "F"))

	h.Apply(withItsLimit)
	h.texts("UPDATE inbound_messages SET received_at = now() RETURNING ''")
	h.settle()

	assert.Contains(t, h.paging(), "ferritin_high")
}

func TestAStoredReadingKeepsItsMeaningUnderLaterPolicies(t *testing.T) {
	h := beforeItsPolicy(t)
	h.Apply(ferritin)
	h.result("L1", obx("2276-4^Ferritin^LN", "1000", "pmol/L", "", "F"))
	rows, err := chartdb.New(h.DB).ListObservations(t.Context(), chartdb.ListObservationsParams{EncounterID: h.stay.ID, RowLimit: 1})
	require.NoError(t, err)

	for _, later := range []string{
		"measures: {ferritin: {unit: ug/L, other_units: {pmol/L: 2}, plausible: [0, 100000]}}",
		"measures: {ferritin: {unit: ug/L, plausible: [0, 100000]}}",
		"{}",
	} {
		h.Apply(later)
		stored := chart.Reading(rows[0])
		assert.Equal(t, "445 µg/L (reported as 1000 pmol/L)", stored.Display(), later)
		copied, err := clinical.Normalize(chart.RawReading(rows[0]))
		require.NoError(t, err)
		assert.Equal(t, "445", copied.Value.String(), "as a merge copies it, under %s", later)
	}
}
