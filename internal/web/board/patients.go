package board

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/monitor/bundles"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/web/board/boarddb"
)

// noticeableLag is longer than scoring ordinarily takes, so that the board does not flicker with each reading.
const noticeableLag = 3 * time.Second

// loadPatients reads any number of stays in a fixed number of queries, and puts the sickest first.
func (b *Board) loadPatients(ctx context.Context, ids []uuid.UUID) ([]*patient, error) {
	now := postgres.Now()
	rows, err := boarddb.New(b.DB).BoardStays(ctx, boarddb.BoardStaysParams{Ids: ids, LagBefore: now.Add(-noticeableLag), Scorers: len(rules.Scorers(&b.Policy.Rules))})
	if err != nil {
		return nil, fmt.Errorf("read the stays: %w", err)
	}
	patients, byID := make([]*patient, len(rows)), map[uuid.UUID]*patient{}
	for i, row := range rows {
		patients[i] = &patient{
			Encounter: row.Encounter, Person: row.Patient, Settings: row.Settings, Behind: row.Lags || row.Parked,
			DueAt: row.DueAt, Paused: row.Paused, AgeUnknown: row.Patient.BirthDate == nil, now: now,
		}
		patients[i].Table = scoring.PrimaryAsOf(row.Encounter, row.Patient.BirthDate, clinical.DatedSettings{From: row.SettingsFrom, Settings: row.Settings})
		if row.Encounter.Status != clinical.Active {
			patients[i].Bed = "" // someone else may be in it
		}
		byID[row.Encounter.ID] = patients[i]
	}
	if err := b.loadPrimaryScores(ctx, byID); err != nil {
		return nil, fmt.Errorf("read the scores: %w", err)
	}
	latest, err := bundles.Latest(ctx, b.DB, ids...)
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

func (b *Board) loadPrimaryScores(ctx context.Context, byID map[uuid.UUID]*patient) error {
	var query boarddb.BoardScoresParams
	for id, p := range byID {
		query.EncounterIds = append(query.EncounterIds, id)
		query.Names = append(query.Names, string(p.Table.Name))
	}
	rows, err := boarddb.New(b.DB).BoardScores(ctx, query)
	for _, row := range rows {
		slices.Reverse(row.NewestTotals)
		p := byID[row.EncounterID]
		p.Score = &row.Detail
		p.Totals = row.NewestTotals
		p.Stale = p.now.Sub(row.Detail.At) > b.Policy.Rules.ShelfLife(p.Table.Name)
	}
	return err
}

func (b *Board) loadAlerts(ctx context.Context, ids []uuid.UUID, byID map[uuid.UUID]*patient, now time.Time) error {
	alerts, err := boarddb.New(b.DB).BoardAlerts(ctx, ids)
	if err != nil {
		return err
	}
	weight := func(alert boarddb.BoardAlertsRow) int {
		if clinical.ScoreName(alert.Rule).Table() != nil {
			return 2*alert.Severity.Rank() - 1 // the board already shows the score
		}
		return 2 * alert.Severity.Rank()
	}
	slices.SortStableFunc(alerts, func(a, b boarddb.BoardAlertsRow) int { return weight(b) - weight(a) })
	var episodes []uuid.UUID
	for _, alert := range alerts {
		if byID[alert.SubjectID].Alerts = append(byID[alert.SubjectID].Alerts, alert); alert.Pages {
			episodes = append(episodes, *alert.EpisodeID)
		}
	}
	standings, err := paging.Service{Policy: b.Policy}.Standings(ctx, b.DB, now, episodes...)
	for _, standing := range standings {
		byID[standing.Episode.SubjectID].Paging = standing
	}
	return err
}
