package board

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/bundles"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/store"
	"github.com/vigil-health/vigil/internal/store/db"
	"github.com/vigil-health/vigil/internal/switchboard"
)

// noticeableLag is longer than scoring ordinarily takes, so that the board does not flicker with each reading.
const noticeableLag = 3 * time.Second

// loadPatients reads any number of stays in a fixed number of queries, and puts the sickest first.
func (b *Board) loadPatients(ctx context.Context, ids []uuid.UUID) ([]*patient, error) {
	now := store.Now()
	rows, err := b.DB.BoardStays(ctx, db.BoardStaysParams{Ids: ids, LagBefore: now.Add(-noticeableLag), Scorers: len(rules.Scorers(&b.Policy.Rules))})
	if err != nil {
		return nil, fmt.Errorf("read the stays: %w", err)
	}
	patients, byID := make([]*patient, len(rows)), map[uuid.UUID]*patient{}
	for i, row := range rows {
		slices.Reverse(row.NewestTotals)
		patients[i] = &patient{
			Encounter: row.Encounter, Person: row.Patient, Settings: row.Settings, Behind: row.Lags || row.Parked,
			Totals: row.NewestTotals, DueAt: row.DueAt, Paused: row.Paused, now: now,
		}
		if row.Encounter.Status != clinical.Active {
			patients[i].Bed = "" // someone else may be in it
		}
		byID[row.Encounter.ID] = patients[i]
	}
	scores, err := b.DB.LatestScores(ctx, db.LatestScoresParams{EncounterIds: ids, Names: []string{string(clinical.NEWS2)}})
	if err != nil {
		return nil, fmt.Errorf("read the scores: %w", err)
	}
	for _, row := range scores {
		byID[row.EncounterID].NEWS2, byID[row.EncounterID].Stale = &row.Detail, now.Sub(row.Detail.At) > b.Policy.Rules.ShelfLife(clinical.NEWS2)
	}
	latest, err := bundles.Latest(ctx, b.DB.Queries, ids...)
	if err != nil {
		return nil, err
	}
	for id, bundle := range latest {
		byID[id].Bundle = new(bundle.AsOf(now))
	}
	if err := b.loadVitals(ctx, ids, byID); err != nil {
		return nil, fmt.Errorf("read the vital signs: %w", err)
	}
	if err := b.loadAlerts(ctx, ids, byID, now); err != nil {
		return nil, fmt.Errorf("read the alerts: %w", err)
	}
	slices.SortFunc(patients, byRisk)
	return patients, nil
}

func (b *Board) loadAlerts(ctx context.Context, ids []uuid.UUID, byID map[uuid.UUID]*patient, now time.Time) error {
	alerts, err := b.DB.BoardAlerts(ctx, ids)
	if err != nil {
		return err
	}
	weight := func(alert db.BoardAlertsRow) int {
		if alert.Rule == clinical.RuleNEWS2 {
			return 2*alert.Severity.Rank() - 1 // the board already shows the score
		}
		return 2 * alert.Severity.Rank()
	}
	slices.SortStableFunc(alerts, func(a, b db.BoardAlertsRow) int { return weight(b) - weight(a) })
	var episodes []uuid.UUID
	for _, alert := range alerts {
		if byID[alert.SubjectID].Alerts = append(byID[alert.SubjectID].Alerts, alert); alert.Pages {
			episodes = append(episodes, *alert.EpisodeID)
		}
	}
	standings, err := switchboard.Switchboard{Policy: b.Policy}.Standings(ctx, b.DB.Queries, now, episodes...)
	for _, standing := range standings {
		byID[standing.Episode.SubjectID].Paging = standing
	}
	return err
}

// column is one of the board's vital signs. Its first measure names its part of NEWS2, and the others can stand for it.
type column struct {
	label    string
	measures []clinical.Measure
}

var columns = []column{
	{"Resp", []clinical.Measure{clinical.RespiratoryRate}},
	{"SpO₂", []clinical.Measure{clinical.SpO2}},
	{"O₂", []clinical.Measure{clinical.OnOxygen, clinical.OxygenFlow, clinical.FiO2}},
	{"BP", []clinical.Measure{clinical.SystolicBP}},
	{"Pulse", []clinical.Measure{clinical.HeartRate}},
	{"ACVPU", []clinical.Measure{clinical.ACVPU}},
	{"Temp", []clinical.Measure{clinical.Temperature}},
}

