package alerts

import (
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// View is a stored alert as events and the API give it.
func View(row models.Alert) events.Alert {
	return events.Alert{
		ID: row.ID, EncounterID: row.EncounterID, Ward: row.Ward, Rule: row.Rule, Severity: row.Severity, Status: row.Status,
		Historical: row.Historical, Pages: row.Pages, EpisodeID: row.EpisodeID, Version: row.Version, OnsetAt: row.OnsetAt,
		CreatedAt: row.CreatedAt, AcknowledgedAt: row.AcknowledgedAt, AcknowledgedBy: row.AcknowledgedBy,
		SnoozedUntil: row.SnoozedUntil, SnoozeReason: row.SnoozeReason,
		EndedAt: row.EndedAt, EndedBy: row.EndedBy, EndReason: row.EndReason, Explanation: row.Explanation,
	}
}

func alertOf(row models.Alert) *triage.Alert {
	return &triage.Alert{
		ID: row.ID, Rule: row.Rule, Raiser: row.Raiser, Severity: row.Severity, Level: row.Level, Status: row.Status,
		Historical: row.Historical, Pages: row.Pages, EpisodeID: row.EpisodeID, Explanation: row.Explanation, Version: row.Version,
		OnsetAt: row.OnsetAt, BetterSince: row.BetterSince, BetterPeak: row.BetterPeak, QuietSince: row.QuietSince, RecoveredAt: row.RecoveredAt,
		CreatedAt: row.CreatedAt, AcknowledgedAt: row.AcknowledgedAt, AcknowledgedBy: row.AcknowledgedBy,
		SnoozedUntil: row.SnoozedUntil, SnoozeReason: row.SnoozeReason, EndedAt: row.EndedAt, EndedBy: row.EndedBy, EndReason: row.EndReason,
		AskedVersion: row.AskedVersion, PageRequest: row.PageRequest, JoinedLater: row.JoinedLater, Silenced: row.Silenced,
		EndedWith: row.EndedWith, Continues: row.Continues,
	}
}

// PageOf is a stored page as triage needs it.
func PageOf(row models.Page) triage.Page {
	return triage.Page{PageRequest: row.PageRequest, Shown: row.Shown, Unsent: row.Status == escalation.Pending && row.AttemptedAt == nil}
}

func (l *LockedSubjects) alertRow(account *Subject, alert *triage.Alert) models.Alert {
	row, stored := l.alerts[alert.ID]
	if !stored {
		row = models.Alert{ID: alert.ID, SubjectID: account.ID, EncounterID: account.EncounterID, Ward: account.Ward, Audience: account.Audience, Evidence: []uuid.UUID{}}
	}
	// Evidence only grows: taking away any reading that the alert ever rested on must bring it up for review.
	row.Evidence = slices.Clip(row.Evidence)
	cite := func(version *triage.Alert) {
		for _, reading := range version.Explanation.Readings {
			if !slices.Contains(row.Evidence, reading.ID) {
				row.Evidence = append(row.Evidence, reading.ID)
			}
		}
	}
	cite(alert)
	for i := range account.Changes {
		if earlier := &account.Changes[i].Alert; earlier.ID == alert.ID {
			cite(earlier)
		}
	}
	row.Rule, row.Raiser, row.Severity, row.Level, row.Status = alert.Rule, alert.Raiser, alert.Severity, alert.Level, alert.Status
	row.Historical, row.Pages, row.EpisodeID, row.Explanation, row.Version = alert.Historical, alert.Pages, alert.EpisodeID, alert.Explanation, alert.Version
	row.OnsetAt, row.BetterSince, row.BetterPeak, row.QuietSince, row.RecoveredAt = alert.OnsetAt, alert.BetterSince, alert.BetterPeak, alert.QuietSince, alert.RecoveredAt
	row.AskedVersion, row.PageRequest, row.JoinedLater, row.Silenced = alert.AskedVersion, alert.PageRequest, alert.JoinedLater, alert.Silenced
	row.CreatedAt, row.AcknowledgedAt, row.AcknowledgedBy = alert.CreatedAt, alert.AcknowledgedAt, alert.AcknowledgedBy
	row.SnoozedUntil, row.SnoozeReason = alert.SnoozedUntil, alert.SnoozeReason
	row.EndedAt, row.EndedBy, row.EndReason = alert.EndedAt, alert.EndedBy, alert.EndReason
	row.EndedWith = alert.EndedWith
	row.Continues = alert.Continues
	return row
}

func episodeOf(row models.Episode) *triage.Episode {
	return &triage.Episode{
		ID: row.ID, Audience: row.Audience, Severity: row.Severity, Answered: row.Answered, AnsweredAt: row.AnsweredAt,
		AnsweredBy: row.AnsweredBy, OpenedAt: row.OpenedAt, ClosedAt: row.ClosedAt, Corrections: slices.Clip(row.Corrections),
		EscalatedCall: row.EscalatedCall, EscalatedAt: row.EscalatedAt,
	}
}

func (l *LockedSubjects) episodeRow(account *Subject, episode *triage.Episode) models.Episode {
	row, stored := l.episodes[episode.ID]
	if !stored {
		row = models.Episode{
			ID: episode.ID, SubjectID: account.ID, EncounterID: account.EncounterID, Ward: account.Ward,
			Audience: episode.Audience, OpenedAt: episode.OpenedAt,
		}
	}
	row.Severity, row.LastPageRequest, row.ClosedAt = episode.Severity, episode.LastPageRequest(), episode.ClosedAt
	row.Answered, row.AnsweredAt, row.AnsweredBy = episode.Answered, episode.AnsweredAt, episode.AnsweredBy
	row.EscalatedCall, row.EscalatedAt = episode.EscalatedCall, episode.EscalatedAt
	row.Corrections = append([]int64{}, episode.Corrections...)
	return row
}

func pageRequestOf(row models.PageRequest) triage.PageRequest {
	return triage.PageRequest{
		Number: row.Number, Reason: row.Reason, Severity: row.Severity, AlertID: row.AlertID, Rule: row.Rule,
		SetAt: row.SetAt, SetSeq: row.SetSeq, CreatedAt: row.CreatedAt,
	}
}

func pageRequestRow(episodeID uuid.UUID, request triage.PageRequest) alertsdb.InsertPageRequestsParams {
	return alertsdb.InsertPageRequestsParams{
		EpisodeID: episodeID, Number: request.Number, Reason: request.Reason, Severity: request.Severity, AlertID: request.AlertID,
		Rule: request.Rule, SetAt: request.SetAt, SetSeq: request.SetSeq, CreatedAt: request.CreatedAt,
	}
}
