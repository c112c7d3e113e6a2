package bench

import (
	"math/rand/v2"
	"strconv"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
)

const setSize = 7

// sign is one of the vital signs in every set.
type sign struct {
	measure clinical.Measure
	// statedUnit is for REST and files, which need a unit only where there is more than one.
	statedUnit string
	code       code
	// A sign has a unit, or else a coded answer that is the same in every set.
	unit, ucum string
	answer     code
}

// code is a coding, with its system's names in FHIR and in HL7 v2.
type code struct{ system, hl7System, code, display string }

func loinc(value, display string) code  { return code{"http://loinc.org", "LN", value, display} }
func snomed(value, display string) code { return code{"http://snomed.info/sct", "SCT", value, display} }

var signs = [setSize]sign{
	{measure: clinical.HeartRate, code: loinc("8867-4", "Heart rate"), unit: "beats/minute", ucum: "/min"},
	{measure: clinical.RespiratoryRate, code: loinc("9279-1", "Respiratory rate"), unit: "breaths/minute", ucum: "/min"},
	{measure: clinical.SpO2, code: loinc("59408-5", "Oxygen saturation in Arterial blood by Pulse oximetry"), unit: "%", ucum: "%"},
	{measure: clinical.SystolicBP, code: loinc("8480-6", "Systolic blood pressure"), unit: "mmHg", ucum: "mm[Hg]"},
	{measure: clinical.Temperature, statedUnit: "Cel", code: loinc("8310-5", "Body temperature"), unit: "C", ucum: "Cel"},
	{measure: clinical.ACVPU, code: loinc("80288-4", "Level of consciousness"), answer: snomed("248234008", "Mentally alert")},
	{
		measure: clinical.OnOxygen, code: code{"urn:vigil:measure", "urn:vigil:measure", "on_oxygen", "Air or oxygen"},
		answer: snomed("722742002", "Breathing room air"),
	},
}

// set has a value for each of the signs, as text that needs no escaping in any format.
type set [setSize]string

func newSet(pulse, breaths, spo2, systolic int) set {
	temperature := "36." + strconv.Itoa(5+rand.N(5))
	return set{strconv.Itoa(pulse), strconv.Itoa(breaths), strconv.Itoa(spo2), strconv.Itoa(systolic), temperature, "A", "false"}
}

func steadySet() set   { return newSet(70+rand.N(12), 14+rand.N(4), 96+rand.N(4), 118+rand.N(12)) }
func criticalSet() set { return newSet(135, 28, 90, 88) }

func (s set) readings() []api.NewReading {
	readings := make([]api.NewReading, setSize)
	for i, sign := range signs {
		readings[i] = api.NewReading{Measure: string(sign.measure), Measurement: api.Measurement{Value: web.Scalar(s[i]), Unit: sign.statedUnit}}
	}
	return readings
}
