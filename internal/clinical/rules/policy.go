package rules

import (
	"time"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Policy is the part of the rules that a hospital decides. The policy package holds the defaults.
type Policy struct {
	Freshness           time.Duration                        `json:"freshness"`
	Sustain             time.Duration                        `json:"sustain"`
	SustainExtreme      time.Duration                        `json:"sustain_extreme"`
	ScoreWorseBy        int                                  `json:"news2_worse_by"`
	Thresholds          map[clinical.Measure]clinical.Limits `json:"thresholds"`
	SpO2Scale2Limits    clinical.Limits                      `json:"spo2_scale_2_thresholds"`
	ChildThresholds     map[clinical.Measure]clinical.Limits `json:"child_thresholds"`
	MaternityThresholds map[clinical.Measure]clinical.Limits `json:"maternity_thresholds"`
	Trends              TrendPolicy                          `json:"trends"`
}

// TrendPolicy holds the rates of change that no guideline fixes.
type TrendPolicy struct {
	DriftWindow     time.Duration   `json:"drift_window"`
	PreviousSet     time.Duration   `json:"previous_set"`
	PulseRise       decimal.Decimal `json:"heart_rate_rise"`
	RespirationRise decimal.Decimal `json:"respiratory_rate_rise"`
	SpO2Fall        decimal.Decimal `json:"spo2_fall"`
	TemperatureRise decimal.Decimal `json:"temperature_rise"`
	ScoreRise       int             `json:"news2_rise"`
	OxygenFlowRise  decimal.Decimal `json:"oxygen_flow_rise"`
	FiO2Rise        decimal.Decimal `json:"fio2_rise"`
	GCSFallWarning  int             `json:"gcs_fall_warning"`
	GCSFallWindow   time.Duration   `json:"gcs_fall_window"`
	HaemoglobinFall decimal.Decimal `json:"haemoglobin_fall"`
}

const day = 24 * time.Hour

// ShelfLife is how long a score describes the patient.
func (p *Policy) ShelfLife(score clinical.ScoreName) time.Duration {
	if score == clinical.SOFA {
		return day
	}
	return p.Freshness
}
