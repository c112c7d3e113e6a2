package scoring

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/monitor/scoring/scoringdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

func (e *Engine) saveScores(ctx context.Context, tx *postgres.Tx, updates []*Update) error {
	if len(updates) == 0 || len(updates[0].Scorer.Scores) == 0 {
		return nil
	}
	if err := e.deleteStaleScores(ctx, tx, updates); err != nil {
		return err
	}
	if err := e.noteChanges(ctx, tx, updates); err != nil {
		return err
	}
	var rows scoringdb.InsertScoresParams
	var shapes scoringdb.KeepShapesParams
	for _, update := range updates {
		for score := range update.unsaved.scores() {
			packed, err := chart.PackScore(score)
			if err != nil {
				return err
			}
			addScore(&rows, update.EncounterID, score, packed)
			if !slices.Contains(shapes.Ids, packed.ShapeID) {
				shapes.Ids = append(shapes.Ids, packed.ShapeID)
				shapes.Details = append(shapes.Details, string(packed.Shape))
			}
		}
	}
	if len(rows.Names) == 0 {
		return nil
	}
	if err := scoringdb.New(tx.Later).KeepShapes(ctx, shapes); err != nil {
		return err
	}
	return scoringdb.New(tx.Later).InsertScores(ctx, rows)
}

func addScore(rows *scoringdb.InsertScoresParams, stay uuid.UUID, score *clinical.Score, packed chart.PackedScore) {
	total := -1
	if score.Total != nil {
		total = *score.Total
	}
	rows.EncounterIds = append(rows.EncounterIds, stay)
	rows.Names = append(rows.Names, string(score.Name))
	rows.Times = append(rows.Times, score.At)
	rows.Totals = append(rows.Totals, total)
	rows.Completes = append(rows.Completes, score.Complete)
	rows.Shapes = append(rows.Shapes, packed.ShapeID)
	rows.Particulars = append(rows.Particulars, packed.Particulars)
}

func (e *Engine) deleteStaleScores(ctx context.Context, tx *postgres.Tx, updates []*Update) error {
	for _, update := range updates {
		if update.unsaved.until.IsZero() {
			continue
		}
		stale := scoringdb.DeleteScoresParams{EncounterID: update.EncounterID, Since: update.unsaved.since, Until: update.unsaved.until}
		for _, name := range update.Scorer.Scores {
			stale.Names = append(stale.Names, string(name))
		}
		for score := range update.unsaved.scores() {
			stale.RewrittenNames = append(stale.RewrittenNames, string(score.Name))
			stale.RewrittenTimes = append(stale.RewrittenTimes, score.At)
		}
		if err := scoringdb.New(tx.Later).DeleteScores(ctx, stale); err != nil {
			return err
		}
	}
	return nil
}
