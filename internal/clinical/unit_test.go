package clinical_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/clinical"
)

func TestEverydayUnitsAreRead(t *testing.T) {
	for _, c := range []struct{ measure, value, want, units string }{
		{"platelets", "18", "18", "x10E3/uL|K/mcL|thou/uL|THOUS/MCL|10³/µL|x 10^3/mm3|K/cumm|1000/uL|G/L|Giga/L|10⁹/L|x10E9/L|10**9/L|Gpt/l"},
		{"wbc", "900", "0.9", "cells/mcL|/cu mm|#/uL|10*6/L|per mm³"},
		{"platelets", "1.5", "150", "lakh/cumm|10*5/uL"},
		{"platelets", "1.5", "15", "x10^4/μL"},
		{"haemoglobin", "65", "6.5", "g/L|G/L|gm/L"},
		{"haemoglobin", "6.5", "6.5", "gm/dL|g%|gm %|g/100mL"},
		{"respiratory_rate", "28", "28", "insp/min|br/min|rpm|resp/min|Breaths per minute|per min|brpm"},
		{"heart_rate", "130", "130", "b.p.m.|beats per minute|Beat/min|b/min"},
		{"pao2", "58", "58", "torr|mm Hg|mm/Hg|mm.Hg"},
		{"urine_output", "40", "40", "cc|mls|cm3|millilitres"},
		{"urine_output_24h", "400", "400", "mL/24h|mL/(24.h)|mL/d|cc/day"},
		{"weight", "80", "80", "kgs|Kilograms|kg."},
		{"weight", "2400", "68.0388555", "oz|[oz_av]|ounces"},
		{"weight", "10", "63.5029318", "st|stone"},
		{"lactate", "4.2", "4.2", "mEq/L|mval/l|millimoles per litre"},
		{"ph", "7.21", "7.21", "units|pH units"},
		{"glucose", "38", "38", "mg%|mg/100 mL|MG/DL"},
		{"glucose", "0.38", "38", "g/L"},
		{"creatinine", "21", "2.1", "mg/L"},
		{"creatinine", "176.8", "2", "mcmol/L|micromol/L"},
		{"temperature", "104", "40", "Deg. F|℉|degrees Fahrenheit|oF"},
		{"temperature", "39", "39", "Deg. C|℃|degree Celsius|centigrade"},
		{"oxygen_flow", "4", "4", "litres/min|Liters per minute|L/minute"},
		{"norepinephrine", "0.2", "0.2", "mcg/kg/minute|microgram/kg/min|µg/kg/min"},
		{"vasopressin", "2.4", "0.04", "units/hr|IU/h|unit/hour"},
	} {
		for unit := range strings.SplitSeq(c.units, "|") {
			reading, err := clinical.Normalize(clinical.RawReading{Measure: c.measure, Value: c.value, Unit: unit})
			if assert.NoError(t, err) {
				assert.Equal(t, c.want, reading.Value.String(), "%s in %s", c.measure, unit)
			}
		}
	}
}

func TestAUnitThatAMeasureCannotHaveIsRefused(t *testing.T) {
	for measure, units := range map[string]string{
		"platelets":      "g/L|g/dL|10*6/uL|10*12/L|10*3/mL|fL|%|/hpf",
		"haemoglobin":    "10*9/L|Giga/L|mg/dL|%|pg",
		"heart_rate":     "insp/min|br/min|min|torr",
		"pao2":           "%|cmH2O",
		"urine_output":   "mL/h|mL/24h|mL/kg/h|oz",
		"weight":         "cc|kg/m2|%",
		"potassium":      "mg%|mEq|mmol/24h|units",
		"glucose":        "mEq/L",
		"creatinine":     "mmol/L|mL/min|g/L",
		"temperature":    "deg|°|degrees|.",
		"norepinephrine": "mcg/min|mL/h|mg/kg/min|mcg/kg/h",
		"vasopressin":    "units|mU/min|units/kg/min",
		"inr":            "s|%",
	} {
		for unit := range strings.SplitSeq(units, "|") {
			_, err := clinical.Normalize(clinical.RawReading{Measure: measure, Value: "7", Unit: unit})
			assert.ErrorContains(t, err, "unit", "%s in %s", measure, unit)
		}
	}
}
