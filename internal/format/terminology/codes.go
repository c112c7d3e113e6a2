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
	roomAir            = Code{SNOMED, "722742002"}
	onOxygen           = Code{SNOMED, "371825009"}
)

// measureCodes has LOINC, MDC and SNOMED CT codes for each measure; Vigil writes the first.
// A laboratory's are for serum, plasma, and arterial, venous and capillary blood, but PaO2, PaCO2 and pH are arterial only.
// TestLookAlikesAreLeftOut says what is left out on purpose.
var measureCodes = map[clinical.Measure][]Code{
	clinical.HeartRate: coded("8867-4 8889-8 8893-0 76477-9 40443-4 68999-2 69000-8 69001-6",
		"147842 149530 149546 149514 149522", "364075005 78564009 444981005 422119006"),
	clinical.RespiratoryRate: coded("9279-1 76172-6 76174-2", "151562 151554 151570 151578 151594", "86290005"),
	clinical.SpO2:            coded("59408-5 2708-6 59417-6", "150456", "103228002 431314004"),
	// Each of these names the body, its core, or a site where that is taken. See also anyProbe.
	clinical.Temperature: coded("8310-5 8331-1 8333-7 8328-7 8332-9 8329-5 8334-5 60834-9 60836-4 75539-7 76011-6",
		"150364 150368 150392 188424 188428 188452 188420 150348 150372 150380 188436",
		"276885007 386725007 415974002 415945006 415882003 415922000 307047009 431598003 698832009"),
	clinical.SystolicBP: coded("8480-6 76534-7 76215-3 8459-0 8460-8 8461-6 8479-8 89268-7",
		"150021 150033 150037 150301", "271649006 72313002 400974009 407554009 407556006 163030003"),
	clinical.DiastolicBP: coded("8462-4 76535-4 76213-8 8453-3 8454-1 8455-8",
		"150022 150034 150038 150302", "271650006 1091811000000102 400975005 407555005 407557002 163031004"),
	clinical.MAP:             coded("8478-0 76536-2 76214-6", "150023 150035 150039 150303", "6797001"),
	clinical.ACVPU:           slices.Concat(codes(SNOMED, "1104441000000107"), codes(LOINC, "80288-4 67775-7")),
	clinical.OxygenFlow:      coded("3151-8", "", "427081008"),
	clinical.FiO2:            coded("3150-0 19994-3 19996-8", "152196", "250774007"),
	clinical.OxygenDevice:    coded("107117-4", "", ""),
	clinical.CapillaryRefill: coded("44963-7 44971-0", "", "15527001"),
	clinical.GCSEye:          coded("9267-6", "", "281395000"),
	clinical.GCSVerbal:       coded("9270-0", "", "281397008"),
	clinical.GCSMotor:        coded("9268-4", "", "281396004"),
	clinical.GCSTotal:        coded("9269-2", "153728", "248241002"),
	clinical.Weight:          coded("29463-7 3141-9 3142-7 8350-1 8351-9", "188736 68063", "27113001 162763007"),
	clinical.UrineOutput:     coded("9187-6", "", ""),
	clinical.UrineOutput24h:  coded("3167-4 9192-6", "", ""),
	clinical.PaO2:            coded("2703-7 19255-9", "159756", ""),
	clinical.Platelets:       coded("777-3 26515-7 778-1 49497-1 74464-9 97995-5", "", "1022651000000100"),
	clinical.Bilirubin: coded("1975-2 14631-6 42719-5 54363-7 59827-6 59828-4 77137-8 89871-8 89872-6 97770-2", "",
		"997591000000109 997561000000103 999691000000104 1026761000000106 1107221000000109"),
	clinical.Creatinine: coded("2160-0 38483-4 14682-9 21232-4 59826-8 77140-2 101475-2 35203-9", "",
		"1000731000000107 1001011000000107 1107001000000108 1106601000000100"),
	clinical.Lactate: coded("2524-7 32693-4 2518-9 2519-7 19239-3 19240-1 14118-4 59032-3 30241-4 30242-2", "", ""),
	clinical.WBC:     coded("6690-2 26464-8 804-5 49498-9", "", "1022541000000102 1110441000000100"),
	clinical.Potassium: coded("2823-3 6298-4 32713-0 39789-3 39790-1 41656-0 77142-8", "160016",
		"1000651000000109 1017401000000106 1107761000000109"),
	clinical.Sodium: coded("2951-2 2947-0 32717-1 39791-9 39792-7 41657-8 77139-4", "160012 159960",
		"1000661000000107 1017381000000106 1107871000000107"),
	clinical.Glucose: coded(`2345-7 2339-0 14749-6 15074-8 74774-1 32016-8 51596-5 41651-1 39481-7 41652-9 39480-9 104655-6 100746-7
		41653-7 14743-9 2340-8 2341-6 104597-0 104598-8 1558-6 14771-0 14770-2`,
		"160020 160184 160188 160192 160196 160200 160204", "1010671000000102 1003141000000105 997671000000106"),
	clinical.Haemoglobin: coded("718-7 59260-0 20509-6 30313-1 30350-3 30351-1 30352-9 75928-2 93846-4 55782-7 14775-1 76768-1 76769-9",
		"160120 159764", "1022431000000105"),
	clinical.INR:         coded("6301-6 34714-6 38875-1 46418-0", "", "165581004"),
	clinical.PH:          coded("2744-1 33254-4", "159748", ""),
	clinical.PaCO2:       coded("2019-8 32771-8", "", ""),
	clinical.PainScore:   coded("72514-3 38221-8", "", ""),
	clinical.FluidIntake: coded("9103-3 9000-1 8953-2", "", ""),
	clinical.CRP:         coded("1988-5 30522-7 71426-1 48421-2", "", ""),
	clinical.Troponin:    coded("10839-9 89579-7 49563-0 42757-5 6598-7 67151-1 6597-9 48425-3", "", ""),
	clinical.Calcium:     coded("2000-8 17861-6", "", ""),
	clinical.Magnesium:   coded("2601-3 19123-9 2593-2", "", ""),
	clinical.Neutrophils: coded("751-8 26499-4 753-4", "", ""),
}

