package rules

import (
	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/clinical"
)

// organScale holds the bounds for 1 to 4 points. Nothing is rounded.
type organScale struct {
	side   clinical.Side
	bounds [4]clinical.Bound
}

func scale(side clinical.Side, bounds ...string) organScale {
	s := organScale{side: side}
	for i, text := range bounds {
		if err := s.bounds[i].UnmarshalText([]byte(text)); err != nil {
			panic(err)
		}
	}
	return s
}

func (s organScale) points(value decimal.Decimal) (points int) {
	for i := range s.bounds {
		if s.bounds[i].Crossed(s.side, value) {
			points = i + 1
		}
	}
	return points
}

// The table of Vincent and others, 1996. Its two unit columns are not exact
// conversions, so a result is scored in the unit that the laboratory reported.
var (
	oxygenationScale    = scale(clinical.Low, "below 400", "below 300", "below 200", "below 100")
	oxygenationScaleKPa = scale(clinical.Low, "below 53.3", "below 40", "below 26.7", "below 13.3")
	saturationScale     = scale(clinical.Low, "below 512", "below 357", "below 214", "below 89")
	plateletScale       = scale(clinical.Low, "below 150", "below 100", "below 50", "below 20")
	bilirubinScale      = scale(clinical.High, "1.2", "2.0", "6.0", "12.0")
	bilirubinScaleSI    = scale(clinical.High, "20", "33", "102", "above 204")
	creatinineScale     = scale(clinical.High, "1.2", "2.0", "3.5", "5.0")
	creatinineScaleSI   = scale(clinical.High, "110", "171", "300", "above 440")
	urineScale          = scale(clinical.Low, "off", "off", "below 500", "below 200")
	comaScale           = scale(clinical.Low, "14", "12", "9", "5")
	pressureScale       = scale(clinical.Low, "below 70", "off", "off", "off")

	anyDoseScale       = scale(clinical.High, "off", "above 0", "off", "off")
	catecholamineScale = scale(clinical.High, "off", "off", "above 0", "above 0.1")
	drugScales         = [len(drugs)]organScale{
		scale(clinical.High, "off", "above 0", "above 5", "above 15"), anyDoseScale, catecholamineScale, catecholamineScale, anyDoseScale, anyDoseScale,
	}
)

// Phenylephrine and vasopressin are not in the 1996 table; Vigil gives them its least score for a drug.
var drugs = [...]clinical.Measure{
	clinical.Dopamine, clinical.Dobutamine, clinical.Epinephrine, clinical.Norepinephrine, clinical.Phenylephrine, clinical.Vasopressin,
}

func gradeLab(r *clinical.Reading) int {
	reported, unit := r.AsReported()
	switch si := unit == clinical.MicromolePerLitre; {
	case r.Measure == clinical.Platelets:
		return plateletScale.points(r.Amount())
	case r.Measure == clinical.Bilirubin && si:
		return bilirubinScaleSI.points(reported)
	case r.Measure == clinical.Bilirubin:
		return bilirubinScale.points(reported)
	case si:
		return creatinineScaleSI.points(reported)
	default:
		return creatinineScale.points(reported)
	}
}

// gradeLungs scores a PaO2 or, as a stand-in, an SpO2, against the percentage of oxygen breathed.
func gradeLungs(r *clinical.Reading, fio2 decimal.Decimal, supported bool) int {
	const mostWithoutSupport, ratioPlaces = 2, 12
	value, table := r.Amount(), oxygenationScale
	if r.Measure == clinical.SpO2 {
		table = saturationScale
	} else if reported, unit := r.AsReported(); unit == clinical.Kilopascal {
		value = reported
		table = oxygenationScaleKPa
	}
	points := table.points(value.Shift(2).DivRound(fio2, ratioPlaces))
	if !supported {
		return min(points, mostWithoutSupport)
	}
	return points
}
