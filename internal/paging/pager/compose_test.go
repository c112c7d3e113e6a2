package pager

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/policy"
)

func TestAPageHasEveryPartOfThePatientsScore(t *testing.T) {
	hospital, err := policy.Parse(`scores:
  neuro:
    parts: {heart_rate: [[0, 0], [120, 1]], pain: [[0, 0], [7, 1]], gcs_total: [[3, 3], [15, 0]]}
    levels: [{from: 0, name: low}]
`)
	require.NoError(t, err)
	assert.Equal(t, vitalSigns, measuresOnAPage(clinical.NEWS2.Table()))
	further := measuresOnAPage(hospital.Catalogue().Table("neuro"))[len(vitalSigns):]
	assert.Equal(t, []clinical.Measure{clinical.PainScore, clinical.GCSTotal, clinical.GCSEye, clinical.GCSVerbal, clinical.GCSMotor}, further)
}
