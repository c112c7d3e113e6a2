package scoring

import (
	"context"
	"slices"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/monitor/scoring/scoringdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

func (e *Engine) saveScores(ctx context.Context, tx *postgres.Tx, updates []*Update) error {
	if len(e.scorer.Scores) == 0 {
		return nil
	}
	if err := e.deleteStaleScores(ctx, tx, updates); err != nil {
		return err
	}
	var rows []scoringdb.InsertScoresParams
	var shapes scoringdb.KeepShapesParams
	for _, update := range updates {
		for _, assessment := range update.unsaved.assessments {
			score := assessment.Score
			if score == nil {
				continue
			}
			packed, err := chart.PackScore(score)
			if err != nil {
				return err
			}
			rows = append(rows, scoringdb.InsertScoresParams{
				EncounterID: update.EncounterID, Name: score.Name, At: score.At, Total: score.Total, Complete: score.Complete,
				Shape: &packed.ShapeID, Particulars: packed.Particulars,
			})
			if !slices.Contains(shapes.Ids, packed.ShapeID) {
				shapes.Ids = append(shapes.Ids, packed.ShapeID)
				shapes.Details = append(shapes.Details, string(packed.Shape))
			}
		}
	}
	if len(rows) == 0 {
		return nil
	}
	if err := scoringdb.New(tx.Later).KeepShapes(ctx, shapes); err != nil {
		return err
	}
	_, err := scoringdb.New(tx.Later).InsertScores(ctx, rows)
	return err
}

func (e *Engine) deleteStaleScores(ctx context.Context, tx *postgres.Tx, updates []*Update) error {
	for _, update := range updates {
		if update.unsaved.until.IsZero() {
			continue
		}
		stale := scoringdb.DeleteScoresParams{EncounterID: update.EncounterID, Since: update.unsaved.since, Until: update.unsaved.until}
		for _, name := range e.scorer.Scores {
			stale.Names = append(stale.Names, string(name))
		}
		if err := scoringdb.New(tx.Later).DeleteScores(ctx, stale); err != nil {
			return err
		}
	}
	return nil
}
