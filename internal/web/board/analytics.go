package board

import (
	"fmt"
	"net/http"
	"strconv"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/projection/analytics"
)

type analyticsPage struct {
	Days    int
	Choices []int
	Charts  []barChart
}

type barChart struct {
	Title, Unit string
	Bars        []bar
}

// bar has no Text when there was nothing to measure. Its Length is a percentage.
type bar struct {
	Ward, Text, Basis string
	Length            float64
}

// figure gives one ward's value, if it has one, and what that rests on.
type figure func(analytics.Ward) (value *float64, basis string)

func (b *Board) loadAnalytics(r *http.Request) (analyticsPage, error) {
	shown := analyticsPage{Choices: []int{1, 7, 30, 90}}
	shown.Days = chosenNumber(r, "days", shown.Choices, 7)
	figures, err := analytics.Wards(r.Context(), b.Analytics, b.Policy.Current(), analytics.Scope{From: postgres.Now().AddDate(0, 0, -shown.Days)})
	if err != nil {
		return shown, err
	}
	shown.Charts = []barChart{
		{"Alerts", "per 100 patient-days", bars(figures.Wards, 0, alertRate)},
		{"Time to acknowledge", "median, in seconds", bars(figures.Wards, 0, timeToAcknowledge)},
		{"Time to the bedside", "median, in minutes", bars(figures.Wards, 0, timeToBedside)},
		{"Observations on time", "percent", bars(figures.Wards, 100, observationsOnTime)},
		{"Sepsis bundles on time", "percent", bars(figures.Wards, 100, bundlesOnTime)},
	}
	return shown, nil
}

// bars are scaled to top, or to the highest value if that is more.
func bars(wards []analytics.Ward, top float64, measure figure) []bar {
	for _, ward := range wards {
		if value, _ := measure(ward); value != nil {
			top = max(top, *value)
		}
	}
	drawn := make([]bar, len(wards))
	for i, ward := range wards {
		value, basis := measure(ward)
		drawn[i] = bar{Ward: ward.Ward, Basis: basis}
		if value == nil {
			continue
		}
		drawn[i].Text = strconv.FormatFloat(*value, 'f', 1, 64)
		if top > 0 {
			drawn[i].Length = *value * 100 / top
		}
	}
	return drawn
}

func alertRate(ward analytics.Ward) (*float64, string) {
	if ward.PatientDays < 1 {
		return nil, fmt.Sprintf("%d in under a patient-day", ward.Alerts.Raised)
	}
	return ward.Alerts.Per100PatientDays, fmt.Sprintf("%d alerts", ward.Alerts.Raised)
}

func timeToAcknowledge(ward analytics.Ward) (*float64, string) {
	return ward.Acknowledgement.MedianSeconds, fmt.Sprintf("%d answered", ward.Acknowledgement.Acknowledged)
}

func timeToBedside(ward analytics.Ward) (*float64, string) {
	arrival := ward.Arrival
	basis := fmt.Sprintf("recorded for %d of %d calls", arrival.Arrived, arrival.Arrived+arrival.NotRecorded)
	if arrival.MedianSeconds == nil {
		return nil, basis
	}
	return new(*arrival.MedianSeconds / 60), basis
}

func observationsOnTime(ward analytics.Ward) (*float64, string) { return share(ward.Observations) }

func bundlesOnTime(ward analytics.Ward) (*float64, string) { return share(ward.Bundles) }

func share(p analytics.Proportion) (*float64, string) {
	return p.Percent, fmt.Sprintf("%d of %d", p.Met, p.Of)
}
