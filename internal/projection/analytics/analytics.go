// Package analytics measures how each ward is doing. It reads Postgres, which alone has
// moves between wards and due times, so its figures neither lag nor wait on the search server.
package analytics

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/wards"
	"github.com/vigil-health/vigil/internal/policy"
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
	Arrival         Arrival         `json:"time_to_bedside"`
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

// Arrival is the time from each call about a patient, who is newly ill, worse or ill again, until someone was at the bedside.
type Arrival struct {
	Arrived       int64    `json:"arrived"`
	NotRecorded   int64    `json:"not_recorded" doc:"Calls after which nobody said that they were at the bedside. The times leave them out."`
	MedianSeconds *float64 `json:"median_seconds"`
	P90Seconds    *float64 `json:"p90_seconds"`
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

// Wards measures a period, for the wards that the caller may see. The figures name no patient.
func Wards(ctx context.Context, database *postgres.DB, hospital *policy.Policy, scope Scope) (Figures, error) {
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
	known, err := wards.ReadAll(ctx, database, hospital)
	if err != nil {
		return Figures{}, err
	}
	scope.Ward = known.Name(scope.Ward)
	renamed, err := json.Marshal(known.Renamed())
	if err != nil {
		return Figures{}, fmt.Errorf("encode the wards' names: %w", err)
	}
	measured := wardsByName{}
	for _, add := range []func(context.Context, *analyticsdb.Queries, selection) error{
		measured.addPatientDays, measured.addAlerts, measured.addAnswers, measured.addArrivals, measured.addRounds, measured.addBundles,
	} {
		if err := add(ctx, analyticsdb.New(postgres.ByValue(database)), selection{scope, renamed}); err != nil {
			return Figures{}, fmt.Errorf("measure the wards: %w", err)
		}
	}
	figures := Figures{From: scope.From.UTC(), To: scope.To.UTC(), Wards: []Ward{}}
	for _, name := range slices.Sorted(maps.Keys(measured)) {
		if scope.Ward != "" && scope.Ward != name || !access.ReachOf(ctx).HasWard(name) {
			continue
		}
		ward := *measured[name]
		ward.Alerts.Per100PatientDays = per100(float64(ward.Alerts.Raised), ward.PatientDays)
		ward.PatientDays = rounded(ward.PatientDays)
		figures.Wards = append(figures.Wards, ward)
	}
	return figures, nil
}

// selection is a scope with today's names for the wards, as JSON.
type selection struct {
	Scope
	renamed []byte
}

type wardsByName map[string]*Ward

func (w wardsByName) named(name string) *Ward {
	if w[name] == nil {
		w[name] = &Ward{Ward: name}
	}
	return w[name]
}

func (w wardsByName) addPatientDays(ctx context.Context, queries *analyticsdb.Queries, scope selection) error {
	rows, err := queries.WardPatientDays(ctx, analyticsdb.WardPatientDaysParams{Renamed: scope.renamed, Since: scope.From, Until: scope.To})
	if err != nil {
		return err
	}
	for _, row := range rows {
		w.named(row.Ward).PatientDays = row.Days
	}
	return nil
}

func (w wardsByName) addAlerts(ctx context.Context, queries *analyticsdb.Queries, scope selection) error {
	rows, err := queries.WardAlerts(ctx, analyticsdb.WardAlertsParams{Renamed: scope.renamed, Since: scope.From, Until: scope.To})
	if err != nil {
		return err
	}
	for _, row := range rows {
		w.named(row.Ward).Alerts = AlertLoad{Raised: row.Raised, Historical: row.Historical}
	}
	return nil
}

func (w wardsByName) addAnswers(ctx context.Context, queries *analyticsdb.Queries, scope selection) error {
	rows, err := queries.WardAnswers(ctx, analyticsdb.WardAnswersParams{Renamed: scope.renamed, Since: scope.From, Until: scope.To})
	if err != nil {
		return err
	}
	for _, row := range rows {
		answers := Acknowledgement{Acknowledged: row.Acknowledged, Unacknowledged: row.Unacknowledged}
		if row.Acknowledged > 0 {
			answers.MedianSeconds = new(rounded(row.MedianSeconds))
			answers.P90Seconds = new(rounded(row.P90Seconds))
		}
		w.named(row.Ward).Acknowledgement = answers
	}
	return nil
}

func (w wardsByName) addArrivals(ctx context.Context, queries *analyticsdb.Queries, scope selection) error {
	rows, err := queries.WardArrivals(ctx, analyticsdb.WardArrivalsParams{Renamed: scope.renamed, Since: scope.From, Until: scope.To})
	if err != nil {
		return err
	}
	for _, row := range rows {
		arrivals := Arrival{Arrived: row.Arrived, NotRecorded: row.NotRecorded}
		if row.Arrived > 0 {
			arrivals.MedianSeconds = new(rounded(row.MedianSeconds))
			arrivals.P90Seconds = new(rounded(row.P90Seconds))
		}
		w.named(row.Ward).Arrival = arrivals
	}
	return nil
}

func (w wardsByName) addRounds(ctx context.Context, queries *analyticsdb.Queries, scope selection) error {
	rows, err := queries.WardRounds(ctx, analyticsdb.WardRoundsParams{Renamed: scope.renamed, Since: scope.From, Until: scope.To})
	if err != nil {
		return err
	}
	for _, row := range rows {
		w.named(row.Ward).Observations = proportion(row.OnTime, row.Due)
	}
	return nil
}

func (w wardsByName) addBundles(ctx context.Context, queries *analyticsdb.Queries, scope selection) error {
	rows, err := queries.WardBundles(ctx, analyticsdb.WardBundlesParams{Renamed: scope.renamed, Since: scope.From, Until: scope.To, Now: postgres.Now()})
	if err != nil {
		return err
	}
	for _, row := range rows {
		w.named(row.Ward).Bundles = proportion(row.Compliant, row.Compliant+row.Missed)
	}
	return nil
}
