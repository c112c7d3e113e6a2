package notification

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/triage"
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
			calls = append(calls, wake.Call{Record: record.Record, Process: flow.Paging(*id), Mode: modes[*id], News: newsOf(record.Event.Change)})
		}
	}
	return calls, nil
}

// newsOf names an alert's change as it bears on paging.
func newsOf(change triage.ChangeKind) flow.News {
	switch change {
	case triage.WasDeclined:
		return "declined"
	case triage.WentUndelivered:
		return "undelivered"
	case triage.WasAcknowledged, triage.WasSnoozed, triage.WasEscalated, triage.WasRedelivered:
		return flow.News(change)
	default:
		return flow.News("alert_" + change)
	}
}

// encountersChanged is for the changes that move an escalation and alter no alert: a transfer, say, or a readmission.
func (p paging) encountersChanged(ctx context.Context, batch []consume.Decoded[events.Encounter]) ([]wake.Call, error) {
	var changed []uuid.UUID
	for _, record := range batch {
		changed = append(changed, record.Event.EncounterID)
	}
	episodes, err := pagingdb.New(p.db).OpenEpisodesOfPatients(ctx, changed)
	if err != nil {
		return nil, fmt.Errorf("find the open episodes: %w", err)
	}
	byStay := map[uuid.UUID][]pagingdb.OpenEpisodesOfPatientsRow{}
	for _, episode := range episodes {
		byStay[episode.GivenID] = append(byStay[episode.GivenID], episode)
	}
	var calls []wake.Call
	for _, record := range batch {
		for _, episode := range byStay[record.Event.EncounterID] {
			call := wake.Call{Record: record.Record, Process: flow.Paging(episode.ID), Mode: wake.OrStart, News: flow.News(record.Event.Change)}
			// A new episode's own alert starts its workflow, so that the page stays in the trace of its reading.
			if !episode.Called {
				call.Mode = wake.IfRunning
			}
			calls = append(calls, call)
		}
	}
	return calls, nil
}
