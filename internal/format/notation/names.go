package notation

import (
	"fmt"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/problem"
)

// everydayNames add to each measure's own name and label. A name that could mean two measures, such as "O2", is left out.
var everydayNames = map[clinical.Measure][]string{
	terminology.BloodPressure:    {"blood pressure", "bp", "nibp"},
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
	clinical.PainScore:           {"pain score", "pain scale", "pain level", "pain severity"},
	clinical.FluidIntake:         {"fluid input", "fluids in", "fluid in", "total intake", "oral intake"},
	clinical.CRP:                 {"c-reactive protein", "hs-crp"},
	clinical.Calcium:             {"ca", "total calcium", "calcium total"},
	clinical.Magnesium:           {"mg"},
	clinical.PaCO2:               {"arterial pco2", "pco2 arterial"},
	clinical.Neutrophils:         {"neutrophil count", "absolute neutrophil count", "anc", "neut", "neuts"},
	clinical.Troponin: {
		"trop", "troponin i", "troponin t", "trop i", "trop t", "tni", "tnt", "ctni", "ctnt", "hs-tni", "hs-tnt", "hs-ctni", "hs-ctnt",
	},
	clinical.RespiratoryRate: {
		"rr", "resp", "resps", "resp rate", "respirations", "respiration rate", "breathing rate",
	},
}

// keyOf folds a name, but for the signs that make it another measure's: Ca++ is ionised, and Neut % is no count.
func keyOf(name string) string {
	key := Fold(name)
	switch {
	case (key == "ca" || strings.HasPrefix(key, "calcium")) && strings.ContainsAny(name, "+⁺"):
		return key + "+"
	case strings.HasPrefix(key, "neut") && strings.Contains(name, "%"):
		return key + "%"
	default:
		return key
	}
}

// naming is one of a measure's names, with the key of the policy that gives it.
type naming struct{ field, name string }

func namesOf(definition *clinical.Definition) []naming {
	measure := string(definition.Measure)
	names := []naming{{measure, measure}, {measure + ".label", definition.Label}}
	for i, name := range definition.Names {
		names = append(names, naming{fmt.Sprintf("%s.names[%d]", measure, i), name})
	}
	return names
}

func builtInNames() map[string]clinical.Measure {
	measures := map[string]clinical.Measure{}
	for _, definition := range clinical.BuiltIn.Measures() {
		for _, named := range namesOf(definition) {
			measures[keyOf(named.name)] = definition.Measure
		}
	}
	for measure, names := range everydayNames {
		for _, name := range names {
			measures[keyOf(name)] = measure
		}
	}
	return measures
}

var measuresByName = clinical.Derive(func(catalogue *clinical.Catalogue) map[string]clinical.Measure {
	measures := builtInNames()
	for _, definition := range catalogue.Measures() {
		for _, named := range namesOf(definition) {
			key := keyOf(named.name)
			// A measure that has left the policy gives way to any that has taken its label.
			if key != "" && (!definition.Retired || measures[key] == "") {
				measures[key] = definition.Measure
			}
		}
	}
	return measures
})

// MeasureNamed reads a measure's name, its label or an everyday name, whatever the case and punctuation. It is empty for any other.
func MeasureNamed(name string) clinical.Measure { return measuresByName()[keyOf(name)] }

// CheckNames refuses a catalogue under which a column's name could mean two measures.
func CheckNames(catalogue *clinical.Catalogue) error {
	builtIn := builtInNames()
	owners := map[string]clinical.Measure{}
	for _, definition := range catalogue.Measures() {
		for _, named := range namesOf(definition) {
			key := keyOf(named.name)
			switch usual, owner := builtIn[key], owners[key]; {
			case key == "":
			case usual != "" && usual != definition.Measure && !terminology.IsSeveralAssays(usual):
				return problem.Invalid(named.field, "%.60q is a name of the built-in measure %s; use that measure, or another name", named.name, usual)
			case owner != "" && owner != definition.Measure:
				return problem.Invalid(named.field, "%.60q is a name of %s too", named.name, owner)
			}
			owners[key] = definition.Measure
		}
	}
	return nil
}
