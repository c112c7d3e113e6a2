// Package clinical is Vigil's vocabulary: measures, units, readings, a
// patient's settings, scores and findings. It has no clock and no driver.
package clinical

import (
	"cmp"
	"maps"
	"slices"

	"github.com/shopspring/decimal"
)

// Measure names something that can be observed about a patient.
type Measure string

// The measures, by their public names.
const (
	HeartRate           Measure = "heart_rate"
	RespiratoryRate     Measure = "respiratory_rate"
	SpO2                Measure = "spo2"
	Temperature         Measure = "temperature"
	SystolicBP          Measure = "systolic_bp"
	DiastolicBP         Measure = "diastolic_bp"
	MAP                 Measure = "map"
	ACVPU               Measure = "acvpu"
	OnOxygen            Measure = "on_oxygen"
	RespiratorySupport  Measure = "respiratory_support"
	Sedated             Measure = "sedated"
	Dialysis            Measure = "dialysis"
	OxygenFlow          Measure = "oxygen_flow"
	OxygenDevice        Measure = "oxygen_device"
	CapillaryRefill     Measure = "capillary_refill"
	RespiratoryDistress Measure = "respiratory_distress"
	FiO2                Measure = "fio2"
	GCSEye              Measure = "gcs_eye"
	GCSVerbal           Measure = "gcs_verbal"
	GCSMotor            Measure = "gcs_motor"
	GCSTotal            Measure = "gcs_total"
	Weight              Measure = "weight"
	UrineOutput         Measure = "urine_output"
	UrineOutput24h      Measure = "urine_output_24h"
	Dopamine            Measure = "dopamine"
	Dobutamine          Measure = "dobutamine"
	Epinephrine         Measure = "epinephrine"
	Norepinephrine      Measure = "norepinephrine"
	Phenylephrine       Measure = "phenylephrine"
	Vasopressin         Measure = "vasopressin"
	PaO2                Measure = "pao2"
	Platelets           Measure = "platelets"
	Bilirubin           Measure = "bilirubin"
	Creatinine          Measure = "creatinine"
	Lactate             Measure = "lactate"
	WBC                 Measure = "wbc"
	Potassium           Measure = "potassium"
	Sodium              Measure = "sodium"
	Glucose             Measure = "glucose"
	Haemoglobin         Measure = "haemoglobin"
	INR                 Measure = "inr"
	PH                  Measure = "ph"
	PainScore           Measure = "pain"
	FluidIntake         Measure = "fluid_intake"
	CRP                 Measure = "crp"
	Troponin            Measure = "troponin"
	Calcium             Measure = "calcium"
	Magnesium           Measure = "magnesium"
	PaCO2               Measure = "paco2"
	Neutrophils         Measure = "neutrophils"
)

// Kind is the form that a measure's value takes.
type Kind int

// The kinds of value.
const (
	Quantity Kind = iota
	YesNo
	ConsciousnessLevel
	GCSPart
	// Choice is one of the measure's own Choices.
	Choice
)

// Definition says how a measure is written and which values are believable.
type Definition struct {
	Measure Measure
	Label   string
	Kind    Kind
	// Unit is the canonical one, in which values are stored. Shown is the one that the hospital's staff use.
	Unit, Shown Unit
	Lab         bool
	// Choices are the values of a Choice, mildest first.
	Choices []Code
	// Min and Max are the plausible range, inclusive, in Unit.
	Min, Max decimal.Decimal

	// LOINC and Names are the codes, and the names of columns, that the hospital has added for it.
	LOINC, Names []string
	// Own is true of a measure that is not built in. One that is Retired has left the policy, and is kept for the readings that it has.
	Own, Retired bool

	// typical is a healthy value, if one is known. A bound such as "<5" that admits it proves nothing.
	typical     *decimal.Decimal
	conversions map[Unit]conversion
	// The rest are worked out once, since every reading needs them.
	units             []Unit
	spellings         map[string]Unit
	lowRule, highRule Rule
}

func quantity(measure Measure, label string, unit Unit, low, typical, high string, others map[Unit]conversion) Definition {
	return Definition{
		Measure: measure, Label: label, Unit: unit, conversions: others,
		Min: Number(low), typical: new(Number(typical)), Max: Number(high),
	}
}

func lab(measure Measure, label string, unit Unit, low, typical, high string, others map[Unit]conversion) Definition {
	definition := quantity(measure, label, unit, low, typical, high, others)
	definition.Lab = true
	return definition
}

