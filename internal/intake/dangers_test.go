package intake_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake"
)

// If ordinary sets were hurried too, no stage would work in batches, and pages would queue behind them.
func TestOnlyASetThatMayPageIsHurried(t *testing.T) {
	t.Parallel()
	set := func(pulse, breaths, systolic string) intake.Submission {
		now := time.Now()
		return intake.Submission{Readings: []clinical.RawReading{
			{Measure: "heart_rate", Value: pulse, At: now},
			{Measure: "respiratory_rate", Value: breaths, At: now},
			{Measure: "systolic_bp", Value: systolic, At: now},
		}}
	}
	assert.False(t, set("72", "14", "124").MayPage(), "a well adult's, though no baby's")
	assert.True(t, set("135", "30", "80").MayPage(), "a sick adult's, though it would do for a baby")
}
