package alerts

import (
	"cmp"

	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
)

// recordRewording catches words that were changed in place, so that the history always ends with what an alert says.
func (l *LockedSubjects) recordRewording(subject *Subject) {
	for _, alert := range subject.Alerts {
		recorded := l.alerts[alert.ID].Explanation.Summary
		for i := range subject.Changes {
			if earlier := &subject.Changes[i].Alert; earlier.ID == alert.ID {
				recorded = earlier.Explanation.Summary
			}
		}
		if recorded != alert.Explanation.Summary {
			subject.Restate(alert)
		}
	}
}

func (l *LockedSubjects) historyRow(subject *Subject, change *triage.Change) alertsdb.InsertAlertHistoryParams {
	alert := &change.Alert
	return alertsdb.InsertAlertHistoryParams{
		AlertID: alert.ID, SubjectID: subject.ID, Version: alert.Version, Kind: change.Kind,
		At: subject.Now, OnsetAt: cmp.Or(change.FoundAt, subject.Now), Ward: cmp.Or(subject.Ward, l.alerts[alert.ID].Ward),
		Severity: alert.Severity, Explanation: alert.Explanation, Pages: alert.Pages, SnoozedUntil: alert.SnoozedUntil,
		Asks: change.Asks(), SeenVersion: change.Seen, Actor: change.By, Note: change.Note, Historical: alert.Historical,
	}
}
