package discharge

import (
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/policy"
)

func TestALastResultIsReadByThePatientsOwnScore(t *testing.T) {
	infant := clinical.Situation{Age: 0}
	teenager := clinical.Situation{Age: 14}
	adult := clinical.Situation{Age: 40}
	pregnant := clinical.Situation{Age: 30, Pregnant: true}
	postnatal := clinical.Situation{Age: 30, Postnatal: true, SinceBirth: 72 * time.Hour}
	hospital := &policy.Default().Rules
	for _, test := range []struct {
		who     clinical.Situation
		measure clinical.Measure
		value   string
		want    Interpretation
	}{
		{infant, clinical.HeartRate, "55", CriticallyLow},
		{infant, clinical.RespiratoryRate, "9", CriticallyLow},
		{infant, clinical.SystolicBP, "45", CriticallyLow},
		{infant, clinical.CapillaryRefill, "5", High},
		{infant, clinical.HeartRate, "109", Low},
		{infant, clinical.HeartRate, "110", ""},
		{infant, clinical.HeartRate, "149", ""},
		{infant, clinical.HeartRate, "150", High},
		{infant, clinical.HeartRate, "180", CriticallyHigh},
		{infant, clinical.RespiratoryRate, "42", ""},
		{infant, clinical.SpO2, "94", Low},
		{infant, clinical.SpO2, "91", CriticallyLow},
		{infant, clinical.OxygenFlow, "6", CriticallyHigh},
		{infant, clinical.FiO2, "35", High},
		{infant, clinical.Temperature, "40", CriticallyHigh},
		{teenager, clinical.HeartRate, "140", CriticallyHigh},
		{pregnant, clinical.SystolicBP, "146", High},
		{pregnant, clinical.SystolicBP, "160", CriticallyHigh},
		{pregnant, clinical.DiastolicBP, "50", Low},
		{pregnant, clinical.Temperature, "38", High},
		{pregnant, clinical.HeartRate, "105", ""},
		{postnatal, clinical.HeartRate, "105", High},
		{adult, clinical.HeartRate, "105", ""},
		{adult, clinical.HeartRate, "131", CriticallyHigh},
	} {
		reading := clinical.Reading{Measure: test.measure, Value: clinical.Value{Number: decimal.RequireFromString(test.value)}}
		assert.Equal(t, test.want, interpret(reading, test.who, hospital), "%s %s in %+v", test.measure, test.value, test.who)
	}
}
