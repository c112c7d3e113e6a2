package rules

import (
	"time"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Policy is the part of the rules that a hospital decides, for all its wards or for one. The policy package holds the defaults.
type Policy struct {
	Freshness           time.Duration                            `json:"freshness"`
	Sustain             time.Duration                            `json:"sustain"`
	SustainExtreme      time.Duration                            `json:"sustain_extreme"`
	ScoreWorseBy        int                                      `json:"news2_worse_by"`
	Thresholds          map[clinical.Measure]clinical.Limits     `json:"thresholds"`
	SpO2Scale2Limits    clinical.Limits                          `json:"spo2_scale_2_thresholds"`
	ChildThresholds     map[clinical.Measure]clinical.Limits     `json:"child_thresholds"`
	MaternityThresholds map[clinical.Measure]clinical.Limits     `json:"maternity_thresholds"`
	Trends              TrendPolicy                              `json:"trends"`
	Triggers            map[clinical.ScoreName]clinical.Triggers `json:"triggers"`
	Custom              []CustomRule                             `json:"custom"`

	// Primaries are the tables that the ward goes by, with its triggers, where they are not the national ones.
	Primaries map[clinical.Population]*clinical.ScoreTable `json:"-"`
	// Beside are the hospital's own tables that are no ward's primary, and so are kept beside it, with this ward's triggers.
	Beside    []*clinical.ScoreTable `json:"-"`
	*Hospital `json:"-"`
}

// Table is the primary score in a situation.
func (p *Policy) Table(situation clinical.Situation) *clinical.ScoreTable {
	population := situation.Population()
	if table := p.Primaries[population]; table != nil {
		return table
	}
	return clinical.NationalTable(population)
}

// TrendPolicy holds the rates of change that no guideline fixes.
type TrendPolicy struct {
	DriftWindow     time.Duration   `json:"drift_window"`
	PreviousSet     time.Duration   `json:"previous_set"`
	PulseRise       decimal.Decimal `json:"heart_rate_rise"`
	RespirationRise decimal.Decimal `json:"respiratory_rate_rise"`
	SpO2Fall        decimal.Decimal `json:"spo2_fall"`
	TemperatureRise clinical.Change `json:"temperature_rise"`
	ScoreRise       int             `json:"news2_rise"`
	OxygenFlowRise  decimal.Decimal `json:"oxygen_flow_rise"`
	FiO2Rise        decimal.Decimal `json:"fio2_rise"`
	GCSFallWarning  int             `json:"gcs_fall_warning"`
	GCSFallWindow   time.Duration   `json:"gcs_fall_window"`
	HaemoglobinFall clinical.Change `json:"haemoglobin_fall"`
}

const day = 24 * time.Hour

// ShelfLife is how long a score describes the patient.
func (p *Policy) ShelfLife(score clinical.ScoreName) time.Duration {
	if score == clinical.SOFA {
		return day
	}
	return p.Freshness
}

// Tables are the early warning scores that a patient is given: the primary one, and those that are kept beside it.
func (p *Policy) Tables(situation clinical.Situation) []*clinical.ScoreTable {
	tables := []*clinical.ScoreTable{p.Table(situation)}
	for _, table := range p.Beside {
		if table.For == situation.Population() {
			tables = append(tables, table)
		}
	}
	return tables
}
