package triage

import (
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/problem"
)

// MaxSnooze is the longest that one snooze may last.
const MaxSnooze = 4 * time.Hour

// Snooze acknowledges one alert and holds back its reminders. Getting worse still pages.
func (s *Subject) Snooze(alert *Alert, span time.Duration, by, reason string) error {
	if span <= 0 || span > MaxSnooze {
		return problem.Invalid("minutes", "a snooze lasts from 1 to %.0f minutes", MaxSnooze.Minutes())
	}
	if alert.Ended() || alert.Historical {
		return problem.Conflict("", "the alert is %s, so there is nothing to snooze", alert.Status)
	}
	s.acknowledge(alert, alert.Version, by, "")
	alert.SnoozedUntil = new(s.Now.Add(span))
	alert.SnoozeReason = reason
	s.recordChange(alert, Change{Kind: WasSnoozed, By: by, Note: reason})
	return nil
}

// Resolve ends an alert on a person's word, or Vigil's when by is empty. The
// next abnormal finding raises a new one.
func (s *Subject) Resolve(alert *Alert, by, reason string) {
	if alert != nil && !alert.Ended() {
		s.end(alert, WasResolved, by, reason)
	}
}

// RequestPageAgain calls someone again about an answered episode, for a reason that is
// no new finding: the patient was not reassessed, say. Snoozed alerts are left alone.
func (s *Subject) RequestPageAgain(reason Reason) bool {
	episode := s.OpenEpisode()
	if episode == nil || episode.Answered < episode.LastPageRequest() {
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
	s.join(worst, s.requestPage(worst, reason, s.Now, 0))
	s.ask(worst, Change{Kind: Persisted})
	return true
}

// ReopenAnswered calls again about every alert that pages and was acknowledged, because the answer was taken back. Snoozed alerts are left alone.
func (s *Subject) ReopenAnswered(reason Reason, by string) {
	answered := slices.DeleteFunc(slices.Clone(s.Alerts), func(alert *Alert) bool {
		return !alert.Pages || alert.Status != Acknowledged || alert.Snoozed(s.Now)
	})
	s.callAgain(answered, reason, Change{Kind: Persisted, By: by, Note: "the response was taken back"})
}

// callAgain makes one page request for all the alerts, if there are any.
func (s *Subject) callAgain(alerts []*Alert, reason Reason, ask Change) {
	if len(alerts) == 0 {
		return
	}
	slices.SortStableFunc(alerts, worstFirst)
	request := s.requestPage(alerts[0], reason, s.Now, 0)
	for _, alert := range alerts {
		s.join(alert, request)
		s.ask(alert, ask)
	}
}

// Announce records what befell the open episode's pages, against its worst unanswered alert.
func (s *Subject) Announce(kind ChangeKind, by, note string) {
	if unanswered := s.Unanswered(); len(unanswered) > 0 {
		s.recordChange(unanswered[0], Change{Kind: kind, By: by, Note: note})
	}
}

// Escalate asks, on a person's word, that the escalating episode's next call go a step up, and now.
func (s *Subject) Escalate(nextCall int, by, reason string) {
	episode := s.OpenEpisode()
	if episode.EscalatedCall != nextCall {
		episode.EscalatedCall = nextCall
		episode.EscalatedAt = new(s.Now)
		s.Announce(WasEscalated, by, reason)
	}
}

// Restate records that an alert's words have changed.
func (s *Subject) Restate(alert *Alert) { s.record(WasRestated, alert) }

// ApplyCare stops the pages that the subject's state of care no longer allows. When comfort care is
// lifted it calls once about all that may page again: an answer given under comfort care meant no treatment.
func (s *Subject) ApplyCare() {
	var resumed []*Alert
	for _, alert := range s.Alerts {
		allowed := s.mayPage(alert.Rule, alert.Severity)
		if alert.Silenced && allowed && !alert.Ended() && s.Care == Monitored {
			resumed = append(resumed, alert)
		}
		alert.Silenced = s.silences(alert)
		if alert.Pages && !allowed {
			alert.Pages = false
			s.settle()
			s.record(WasSilenced, alert)
		}
	}
	s.callAgain(resumed, BecauseCareResumed, Change{Kind: Persisted, Note: "comfort care was lifted"})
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
		if finding.IsWorseThan(peak) {
			peak = finding
		}
	}
	if peak.Severity.Above(alert.Severity) {
		return // the amended value is worse, which Apply deals with
	}
	if peak.Severity == alert.Severity {
		reworded := peak.Summary != alert.Explanation.Summary
		alert.Level = min(alert.Level, peak.Level)
		alert.Explanation = peak.Explain(s.Policy.Version)
		if reworded {
			s.record(WasCorrected, alert)
		}
		return
	}
	for _, episode := range s.Episodes {
		isItsOwn := alert.EpisodeID != nil && episode.ID == *alert.EpisodeID
		if isItsOwn && s.owesCorrection(alert, episode) && !slices.Contains(episode.Corrections, seq) {
			episode.Corrections = append(episode.Corrections, seq)
		}
	}
	if peak.Severity == clinical.Normal {
		s.end(alert, WasRetracted, "", "a reading behind it was amended or withdrawn, or the age was corrected")
		s.pageAboutWhatJoined(alert.PageRequest)
		return
	}
	alert.Severity = peak.Severity
	alert.Level = peak.Level
	alert.Explanation = peak.Explain(s.Policy.Version)
	alert.Pages = alert.Pages && s.mayPage(alert.Rule, alert.Severity)
	s.settle()
	s.record(WasCorrected, alert)
}

// owesCorrection reports whether those who were paged about an alert need to hear that it was wrong.
// After a discharge that is so only of what may still be acted on.
func (s *Subject) owesCorrection(alert *Alert, episode *Episode) bool {
	switch s.Care {
	case Closed:
		return false
	case Discharged:
		return alert.isAboutAResult() || episode.Audience == ForStrayResult
	default:
		return true
	}
}

func (a *Alert) coversTime(at time.Time) bool {
	end := a.RecoveredAt
	if end == nil {
		end = a.EndedAt
	}
	return end == nil || !at.After(*end)
}
