package files

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/vigil-health/vigil/internal/clinical"
)

// bloodPressure is two readings in one cell, as in 120/80.
const bloodPressure clinical.Measure = "blood_pressure"

// everydayNames add to each measure's own name and label. A name that could mean two measures, such as "O2", is left out.
var everydayNames = map[clinical.Measure][]string{
	bloodPressure:                {"blood pressure", "bp", "nibp"},
	clinical.HeartRate:           {"hr", "pulse rate"},
	clinical.SpO2:                {"sats", "sat", "o2 sat", "o2 sats", "o2 saturation", "oxygen saturation", "saturation", "pulse ox"},
	clinical.Temperature:         {"temp", "body temperature"},
	clinical.SystolicBP:          {"systolic", "sbp", "sys", "sys bp", "bp sys", "bp systolic", "systolic blood pressure"},
	clinical.DiastolicBP:         {"diastolic", "dbp", "dia", "dia bp", "bp dia", "bp diastolic", "diastolic blood pressure"},
	clinical.MAP:                 {"mean bp", "mbp", "mean blood pressure"},
	clinical.ACVPU:               {"avpu", "level of consciousness"},
	clinical.OnOxygen:            {"oxygen", "air or oxygen", "supplemental oxygen", "supplemental o2", "on o2"},
	clinical.OxygenFlow:          {"o2 flow", "oxygen flow rate", "o2 flow rate"},
	clinical.GCSEye:              {"gcs e", "gcs eyes", "eye opening"},
	clinical.GCSVerbal:           {"gcs v", "verbal response"},
	clinical.GCSMotor:            {"gcs m", "motor response"},
	clinical.GCSTotal:            {"glasgow coma scale", "glasgow coma score"},
	clinical.Weight:              {"body weight", "wt"},
	clinical.UrineOutput:         {"urine"},
	clinical.Epinephrine:         {"adrenaline"},
	clinical.Norepinephrine:      {"noradrenaline"},
	clinical.Platelets:           {"plt", "platelet count", "platelet"},
	clinical.Bilirubin:           {"bili", "total bilirubin", "bilirubin total"},
	clinical.Creatinine:          {"creat", "serum creatinine"},
	clinical.Lactate:             {"lactic acid"},
	clinical.WBC:                 {"wcc", "white cell count", "white blood cells", "white blood cell count"},
	clinical.Potassium:           {"k"},
	clinical.Sodium:              {"na"},
	clinical.Glucose:             {"blood glucose", "blood sugar"},
	clinical.Haemoglobin:         {"hemoglobin", "hb", "hgb"},
	clinical.CapillaryRefill:     {"crt", "cap refill", "cap refill time", "capillary refill time"},
	clinical.OxygenDevice:        {"o2 device", "oxygen delivery device", "o2 delivery device", "oxygen delivery method", "o2 delivery method"},
	clinical.RespiratoryDistress: {"resp distress", "work of breathing", "wob", "respiratory effort"},
	clinical.RespiratoryRate: {
		"rr", "resp", "resps", "resp rate", "respirations", "respiration rate", "breathing rate",
	},
}

var measuresByName = func() map[string]clinical.Measure {
	measures := map[string]clinical.Measure{}
	for _, definition := range clinical.Catalogue() {
		measures[fold(string(definition.Measure))], measures[fold(definition.Label)] = definition.Measure, definition.Measure
	}
	for measure, names := range everydayNames {
		for _, name := range names {
			measures[fold(name)] = measure
		}
	}
	return measures
}()

// fold leaves only a name's letters and digits, so that "Heart Rate" is "heart_rate".
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, plain(name))
}

var typeset = strings.NewReplacer("℃", "°C", "℉", "°F", "10⁹", "10^9", "10³", "10^3", "³", "3", "₂", "2",
	"−", "-", "≤", "<=", "≥", ">=",
	"\u00a0", " ", "\u202f", " ", "\u2009", " ")

// plain replaces typeset and full-width characters with those on a keyboard.
func plain(text string) string {
	if utf8.RuneCountInString(text) == len(text) {
		return text
	}
	return typeset.Replace(width.Fold.String(text))
}

// trim also drops the padding of fixed-width exports, and the byte-order marks of files that were joined.
func trim(cell string) string {
	return strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || r == 0 || r == '\ufeff' || r == '\u200b' })
}

func isFilled(cell string) bool { return cell != "" }

const maxNameBytes = 100

var bracketed = regexp.MustCompile(`(?s)^([^(\[]+)(?:\((.*)\)|\[(.*)\])$`)

// parseLabel reads a measure's name with or without a unit: "Pulse", "Temp (°C)", "creatinine_mg_dl".
func parseLabel(label string) (Meaning, bool) {
	label = plain(label)
	if len(label) > maxNameBytes {
		return Meaning{}, false
	}
	if parts := bracketed.FindStringSubmatch(label); parts != nil {
		if measure, known := measuresByName[fold(parts[1])]; known {
			return qualify(measure, strings.TrimSpace(parts[2]+parts[3])), true
		}
	}
	for cut := len(label) - 1; cut > 0; cut-- {
		if measure, known := measuresByName[fold(label[:cut])]; known && strings.ContainsRune(" _,-/\n", rune(label[cut])) {
			written := strings.TrimLeft(label[cut:], " _,-\n")
			for _, unit := range []string{written, strings.ReplaceAll(written, "_", "/"), strings.Replace(written, "per_", "/", 1)} {
				// A bare 1 numbers a column far more often than it is the unit.
				if meaning := qualify(measure, unit); unit != "" && unit != "1" && meaning.hasUnit() {
					return meaning, true
				}
			}
		}
	}
	measure, known := measuresByName[fold(label)]
	return Meaning{Measure: measure}, known
}

// qualify tells a flow of oxygen from the yes or no that goes by the same word.
func qualify(measure clinical.Measure, unit string) Meaning {
	if flow := (Meaning{clinical.OxygenFlow, unit}); measure == clinical.OnOxygen && unit != "" && flow.hasUnit() {
		return flow
	}
	return Meaning{measure, unit}
}

func (m Meaning) hasUnit() bool {
	_, err := m.parseUnit()
	return err == nil
}

func (m Meaning) parseUnit() (clinical.Unit, error) {
	if m.Measure == bloodPressure {
		m.Measure = clinical.SystolicBP
	}
	return m.Measure.Definition().ParseUnit(m.Unit)
}
