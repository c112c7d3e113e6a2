// Package notification is the consumer group that starts and wakes workflows.
package notification

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"go.temporal.io/sdk/client"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/store"
)

// Group returns notification-publisher.
func Group(database *store.DB, temporal client.Client) consume.Group {
	return consume.Group{
		Name:   "notification-publisher",
		Topics: []events.Topic{events.AlertGenerated, events.AlertAcknowledged, events.AlertUpdated},
		Handler: consume.Events[events.AlertChange](func(ctx context.Context, batch []consume.Decoded[events.AlertChange]) error {
			woken := map[uuid.UUID]bool{}
			for _, record := range batch {
				episode := record.Event.Alert.EpisodeID
				if episode == nil || woken[*episode] {
					continue
				}
				woken[*episode] = true
				id := flow.PagingID(*episode)
				options := client.StartWorkflowOptions{TaskQueue: flow.PagingQueue}
				if _, err := temporal.SignalWithStartWorkflow(record.Context(ctx), id, flow.WakeSignal, nil, options, flow.PagingWorkflow, flow.PagingInput{EpisodeID: *episode}); err != nil {
					return consume.Unavailable(fmt.Errorf("wake workflow %s: %w", id, err))
				}
			}
			return nil
		}),
		Healthy: func(ctx context.Context) error {
			_, err := temporal.CheckHealth(ctx, nil)
			return errors.Join(err, database.Pool.Ping(ctx))
		},
	}
}
