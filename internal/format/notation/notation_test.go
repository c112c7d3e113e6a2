package notation_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/notation"
	"github.com/vigil-health/vigil/internal/format/terminology"
)

const refused = "refused to read"

// read gives "measure=value" for each reading, in canonical units, and then any flag.
func read(mapping terminology.Mapping, text, unit string) string {
	value, err := new(notation.Numbers).Read(mapping.Meaning(), text, unit)
	if err != nil {
		return refused
	}
	var said []string
	for _, raw := range value.Readings {
		reading, err := clinical.Normalize(raw)
		if err != nil {
			return refused
		}
		said = append(said, raw.Measure+"="+string(reading.Comparator)+reading.Value.String())
	}
	return strings.TrimSpace(strings.Join(append(said, value.Flag), " "))
}

// shorthand has, for each measure and unit, what is written and what it says.
var shorthand = map[string]map[string]string{
	"potassium mmol/L": {
		"6.4 H": "potassium=6.4 H", "6.4H": "potassium=6.4 H", "7.2*": "potassium=7.2 *", "7,2 (HH)": "potassium=7.2 HH", "*7.2": "potassium=7.2 *",
		"H 6.4": "potassium=6.4 H", "2.1 mmol/L LL": "potassium=2.1 LL", "2.1 mmol/L": "potassium=2.1", "6.4↑": "potassium=6.4 ↑", "6.4 H*": "potassium=6.4 H",
		">9 critical high": "potassium=>9 critical high", "6.4 (venous)": "potassium=6.4", "6.4 [H]": "potassium=6.4 H",
		"6.4 (haemolysed)": refused, "64 (urine)": refused, "6.4 mg/dL": refused, "4-5": refused, "1,200": refused,
	},
	"weight ": {
		"7 lb 4 oz": "weight=3.28854468", "7lbs, 4.0oz": "weight=3.28854468", "7 lb 4": "weight=3.28854468", "11 st 3 lb": "weight=71.21400209",
		"11st3": "weight=71.21400209", "11 Stone and 3 pounds": "weight=71.21400209", "11 st 2 lb 8 oz": "weight=70.98720591",
		"7 lb 16 oz": refused, "11 st 14 lb": refused, "4 oz 7 lb": refused, "7.5 lb 4 oz": refused, "70 kg 3 lb": refused,
	},
	"weight lb":        {"7 lb 4 oz": "weight=3.28854468"},
	"weight kg":        {"7 lb 4 oz": refused},
	"platelets 10*9/L": {"12 L": "platelets=12 L", "12 (LL)": "platelets=12 LL", "12 K": refused, "12 x10(9)/L": "platelets=12"},
	"urine_output mL":  {"1.2 L": refused, "40 mL": "urine_output=40", "Nil": "urine_output=0"},
	"temperature ":     {"38.6 C": "temperature=38.6", "38.6°C (oral)": "temperature=38.6", "31 C skin": refused, "38.6": refused},
	"heart_rate ":      {"132 irreg": "heart_rate=132", "132 bpm H": "heart_rate=132 H", "150 (fetal)": refused, "120/80": refused},
	"blood_pressure ": {
		"72/44": "systolic_bp=72 diastolic_bp=44", "72 / 44 mmHg": "systolic_bp=72 diastolic_bp=44", `72\44`: "systolic_bp=72 diastolic_bp=44",
		"72/44 (53)": "systolic_bp=72 diastolic_bp=44 map=53", "72/44(53) mmHg lying": "systolic_bp=72 diastolic_bp=44 map=53",
		"72/44 MAP 53": "systolic_bp=72 diastolic_bp=44 map=53", "70/P": "systolic_bp=70 diastolic_bp=not_measurable",
		"unrecordable": "systolic_bp=not_measurable diastolic_bp=not_measurable", "72": refused, "72/44/53": refused, "n/a": refused,
	},
	"systolic_bp mmHg": {"72/44": "systolic_bp=72 diastolic_bp=44", "72 L": "systolic_bp=72 L"},
	"on_oxygen ": {
		"RA": "on_oxygen=false", "None (room air)": "on_oxygen=false", "N": "on_oxygen=false", "1": "on_oxygen=true", "O2": "on_oxygen=true",
		"3L": "on_oxygen=true oxygen_flow=3", "0 L": "on_oxygen=false oxygen_flow=0", "35%": "on_oxygen=true fio2=35",
		"3LNC":                    "on_oxygen=true oxygen_flow=3 oxygen_device=nasal_cannula",
		"O2 at 0.5 L/min via NP":  "on_oxygen=true oxygen_flow=0.5 oxygen_device=nasal_cannula",
		"NRB 15":                  "on_oxygen=true oxygen_flow=15 oxygen_device=non_rebreather",
		"V28":                     "on_oxygen=true fio2=28 oxygen_device=face_mask",
		"HFNC 50 L/min, FiO2 0.6": "on_oxygen=true oxygen_flow=50 fio2=60 oxygen_device=high_flow",
		"1/2 L":                   "on_oxygen=true oxygen_flow=0.5",
		"CPAP 5":                  "on_oxygen=true oxygen_device=cpap",
		"BiPAP 12/5 cmH2O, 40%":   "on_oxygen=true fio2=40 oxygen_device=bipap",
		"Ventilator":              "on_oxygen=true",
		"2":                       refused, "1 1/2 L NC": refused, "1/3 L": refused, "2-4L": refused, "2L at home": refused, "?2L": refused,
	},
	"on_oxygen L/min":   {"4": "oxygen_flow=4", "1": "oxygen_flow=1"},
	"oxygen_flow L/min": {"RA": "on_oxygen=false", "2L": "oxygen_flow=2", "2 NC": "oxygen_flow=2 oxygen_device=nasal_cannula"},
	"fio2 %":            {"2 L": "oxygen_flow=2", "40% Venturi": "fio2=40 oxygen_device=face_mask"},
	"oxygen_device ":    {"N": "oxygen_device=nasal_cannula", "Room air": "oxygen_device=air", "Non-rebreather": "oxygen_device=non_rebreather", "4L mask": "oxygen_device=face_mask oxygen_flow=4"},
	"spo2 ": {
		"91%": "spo2=91", "96 RA": "spo2=96 on_oxygen=false", "89% on 4L": "spo2=89 on_oxygen=true oxygen_flow=4", "89 L": "spo2=89 L", "88-92": refused,
	},
	"gcs_total ": {
		"14/15": "gcs_total=14", "E3V2M5": "gcs_eye=3 gcs_verbal=2 gcs_motor=5", "e1 vt m4": "gcs_eye=1 gcs_verbal=NT gcs_motor=4",
		"GCS 10 (E3, V2, M5)": "gcs_total=10 gcs_eye=3 gcs_verbal=2 gcs_motor=5", "M5/V2/E3 = 10/15": "gcs_total=10 gcs_motor=5 gcs_verbal=2 gcs_eye=3",
		"6T": "gcs_total=6 gcs_verbal=NT", "E3V2": refused, "3/2/5": refused, "14/14": refused, "8-9": refused,
	},
	"gcs_motor ":  {"M5": "gcs_motor=5", "5/6": "gcs_motor=5", "Obeys commands": "gcs_motor=6", "3 - Abnormal flexion": "gcs_motor=3", "V5": refused, "6 - none": refused},
	"gcs_verbal ": {"No Response-ETT": "gcs_verbal=NT", "Confused (4)": "gcs_verbal=4", "4.0": "gcs_verbal=4"},
	"acvpu ":      {"A - Alert": "acvpu=A", "Responds to voice": "acvpu=V", "New confusion": "acvpu=C", "A - Pain": refused},
}