// anyProbe has the temperatures that name no site, and so may be the skin's.
var anyProbe = coded("", "150344", "703421000")

// noReading has panels, a waveform, a device's own attributes, and NEWS2 with its parts.
var noReading = coded("85354-9 55284-4 35094-2 85353-1 8716-3 35088-4",
	"150016 150020 150032 150036 150300 150452 67975 68220 528388 528391 528392",
	`75367002 163020007 1104051000000101 1104301000000104 1104311000000102 1104321000000108
	1104331000000105 1104341000000101 1104351000000103 1104361000000100 1104371000000107`)

var builtInMeanings = func() map[Code]Meaning {
	all := map[Code]Meaning{
		roomAir:            {Measure: clinical.OnOxygen, Finding: clinical.No},
		onOxygen:           {Measure: clinical.OnOxygen, Finding: clinical.Yes, Quantity: clinical.OxygenFlow},
		{LOINC, "59410-1"}: {Measure: clinical.SpO2, Implies: clinical.OnOxygen},
		// Philips's own, for respiration and for the pulse that a cuff finds.
		{MDIL, "0002-5000"}: {Measure: clinical.RespiratoryRate},
		{MDIL, "0002-f0e5"}: {Measure: clinical.HeartRate},
	}
	for _, code := range noReading {
		all[code] = Meaning{}
	}
	for _, definition := range clinical.BuiltIn.Measures() {
		all[Code{Measures, string(definition.Measure)}] = Meaning{Measure: definition.Measure}
		for _, code := range measureCodes[definition.Measure] {
			all[code] = Meaning{Measure: definition.Measure}
		}
	}
	for _, code := range anyProbe {
		all[code] = Meaning{Measure: clinical.Temperature, IsAnyProbe: true}
	}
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
