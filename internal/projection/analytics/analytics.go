// Package analytics measures how each ward is doing. It reads Postgres, which alone has
// moves between wards and due times, so its figures neither lag nor wait on the search server.
package analytics

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/projection/analytics/analyticsdb"
)

const (
	usualPeriod = 7 * 24 * time.Hour
	// A long query would keep vacuum off the outbox.
	timeLimit = 30 * time.Second
)

// Scope says what to measure. To defaults to now, From to a week before it, and Ward to every ward.
type Scope struct {
	From, To time.Time
	Ward     string
}

// Figures is every ward that had a patient, an alert or a bundle in a period.
type Figures struct {
	From  time.Time `json:"from"`
	To    time.Time `json:"to" doc:"Exclusive, and never later than now."`
	Wards []Ward    `json:"wards"`
}

// Ward is one ward's figures. A rate is null when there is nothing to divide by.
type Ward struct {
	Ward            string          `json:"ward"`
	PatientDays     float64         `json:"patient_days"`
	Alerts          AlertLoad       `json:"alerts"`
	Acknowledgement Acknowledgement `json:"time_to_acknowledge"`
	Observations    Proportion      `json:"observations_on_time"`
	Bundles         Proportion      `json:"bundle_compliance"`
}

// AlertLoad is how many alerts about patients began in the period.
type AlertLoad struct {
	Raised            int64    `json:"raised"`
	Historical        int64    `json:"historical" doc:"Those of the raised that came from history, and paged no one."`
	Per100PatientDays *float64 `json:"per_100_patient_days"`
}

// Acknowledgement is the time from each ask to its answer. An alert asks when it is raised, gets worse or calls again.
type Acknowledgement struct {
	Acknowledged   int64    `json:"acknowledged"`
	Unacknowledged int64    `json:"unacknowledged" doc:"Asks that nobody has answered. The times leave them out."`
	MedianSeconds  *float64 `json:"median_seconds"`
	P90Seconds     *float64 `json:"p90_seconds"`
}

// Proportion is how often a standard was met.
type Proportion struct {
	Met     int64    `json:"met"`
	Of      int64    `json:"of"`
	Percent *float64 `json:"percent"`
}

func proportion(met, of int64) Proportion {
	return Proportion{Met: met, Of: of, Percent: per100(float64(met), float64(of))}
}

func per100(count, base float64) *float64 {
	if base == 0 {
		return nil
	}
	return new(rounded(100 * count / base))
}

func rounded(number float64) float64 { return math.Round(number*100) / 100 }

// Wards measures a period. The report names no patient.
func Wards(ctx context.Context, database *postgres.DB, scope Scope) (Figures, error) {
	now := postgres.Now()
	if scope.To.IsZero() || scope.To.After(now) {
		scope.To = now
	}
	if scope.From.IsZero() {
		scope.From = scope.To.Add(-usualPeriod)
	}
	if !scope.From.Before(scope.To) {
		return Figures{}, problem.Invalid("from", "must be in the past, and before to")
	}
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	since, until, canary := scope.From, scope.To, events.CanaryEncounter
	stays, staysErr := analyticsdb.New(database).WardPatientDays(ctx, analyticsdb.WardPatientDaysParams{Since: since, Until: until, Canary: canary})
	alerts, alertsErr := analyticsdb.New(database).WardAlerts(ctx, analyticsdb.WardAlertsParams{Since: since, Until: until, Canary: canary})
	answers, answersErr := analyticsdb.New(database).WardAnswers(ctx, analyticsdb.WardAnswersParams{Since: since, Until: until, Canary: canary})
	rounds, roundsErr := analyticsdb.New(database).WardRounds(ctx, analyticsdb.WardRoundsParams{Since: since, Until: until, Canary: canary})
	bundles, bundlesErr := analyticsdb.New(database).WardBundles(ctx, analyticsdb.WardBundlesParams{Since: since, Until: until, Canary: canary, Now: now})
	if err := cmp.Or(staysErr, alertsErr, answersErr, roundsErr, bundlesErr); err != nil {
		return Figures{}, fmt.Errorf("measure the wards: %w", err)
	}

	wards := map[string]*Ward{}
	named := func(name string) *Ward {
		wards[name] = cmp.Or(wards[name], &Ward{Ward: name})
		return wards[name]
	}
	for _, row := range stays {
		named(row.Ward).PatientDays = row.Days
	}
	for _, row := range alerts {
		named(row.Ward).Alerts = AlertLoad{Raised: row.Raised, Historical: row.Historical}
	}
	for _, row := range answers {
		ward := named(row.Ward)
		ward.Acknowledgement = Acknowledgement{Acknowledged: row.Acknowledged, Unacknowledged: row.Unacknowledged}
		if row.Acknowledged > 0 {
			ward.Acknowledgement.MedianSeconds, ward.Acknowledgement.P90Seconds = new(rounded(row.MedianSeconds)), new(rounded(row.P90Seconds))
		}
	}
	for _, row := range rounds {
		named(row.Ward).Observations = proportion(row.OnTime, row.Due)
	}
	for _, row := range bundles {
		named(row.Ward).Bundles = proportion(row.Compliant, row.Compliant+row.Missed)
	}
	report := Figures{From: since.UTC(), To: until.UTC(), Wards: []Ward{}}
	for _, name := range slices.Sorted(maps.Keys(wards)) {
		if ward := *wards[name]; scope.Ward == "" || scope.Ward == name {
			ward.Alerts.Per100PatientDays, ward.PatientDays = per100(float64(ward.Alerts.Raised), ward.PatientDays), rounded(ward.PatientDays)
			report.Wards = append(report.Wards, ward)
		}
	}
	return report, nil
}
