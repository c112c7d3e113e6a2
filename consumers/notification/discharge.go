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
	"github.com/vigil-health/vigil/internal/discharge/dischargedb"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/temporal"
)

// Summaries wakes a stay's discharge summary when the stay, its bundle or its signature changes.
func Summaries(database *postgres.DB, workflows client.Client) Notifier {
	return Notifier{
		Topics:  []events.Topic{events.EncounterStatusChanged, events.SepsisBundleUpdated, events.SummarySigned},
		Handler: wakeSummaries(database, workflows, func(events.Header) time.Time { return clinical.Beginning }),
	}
}

// LateResults wakes a summary when its stay gets a reading. It is a group of its own, so that no page queues behind every reading.
func LateResults(database *postgres.DB, workflows client.Client) consume.Group {
	return consume.Group{
		Name: "late-results", Linger: 500 * time.Millisecond, Topics: []events.Topic{events.ObservationRecorded}, Healthy: healthy(database, workflows),
		Handler: wakeSummaries(database, workflows, func(set events.Set) time.Time {
			if slices.ContainsFunc(set.Observations, func(o events.Observation) bool { return o.Source != clinical.Monitor || o.Status != clinical.Current }) {
				return clinical.Beginning
			}
			return set.EffectiveAt
		}),
	}
}

// wakeSummaries costs one query for each batch. An event counts if the time that is given for it is not after the discharge.
func wakeSummaries[E consume.Headed](database *postgres.DB, workflows client.Client, countsFrom func(E) time.Time) consume.Events[E] {
	return func(ctx context.Context, batch []consume.Decoded[E]) error {
		var query dischargedb.StaysWithSummaryWorkParams
		causes := map[uuid.UUID]*consume.Record{}
		for _, record := range batch {
			id := record.Event.Head().EncounterID
			query.EncounterIds = append(query.EncounterIds, id)
			query.MonitoredAt = append(query.MonitoredAt, countsFrom(record.Event))
			causes[id] = record.Record
		}
		stays, err := dischargedb.New(database).StaysWithSummaryWork(ctx, query)
		if err != nil {
			return fmt.Errorf("find the discharged stays: %w", err)
		}
		for _, stay := range stays {
			options := client.StartWorkflowOptions{ID: flow.SummaryID(stay), TaskQueue: flow.SummaryQueue, StaticSummary: "Discharge summary, until it is signed"}
			if err := temporal.Wake(causes[stay].Context(ctx), workflows, options, flow.SummaryWorkflow, flow.SummaryInput{EncounterID: stay}); err != nil {
				return asOutage(err)
			}
		}
		return nil
	}
}
