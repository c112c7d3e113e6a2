package notification

import (
	"context"
	"fmt"

	"github.com/google/uuid"
	"go.temporal.io/sdk/client"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/temporal"
)

// paging wakes the workflow of each episode that an event may have changed.
type paging struct {
	db        *postgres.DB
	workflows client.Client
}

func (p paging) notifiers() []Notifier {
	return []Notifier{
		{
			Topics:  []events.Topic{events.AlertGenerated, events.AlertAcknowledged, events.AlertUpdated},
			Handler: consume.Events[events.AlertChange](p.alertsChanged),
		},
		{Topics: []events.Topic{events.EncounterStatusChanged}, Handler: consume.Events[events.Encounter](p.encountersChanged)},
	}
}

func (p paging) alertsChanged(ctx context.Context, batch []consume.Decoded[events.AlertChange]) error {
	var episodes []uuid.UUID
	causes := map[uuid.UUID]*consume.Record{}
	for _, record := range batch {
		if id := record.Event.Alert.EpisodeID; id != nil && causes[*id] == nil {
			episodes = append(episodes, *id)
			causes[*id] = record.Record
		}
	}
	if len(episodes) == 0 {
		return nil
	}
	unfinished, err := pagingdb.New(p.db).UnfinishedEpisodesAmong(ctx, episodes)
	if err != nil {
		return fmt.Errorf("read the episodes: %w", err)
	}
	called := map[uuid.UUID]bool{}
	for _, episode := range unfinished {
		called[episode.ID] = episode.Called
	}
	for _, id := range episodes {
		wake := p.wake
		wasCalled, isUnfinished := called[id]
		switch {
		case !isUnfinished:
			wake = p.wakeIfRunning
		case !wasCalled:
			wake = p.start
		}
		if err := wake(causes[id].Context(ctx), id); err != nil {
			return err
		}
	}
	return nil
}

// encountersChanged is for the changes that move an escalation and alter no alert: a transfer, say, or a readmission.
func (p paging) encountersChanged(ctx context.Context, batch []consume.Decoded[events.Encounter]) error {
	var changed []uuid.UUID
	for _, record := range batch {
		changed = append(changed, record.Event.EncounterID)
	}
	episodes, err := pagingdb.New(p.db).OpenEpisodesOfPatients(ctx, changed)
	if err != nil {
		return fmt.Errorf("find the open episodes: %w", err)
	}
	for _, episode := range episodes {
		wake := p.wake
		// A new episode's own alert starts its workflow, so that the page stays in the trace of its reading.
		if !episode.Called {
			wake = p.wakeIfRunning
		}
		if err := wake(ctx, episode.ID); err != nil {
			return err
		}
	}
	return nil
}

func pagingOptions(episode uuid.UUID) client.StartWorkflowOptions {
	return client.StartWorkflowOptions{
		ID: flow.PagingID(episode), TaskQueue: flow.PagingQueue, StaticSummary: "Pages people about one episode until someone answers",
	}
}

func (p paging) start(ctx context.Context, episode uuid.UUID) error {
	return asOutage(temporal.Start(ctx, p.workflows, pagingOptions(episode), flow.PagingWorkflow, flow.PagingInput{EpisodeID: episode}))
}

func (p paging) wake(ctx context.Context, episode uuid.UUID) error {
	return asOutage(temporal.Wake(ctx, p.workflows, pagingOptions(episode), flow.PagingWorkflow, flow.PagingInput{EpisodeID: episode}))
}

// wakeIfRunning starts no workflow. It lets that of a finished episode end.
func (p paging) wakeIfRunning(ctx context.Context, episode uuid.UUID) error {
	return asOutage(temporal.WakeIfRunning(ctx, p.workflows, flow.PagingID(episode)))
}
