package notification

import (
	"context"
	"fmt"

	"github.com/google/uuid"
	"go.temporal.io/sdk/client"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
)

func paging(temporal client.Client) Notifier {
	return Notifier{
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
	}
}
