package terminology

import (
	"strconv"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
)

// unitCodes has MDC and SNOMED CT codes. Some gateways send an MDC unit's name in place of its number.
var unitCodes = map[clinical.Unit][]Code{
	clinical.PerMinute: coded("", "264672 MDC_DIM_PER_MIN 264864 MDC_DIM_BEAT_PER_MIN 264896 MDC_DIM_PULS_PER_MIN 264928 MDC_DIM_RESP_PER_MIN",
		"258983007"),
	clinical.Percent:                    coded("", "262688 MDC_DIM_PERCENT 268384 MDC_DIM_VOL_PERCENT", ""),
	clinical.Fraction:                   coded("", "262656 MDC_DIM_DIMLESS", ""),
	clinical.Acidity:                    coded("", "263136 MDC_DIM_PH", ""),
	clinical.Second:                     coded("", "264320 MDC_DIM_SEC MDC_DIM_X_SEC", ""),
	clinical.MillimetreOfMercury:        coded("", "266016 MDC_DIM_MMHG", "259018001"),
	clinical.Kilopascal:                 coded("", "265987 MDC_DIM_KILO_PASCAL", ""),
	clinical.Celsius:                    coded("", "268192 MDC_DIM_DEGC", ""),
	clinical.Fahrenheit:                 coded("", "266560 MDC_DIM_FAHR", ""),
	clinical.Kelvin:                     coded("", "266528 MDC_DIM_KELVIN", ""),
	clinical.Kilogram:                   coded("", "263875 MDC_DIM_KILO_G", "258683005"),
	clinical.Gram:                       coded("", "263872 MDC_DIM_X_G", "258682000"),
	clinical.Pound:                      coded("", "263904 MDC_DIM_LB MDC_DIM_X_LB", ""),
	clinical.Ounce:                      coded("", "263936 MDC_DIM_OZ MDC_DIM_X_OZ", ""),
	clinical.Litre:                      coded("", "263744 MDC_DIM_X_L", "258770004"),
	clinical.Millilitre:                 coded("", "263762 MDC_DIM_MILLI_L 263729 MDC_DIM_CUBIC_CENTI_M", "258773002"),
	clinical.LitrePerMinute:             coded("", "265216 MDC_DIM_X_L_PER_MIN", ""),
	clinical.MicrogramPerKilogramMinute: coded("", "265619 MDC_DIM_MICRO_G_PER_KG_PER_MIN", ""),
	clinical.UnitPerMinute:              coded("", "267808 MDC_DIM_X_INTL_UNIT_PER_MIN", ""),
	clinical.UnitPerHour:                coded("", "267840 MDC_DIM_X_INTL_UNIT_PER_HR", ""),
	clinical.MilligramPerDecilitre:      coded("", "264274 MDC_DIM_MILLI_G_PER_DL", "258797006"),
	clinical.MilligramPerLitre:          coded("", "264210 MDC_DIM_MILLI_G_PER_L", ""),
	clinical.GramPerDecilitre:           coded("", "264256 MDC_DIM_X_G_PER_DL MDC_DIM_G_PER_DL", "258795003"),
	clinical.GramPerLitre:               coded("", "264192 MDC_DIM_X_G_PER_L", "258794004"),
	clinical.MillimolePerLitre:          coded("", "266866 MDC_DIM_MILLI_MOLE_PER_L", "258813002"),
	clinical.MicromolePerLitre:          coded("", "266867 MDC_DIM_MICRO_MOLE_PER_L", "258814008"),
	clinical.MilliequivalentPerLitre:    coded("", "266994 MDC_DIM_MILLI_EQUIV_PER_L", ""),
}

var units = func() map[Code]clinical.Unit {
	all := map[Code]clinical.Unit{}
	for unit, codes := range unitCodes {
		for _, code := range codes {
			all[code] = unit
		}
	}
	return all
}()

// Unit gives the unit that an MDC, MDIL or SNOMED CT code stands for. UCUM needs no translation.
func Unit(code Code) (clinical.Unit, bool) {
	unit, found := units[code.standard()]
	return unit, found
}

// standard gives the MDC code behind an MDIL one, which is its partition and term in hexadecimal: 0002-4a05 is 150021.
func (c Code) standard() Code {
	if c.System != MDIL {
		return c
	}
	partition, term, _ := strings.Cut(c.Code, "-")
	number, err := strconv.ParseUint(partition+term, 16, 32)
	if err != nil || len(partition) != 4 || len(term) != 4 {
		return c
	}
	own := Code{MDIL, strings.ToLower(c.Code)}
	if builtInMeanings[own].Measure != "" {
		return own
	}
	return Code{MDC, strconv.FormatUint(number, 10)}
}
