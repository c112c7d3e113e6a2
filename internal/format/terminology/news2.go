package terminology

import "github.com/vigil-health/vigil/internal/clinical"

var news2Parts = map[clinical.Measure]string{
	clinical.RespiratoryRate: "1104301000000104",
	clinical.SpO2:            "1104311000000102",
	clinical.OnOxygen:        "1104331000000105",
	clinical.SystolicBP:      "1104341000000101",
	clinical.HeartRate:       "1104351000000103",
	clinical.ACVPU:           "1104361000000100",
	clinical.Temperature:     "1104371000000107",
}

// NEWS2Part gives the code of one parameter's points.
func NEWS2Part(name clinical.PartName, scale clinical.SpO2Scale) (Code, bool) {
	measure := clinical.Measure(name)
	if measure == clinical.SpO2 && scale == clinical.Scale2 {
		return Code{SNOMED, "1104321000000108"}, true
	}
	code, found := news2Parts[measure]
	return Code{SNOMED, code}, found
}
