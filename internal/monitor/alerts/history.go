package alerts

import (
	"cmp"

	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
)

// recordRewording catches words that were changed in place, so that the history always ends with what an alert says.
func (l *LockedSubjects) recordRewording(account *Subject) {
	for _, alert := range account.Alerts {
		recorded := l.alerts[alert.ID].Explanation.Summary
		for i := range account.Changes {
			if earlier := &account.Changes[i].Alert; earlier.ID == alert.ID {
				recorded = earlier.Explanation.Summary
			}
		}
		if recorded != alert.Explanation.Summary {
			account.Restate(alert)
		}
	}
}

func (l *LockedSubjects) historyRow(account *Subject, change *triage.Change) alertsdb.InsertAlertHistoryParams {
	alert := &change.Alert
	return alertsdb.InsertAlertHistoryParams{
		AlertID: alert.ID, SubjectID: account.ID, Version: alert.Version, Kind: change.Kind,
		At: account.Now, OnsetAt: cmp.Or(change.FoundAt, account.Now), Ward: cmp.Or(account.Ward, l.alerts[alert.ID].Ward),
		Severity: alert.Severity, Explanation: alert.Explanation, Pages: alert.Pages, SnoozedUntil: alert.SnoozedUntil,
		Asks: change.Asks(), SeenVersion: change.Seen, Actor: change.By, Note: change.Note,
	}
}
