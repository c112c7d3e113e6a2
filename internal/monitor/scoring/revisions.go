package scoring

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/monitor/scoring/scoringdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// spans are the updates as the array parameters of one query.
type spans struct {
	scoringdb.RevisionsBetweenParams
	byID map[uuid.UUID]*Update
}

func spansOf(updates []*Update) spans {
	s := spans{byID: make(map[uuid.UUID]*Update, len(updates))}
	for _, update := range updates {
		s.byID[update.EncounterID] = update
		s.EncounterIds = append(s.EncounterIds, update.EncounterID)
		s.AfterSeqs = append(s.AfterSeqs, update.PreviousSeq)
		s.ThroughSeqs = append(s.ThroughSeqs, update.Seq)
	}
	return s
}

// reviewedAlert stands or falls by the findings of its rule from its onset to its end.
type reviewedAlert struct {
	id         uuid.UUID
	rule       clinical.Rule
	onset, end time.Time
}

func (u *Update) review(alert alertsdb.AlertsRestingOnRow) {
	if slices.ContainsFunc(u.toReview, func(known reviewedAlert) bool { return known.id == alert.ID }) {
		return
	}
	end := *cmp.Or(alert.RecoveredAt, alert.EndedAt, &forever)
	u.toReview = append(u.toReview, reviewedAlert{id: alert.ID, rule: alert.Rule, onset: alert.OnsetAt, end: end})
	u.affect(alert.OnsetAt, end)
}

func (e *Engine) revise(u *Update, revision scoringdb.RevisionsBetweenRow) {
	if !u.Revised() || revision.ExposedFrom.Before(u.exposedFrom) {
		u.exposedFrom = revision.ExposedFrom
	}
	if !u.Revised() || revision.RevisedFrom.Before(*u.revisedFrom) {
		u.revisedFrom = &revision.RevisedFrom
	}
	u.touches = append(u.touches, touch{revision.Seq, revision.RevisedFrom})
	if revision.EndedObservation == nil {
		u.revisesPatient = true
		u.affect(revision.ExposedFrom, forever)
		return
	}
	measure := clinical.Measure(revision.EndedMeasure)
	u.endingSeqs = append(u.endingSeqs, revision.Seq)
	u.endedMeasures = append(u.endedMeasures, measure)
	u.affect(revision.ExposedFrom, revision.RevisedFrom.Add(u.Scorer.Lookback[measure]))
}

// loadRevisions gives the readings that were ended. It also reaches back to the onset of
// any alert that rested on one, since whether it stands depends on everything since then.
func (e *Engine) loadRevisions(ctx context.Context, tx *postgres.Tx, revised []*Update) (map[uuid.UUID]bool, error) {
	ended := map[uuid.UUID]bool{}
	if len(revised) == 0 {
		return ended, nil
	}
	s := spansOf(revised)
	s.Reach = pgtype.Interval{Microseconds: stillPressing.Microseconds(), Valid: true}
	revisions, err := scoringdb.New(tx).RevisionsBetween(ctx, s.RevisionsBetweenParams)
	if err != nil {
		return nil, err
	}
	var readings, reaged []uuid.UUID
	for _, revision := range revisions {
		s.byID[revision.EncounterID].revisedAnything = true
		_, reads := s.byID[revision.EncounterID].Scorer.Lookback[clinical.Measure(revision.EndedMeasure)]
		switch {
		case revision.EndedObservation != nil && !reads:
			continue
		case revision.EndedObservation != nil:
			ended[*revision.EndedObservation] = true
			readings = append(readings, *revision.EndedObservation)
		case revision.RevisedFrom.Equal(clinical.Beginning):
			reaged = append(reaged, revision.EncounterID)
		}
		e.revise(s.byID[revision.EncounterID], revision)
	}
	if err := e.reviseForMoves(ctx, tx, revised); err != nil {
		return nil, err
	}
	if err := e.reconsiderRestingOn(ctx, tx, s, readings); err != nil {
		return nil, err
	}
	return ended, e.reconsiderAll(ctx, tx, s, reaged)
}

// reviseForMoves takes a transfer between wards that have different rules for a change of the patient's settings.
func (e *Engine) reviseForMoves(ctx context.Context, tx *postgres.Tx, updates []*Update) error {
	moves, err := readMoves(ctx, tx, updates)
	if err != nil {
		return err
	}
	for _, update := range updates {
		rulesOf := func(move scoringdb.MovesForScoringRow) *rules.Policy {
			return update.Policy.Rules.In(clinical.KeyOfWard(move.Ward))
		}
		own := moves[update.EncounterID]
		for i := 1; i < len(own); i++ {
			if move := own[i]; move.Seq > update.PreviousSeq && rulesOf(move) != rulesOf(own[i-1]) {
				e.revise(update, scoringdb.RevisionsBetweenRow{Seq: move.Seq, RevisedFrom: move.At, ExposedFrom: move.At})
				update.arrivedAt = move.At
			}
		}
	}
	return nil
}

// readMoves gives none where all wards have the same rules.
func readMoves(ctx context.Context, tx *postgres.Tx, updates []*Update) (map[uuid.UUID][]scoringdb.MovesForScoringRow, error) {
	byStay := map[uuid.UUID][]scoringdb.MovesForScoringRow{}
	if !updates[0].Policy.Rules.VariesByWard() {
		return byStay, nil
	}
	s := spansOf(updates)
	rows, err := scoringdb.New(tx).MovesForScoring(ctx, scoringdb.MovesForScoringParams{EncounterIds: s.EncounterIds, ThroughSeqs: s.ThroughSeqs})
	for _, row := range rows {
		byStay[row.EncounterID] = append(byStay[row.EncounterID], row)
	}
	return byStay, err
}

func (e *Engine) reconsiderRestingOn(ctx context.Context, tx *postgres.Tx, s spans, readings []uuid.UUID) error {
	if len(readings) == 0 {
		return nil
	}
	query := alertsdb.AlertsRestingOnParams{SubjectIds: s.EncounterIds, Raiser: e.name, ObservationIds: readings}
	resting, err := alertsdb.New(tx).AlertsRestingOn(ctx, query)
	if err != nil {
		return err
	}
	for _, alert := range resting {
		s.byID[alert.SubjectID].review(alert)
	}
	return nil
}

// reconsiderAll follows a change of age, under which other limits may have applied all along.
func (e *Engine) reconsiderAll(ctx context.Context, tx *postgres.Tx, s spans, stays []uuid.UUID) error {
	if len(stays) == 0 {
		return nil
	}
	current, err := scoringdb.New(tx).CurrentAlertsOfScorer(ctx, scoringdb.CurrentAlertsOfScorerParams{SubjectIds: stays, Raiser: e.name})
	if err != nil {
		return err
	}
	for _, alert := range current {
		s.byID[alert.SubjectID].review(alertsdb.AlertsRestingOnRow(alert))
	}
	return nil
}
