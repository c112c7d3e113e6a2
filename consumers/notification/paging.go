package notification

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/consume/wake"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// paging wakes the workflow of each episode that an event may have changed.
type paging struct{ db *postgres.DB }

func (p paging) notifiers() notifiers {
	return notifiers{
		notifierOf(p.alertsChanged, events.AlertGenerated, events.AlertAcknowledged, events.AlertUpdated),
		notifierOf(p.encountersChanged, events.EncounterStatusChanged),
	}
}

func (p paging) alertsChanged(ctx context.Context, batch []consume.Decoded[events.AlertChange]) ([]wake.Call, error) {
	var episodes []uuid.UUID
	for _, record := range batch {
		if id := record.Event.Alert.EpisodeID; id != nil {
			episodes = append(episodes, *id)
		}
	}
	if len(episodes) == 0 {
		return nil, nil
	}
	unfinished, err := pagingdb.New(p.db).UnfinishedEpisodesAmong(ctx, episodes)
	if err != nil {
		return nil, fmt.Errorf("read the episodes: %w", err)
	}
	// A finished episode is left out, and so has the mode IfRunning.
	modes := map[uuid.UUID]wake.Mode{}
	for _, episode := range unfinished {
		modes[episode.ID] = wake.Fresh
		if episode.Called {
			modes[episode.ID] = wake.OrStart
		}
	}
	var calls []wake.Call
	for _, record := range batch {
		if id := record.Event.Alert.EpisodeID; id != nil {
			calls = append(calls, wake.Call{Record: record.Record, Process: flow.Paging(*id), Mode: modes[*id]})
		}
	}
	return calls, nil
}

// encountersChanged is for the changes that move an escalation and alter no alert: a transfer, say, or a readmission.
func (p paging) encountersChanged(ctx context.Context, batch []consume.Decoded[events.Encounter]) ([]wake.Call, error) {
	var changed []uuid.UUID
	causes := map[uuid.UUID]*consume.Record{}
	for _, record := range batch {
		changed = append(changed, record.Event.EncounterID)
		causes[record.Event.EncounterID] = record.Record
	}
	episodes, err := pagingdb.New(p.db).OpenEpisodesOfPatients(ctx, changed)
	if err != nil {
		return nil, fmt.Errorf("find the open episodes: %w", err)
	}
	var calls []wake.Call
	for _, episode := range episodes {
		call := wake.Call{Record: causes[episode.GivenID], Process: flow.Paging(episode.ID), Mode: wake.OrStart}
		// A new episode's own alert starts its workflow, so that the page stays in the trace of its reading.
		if !episode.Called {
			call.Mode = wake.IfRunning
		}
		calls = append(calls, call)
	}
	return calls, nil
}
