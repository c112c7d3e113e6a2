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

// Summaries wakes a stay's discharge summary when the stay, its bundle or its signature changes.
func Summaries(database *postgres.DB) Notifier {
	always := func(events.Header) time.Time { return clinical.Beginning }
	return summaries(database, always, events.EncounterStatusChanged, events.SepsisBundleUpdated, events.SummarySigned)
}

// LateResults wakes a summary when its stay gets a reading. It is a group of its own, so that no other wake-up queues behind every reading.
func LateResults(database *postgres.DB, workflows client.Client) consume.Group {
	countsFrom := func(set events.Set) time.Time {
		if slices.ContainsFunc(set.Observations, func(o events.Observation) bool { return o.Source != clinical.Monitor || o.Status != clinical.Current }) {
			return clinical.Beginning
		}
		return set.EffectiveAt
	}
	results := group("late-results", database, workflows, otherWakesAtOnce, notifiers{summaries(database, countsFrom, events.ObservationRecorded)})
	results.Linger = 500 * time.Millisecond
	return results
}

// summaries costs one query for each batch. An event counts if the time that is given for it is not after the discharge.
func summaries[E consume.Headed](database *postgres.DB, countsFrom func(E) time.Time, topics ...events.Topic) Notifier {
	plan := func(ctx context.Context, batch []consume.Decoded[E]) ([]wake.Call, error) {
		var query dischargedb.StaysWithSummaryWorkParams
		causes := map[uuid.UUID]*consume.Record{}
		earliest := map[uuid.UUID]time.Time{}
		for _, record := range batch {
			id := record.Event.Head().EncounterID
			from := countsFrom(record.Event)
			query.EncounterIds = append(query.EncounterIds, id)
			query.MonitoredAt = append(query.MonitoredAt, from)
			// The record that stands for a stay must be one that counts, or its retry would wake nothing.
			if causes[id] == nil || from.Before(earliest[id]) {
				causes[id] = record.Record
				earliest[id] = from
			}
		}
		stays, err := dischargedb.New(database).StaysWithSummaryWork(ctx, query)
		if err != nil {
			return nil, fmt.Errorf("find the discharged stays: %w", err)
		}
		var calls []wake.Call
		for _, stay := range stays {
			calls = append(calls, wake.Call{Record: causes[stay], Process: flow.Summary(stay), Mode: wake.OrStart})
		}
		return calls, nil
	}
	return notifierOf(plan, topics...)
}
