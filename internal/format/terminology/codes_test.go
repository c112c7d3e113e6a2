package terminology

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/clinical"
)

func parse(token string) Code {
	system, code, _ := strings.Cut(token, "|")
	return NewCode(system, code)
}

func TestEverydayCodesAreKnown(t *testing.T) {
	for measure, tokens := range map[clinical.Measure]string{
		clinical.SystolicBP:      "MDC|150301 LN|8460-8 SCT|407556006 MDIL|0002-4a05 MDIL|0002-4A15",
		clinical.DiastolicBP:     "MDC|150302 LN|8455-8 SCT|400975005",
		clinical.MAP:             "MDC|150303 MDIL|0002-4a07",
		clinical.RespiratoryRate: "MDC|151554 MDIL|0002-5000",
		clinical.Lactate:         "LN|2519-7 LN|30242-2",
		clinical.Potassium:       "LN|39789-3 SCT|1107761000000109",
		clinical.Sodium:          "LN|32717-1 SCT|1000661000000107",
		clinical.Haemoglobin:     "LN|30350-3 SCT|1022431000000105",
		clinical.Glucose:         "LN|14743-9 MDC|160184",
		clinical.GCSTotal:        "SCT|248241002",
		clinical.GCSMotor:        "SCT|281396004",
	} {
		for token := range strings.FieldsSeq(tokens) {
			meaning, _ := Lookup(parse(token))
			assert.Equal(t, measure, meaning.Measure, token)
		}
	}
	assert.Equal(t, pressures, PanelOf(parse("MDC|150300")))
}

func TestLookAlikesAreLeftOut(t *testing.T) {
	for what, tokens := range map[string]string{
		"the pressure of an unlabelled line, or a pulmonary one":  "MDC|150017 MDC|150019 MDC|150045 MDIL|0002-4a1d",
		"the temperature of skin, a toe, an airway or a room":     "LN|39106-0 LN|61008-9 MDC|150388 MDC|188448 MDC|150356 MDC|188508 MDIL|0002-4b74",
		"a ventilator's own breaths, or only the others":          "MDC|151586 MDC|16928802 LN|33438-3 LN|76528-9",
		"a gas that may be venous":                                "LN|11556-8 LN|2705-2 LN|11558-4 LN|2746-6 MDC|150332 MDC|160004",
		"another fluid":                                           "LN|2520-5 LN|27941-4 LN|12190-5 LN|2819-1 LN|726-0 LN|40719-7",
		"a meter's control solution, or interstitial glucose":     "MDC|160208 MDC|160212",
		"direct bilirubin, corrected creatinine":                  "LN|1968-7 SCT|1000991000000106",
		"a gas's carbon dioxide that may be venous, or its total": "LN|11557-6 LN|2021-4 LN|2026-3",
		"calcium that is ionised or adjusted, or may be ionised":  "LN|1994-3 LN|29265-6 LN|46099-8 LN|1996-8",
		"neutrophils as a share of the white cells":               "LN|770-8 LN|769-0",
		"CRP in moles":                           "LN|76486-0",
		"pain on a scale that may not end at 10": "LN|38208-5 LN|38214-3",
		"a dry weight":                           "LN|8341-0",
		"an hour's urine, which may also be charted by volume": "LN|9188-4",
		"the duration of sleep":                                "SCT|248263006",
	} {
		for token := range strings.FieldsSeq(tokens) {
			_, isKnown := Lookup(parse(token))
			assert.False(t, isKnown, "%s is %s", token, what)
		}
	}
}

func TestAColdValueFromAProbeWithNoSiteIsNotTheBodys(t *testing.T) {
	for _, token := range []string{"MDC|150344", "MDIL|0002-4b48", "SCT|703421000"} {
		codes := []Code{parse(token)}
		assert.Equal(t, Unmapped, Interpret(Observed{Codes: codes, Value: "31.2"}, nil).Obstacle, token)
		assert.Equal(t, clinical.Temperature, Interpret(Observed{Codes: codes, Value: "39.2"}, nil).Measure, token)
	}
}

func TestUnitCodesAreRead(t *testing.T) {
	for token, want := range map[string]clinical.Unit{
		"MDIL|0004-0ae0": clinical.PerMinute, "MDIL|0004-0F20": clinical.MillimetreOfMercury, "MDIL|0004-17a0": clinical.Celsius,
		"MDC|266866": clinical.MillimolePerLitre, "MDC|MDC_DIM_MILLI_G_PER_DL": clinical.MilligramPerDecilitre, "MDC|263904": clinical.Pound,
		"SCT|259018001": clinical.MillimetreOfMercury, "SCT|258795003": clinical.GramPerDecilitre,
		"MDIL|0002-4a05": "", "MDC|266048": "", "L|266866": "",
	} {
		unit, _ := Unit(parse(token))
		assert.Equal(t, want, unit, token)
	}
}

// The last digit of a SNOMED CT code is Verhoeff's check.
func TestEveryCheckDigitOfASNOMEDCodeHolds(t *testing.T) {
	const shuffle = "1576283094"
	multiply := func(a, b int) int { // in the symmetries of a pentagon
		if a < 5 {
			return (a+b)%5 + b/5*5
		}
		return (a-b+10)%5 + 5 - b/5*5
	}
	check := func(code Code) {
		product := 0
		for place := range len(code.Code) {
			digit := code.Code[len(code.Code)-1-place]
			for range place % 8 {
				digit = shuffle[digit-'0']
			}
			product = multiply(product, int(digit-'0'))
		}
		assert.Zero(t, product, "%s is mistyped", code)
	}
	for code := range builtInMeanings {
		if code.System == SNOMED {
			check(code)
		}
	}
	for code := range units {
		if code.System == SNOMED {
			check(code)
		}
	}
}
