package terminology

import (
	"slices"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Panel is the measures that a panel's code stands for.
type Panel []clinical.Measure

var pressures = Panel{clinical.SystolicBP, clinical.DiastolicBP}

var panels = []struct {
	codes []Code
	parts Panel
}{
	{coded("85354-9 55284-4 35094-2", "150016 150020 150032 150036 150300", "75367002 163020007"), pressures},
	{coded("35088-4", "", ""), Panel{clinical.GCSEye, clinical.GCSVerbal, clinical.GCSMotor, clinical.GCSTotal}},
	{coded("85353-1 8716-3", "", ""), Panel{
		clinical.HeartRate, clinical.RespiratoryRate, clinical.SpO2, clinical.Temperature, clinical.SystolicBP, clinical.DiastolicBP,
	}},
}

// PanelOf is nil unless one of the codes is a panel's.
func PanelOf(codes ...Code) Panel {
	for _, panel := range panels {
		if slices.ContainsFunc(codes, func(code Code) bool { return slices.Contains(panel.codes, code.standard()) }) {
			return panel.parts
		}
	}
	return nil
}

// Whole is the meaning of a value that is sent for the panel as one, such as 120/80. It reports false if there can be none.
func (p Panel) Whole() (Meaning, bool) {
	switch {
	case slices.Equal(p, pressures):
		return Meaning{Measure: clinical.SystolicBP, IsPair: true}, true
	case slices.Contains(p, clinical.GCSTotal):
		return Meaning{Measure: clinical.GCSTotal}, true
	default:
		return Meaning{}, false
	}
}
