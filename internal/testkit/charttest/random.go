package charttest

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// values lie on and around the edges of the rules.
var values = map[clinical.Measure][]string{
	clinical.HeartRate:          {"38", "72", "72", "95", "110.5", "134", "185", "400", "refused", "not_measurable"},
	clinical.RespiratoryRate:    {"7", "16", "16", "21", "22", "28"},
	clinical.SpO2:               {"68", "86", "92", "95.5", "98", "98", "not_measurable"},
	clinical.SystolicBP:         {"85", "100", "105", "124", "124", "170"},
	clinical.DiastolicBP:        {"40", "60", "80"},
	clinical.MAP:                {"55", "69.9", "85"},
	clinical.Temperature:        {"35", "36.8", "38.05", "39.4"},
	clinical.ACVPU:              {"A", "A", "C", "U"},
	clinical.OnOxygen:           {"true", "false"},
	clinical.OxygenFlow:         {"0", "1", "15"},
	clinical.OxygenDevice:       {"air", "nasal_cannula", "cpap"},
	clinical.CapillaryRefill:    {"1", "4"},
	clinical.FiO2:               {"21", "40", "80"},
	clinical.RespiratorySupport: {"true", "false"},
	clinical.Sedated:            {"true", "false"},
	clinical.GCSEye:             {"2", "4"},
	clinical.GCSVerbal:          {"3", "5", "NT"},
	clinical.GCSMotor:           {"4", "6"},
	clinical.GCSTotal:           {"7", "13", "15"},
	clinical.PaO2:               {"55", "95"},
	clinical.Platelets:          {"<20", "90", "250"},
	clinical.Bilirubin:          {"0.6", "2.0"},
	clinical.Creatinine:         {"0.8", "1.1", "1.7", "4.2"},
	clinical.Lactate:            {"1.1", "2.6", "4.4"},
	clinical.Haemoglobin:        {"9", "13"},
	clinical.UrineOutput:        {"0", "20", "300"},
	clinical.Weight:             {"70"},
	clinical.Norepinephrine:     {"0", "0.1", "0.3"},
}

var gaps = []time.Duration{
	0,
	5 * time.Second,
	15 * time.Second,
	time.Minute,
	2 * time.Minute,
	20 * time.Minute,
	time.Hour,
	4 * time.Hour,
	4 * time.Hour,
	13 * time.Hour,
	24 * time.Hour,
}

// sameness is what makes two readings the same.
type sameness struct {
	at      time.Time
	measure clinical.Measure
	value   string
}

// Random makes an unruly stay, in time order, with ties, gaps, monitor values and implausible ones. No two readings are the same.
func Random(random *rand.Rand, sets int) []clinical.RawReading {
	var rawReadings []clinical.RawReading
	taken := map[sameness]bool{}
	measures := slices.Sorted(maps.Keys(values))
	at := Start
	for range sets {
		at = at.Add(gaps[random.IntN(len(gaps))])
		source, density := []clinical.Source{clinical.Manual, clinical.Monitor}[random.IntN(2)], random.Float64()
		for _, measure := range measures {
			raw := clinical.RawReading{
				Measure: string(measure),
				Value:   values[measure][random.IntN(len(values[measure]))],
				Unit:    string(measure.Definition().Unit),
				At:      at,
				Source:  source,
			}
			key := sameness{at: at, measure: measure, value: raw.Value}
			if random.Float64() < density*density && !taken[key] {
				taken[key] = true
				rawReadings = append(rawReadings, raw)
			}
		}
	}
	return rawReadings
}
