package clinical_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
)

func TestValuesAreConvertedExactly(t *testing.T) {
	for _, c := range []struct{ measure, value, unit, want string }{
		{"temperature", "98.6", "[degF]", "37"},
		{"temperature", "100.4", "°F", "38"},
		{"temperature", "310.15", "K", "37"},
		{"Heart_Rate", "72", "{beats}/min", "72"},
		{"heart_rate", "72", "", "72"},
		{"respiratory_rate", "18", "{Breaths}/min", "18"},
		{"spo2", "0.955", "1", "95.5"},
		{"fio2", "0.28", "1", "28"},
		{"systolic_bp", "16", "kPa", "120.00992"},
		{"pao2", "8", "kPa", "60.00496"},
		{"oxygen_flow", "2", "l/min", "2"},
		{"weight", "154", "[lb_av]", "69.85322498"},
		{"weight", "70500", "g", "70.5"},
		{"urine_output", "0.4", "L", "400"},
		{"lactate", "36", "mg/dL", "4"},
		{"creatinine", "353.6", "µmol/L", "4"},
		{"bilirubin", "34.2", "UMOLL", "2"},
		{"platelets", "210000", "{cells}/uL", "210"},
		{"platelets", "210", "x10^9/L", "210"},
		{"wbc", "7.2", "K/uL", "7.2"},
		{"potassium", "4.1", "mEq/L", "4.1"},
		{"glucose", "5", "mmol/L", "90.08"},
		{"hemoglobin", "135", "g/L", "13.5"},
		{"haemoglobin", "10", "mmol/L", "16.11"},
		{"inr", "1.1", "", "1.1"},
		{"ph", "7.4", "", "7.4"},
		{"acvpu", "voice", "", "V"},
		{"gcs_verbal", "nt", "", "NT"},
		{"on_oxygen", "Yes", "", "true"},
		{"temperature", "refused", "", "refused"},
	} {
		reading, err := clinical.Normalize(clinical.RawReading{Measure: c.measure, Value: c.value, Unit: c.unit})
		require.NoError(t, err, c)
		assert.Equal(t, c.want, reading.Value.String(), c)
		assert.Equal(t, []string{c.value, c.unit}, []string{reading.ReportedValue, reading.ReportedUnit})
		assert.True(t, reading.Scorable(), c)

		encoded, err := json.Marshal(reading.Value)
		require.NoError(t, err)
		var decoded clinical.Value
		require.NoError(t, json.Unmarshal(encoded, &decoded))
		assert.True(t, decoded.Equal(reading.Value), "%s after JSON", encoded)
	}
}

func TestBadReportsNameTheirField(t *testing.T) {
	for want, report := range map[string]clinical.RawReading{
		`measure: unknown measure "pulse_rate"`:   {Measure: "pulse_rate", Value: "70"},
		"unit: temperature needs a unit":          {Measure: "temperature", Value: "37"},
		"unit: lactate needs a unit":              {Measure: "lactate", Value: "2"},
		`unit: unknown unit "mg/dL" for sodium`:   {Measure: "sodium", Value: "140", Unit: "mg/dL"},
		`value: "fast" is not a number`:           {Measure: "heart_rate", Value: "fast"},
		`value: "NT" is not a number`:             {Measure: "gcs_total", Value: "NT"},
		`value: "1e999999999" is not a number`:    {Measure: "heart_rate", Value: "1e999999999"},
		"value: acvpu is one of A, C, V, P and U": {Measure: "acvpu", Value: "3"},
		"value: on_oxygen is true or false":       {Measure: "on_oxygen", Value: "2"},
		`source: unknown source "telepathy"`:      {Measure: "spo2", Value: "97", Source: "telepathy"},
		"unit: a unit has at most 64 characters":  {Measure: "spo2", Value: "97", Unit: strings.Repeat("%", 65)},
	} {
		_, err := clinical.Normalize(report)
		assert.ErrorContains(t, err, want)
	}
}

func TestPlausibleRangesIncludeBothEnds(t *testing.T) {
	step := clinical.Number("0.01")
	for _, definition := range clinical.InUse().Measures() {
		if definition.Unit == "" {
			continue
		}
		for value, want := range map[string]clinical.Flag{
			definition.Min.String(): clinical.Unflagged, definition.Min.Sub(step).String(): clinical.Implausible,
			definition.Max.String(): clinical.Unflagged, definition.Max.Add(step).String(): clinical.Implausible,
		} {
			reading, err := clinical.Normalize(clinical.RawReading{Measure: string(definition.Measure), Value: value, Unit: string(definition.Unit)})
			require.NoError(t, err)
			assert.Equal(t, want, reading.Flag, "%s %s", definition.Measure, value)
		}
	}
}

func TestUnbelievableValuesAreKeptButNotScored(t *testing.T) {
	var readings []clinical.Reading
	for _, report := range []clinical.RawReading{
		{Measure: "temperature", Value: "36.8", Unit: "[degF]"},
		{Measure: "gcs_total", Value: "14.5"},
		{Measure: "diastolic_bp", Value: "86"},
		{Measure: "lactate", Value: "<5", Unit: "mmol/L"},
		{Measure: "systolic_bp", Value: "86"},
	} {
		reading, err := clinical.Normalize(report)
		require.NoError(t, err)
		readings = append(readings, reading)
	}
	clinical.FlagInvertedPressures(readings)
	for _, reading := range readings {
		assert.Equal(t, reading.Measure == clinical.SystolicBP, reading.Scorable(), reading.Measure)
	}
}