func columnMeasures() []string {
	measures := []string{string(clinical.DiastolicBP)}
	for _, column := range columns {
		for _, measure := range column.measures {
			measures = append(measures, string(measure))
		}
	}
	return measures
}

func readingOf(row db.NewestReadingsRow) *clinical.Reading {
	return &clinical.Reading{
		ID: row.ID, Measure: row.Measure, At: row.EffectiveAt, Value: store.Value(row.Number, row.Code), Comparator: row.Comparator, Source: row.Source, Flag: row.Flag,
	}
}

func (b *Board) loadVitals(ctx context.Context, ids []uuid.UUID, byID map[uuid.UUID]*patient) error {
	rows, err := b.DB.NewestReadings(ctx, db.NewestReadingsParams{EncounterIds: ids, Measures: columnMeasures(), Each: 1})
	newest := map[uuid.UUID]map[clinical.Measure]*clinical.Reading{}
	for _, row := range rows {
		if newest[row.EncounterID] == nil {
			newest[row.EncounterID] = map[clinical.Measure]*clinical.Reading{}
		}
		newest[row.EncounterID][row.Measure] = readingOf(row)
	}
	for id, p := range byID {
		for _, column := range columns {
			p.Vitals = append(p.Vitals, b.vitalOf(p, column, newest[id]))
		}
	}
	return err
}

// vitalOf shows the newest reading or, of several at that time, the one that was scored.
func (b *Board) vitalOf(p *patient, column column, newest map[clinical.Measure]*clinical.Reading) vital {
	var reading *clinical.Reading
	for _, measure := range column.measures {
		if other := newest[measure]; other != nil && (reading == nil || !other.At.Before(reading.At)) {
			reading = other
		}
	}
	shown := vital{Label: column.label}
	if p.NEWS2 != nil {
		for _, part := range p.NEWS2.Parts {
			if part.Name != clinical.PartName(column.measures[0]) || part.Points == nil {
				continue
			}
			if cited := part.Readings[0]; reading == nil || !cited.EffectiveAt.Before(reading.At) {
				reading = &clinical.Reading{Measure: cited.Measure, At: cited.EffectiveAt, Value: cited.Value, Comparator: cited.Comparator}
				shown.Points, shown.Unverified = *part.Points, cited.Unverified
			}
		}
	}
	if reading == nil {
		return shown
	}
	shown.Text, shown.At, shown.Old = brief(reading), reading.At, p.now.Sub(reading.At) > b.Policy.Rules.Freshness
	shown.Unverified, shown.Implausible = shown.Unverified || !reading.Verified(), reading.Flag == clinical.Implausible
	if diastolic := newest[clinical.DiastolicBP]; reading.Measure == clinical.SystolicBP && diastolic != nil && diastolic.At.Equal(reading.At) && diastolic.Scorable() {
		shown.Text += "/" + brief(diastolic)
	}
	return shown
}

// brief is a reading as it would be written in a box on a paper chart.
func brief(r *clinical.Reading) string {
	number := func(places int32) string { return string(r.Comparator) + r.Value.Number.StringFixed(places) }
	switch {
	case r.Value.Code == clinical.Refused:
		return "ref."
	case r.Value.Code == clinical.NotMeasurable:
		return "n/m"
	case r.Value.Code == clinical.No, r.Measure == clinical.OxygenFlow && r.Value.Number.IsZero():
		return "air"
	case r.Value.Code == clinical.Yes:
		return "O₂"
	case r.Measure.Definition().Unit == clinical.Points:
		return "GCS"
	case !r.Value.IsNumber():
		return r.Value.String()
	case r.Measure == clinical.OxygenFlow:
		return r.Value.Number.Round(1).String() + " L"
	case r.Measure == clinical.FiO2:
		return number(0) + "%"
	case r.Measure == clinical.Temperature:
		return number(1)
	default:
		return number(0)
	}
}