func TestShorthandIsReadOrRefused(t *testing.T) {
	for column, cells := range shorthand {
		measure, unit, _ := strings.Cut(column, " ")
		for text, want := range cells {
			assert.Equal(t, want, read(terminology.Mapping{Measure: clinical.Measure(measure)}, text, unit), "%s: %q", column, text)
		}
	}
}

func TestAMappingGivesUnitsAndAnswers(t *testing.T) {
	creatinine := terminology.Mapping{Measure: clinical.Creatinine, Unit: "mg/dL", Units: map[string]string{"MCM": "umol/L"}}
	assert.Equal(t, "creatinine=2", read(creatinine, "2", ""))
	assert.Equal(t, "creatinine=2", read(creatinine, "176.8", "mcm"))
	assert.Equal(t, "creatinine=2", read(creatinine, "176.8", "umol/L"), "a stated unit outranks the default")
	assert.Equal(t, refused, read(creatinine, "20", "furlongs"))

	oxygen := terminology.Mapping{Measure: clinical.OnOxygen, Answers: map[string]string{"1": "RA", "2": "NC"}}
	require.NoError(t, notation.Check(oxygen))
	assert.Equal(t, "on_oxygen=false", read(oxygen, "1", ""))
	oxygen.Answers["3"] = "sometimes"
	require.ErrorContains(t, notation.Check(oxygen), `the answer "3"`)
}

func TestAValueGivesOnlyMeasuresWithinItsReach(t *testing.T) {
	var pieces []string
	for _, cells := range shorthand {
		for text := range cells {
			pieces = append(pieces, text, text[:len(text)/2], text[len(text)/2:])
		}
	}
	slices.Sort(pieces)
	random := rand.New(rand.NewPCG(1, 7))
	for _, definition := range clinical.InUse().Measures() {
		for range 300 {
			text := pieces[random.IntN(len(pieces))] + []string{"", pieces[random.IntN(len(pieces))]}[random.IntN(2)]
			value, err := new(notation.Numbers).Read(terminology.Meaning{Measure: definition.Measure}, text, "")
			if err != nil {
				continue
			}
			require.NotEmpty(t, value.Readings, "%s: %q", definition.Measure, text)
			for _, raw := range value.Readings {
				require.Contains(t, notation.Reach(definition.Measure), clinical.Measure(raw.Measure), "%q", text)
			}
		}
	}
}
