package terminology

import (
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
)

func codes(system System, spaced string) []Code {
	var all []Code
	for code := range strings.FieldsSeq(spaced) {
		all = append(all, Code{system, code})
	}
	return all
}

func coded(loinc, mdc, snomed string) []Code {
	return slices.Concat(codes(LOINC, loinc), codes(MDC, mdc), codes(SNOMED, snomed))
}

// Codes that Vigil writes besides those of its measures.
var (
	BloodPressurePanel = Code{LOINC, "85354-9"}
	NEWS2Total         = Code{SNOMED, "1104051000000101"}
)

var (
	arterialSaturation = Code{LOINC, "2708-6"}
	anyProbe           = Code{MDC, "150344"}
	roomAir            = Code{SNOMED, "722742002"}
	onOxygen           = Code{SNOMED, "371825009"}
)

// measureCodes has LOINC, MDC and SNOMED CT codes for each measure; Vigil writes the first.
// Look-alikes are left out on purpose: pulmonary artery pressures (MDC 150045 to 150047),
// oxygen tension in blood that may be venous (11556-8) and platelet morphology (11125-2).
var measureCodes = map[clinical.Measure][]Code{
	clinical.HeartRate:       coded("8867-4 8889-8", "147842 149530 149546 149514 149522", "364075005 78564009"),
	clinical.RespiratoryRate: coded("9279-1", "151562 151570 151578 151594", "86290005"),
	clinical.SpO2:            coded("59408-5 2708-6", "150456", "103228002 431314004"),
	clinical.Temperature: coded("8310-5 8331-1 8333-7 8328-7 8332-9 8329-5",
		"150364 150344 150368 150392 188424 188428 188452 188420", "276885007 386725007"),
	clinical.SystolicBP:      coded("8480-6 76534-7 76215-3", "150021 150033 150037", "271649006 72313002"),
	clinical.DiastolicBP:     coded("8462-4 76535-4 76213-8", "150022 150034 150038", "271650006 1091811000000102"),
	clinical.MAP:             coded("8478-0 76536-2 76214-6", "150023 150035 150039", "6797001"),
	clinical.ACVPU:           slices.Concat(codes(SNOMED, "1104441000000107"), codes(LOINC, "80288-4 67775-7")),
	clinical.OxygenFlow:      coded("3151-8", "", ""),
	clinical.FiO2:            coded("3150-0 19994-3", "152196", ""),
	clinical.OxygenDevice:    coded("107117-4", "", ""),
	clinical.CapillaryRefill: coded("44963-7 44971-0", "", "15527001"),
	clinical.GCSEye:          coded("9267-6", "", ""),
	clinical.GCSVerbal:       coded("9270-0", "", ""),
	clinical.GCSMotor:        coded("9268-4", "", ""),
	clinical.GCSTotal:        coded("9269-2", "", "248263006"),
	clinical.Weight:          coded("29463-7 3141-9", "188736", "27113001"),
	clinical.UrineOutput:     coded("9187-6", "", ""),
	clinical.UrineOutput24h:  coded("3167-4 9192-6", "", ""),
	clinical.PaO2:            coded("2703-7", "", ""),
	clinical.Platelets:       coded("777-3 26515-7", "", ""),
	clinical.Bilirubin:       coded("1975-2 14631-6", "", ""),
	clinical.Creatinine:      coded("2160-0 38483-4 14682-9", "", ""),
	clinical.Lactate:         coded("2524-7 32693-4 2518-9 14118-4", "", ""),
	clinical.WBC:             coded("6690-2 26464-8", "", ""),
	clinical.Potassium:       coded("2823-3 6298-4", "", ""),
	clinical.Sodium:          coded("2951-2 2947-0", "", ""),
	clinical.Glucose:         coded("2345-7 2339-0 14749-6 15074-8 41653-7", "", ""),
	clinical.Haemoglobin:     coded("718-7 59260-0", "", ""),
	clinical.INR:             coded("6301-6 34714-6", "", ""),
	clinical.PH:              coded("2744-1", "", ""),
}

// noReading has panels, a waveform, a device's own attributes, and NEWS2 with its parts.
var noReading = coded("85354-9 55284-4 35094-2 85353-1 8716-3 35088-4",
	"150016 150020 150032 150036 150452 67975 68220 528388 528391 528392",
	`75367002 1104051000000101 1104301000000104 1104311000000102 1104321000000108
	1104331000000105 1104341000000101 1104351000000103 1104361000000100 1104371000000107`)

