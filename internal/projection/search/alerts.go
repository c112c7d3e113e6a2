package search

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/projection/search/searchdb"
)

// past is all that an alert has been and said.
type past struct {
	severities []clinical.Severity
	summaries  []string
}

// OfAlerts adds to each alert its past, from its history in Postgres.
func OfAlerts(ctx context.Context, database *postgres.DB, alerts []events.Alert) ([]Versioned, error) {
	if len(alerts) == 0 {
		return nil, nil
	}
	ids := make([]uuid.UUID, len(alerts))
	for i, alert := range alerts {
		ids[i] = alert.ID
	}
	rows, err := searchdb.New(database).WhatAlertsSaid(ctx, ids)
	if err != nil {
		return nil, fmt.Errorf("read the history of alerts to index: %w", err)
	}
	pasts := map[uuid.UUID]past{}
	for _, row := range rows {
		said := pasts[row.AlertID]
		said.summaries = append(said.summaries, row.Summary)
		if row.Severity != clinical.Normal && !slices.Contains(said.severities, row.Severity) {
			said.severities = append(said.severities, row.Severity)
		}
		pasts[row.AlertID] = said
	}
	documents := make([]Versioned, len(alerts))
	for i, alert := range alerts {
		documents[i] = Versioned{ofAlert(alert, pasts[alert.ID]), alert.Version}
	}
	return documents, nil
}

func ofAlert(alert events.Alert, said past) Document {
	document := Document{
		Kind: Alert, ID: alert.ID, Ward: alert.Ward, At: alert.OnsetAt, Status: Status(alert.Status),
		Rule: alert.Rule, Severity: alert.Severity, WorstSeverity: alert.Severity, Summary: alert.Explanation.Summary, past: said,
	}
	if alert.EncounterID != nil {
		document.EncounterID = *alert.EncounterID
	}
	for _, severity := range said.severities {
		if severity.Above(document.WorstSeverity) {
			document.WorstSeverity = severity
		}
	}
	return document
}
