package lake

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/projection/lake/lakedb"
)

const alertsPerPage = 200

// pastChange is one entry of an alert's history, with what is known of the alert now.
type pastChange = lakedb.AlertHistoriesForLakeRow

func (s *sorter) sortAlerts(ctx context.Context) error {
	after := uuid.Nil
	for {
		page, err := lakedb.New(s.db).AlertHistoriesForLake(ctx, lakedb.AlertHistoriesForLakeParams{After: after, RowLimit: alertsPerPage})
		if err != nil {
			return fmt.Errorf("read the alerts' history: %w", err)
		}
		if len(page) == 0 {
			return nil
		}
		for len(page) > 0 {
			after = page[0].ID
			size := slices.IndexFunc(page, func(past pastChange) bool { return past.ID != after })
			if size < 0 {
				size = len(page)
			}
			for _, event := range alertEvents(page[:size]) {
				s.add(event, event.OccurredAt, AlertRows(event))
			}
			page = page[size:]
		}
		if err := s.spillIfFull(ctx); err != nil {
			return err
		}
	}
}

// alertEvents plays one alert's history through. An acknowledgement has no row of its own in the lake.
func alertEvents(history []pastChange) (changes []events.AlertChange) {
	first := history[0]
	alert := events.Alert{
		ID: first.ID, EncounterID: first.EncounterID, Ward: first.Ward, Rule: first.Rule, Historical: first.Historical,
		Status: triage.Open, OnsetAt: first.OnsetAt, CreatedAt: first.CreatedAt,
	}
	if alert.Historical {
		alert.Status = triage.Historical
	}
	versions := knownVersions(history)
	for i, past := range history {
		apply(&alert, past)
		alert.Version = versions[i]
		if alert.Version == 0 || past.Kind == triage.WasAcknowledged {
			continue
		}
		header := events.Header{ID: rebuiltEventID(alert.ID, alert.Version), Type: events.AlertUpdated, OccurredAt: past.At}
		if past.Kind == triage.WasRaised {
			header.Type = events.AlertGenerated
		}
		changes = append(changes, events.AlertChange{Header: header, SubjectID: past.SubjectID, Change: past.Kind, Alert: alert})
	}
	return changes
}

func apply(alert *events.Alert, past pastChange) {
	alert.Severity = past.Severity
	alert.Explanation.RuleVersion = past.RuleVersion
	alert.Explanation.PolicyVersion = clinical.PolicyVersion(past.PolicyVersion)
	if past.Pages {
		alert.EpisodeID = past.EpisodeID
	}
	switch {
	case past.Asks:
		alert.Status = triage.Open
	case past.Kind == triage.WasAcknowledged:
		alert.Status = triage.Acknowledged
		alert.AcknowledgedAt = &past.At
	case past.Kind == triage.WasRetracted:
		alert.Status = triage.Retracted
	case past.Kind == triage.WasResolved && !alert.Historical:
		alert.Status = triage.Resolved
	}
	if ends(past) {
		alert.EndedAt = &past.At
	}
}

func ends(past pastChange) bool {
	return past.Kind == triage.WasResolved || past.Kind == triage.WasRetracted
}

// knownVersions gives each change its version, or 0. Format version 1 kept no history, and the one that its migration
// pieced together has numbers of its own. A change under the wrong number would stand twice in the lake.
func knownVersions(history []pastChange) []int64 {
	versions := make([]int64, len(history))
	last := len(history) - 1
	if ends(history[last]) {
		versions[last] = history[last].LastVersion
	}
	want := history[last].LastVersion
	for i := last; i >= 0 && history[i].Version == want; i-- {
		versions[i] = want
		want--
	}
	if history[0].Kind == triage.WasRaised {
		versions[0] = 1
	}
	return versions
}
