package notification

import (
	"context"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/sepsis"
	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/consume/wake"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/monitor/bundles"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// Bundles wakes a bundle's workflow when the bundle changes and, for the sake of its ward label, when the stay does.
func Bundles(database *postgres.DB) Notifier {
	plan := func(ctx context.Context, batch []consume.Decoded[events.BundleChange]) ([]wake.Call, error) {
		var stays []uuid.UUID
		for _, record := range batch {
			stays = append(stays, record.Event.EncounterID)
		}
		latest, err := bundles.Latest(ctx, database, stays...)
		if err != nil {
			return nil, err
		}
		var calls []wake.Call
		for _, record := range batch {
			id := record.Event.Bundle.ID
			ofStay := latest[record.Event.EncounterID]
			if id == uuid.Nil && ofStay != nil && ofStay.Status == sepsis.Open {
				id = ofStay.ID
			}
			if id != uuid.Nil {
				calls = append(calls, wake.Call{Record: record.Record, Process: flow.Bundle(id), Mode: wake.OrStart})
			}
		}
		return calls, nil
	}
	return notifierOf(plan, events.SepsisBundleCreated, events.SepsisBundleUpdated, events.EncounterStatusChanged)
}
