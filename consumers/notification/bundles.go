package notification

import (
	"context"
	"maps"
	"slices"

	"github.com/google/uuid"
	"go.temporal.io/sdk/client"

	"github.com/vigil-health/vigil/internal/clinical/sepsis"
	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/monitor/bundles"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/temporal"
)

// Bundles wakes a bundle's workflow when the bundle changes and, for the sake of its ward label, when the stay does.
func Bundles(database *postgres.DB, workflows client.Client) Notifier {
	return Notifier{
		Topics: []events.Topic{events.SepsisBundleCreated, events.SepsisBundleUpdated, events.EncounterStatusChanged},
		Handler: consume.Events[events.BundleChange](func(ctx context.Context, batch []consume.Decoded[events.BundleChange]) error {
			wakes := map[uuid.UUID]*consume.Record{}
			stays := map[uuid.UUID]*consume.Record{}
			for _, record := range batch {
				if id := record.Event.Bundle.ID; id != uuid.Nil {
					wakes[id] = record.Record
				} else {
					stays[record.Event.EncounterID] = record.Record
				}
			}
			latest, err := bundles.Latest(ctx, database, slices.Collect(maps.Keys(stays))...)
			if err != nil {
				return err
			}
			for encounterID, bundle := range latest {
				if bundle.Status == sepsis.Open {
					wakes[bundle.ID] = stays[encounterID]
				}
			}
			for bundleID, record := range wakes {
				options := client.StartWorkflowOptions{ID: flow.BundleID(bundleID), TaskQueue: flow.BundleQueue, StaticSummary: "Deadlines of a sepsis bundle"}
				if err := temporal.Wake(record.Context(ctx), workflows, options, flow.BundleWorkflow, flow.BundleInput{BundleID: bundleID}); err != nil {
					return asOutage(err)
				}
			}
			return nil
		}),
	}
}
