package alerts

import (
	"context"
	"fmt"
	"reflect"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// Save writes what changed, and adds each change to the history and publishes it. Call it once.
func (l *LockedSubjects) Save(ctx context.Context) error {
	var (
		episodes []alertsdb.SaveEpisodesParams
		requests []alertsdb.InsertPageRequestsParams
		alerts   []alertsdb.SaveAlertsParams
		history  []alertsdb.InsertAlertHistoryParams
	)
	// Rows go in order of creation, so an ended alert or episode makes way before its successor arrives.
	for _, account := range l.accounts {
		l.recordRewording(account)
		for i := range account.Changes {
			history = append(history, l.historyRow(account, &account.Changes[i]))
		}
		for _, episode := range account.Episodes {
			before := l.episodes[episode.ID]
			if row := l.episodeRow(account, episode); !reflect.DeepEqual(row, before) {
				episodes = append(episodes, alertsdb.SaveEpisodesParams(row))
			}
			for _, request := range episode.PageRequests {
				if request.Number > before.LastPageRequest {
					requests = append(requests, pageRequestRow(episode.ID, request))
				}
			}
		}
		for _, alert := range account.Alerts {
			if row := l.alertRow(account, alert); !reflect.DeepEqual(row, l.alerts[alert.ID]) {
				alerts = append(alerts, alertsdb.SaveAlertsParams(row))
			}
		}
		l.publish(ctx, account)
	}
	var err error
	if len(episodes) > 0 {
		err = postgres.Finish(alertsdb.New(l.tx).SaveEpisodes(ctx, episodes))
	}
	if err == nil && len(requests) > 0 {
		err = postgres.Finish(alertsdb.New(l.tx).InsertPageRequests(ctx, requests))
	}
	if err == nil && len(alerts) > 0 {
		err = postgres.Finish(alertsdb.New(l.tx).SaveAlerts(ctx, alerts))
	}
	if err == nil && len(history) > 0 {
		_, err = alertsdb.New(l.tx.Later).InsertAlertHistory(ctx, history)
	}
	if err != nil {
		return fmt.Errorf("save alerts: %w", err)
	}
	return nil
}

func (l *LockedSubjects) publish(ctx context.Context, account *Subject) {
	if account.Cause != nil {
		ctx = account.Cause
	}
	var encounterID uuid.UUID
	if account.EncounterID != nil {
		encounterID = *account.EncounterID
	}
	for _, change := range account.Changes {
		topic := events.AlertUpdated
		switch change.Kind {
		case triage.WasRaised:
			topic = events.AlertGenerated
		case triage.WasAcknowledged:
			topic = events.AlertAcknowledged
		}
		l.tx.Publish(ctx, events.AlertChange{
			Header:    events.NewHeader(topic, encounterID, 0, l.tx.Now),
			SubjectID: account.ID, Change: change.Kind, By: change.By, Alert: View(l.alertRow(account, &change.Alert)),
		})
	}
}
