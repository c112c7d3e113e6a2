package terminology

import (
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Panel is the measures that a panel's code stands for.
type Panel []clinical.Measure

var pressures = Panel{clinical.SystolicBP, clinical.DiastolicBP}

var panels = []struct {
	codes []Code
	parts Panel
}{
	{coded("85354-9 55284-4 35094-2", "150016 150020 150032 150036", "75367002"), pressures},
	{coded("35088-4", "", ""), Panel{clinical.GCSEye, clinical.GCSVerbal, clinical.GCSMotor, clinical.GCSTotal}},
	{coded("85353-1 8716-3", "", ""), Panel{
		clinical.HeartRate, clinical.RespiratoryRate, clinical.SpO2, clinical.Temperature, clinical.SystolicBP, clinical.DiastolicBP,
	}},
}

// PanelOf is nil unless one of the codes is a panel's.
func PanelOf(codes ...Code) Panel {
	for _, panel := range panels {
		if slices.ContainsFunc(codes, func(code Code) bool { return slices.Contains(panel.codes, code) }) {
			return panel.parts
		}
	}
	return nil
}

// Read gives what a panel that came without its parts says of them: that all are absent, or a pressure such as 120/80.
// It reports false if the panel says nothing, as a mere heading does. The readings have yet to be checked.
func (p Panel) Read(absence clinical.Code, value, unit string) ([]clinical.RawReading, bool) {
	if absence != "" {
		var readings []clinical.RawReading
		for _, part := range p {
			readings = append(readings, clinical.RawReading{Measure: string(part), Value: string(absence)})
		}
		return readings, true
	}
	if value == "" || !slices.Equal(p, pressures) {
		return nil, false
	}
	systolic, diastolic, _ := strings.Cut(value, "/")
	return []clinical.RawReading{
		{Measure: string(clinical.SystolicBP), Value: systolic, Unit: unit},
		{Measure: string(clinical.DiastolicBP), Value: diastolic, Unit: unit},
	}, true
}