func gcsPart(measure Measure, label, best string) Definition {
	definition := quantity(measure, label, Points, "1", best, best, nil)
	definition.Kind = GCSPart
	return definition
}

var (
	pressures  = map[Unit]conversion{Kilopascal: times("7.50062")}
	fractions  = map[Unit]conversion{Fraction: times("100")}
	volumes    = map[Unit]conversion{Litre: times("1000")}
	cellCounts = map[Unit]conversion{
		ThousandPerMicrolitre: times("1"), TenThousandPerMicrolitre: times("10"), HundredThousandPerMicrolitre: times("100"), PerMicrolitre: over("1000"),
	}
	ions = map[Unit]conversion{MilliequivalentPerLitre: times("1")}
)

var builtInMeasures = []Definition{
	quantity(HeartRate, "Pulse", PerMinute, "0", "70", "300", nil),
	quantity(RespiratoryRate, "Respiration", PerMinute, "0", "16", "120", nil),
	quantity(SpO2, "SpO2", Percent, "20", "97", "100", fractions),
	quantity(Temperature, "Temperature", Celsius, "24", "37", "45", map[Unit]conversion{
		Fahrenheit: {offset: Number("-32"), factor: Number("5"), divisor: Number("9")},
		Kelvin:     {offset: Number("-273.15"), factor: Number("1"), divisor: Number("1")},
	}),
	quantity(SystolicBP, "Systolic pressure", MillimetreOfMercury, "20", "120", "300", pressures),
	quantity(DiastolicBP, "Diastolic pressure", MillimetreOfMercury, "10", "75", "200", pressures),
	quantity(MAP, "Mean arterial pressure", MillimetreOfMercury, "15", "90", "250", pressures),
	{Measure: ACVPU, Label: "Consciousness", Kind: ConsciousnessLevel},
	{Measure: OnOxygen, Label: "On oxygen", Kind: YesNo},
	{Measure: RespiratorySupport, Label: "Respiratory support", Kind: YesNo},
	{Measure: Sedated, Label: "Sedated", Kind: YesNo},
	{Measure: Dialysis, Label: "Dialysis", Kind: YesNo},
	quantity(OxygenFlow, "Oxygen flow", LitrePerMinute, "0", "0", "80", nil),
	quantity(FiO2, "FiO2", Percent, "21", "21", "100", fractions),
	{
		Measure: OxygenDevice,
		Label:   "Oxygen device",
		Kind:    Choice,
		Choices: []Code{Air, NasalCannula, FaceMask, HeadBox, NonRebreather, HighFlow, CPAP, BiPAP},
	},
	{Measure: RespiratoryDistress, Label: "Respiratory distress", Kind: Choice, Choices: []Code{NoDistress, MildDistress, ModerateDistress, SevereDistress}},
	quantity(CapillaryRefill, "Capillary refill", Second, "0", "1", "30", nil),
	gcsPart(GCSEye, "GCS eye", "4"),
	gcsPart(GCSVerbal, "GCS verbal", "5"),
	gcsPart(GCSMotor, "GCS motor", "6"),
	quantity(GCSTotal, "GCS", Points, "3", "15", "15", nil),
	quantity(PainScore, "Pain", Points, "0", "0", "10", nil),
	quantity(Weight, "Weight", Kilogram, "0.3", "70", "500", map[Unit]conversion{
		Gram: over("1000"), Pound: times("0.45359237"), Ounce: times("0.028349523125"), Stone: times("6.35029318"),
	}),
	quantity(FluidIntake, "Fluid intake", Millilitre, "0", "250", "20000", volumes),
	quantity(UrineOutput, "Urine output", Millilitre, "0", "100", "3000", volumes),
	quantity(UrineOutput24h, "Urine output in 24 h", Millilitre, "0", "1500", "20000", volumes),
	quantity(Dopamine, "Dopamine", MicrogramPerKilogramMinute, "0", "0", "100", nil),
	quantity(Dobutamine, "Dobutamine", MicrogramPerKilogramMinute, "0", "0", "100", nil),
	quantity(Epinephrine, "Epinephrine", MicrogramPerKilogramMinute, "0", "0", "10", nil),
	quantity(Norepinephrine, "Norepinephrine", MicrogramPerKilogramMinute, "0", "0", "10", nil),
	quantity(Phenylephrine, "Phenylephrine", MicrogramPerKilogramMinute, "0", "0", "20", nil),
	quantity(Vasopressin, "Vasopressin", UnitPerMinute, "0", "0", "1", map[Unit]conversion{UnitPerHour: over("60")}),
	lab(PaO2, "PaO2", MillimetreOfMercury, "10", "90", "700", pressures),
	lab(Platelets, "Platelets", BillionPerLitre, "0", "250", "2500", cellCounts),
	lab(Bilirubin, "Bilirubin", MilligramPerDecilitre, "0", "1.1", "80", map[Unit]conversion{
		MicromolePerLitre: over("17.1"), MilligramPerLitre: over("10"),
	}),
	lab(Creatinine, "Creatinine", MilligramPerDecilitre, "0.1", "1", "30", map[Unit]conversion{
		MicromolePerLitre: over("88.4"), MilligramPerLitre: over("10"),
	}),
	lab(Lactate, "Lactate", MillimolePerLitre, "0", "2", "30", map[Unit]conversion{
		MilligramPerDecilitre: over("9"), MilliequivalentPerLitre: times("1"),
	}),
	lab(WBC, "White cells", BillionPerLitre, "0", "7", "500", cellCounts),
	lab(Potassium, "Potassium", MillimolePerLitre, "1", "4.2", "12", ions),
	lab(Sodium, "Sodium", MillimolePerLitre, "90", "140", "200", ions),
	lab(Glucose, "Glucose", MilligramPerDecilitre, "5", "100", "2000", map[Unit]conversion{
		MillimolePerLitre: times("18.016"), GramPerLitre: times("100"),
	}),
	lab(Haemoglobin, "Haemoglobin", GramPerDecilitre, "1.5", "14", "25", map[Unit]conversion{GramPerLitre: over("10"), MillimolePerLitre: times("1.611")}),
	lab(INR, "INR", Ratio, "0.5", "1", "20", map[Unit]conversion{Fraction: times("1")}),
	lab(PH, "Arterial pH", Acidity, "6.5", "7.4", "8", map[Unit]conversion{Fraction: times("1")}),
	lab(PaCO2, "PaCO2", MillimetreOfMercury, "5", "40", "250", pressures),
	lab(CRP, "CRP", MilligramPerLitre, "0", "5", "1000", map[Unit]conversion{MilligramPerDecilitre: times("10")}),
	lab(Troponin, "Troponin", NanogramPerLitre, "0", "14", "2000000", map[Unit]conversion{
		PicogramPerMillilitre: times("1"), NanogramPerMillilitre: times("1000"), MicrogramPerLitre: times("1000"),
	}),
	lab(Calcium, "Calcium", MillimolePerLitre, "0.5", "2.35", "6", map[Unit]conversion{
		MilligramPerDecilitre: over("4.008"), MilliequivalentPerLitre: over("2"),
	}),
	lab(Magnesium, "Magnesium", MillimolePerLitre, "0.05", "0.85", "10", map[Unit]conversion{
		MilligramPerDecilitre: over("2.431"), MilliequivalentPerLitre: over("2"),
	}),
	lab(Neutrophils, "Neutrophils", BillionPerLitre, "0", "4", "400", cellCounts),
}

// prepare works out what every reading needs.
func (d *Definition) prepare() {
	d.Shown = cmp.Or(d.Shown, d.Unit)
	d.units = append([]Unit{d.Unit}, slices.Sorted(maps.Keys(d.conversions))...)
	d.spellings = d.unitsBySpelling()
	d.lowRule = ThresholdRule(d.Measure, Low)
	d.highRule = ThresholdRule(d.Measure, High)
}

// HasNumbers reports whether the measure's values are quantities or points.
func (d *Definition) HasNumbers() bool { return d.Kind == Quantity || d.Kind == GCSPart }

// IsOfGCS reports whether the measure is the Glasgow Coma Scale, or a part of it.
func (d *Definition) IsOfGCS() bool { return d.Kind == GCSPart || d.Measure == GCSTotal }

// Codes are the values of a measure that has no numbers, mildest first.
func (d *Definition) Codes() []Code {
	switch d.Kind {
	case YesNo:
		return []Code{No, Yes}
	case ConsciousnessLevel:
		return []Code{Alert, Confused, Voice, Pain, Unresponsive}
	default:
		return d.Choices
	}
}
