package alerts

import (
	"context"
	"fmt"
	"reflect"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/monitor/changes"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// Save writes what changed, and adds each change to the history and publishes it. Call it once.
func (l *LockedSubjects) Save(ctx context.Context) error {
	var rows changedRows
	for _, subject := range l.subjects {
		l.recordRewording(subject)
		l.collect(&rows, subject)
		l.publish(ctx, subject)
		if err := l.noteChanges(ctx, subject); err != nil {
			return err
		}
	}
	return rows.write(ctx, l.tx)
}

// changedRows are in order of creation, so an ended alert or episode makes way before its successor arrives.
type changedRows struct {
	episodes []alertsdb.SaveEpisodesParams
	requests []alertsdb.InsertPageRequestsParams
	alerts   []alertsdb.SaveAlertsParams
	history  []alertsdb.InsertAlertHistoryParams
	// updated are the alerts that have a new version.
	updated []uuid.UUID
}

func (l *LockedSubjects) collect(rows *changedRows, subject *Subject) {
	for i := range subject.Changes {
		rows.history = append(rows.history, l.historyRow(subject, &subject.Changes[i]))
	}
	for _, episode := range subject.Episodes {
		before := l.episodes[episode.ID]
		row := l.episodeRow(subject, episode)
		if !reflect.DeepEqual(row, before) {
			rows.episodes = append(rows.episodes, alertsdb.SaveEpisodesParams(row))
		}
		for _, request := range episode.PageRequests {
			if request.Number > before.LastPageRequest {
				rows.requests = append(rows.requests, pageRequestRow(episode.ID, request))
			}
		}
	}
	for _, alert := range subject.Alerts {
		row := l.alertRow(subject, alert)
		if !reflect.DeepEqual(row, l.alerts[alert.ID]) {
			rows.alerts = append(rows.alerts, alertsdb.SaveAlertsParams(row))
		}
		if row.Version != l.alerts[alert.ID].Version {
			rows.updated = append(rows.updated, alert.ID)
		}
	}
}

func (r changedRows) write(ctx context.Context, tx *postgres.Tx) error {
	if len(r.episodes) > 0 {
		if err := postgres.Finish(alertsdb.New(tx).SaveEpisodes(ctx, r.episodes)); err != nil {
			return fmt.Errorf("save episodes: %w", err)
		}
	}
	if len(r.requests) > 0 {
		if err := postgres.Finish(alertsdb.New(tx).InsertPageRequests(ctx, r.requests)); err != nil {
			return fmt.Errorf("save page requests: %w", err)
		}
	}
	if len(r.alerts) > 0 {
		if err := postgres.Finish(alertsdb.New(tx).SaveAlerts(ctx, r.alerts)); err != nil {
			return fmt.Errorf("save alerts: %w", err)
		}
	}
	if len(r.history) > 0 {
		if _, err := alertsdb.New(tx.Later).InsertAlertHistory(ctx, r.history); err != nil {
			return fmt.Errorf("save the alerts' history: %w", err)
		}
	}
	if len(r.updated) > 0 {
		if err := alertsdb.New(tx.Later).NoteAlertUpdates(ctx, r.updated); err != nil {
			return fmt.Errorf("note the alerts' updates: %w", err)
		}
	}
	return nil
}

// noteChanges tells the receivers outside Vigil of a patient's alerts, but not of those from a backfill, nor of mere rewording,
// which follows a monitor's every value.
func (l *LockedSubjects) noteChanges(ctx context.Context, subject *Subject) error {
	if subject.EncounterID == nil {
		return nil
	}
	for _, change := range subject.Changes {
		if change.Alert.Historical || change.Kind == triage.WasRestated {
			continue
		}
		if err := changes.Note(ctx, l.tx, changes.OfAlert(View(l.alertRow(subject, &change.Alert)))); err != nil {
			return err
		}
	}
	return nil
}

func (l *LockedSubjects) publish(ctx context.Context, subject *Subject) {
	if subject.Cause != nil {
		ctx = subject.Cause
	}
	var encounterID uuid.UUID
	if subject.EncounterID != nil {
		encounterID = *subject.EncounterID
	}
	for _, change := range subject.Changes {
		topic := events.AlertUpdated
		switch change.Kind {
		case triage.WasRaised:
			topic = events.AlertGenerated
		case triage.WasAcknowledged:
			topic = events.AlertAcknowledged
		}
		if change.Alert.Pages {
			l.tx.Hurry()
		}
		if notesAnAnswer(change) {
			subject.TellSummary(ctx, l.tx, change.By)
		}
		l.tx.Publish(ctx, events.AlertChange{
			Header:    events.NewHeader(topic, encounterID, 0, l.tx.Now),
			SubjectID: subject.ID, Change: change.Kind, By: change.By, Alert: View(l.alertRow(subject, &change.Alert)),
		})
	}
}