var meanings = func() map[Code]Meaning {
	all := map[Code]Meaning{
		roomAir:            {Measure: clinical.OnOxygen, Finding: clinical.No},
		onOxygen:           {Measure: clinical.OnOxygen, Finding: clinical.Yes, Quantity: clinical.OxygenFlow},
		{LOINC, "59410-1"}: {Measure: clinical.SpO2, Implies: clinical.OnOxygen},
	}
	for _, code := range noReading {
		all[code] = Meaning{}
	}
	for _, definition := range clinical.Catalogue() {
		all[Code{Measures, string(definition.Measure)}] = Meaning{Measure: definition.Measure}
		for _, code := range measureCodes[definition.Measure] {
			all[code] = Meaning{Measure: definition.Measure}
		}
	}
	all[anyProbe] = Meaning{Measure: clinical.Temperature, IsAnyProbe: true}
	return all
}()

type answer struct {
	code  Code
	value string
}

// scale pairs codes with values, in order.
func scale(system System, spacedCodes, spacedValues string) []answer {
	values := strings.Fields(spacedValues)
	all := make([]answer, len(values))
	for i, code := range codes(system, spacedCodes) {
		all[i] = answer{code, values[i]}
	}
	return all
}

var answers = map[clinical.Measure][]answer{
	clinical.ACVPU: slices.Concat(
		scale(SNOMED, "248234008 130987000 300202002 450847001 422768004 40917007", "A C V P U C"),
		scale(LOINC, "LA9340-6 LA6560-2 LA17108-4 LA17107-6 LA9343-0", "A C V P U")),
	clinical.RespiratoryDistress: slices.Concat(
		scale(LOINC, "LA137-2 LA6752-5 LA6751-7 LA6750-9", "none mild moderate severe"),
		scale(SNOMED, "255604002 6736007 24484000", "mild moderate severe")),
	// The SNOMED CT devices for CPAP and BiPAP are nasal ones, which says more than Vigil knows, so it writes its own codes.
	clinical.OxygenDevice: slices.Concat(
		scale(Answers, "cpap bipap", "cpap bipap"),
		scale(SNOMED, "722742002 336623009 336602003 428285009 427594004 427591007 426854004 467645007 425826004",
			"air nasal_cannula face_mask face_mask head_box non_rebreather high_flow cpap bipap")),
	clinical.GCSEye:    scale(LOINC, "LA6553-7 LA6554-5 LA6555-2 LA6556-0", "1 2 3 4"),
	clinical.GCSVerbal: scale(LOINC, "LA6557-8 LA6558-6 LA6559-4 LA6560-2 LA6561-0", "1 2 3 4 5"),
	clinical.GCSMotor:  scale(LOINC, "LA6562-8 LA6563-6 LA6564-4 LA6565-1 LA6566-9 LA6567-7", "1 2 3 4 5 6"),
	clinical.OnOxygen:  {{roomAir, string(clinical.No)}, {onOxygen, string(clinical.Yes)}},
}

var yesOrNo = map[Code]clinical.Code{
	{SNOMED, "373066001"}: clinical.Yes, {SNOMED, "373067005"}: clinical.No,
	{LOINC, "LA33-6"}: clinical.Yes, {LOINC, "LA32-8"}: clinical.No,
}

var units = map[Code]clinical.Unit{
	{MDC, "264864"}:       clinical.PerMinute, // beats
	{MDC, "264928"}:       clinical.PerMinute, // breaths
	{MDC, "262688"}:       clinical.Percent,
	{MDC, "266016"}:       clinical.MillimetreOfMercury,
	{MDC, "265987"}:       clinical.Kilopascal,
	{MDC, "268192"}:       clinical.Celsius,
	{MDC, "266560"}:       clinical.Fahrenheit,
	{MDC, "263875"}:       clinical.Kilogram,
	{MDC, "264672"}:       clinical.PerMinute,
	{MDC, "265216"}:       clinical.LitrePerMinute,
	{SNOMED, "258814008"}: clinical.MicromolePerLitre,
	{SNOMED, "258813002"}: clinical.MillimolePerLitre,

	// Some gateways send a unit's name in place of its number.
	{MDC, "MDC_DIM_BEAT_PER_MIN"}: clinical.PerMinute,
	{MDC, "MDC_DIM_RESP_PER_MIN"}: clinical.PerMinute,
	{MDC, "MDC_DIM_PERCENT"}:      clinical.Percent,
	{MDC, "MDC_DIM_MMHG"}:         clinical.MillimetreOfMercury,
	{MDC, "MDC_DIM_KILO_PASCAL"}:  clinical.Kilopascal,
	{MDC, "MDC_DIM_DEGC"}:         clinical.Celsius,
	{MDC, "MDC_DIM_FAHR"}:         clinical.Fahrenheit,
	{MDC, "MDC_DIM_KILO_G"}:       clinical.Kilogram,
	{MDC, "MDC_DIM_X_L_PER_MIN"}:  clinical.LitrePerMinute,
}
