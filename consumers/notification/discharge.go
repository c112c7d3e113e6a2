package notification

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/client"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/consume/wake"
	"github.com/vigil-health/vigil/internal/discharge/dischargedb"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// summaryEvent is what a summary needs of any event about its stay.
type summaryEvent struct {
	events.Header
	Change  events.EncounterChange `json:"change"`
	Version int                    `json:"version"`
}

// Summaries tells a stay's discharge summary when the stay, its bundles, its notes, its responses or its signature change.
func Summaries(database *postgres.DB) Notifier {
	return summaries(database, newsOfStay, events.EncounterStatusChanged, events.SepsisBundleUpdated, events.CareBundleChanged, events.SummarySigned, events.SummaryUpdated)
}

func newsOfStay(event summaryEvent, _ *time.Time) flow.News {
	switch {
	case event.Type == events.SummarySigned:
		return flow.SummarySigned
	case event.Type == events.SummaryUpdated && event.Version == 0:
		return flow.SummaryResponse
	case event.Type == events.SummaryUpdated:
		return flow.SummaryNotesEdited
	case event.Type == events.SepsisBundleUpdated, event.Type == events.CareBundleChanged:
		return flow.SummaryBundleChanged
	case event.Change == events.Discharged:
		return flow.SummaryDischarged
	case event.Change == events.DischargeCancelled:
		return flow.SummaryDischargeCancelled
	default:
		return flow.SummaryStayChanged
	}
}

// LateResults tells a summary when its stay gets a reading. It is a group of its own, so that no other wake-up queues behind every reading.
func LateResults(database *postgres.DB, workflows client.Client) consume.Group {
	results := group("late-results", database, workflows, otherWakesAtOnce, notifiers{summaries(database, newsOfSet, events.ObservationRecorded)})
	results.Linger = 500 * time.Millisecond
	return results
}

// newsOfSet has none of a monitor that was left running.
func newsOfSet(set events.Set, dischargedAt *time.Time) flow.News {
	if dischargedAt == nil || !set.OccurredAt.After(*dischargedAt) {
		return flow.SummaryResult
	}
	counts := func(o events.Observation) bool { return o.Source != clinical.Monitor || o.Status != clinical.Current }
	if set.EffectiveAt.After(*dischargedAt) && !slices.ContainsFunc(set.Observations, counts) {
		return ""
	}
	return flow.SummaryLateResult
}

// summaries costs one query for each batch. An event of which there is no news wakes nothing.
func summaries[E consume.Headed](database *postgres.DB, newsOf func(event E, dischargedAt *time.Time) flow.News, topics ...events.Topic) Notifier {
	plan := func(ctx context.Context, batch []consume.Decoded[E]) ([]wake.Call, error) {
		ids := make([]uuid.UUID, len(batch))
		for i, record := range batch {
			ids[i] = record.Event.Head().EncounterID
		}
		stays, err := dischargedb.New(database).StaysWithSummaryWork(ctx, ids)
		if err != nil {
			return nil, fmt.Errorf("find the discharged stays: %w", err)
		}
		discharges := map[uuid.UUID]*time.Time{}
		for _, stay := range stays {
			discharges[stay.ID] = stay.DischargedAt
		}
		// One record stands for each kind of news of a stay, so that a workflow that cannot be woken makes few cases.
		told := map[uuid.UUID][]flow.News{}
		var calls []wake.Call
		for i, record := range batch {
			dischargedAt, hasWork := discharges[ids[i]]
			if !hasWork {
				continue
			}
			news := newsOf(record.Event, dischargedAt)
			if news == "" || slices.Contains(told[ids[i]], news) {
				continue
			}
			told[ids[i]] = append(told[ids[i]], news)
			calls = append(calls, wake.Call{Record: record.Record, Process: flow.Summary(ids[i]), Mode: wake.OrStart, News: news})
		}
		return calls, nil
	}
	return notifierOf(plan, topics...)
}
