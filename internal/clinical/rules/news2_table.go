package rules

import (
	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/clinical"
)

// chartBands give the points for values up to and including each edge, in
// chart steps; the last points are for everything above. There can be no gap.
type chartBands struct {
	edges  []int64
	points []int
}

// The Royal College of Physicians' 2017 chart. Temperature is in tenths of a degree.
var (
	respirationBands  = chartBands{[]int64{8, 11, 20, 24}, []int{3, 1, 0, 2, 3}}
	systolicBands     = chartBands{[]int64{90, 100, 110, 219}, []int{3, 2, 1, 0, 3}}
	pulseBands        = chartBands{[]int64{40, 50, 90, 110, 130}, []int{3, 1, 0, 1, 2, 3}}
	temperatureBands  = chartBands{[]int64{350, 360, 380, 390}, []int{3, 1, 0, 1, 2}}
	scale1Bands       = chartBands{[]int64{91, 93, 95}, []int{3, 2, 1, 0}}
	scale2AirBands    = chartBands{[]int64{83, 85, 87}, []int{3, 2, 1, 0}}
	scale2OxygenBands = chartBands{[]int64{83, 85, 87, 92, 94, 96}, []int{3, 2, 1, 0, 1, 2, 3}}
)

const (
	oxygenPoints = 2
	redPoints    = 3
	mediumRiskAt = 5
	highRiskAt   = 7
	adultAge     = 16
)

func (b chartBands) grade(r *clinical.Reading) int {
	steps := chartSteps(r)
	for i, edge := range b.edges {
		if steps <= edge {
			return b.points[i]
		}
	}
	return b.points[len(b.edges)]
}

// Band is the values above the band before it, up to an edge, that NEWS2 scores alike. The last has no edge.
type Band struct {
	Edge   decimal.Decimal
	Points int
}

// Bands are a vital sign's, from low to high. Scale 2 is given as on air.
func Bands(measure clinical.Measure, scale clinical.SpO2Scale) []Band {
	table := map[clinical.Measure]chartBands{
		clinical.RespiratoryRate: respirationBands, clinical.SpO2: spo2Bands(scale, false), clinical.SystolicBP: systolicBands,
		clinical.HeartRate: pulseBands, clinical.Temperature: temperatureBands,
	}[measure]
	bands := make([]Band, len(table.points))
	for i, points := range table.points {
		bands[i].Points = points
	}
	for i, edge := range table.edges {
		// Half a step up, where rounding changes the band.
		if bands[i].Edge = decimal.New(edge*10+5, -1); measure == clinical.Temperature {
			bands[i].Edge = bands[i].Edge.Shift(-1)
		}
	}
	return bands
}

// chartSteps rounds half up, in decimal, to what the paper chart can show.
func chartSteps(r *clinical.Reading) int64 {
	value := r.Value.Number
	if r.Measure == clinical.Temperature {
		value = value.Shift(1)
	}
	steps := value.Round(0).IntPart()
	if value.IsInteger() && r.Comparator == clinical.LessThan {
		steps--
	} else if value.IsInteger() && r.Comparator == clinical.GreaterThan {
		steps++
	}
	return steps
}

var roomAir = clinical.Number("21")

func gradeOxygen(r *clinical.Reading) int {
	if r.Value.Code == clinical.Yes ||
		r.Measure == clinical.OxygenFlow && r.Amount().IsPositive() ||
		r.Measure == clinical.FiO2 && r.Amount().GreaterThan(roomAir) {
		return oxygenPoints
	}
	return 0
}

func gradeACVPU(r *clinical.Reading) int {
	if r.Value.Code == clinical.Alert {
		return 0
	}
	return redPoints
}

// With oxygen unknown, scale 2 scores as on air: the lower bound.
func spo2Bands(scale clinical.SpO2Scale, onOxygen bool) chartBands {
	switch {
	case scale != clinical.Scale2:
		return scale1Bands
	case onOxygen:
		return scale2OxygenBands
	default:
		return scale2AirBands
	}
}

func news2Risk(total int, red bool) clinical.Risk {
	switch {
	case total >= highRiskAt:
		return clinical.RiskHigh
	case total >= mediumRiskAt:
		return clinical.RiskMedium
	case red:
		return clinical.RiskLowMedium
	default:
		return clinical.RiskLow
	}
}

var news2Severity = map[clinical.Risk]clinical.Severity{
	clinical.RiskLowMedium: clinical.Warning, clinical.RiskMedium: clinical.Urgent, clinical.RiskHigh: clinical.Critical,
}

func news2Response(total int, red bool) string {
	switch risk := news2Risk(total, red); {
	case risk == clinical.RiskHigh:
		return "Emergency: call a registrar or above now, for critical-care assessment. Monitor continuously."
	case risk == clinical.RiskMedium:
		return "Urgent: call the medical team now, for assessment by an acute-care clinician. Consider sepsis. Observe hourly."
	case risk == clinical.RiskLowMedium:
		return "Tell the medical team, who should review the patient. Observe hourly."
	case total > 0:
		return "A registered nurse assesses and decides whether to escalate. Observe every 4 to 6 hours."
	default:
		return "Routine care. Observe at least every 12 hours."
	}
}
