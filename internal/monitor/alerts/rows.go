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

func (l *LockedSubjects) alertRow(subject *Subject, alert *triage.Alert) models.Alert {
	// These columns are set once, when the alert is raised.
	first, stored := l.alerts[alert.ID]
	if !stored {
		first = models.Alert{EncounterID: subject.EncounterID, Ward: subject.Ward, Audience: subject.Audience, Evidence: []uuid.UUID{}}
	}
	return models.Alert{
		ID: alert.ID, SubjectID: subject.ID, EncounterID: first.EncounterID, Ward: first.Ward, Audience: first.Audience,
		Rule: alert.Rule, Raiser: alert.Raiser, Severity: alert.Severity, Level: alert.Level, Status: alert.Status,
		Historical: alert.Historical, Pages: alert.Pages, EpisodeID: alert.EpisodeID, Version: alert.Version,
		Explanation: alert.Explanation, Evidence: evidence(first.Evidence, subject, alert),
		OnsetAt: alert.OnsetAt, BetterSince: alert.BetterSince, BetterPeak: alert.BetterPeak,
		QuietSince: alert.QuietSince, RecoveredAt: alert.RecoveredAt,
		AskedVersion: alert.AskedVersion, PageRequest: alert.PageRequest, JoinedLater: alert.JoinedLater, Silenced: alert.Silenced,
		CreatedAt: alert.CreatedAt, AcknowledgedAt: alert.AcknowledgedAt, AcknowledgedBy: alert.AcknowledgedBy,
		SnoozedUntil: alert.SnoozedUntil, SnoozeReason: alert.SnoozeReason,
		EndedAt: alert.EndedAt, EndedBy: alert.EndedBy, EndReason: alert.EndReason, EndedWith: alert.EndedWith, Continues: alert.Continues,
	}
}

// evidence only grows: taking away any reading that the alert ever rested on must bring it up for review.
func evidence(stored []uuid.UUID, subject *Subject, alert *triage.Alert) []uuid.UUID {
	ids := cite(slices.Clip(stored), alert)
	for i := range subject.Changes {
		if earlier := &subject.Changes[i].Alert; earlier.ID == alert.ID {
			ids = cite(ids, earlier)
		}
	}
	return ids
}

func cite(ids []uuid.UUID, alert *triage.Alert) []uuid.UUID {
	for _, reading := range alert.Explanation.Readings {
		if !slices.Contains(ids, reading.ID) {
			ids = append(ids, reading.ID)
		}
	}
	return ids
}

func episodeOf(row models.Episode) *triage.Episode {
	return &triage.Episode{
		ID: row.ID, Audience: row.Audience, Severity: row.Severity, Answered: row.Answered, AnsweredAt: row.AnsweredAt,
		AnsweredBy: row.AnsweredBy, OpenedAt: row.OpenedAt, ClosedAt: row.ClosedAt, Corrections: slices.Clip(row.Corrections),
		EscalatedCall: row.EscalatedCall, EscalatedAt: row.EscalatedAt,
	}
}

func (l *LockedSubjects) episodeRow(subject *Subject, episode *triage.Episode) models.Episode {
	row, stored := l.episodes[episode.ID]
	if !stored {
		row = models.Episode{
			ID: episode.ID, SubjectID: subject.ID, EncounterID: subject.EncounterID, Ward: subject.Ward,
			Audience: episode.Audience, OpenedAt: episode.OpenedAt,
		}
	}
	row.Severity = episode.Severity
	row.LastPageRequest = episode.LastPageRequest()
	row.ClosedAt = episode.ClosedAt
	row.Answered = episode.Answered
	row.AnsweredAt = episode.AnsweredAt
	row.AnsweredBy = episode.AnsweredBy
	row.EscalatedCall = episode.EscalatedCall
	row.EscalatedAt = episode.EscalatedAt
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
