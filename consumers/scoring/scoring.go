// Package scoring holds the consumer groups that score readings.
package scoring

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/monitor/overdue"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
)

// backgroundLinger leaves the processor to thresholds and the primary score, which raise most pages.
const backgroundLinger = 250 * time.Millisecond

// Scorer is one scorer's consumer group, and the engine behind it, which must Run beside the group.
type Scorer struct {
	Group  consume.Group
	Engine *scoring.Engine
}

// Scorers returns one for each scorer. All of them also read
// encounter.status.changed, because a change of settings can change a score.
func Scorers(database *postgres.DB, cases recovery.Cases, hospital *policies.Live, effects map[string][]scoring.Effect) []Scorer {
	var scorers []Scorer
	shared := scoring.Shared{DB: database, Recent: scoring.NewRecentSets(), Policy: hospital, Cases: cases}
	for _, scorer := range rules.ScorerNames {
		group := consume.Group{
			Name: scorer, Topics: []events.Topic{events.ObservationRecorded, events.EncounterStatusChanged},
			Healthy: database.Ping, Linger: backgroundLinger,
		}
		var own []scoring.Effect
		switch scorer {
		case rules.ThresholdScorer:
			group.Linger = 0
		case rules.PrimaryScorer:
			group.Linger = 0
			own = append(own, overdue.Schedule)
		case rules.GCSScorer:
			own = append(own, announceGCS)
		case rules.SOFAScorer:
			group.Topics = append(group.Topics, events.GCSScored)
		}
		engine := scoring.NewEngine(shared, scorer, append(own, effects[scorer]...)...)
		group.Handler = wake(engine)
		scorers = append(scorers, Scorer{Group: group, Engine: engine})
	}
	return scorers
}

func wake(engine *scoring.Engine) consume.Events[events.Header] {
	return func(ctx context.Context, batch []consume.Decoded[events.Header]) error {
		wakes := map[uuid.UUID]scoring.Wake{}
		refusals := consume.Refusals{}
		for _, record := range batch {
			event := record.Event
			switch {
			case event.EncounterID == uuid.Nil || event.Seq < 1:
				refusals[record.Record] = problem.Permanent(problem.CauseMalformed, fmt.Errorf("event %s lacks its encounter_id or seq", event.ID))
			case record.Partition == recovery.Nowhere:
				// This is the retry of a case that the engine made.
				err := engine.ApplyParked(record.Context(ctx), event.EncounterID, event.Seq)
				if errors.Is(err, problem.ErrOutage) {
					return err
				}
				if err != nil {
					refusals[record.Record] = err
				}
			case event.Seq > wakes[event.EncounterID].Seq:
				wakes[event.EncounterID] = scoring.Wake{Seq: event.Seq, Cause: record.Context(ctx)}
			}
		}
		unknown, err := engine.Score(ctx, wakes)
		if err != nil {
			return err
		}
		for _, record := range batch {
			if id := record.Event.EncounterID; slices.Contains(unknown, id) {
				refusals[record.Record] = problem.Permanent(problem.CauseUnknownEncounter, fmt.Errorf("there is no encounter %s", id))
			}
		}
		if len(refusals) > 0 {
			return refusals
		}
		return nil
	}
}

// announceGCS publishes the assessments that the changes made or remade, not those that a recalculation repeated.
func announceGCS(_ context.Context, tx *postgres.Tx, updates []*scoring.Update) error {
	for _, update := range updates {
		for _, assessment := range update.Assessments {
			if assessment.Score != nil && update.Touched(assessment.At) {
				header := events.NewHeader(events.GCSScored, update.EncounterID, update.Seq, tx.Now)
				tx.Publish(update.Cause, events.GCS{Header: header, Score: *assessment.Score})
			}
		}
	}
	return nil
}
