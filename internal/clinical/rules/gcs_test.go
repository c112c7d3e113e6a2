package rules_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
)

func TestATotalThatDisagreesWithItsPartsNeverReassures(t *testing.T) {
	const none = -1
	for _, c := range []struct {
		chart    string
		gcs, cns int
		worst    clinical.Severity
	}{
		{"gcs_eye=1 gcs_verbal=0 gcs_motor=1 gcs_total=15", none, 3, clinical.Critical},
		{"gcs_eye=1 gcs_verbal=NT gcs_motor=1 gcs_total=15", none, 3, clinical.Critical},
		{"gcs_motor=4 gcs_total=15", none, 1, clinical.Critical},
		{"gcs_eye=2 gcs_motor=5 gcs_total=14", none, 2, clinical.Urgent},
		{"gcs_eye=2 gcs_verbal=2 gcs_motor=4 gcs_total=15", 8, 3, clinical.Critical},
		{"gcs_eye=4 gcs_verbal=5 gcs_motor=6 gcs_total=7", 7, 3, clinical.Critical},
		{"gcs_eye=1 gcs_motor=1; 20s gcs_total=15", none, 3, clinical.Critical},
		{"gcs_eye=2; 5s gcs_verbal=2; 10s gcs_motor=4; 2m gcs_total=15", 8, 3, clinical.Critical},
		{"gcs_total=15; 20s gcs_eye=1 gcs_verbal=NT gcs_motor=1", none, 3, clinical.Critical},
		{"gcs_eye=4 gcs_verbal=NT gcs_motor=6; 20s gcs_total=3", none, 3, clinical.Critical},
		{"gcs_total=7; 20s gcs_eye=4 gcs_verbal=5 gcs_motor=6", 7, 3, clinical.Critical},
	} {
		gcs := score(t, rules.GCS(defaults), adult, c.chart)
		total := none
		if gcs.Total != nil {
			total = *gcs.Total
		}
		assert.Equal(t, c.gcs, total, c.chart)
		assert.Contains(t, gcs.Note, "does not agree with its parts", c.chart)
		assert.Equal(t, 3, points(score(t, primary, adult, c.chart), "acvpu"), c.chart)
		assert.Equal(t, 1, points(score(t, sepsis, adult, c.chart), "mentation"), c.chart)
		assert.Equal(t, c.cns, points(score(t, sofa, adult, c.chart), "cns"), c.chart)
		assert.Equal(t, c.worst, worstOf(t, adult, c.chart), c.chart)
	}
}

func TestATotalOf15BesideAnUntestablePartIsNotAlert(t *testing.T) {
	for _, chart := range []string{
		"spo2=98 gcs_eye=4 gcs_verbal=0 gcs_motor=6 gcs_total=15",
		"spo2=98 gcs_verbal=NT; 10s gcs_total=15",
	} {
		assert.Nil(t, score(t, rules.GCS(defaults), adult, chart).Total, chart)
		assert.Equal(t, -1, points(score(t, primary, adult, chart), "acvpu"), chart)
	}
}

func TestALowTotalCountsBesideAnUntestablePart(t *testing.T) {
	for total, want := range map[string]clinical.Severity{"3": clinical.Critical, "8": clinical.Critical, "9": clinical.Urgent, "10": clinical.Normal} {
		assert.Equal(t, want, worstOf(t, adult, well+"; 30m gcs_verbal=NT gcs_total="+total), total)
	}
	const sixT = "gcs_total=6 gcs_verbal=NT"
	assert.Nil(t, score(t, rules.GCS(defaults), adult, sixT).Total)
	assert.Equal(t, 1, points(score(t, sepsis, adult, sixT), "mentation"))
}

func TestANewAssessmentIsNotHeldToTheLast(t *testing.T) {
	for _, chart := range []string{
		"gcs_eye=1 gcs_motor=1; 2m1s gcs_total=15",
		"gcs_eye=1 gcs_verbal=1 gcs_motor=1 gcs_total=3; 1m gcs_total=15",
		"gcs_eye=1 gcs_verbal=1 gcs_motor=1 gcs_total=3; 1m gcs_eye=4 gcs_verbal=5 gcs_motor=6",
		"gcs_eye=4 gcs_motor=6 gcs_total=15",
	} {
		gcs := score(t, rules.GCS(defaults), adult, chart)
		assert.Equal(t, new(15), gcs.Total, chart)
		assert.Empty(t, gcs.Note, chart)
	}
}
