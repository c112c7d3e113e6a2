package board

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/monitor/bundles"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/web/board/boarddb"
)

// noticeableLag is longer than scoring ordinarily takes, so that the board does not flicker with each reading.
const noticeableLag = 3 * time.Second

// reader reads what pages and the watcher both show, each on its own connections.
type reader struct {
	db     *postgres.DB
	policy *policies.Live
}

func (b *Board) reader() reader { return reader{b.DB, b.Policy} }

// loadPatients reads any number of stays in a fixed number of queries.
func (r reader) loadPatients(ctx context.Context, ids []uuid.UUID) (map[uuid.UUID]*patient, error) {
	now := postgres.Now()
	rows, err := boarddb.New(r.db).BoardStays(ctx, ids)
	if err != nil {
		return nil, fmt.Errorf("read the stays: %w", err)
	}
	hospital := r.policy.Current()
	byID := map[uuid.UUID]*patient{}
	for _, row := range rows {
		byID[row.Encounter.ID] = patientOf(hospital, row, now)
	}
	if err := r.markBehind(ctx, ids, byID, now); err != nil {
		return nil, err
	}
	if err := r.loadPrimaryScores(ctx, hospital, byID); err != nil {
		return nil, err
	}
	latest, err := bundles.Latest(ctx, r.db, ids...)
	if err != nil {
		return nil, err
	}
	for id, ofStay := range latest {
		for _, bundle := range ofStay {
			byID[id].Bundles = append(byID[id].Bundles, checklistOf(bundle.AsOf(now)))
		}
		sortChecklists(byID[id].Bundles)
	}
	if err := r.loadVitals(ctx, ids, byID); err != nil {
		return nil, err
	}
	if err := r.loadAlerts(ctx, ids, byID, now); err != nil {
		return nil, err
	}
	if err := r.loadResponding(ctx, byID); err != nil {
		return nil, err
	}
	return byID, nil
}

func patientOf(hospital *policy.Policy, row boarddb.BoardStaysRow, now time.Time) *patient {
	settings := clinical.DatedSettings{From: row.SettingsFrom, Settings: row.Settings}
	p := &patient{
		Encounter: row.Encounter, Person: row.Patient, Settings: row.Settings,
		Table: scoring.PrimaryAsOf(hospital, row.Encounter, row.Patient.BirthDate, settings),
		DueAt: row.DueAt, Paused: row.Paused, AgeUnknown: row.Patient.BirthDate == nil, now: now,
	}
	if p.Status != clinical.Active {
		p.Bed = "" // someone else may be in it
	}
	return p
}

// markBehind marks the stays that have a parked event, and those whose scoring is behind by more than readings that have just come.
func (r reader) markBehind(ctx context.Context, ids []uuid.UUID, byID map[uuid.UUID]*patient, now time.Time) error {
	progress, err := scoring.ReadProgress(ctx, r.db, ids...)
	if err != nil {
		return err
	}
	scorers := rules.Scorers(&r.policy.Current().Rules)
	oldestWaiting := boarddb.SetsRecordedSinceParams{Since: now.Add(-noticeableLag)}
	for id, p := range byID {
		switch {
		case progress.ParkedBy(id, scorers...):
			p.Behind = true
		case progress.Behind(p.Encounter, scorers...):
			p.Behind = true
			oldestWaiting.EncounterIds = append(oldestWaiting.EncounterIds, id)
			oldestWaiting.Seqs = append(oldestWaiting.Seqs, progress.Applied(p.Encounter, scorers...)+1)
		}
	}
	justCome, err := boarddb.New(r.db).SetsRecordedSince(ctx, oldestWaiting)
	if err != nil {
		return fmt.Errorf("read how long readings have waited: %w", err)
	}
	for _, id := range justCome {
		byID[id].Behind = false
		byID[id].beingScored = true
	}
	return nil
}

func (r reader) loadPrimaryScores(ctx context.Context, hospital *policy.Policy, byID map[uuid.UUID]*patient) error {
	primaries := map[uuid.UUID]*clinical.ScoreTable{}
	for id, p := range byID {
		primaries[id] = p.Table
	}
	if err := scoring.KeepLastPrimaries(ctx, r.db, hospital, primaries); err != nil {
		return err
	}
	var query boarddb.BoardScoresParams
	for id, p := range byID {
		p.Table = primaries[id]
		query.EncounterIds = append(query.EncounterIds, id)
		query.Names = append(query.Names, string(p.Table.Name))
	}
	rows, err := boarddb.New(r.db).BoardScores(ctx, query)
	if err != nil {
		return fmt.Errorf("read the scores: %w", err)
	}
	for _, row := range rows {
		slices.Reverse(row.NewestTotals)
		score, err := chart.Score(row.ExplainedScore)
		if err != nil {
			return err
		}
		p := byID[row.ExplainedScore.EncounterID]
		p.Score = &score
		p.Totals = row.NewestTotals
		p.Stale = p.now.Sub(score.At) > hospital.For(p.Ward).Rules.ShelfLife(p.Table.Name)
	}
	return nil
}

func (r reader) loadAlerts(ctx context.Context, ids []uuid.UUID, byID map[uuid.UUID]*patient, now time.Time) error {
	alerts, err := boarddb.New(r.db).BoardAlerts(ctx, ids)
	if err != nil {
		return fmt.Errorf("read the alerts: %w", err)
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
		p := byID[alert.SubjectID]
		p.Alerts = append(p.Alerts, alert)
		if alert.Pages {
			episodes = append(episodes, *alert.EpisodeID)
		}
	}
	standings, err := paging.Service{Policy: r.policy}.Standings(ctx, r.db, now, episodes...)
	if err != nil {
		return err
	}
	for _, standing := range standings {
		byID[standing.Episode.SubjectID].Paging = standing
	}
	return nil
}
