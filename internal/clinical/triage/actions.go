package triage

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/problem"
)

// MaxSnooze is the longest that one snooze may last.
const MaxSnooze = 4 * time.Hour

// Acknowledge records that a person has the alert in hand. One page speaks for
// all of an episode's alerts, so answering any that pages answers them all.
// Repeating it, or answering an alert that has ended, changes nothing.
func (s *Subject) Acknowledge(alert *Alert, by string) {
	if alert.Pages {
		s.Answer(by)
	} else {
		s.acknowledge(alert, by)
	}
}

// Answer acknowledges the open episode and every alert that pages in it.
func (s *Subject) Answer(by string) {
	episode := s.OpenEpisode()
	if episode == nil {
		return
	}
	unanswered := episode.Answered < episode.LastSummons()
	if unanswered {
		episode.Answered, episode.AnsweredAt, episode.AnsweredBy = episode.LastSummons(), new(s.Now), by
	}
	for _, alert := range s.Alerts {
		if alert.Pages {
			s.acknowledge(alert, by)
		}
	}
}

// AnswerSummons answers one summons. If there is a later one, of which the person cannot know from their page, that goes on calling.
func (s *Subject) AnswerSummons(number int, by string) {
	switch episode := s.OpenEpisode(); {
	case episode == nil || number <= episode.Answered:
	case number == episode.LastSummons():
		s.Answer(by)
	default:
		episode.Answered, episode.AnsweredAt, episode.AnsweredBy = number, new(s.Now), by
	}
}

func (s *Subject) acknowledge(alert *Alert, by string) {
	if alert.Status == Open {
		alert.Status, alert.AcknowledgedAt, alert.AcknowledgedBy = Acknowledged, new(s.Now), by
		s.record(WasAcknowledged, alert)
	}
}

// Snooze acknowledges an alert and holds back its reminders. Getting worse still pages.
func (s *Subject) Snooze(alert *Alert, span time.Duration, by, reason string) error {
	if span <= 0 || span > MaxSnooze {
		return problem.Invalid("minutes", "a snooze lasts from 1 to %.0f minutes", MaxSnooze.Minutes())
	}
	if alert.Ended() || alert.Historical {
		return problem.Conflict("", "the alert is %s, so there is nothing to snooze", alert.Status)
	}
	s.Acknowledge(alert, by)
	alert.SnoozedUntil, alert.SnoozeReason = new(s.Now.Add(span)), reason
	s.record(WasSnoozed, alert)
	return nil
}

// Resolve ends an alert on a person's word, or Vigil's when by is empty. The
// next abnormal finding raises a new one.
func (s *Subject) Resolve(alert *Alert, by, reason string) {
	if alert != nil && !alert.Ended() {
		s.end(alert, WasResolved, by, reason)
	}
}

// Resummon calls someone again about an answered episode, for a reason that is
// no new finding: the patient was not reassessed, say. Snoozed alerts are left alone.
func (s *Subject) Resummon(reason Reason) bool {
	episode := s.OpenEpisode()
	if episode == nil || episode.Answered < episode.LastSummons() {
		return false
	}
	var worst *Alert
	for _, alert := range s.Alerts {
		if alert.Pages && !alert.Snoozed(s.Now) && (worst == nil || alert.Severity.Above(worst.Severity)) {
			worst = alert
		}
	}
	if worst == nil {
		return false
	}
	worst.Status = Open
	s.join(worst, reason, s.Now, 0)
	s.record(Persisted, worst)
	return true
}

// Announce records what befell one of the open episode's pages, against its first alert.
func (s *Subject) Announce(kind ChangeKind) {
	if first := slices.IndexFunc(s.Alerts, func(alert *Alert) bool { return alert.Pages }); first >= 0 {
		s.record(kind, s.Alerts[first])
	}
}

// EndStay resolves every current alert, at a discharge, a death or a cancelled admission.
func (s *Subject) EndStay(by, reason string) {
	for _, alert := range s.Alerts {
		if !alert.Historical {
			s.Resolve(alert, by, reason)
		}
	}
}

// ResumeStay raises again each of the loaded alerts that has ended. One summons, about the worst, speaks for them all.
func (s *Subject) ResumeStay(seq int64) {
	ended := slices.DeleteFunc(slices.Clone(s.Alerts), func(alert *Alert) bool { return !alert.Ended() })
	slices.SortStableFunc(ended, func(a, b *Alert) int { return b.Severity.Rank() - a.Severity.Rank() })
	for _, old := range ended {
		alert := &Alert{
			ID: uuid.Must(uuid.NewV7()), Rule: old.Rule, Raiser: old.Raiser, Status: Open,
			Severity: old.Severity, Level: old.Level, Explanation: old.Explanation, OnsetAt: old.OnsetAt, CreatedAt: s.Now,
		}
		s.Alerts = append(s.Alerts, alert)
		if s.mayPage(alert.Rule, alert.Severity) {
			s.join(alert, BecauseBack, s.Now, seq)
		}
		s.record(WasRaised, alert)
	}
}

// ApplyCare stops the pages that the subject's state of care no longer allows.
func (s *Subject) ApplyCare() {
	for _, alert := range s.Alerts {
		if alert.Pages && !s.mayPage(alert.Rule, alert.Severity) {
			alert.Pages = false
			s.settle()
			s.record(WasSilenced, alert)
		}
	}
}

// Reconsider weighs an alert again after the change to the chart numbered seq
// took away a reading behind it. The findings are those recomputed since its
// onset. With none left it is retracted; with milder ones it is corrected.
func (s *Subject) Reconsider(alert *Alert, findings []clinical.Finding, seq int64) {
	var peak clinical.Finding
	for _, finding := range findings {
		if finding.Rule != alert.Rule || finding.At.Before(alert.OnsetAt) || !alert.coversTime(finding.At) {
			continue
		}
		if finding.Severity.Above(peak.Severity) {
			peak = finding
		}
	}
	if peak.Severity.Above(alert.Severity) {
		return // the amended value is worse, which Apply deals with
	}
	if peak.Severity == alert.Severity {
		alert.Level, alert.Explanation = min(alert.Level, peak.Level), peak.Explain()
		return
	}
	for _, episode := range s.Episodes {
		if alert.EpisodeID != nil && episode.ID == *alert.EpisodeID && !slices.Contains(episode.Corrections, seq) {
			episode.Corrections = append(episode.Corrections, seq)
		}
	}
	if peak.Severity == clinical.Normal {
		s.end(alert, WasRetracted, "", "a reading behind it was amended or withdrawn")
		return
	}
	alert.Severity, alert.Level, alert.Explanation = peak.Severity, peak.Level, peak.Explain()
	alert.Pages = alert.Pages && s.mayPage(alert.Rule, alert.Severity)
	s.settle()
	s.record(WasCorrected, alert)
}

func (a *Alert) coversTime(at time.Time) bool {
	end := a.RecoveredAt
	if end == nil {
		end = a.EndedAt
	}
	return end == nil || !at.After(*end)
}
