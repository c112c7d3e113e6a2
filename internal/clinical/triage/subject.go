package triage

import (
	"cmp"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Care is the state of a stay, as far as it decides what may page.
type Care int

// The states of care.
const (
	// Monitored is also the state of a subject that is no patient.
	Monitored Care = iota
	OnComfortCare
	Discharged
	// Closed stays never page: the patient died, or the admission was cancelled.
	Closed
)

// Subject is the alert state of one encounter, or of one thing that is not a
// patient, such as a ward's feed. Its methods change it and record Changes.
type Subject struct {
	Policy   *Policy
	Now      time.Time
	Care     Care
	Audience Audience
	// RulesOff go by Now: a result that was drawn before the order and comes after it is what the order is for.
	RulesOff clinical.RulesOff
	// Alerts must include every one that has not ended.
	Alerts []*Alert
	// Episodes must include the open one, and those of any ended alerts in Alerts.
	Episodes []*Episode
	// Pages are needed only to take an answer: those of the open episode since nothing was last unanswered.
	Pages   []Page
	Changes []Change
}

// Origin says what brought a finding about.
type Origin struct {
	Raiser string
	// By is the person whose finding it is, as of a concern.
	By string
	// Seq is the change that stored the set; 0 when no set is behind the finding.
	Seq int64
	// Historical findings are recorded and never page.
	Historical bool
	// Late findings were overtaken by newer readings before they came. They are put before the ward, and start no page.
	Late bool
}

// Current finds a rule's alert that has not ended.
func (s *Subject) Current(rule clinical.Rule, historical bool) *Alert {
	for _, alert := range s.Alerts {
		if alert.Rule == rule && alert.Historical == historical && !alert.Ended() {
			return alert
		}
	}
	return nil
}

// Alert finds a loaded alert.
func (s *Subject) Alert(id uuid.UUID) *Alert {
	for _, alert := range s.Alerts {
		if alert.ID == id {
			return alert
		}
	}
	return nil
}

// Apply takes one finding. Findings of a rule should come in clinical order.
func (s *Subject) Apply(finding clinical.Finding, origin Origin) {
	switch {
	case origin.Historical || s.cameTooLateForTheStay(finding, origin):
		origin.Historical = true
		if !s.liveAlertCovers(finding) {
			s.applyToAlert(finding, origin)
		}
	case s.RulesOff.Has(finding.Rule, s.Now):
	case origin.Late:
		s.applyLate(finding, origin)
	default:
		// An alert from history is ended by the live readings that follow it.
		past := s.Current(finding.Rule, true)
		if past != nil && finding.Severity == clinical.Normal {
			s.trackRecovery(past, finding)
		}
		s.applyToAlert(finding, origin)
	}
}

// cameTooLateForTheStay reports whether nobody need hear of a finding. After a discharge, only one that is critical and current calls.
func (s *Subject) cameTooLateForTheStay(finding clinical.Finding, origin Origin) bool {
	switch s.Care {
	case Closed:
		return true
	case Discharged:
		return finding.Severity != clinical.Critical || origin.Late
	default:
		return false
	}
}

// liveAlertCovers reports whether a finding from history adds nothing to its rule's live alert.
func (s *Subject) liveAlertCovers(finding clinical.Finding) bool {
	live := s.Current(finding.Rule, false)
	return live != nil && !finding.Severity.Above(live.Severity) && !finding.At.Before(live.OnsetAt)
}

// applyToAlert raises the rule's alert, has it ask again, or notes that it is no news.
func (s *Subject) applyToAlert(finding clinical.Finding, origin Origin) {
	alert := s.Current(finding.Rule, origin.Historical)
	pages := !origin.Historical && s.mayPage(finding.Rule, finding.Severity)
	switch {
	case alert == nil && finding.Severity == clinical.Normal:
	case alert == nil, finding.Rule == clinical.RuleStaffConcern:
		s.raise(finding, origin, pages)
	case isWorse(finding, alert):
		s.reopen(alert, finding, origin, pages, Worsened, BecauseWorse)
	case pages && finding.AlwaysNews:
		s.reopen(alert, finding, origin, pages, Persisted, BecauseNew)
	case pages && (!alert.Pages || s.isBack(alert, finding)):
		s.reopen(alert, finding, origin, pages, Persisted, BecauseBack)
	case pages && s.needsReminder(alert, finding):
		s.remind(alert, finding, origin)
	default:
		alert.trackQuiet(finding, pages)
		s.trackRecovery(alert, finding)
	}
}

func (a *Alert) trackQuiet(finding clinical.Finding, worthAPage bool) {
	switch {
	case worthAPage:
		a.QuietSince = nil
	case a.Pages && a.QuietSince == nil && !finding.Borderline:
		a.QuietSince = new(finding.At)
	}
}

// applyLate pages only where the rule already does: there, a higher severity that called nobody would hide the next rise.
func (s *Subject) applyLate(finding clinical.Finding, origin Origin) {
	alert := s.Current(finding.Rule, false)
	switch {
	case finding.Severity == clinical.Normal:
	case alert == nil:
		s.raise(finding, origin, false)
	case finding.Severity.Above(alert.Severity):
		s.reopen(alert, finding, origin, alert.Pages, Worsened, BecauseWorse)
	}
}

func (s *Subject) mayPage(rule clinical.Rule, severity clinical.Severity) bool {
	return s.Policy.Pages(rule, severity) && (s.Care != OnComfortCare || rule == clinical.RuleStaffConcern)
}

func (s *Subject) silences(alert *Alert) bool {
	return s.Care == OnComfortCare && alert.Rule != clinical.RuleStaffConcern && !alert.Historical && !alert.Ended()
}

func isWorse(finding clinical.Finding, alert *Alert) bool {
	if finding.Severity != alert.Severity {
		return finding.Severity.Above(alert.Severity)
	}
	return finding.Step > 0 && finding.Level >= alert.Level+finding.Step
}

// isBack catches a relapse under an alert that is still open: for want of a second good set, or
// because monitors and incomplete scores resolve nothing. Only the last of these leaves the recovery in doubt.
func (s *Subject) isBack(alert *Alert, finding clinical.Finding) bool {
	if alert.QuietSince == nil || alert.Snoozed(s.Now) {
		return false
	}
	quietFor := finding.At.Sub(*alert.QuietSince)
	wasBetter := alert.BetterSince != nil && finding.At.Sub(*alert.BetterSince) > s.Policy.Recovery
	byMonitor := slices.ContainsFunc(finding.Readings, func(reading *clinical.Reading) bool { return !reading.Verified() })
	if quietFor >= s.Policy.Reminder {
		return true
	}
	return quietFor >= s.Policy.Recovery && (wasBetter || byMonitor)
}

func (s *Subject) needsReminder(alert *Alert, finding clinical.Finding) bool {
	return finding.Severity == clinical.Critical && !alert.Snoozed(s.Now) && !s.OpenEpisode().calledWithin(s.Policy.Reminder, finding.At)
}

// remind lets a page that the same set has made stand for the reminder. Either way, getting worse is counted
// from the lower of the two levels: scorers race, and which of them came first must not decide a later page.
func (s *Subject) remind(alert *Alert, finding clinical.Finding, origin Origin) {
	level := min(alert.Level, finding.Level)
	if s.OpenEpisode().calledAbout(finding.At) {
		alert.trackQuiet(finding, true)
		s.trackRecovery(alert, finding)
	} else {
		s.reopen(alert, finding, origin, true, Persisted, BecauseReminder)
	}
	alert.Level = level
}

func (s *Subject) raise(finding clinical.Finding, origin Origin, pages bool) {
	alert := &Alert{
		ID: uuid.Must(uuid.NewV7()), Rule: finding.Rule, Raiser: origin.Raiser, Status: Open, Historical: origin.Historical,
		Severity: finding.Severity, Level: finding.Level, Explanation: finding.Explain(s.Policy.Version), OnsetAt: finding.At, CreatedAt: s.Now,
	}
	if origin.Historical {
		alert.Status = Historical
	}
	alert.Silenced = s.silences(alert)
	s.Alerts = append(s.Alerts, alert)
	if pages {
		s.page(alert, BecauseNew, finding.At, origin.Seq, s.runningRequest(alert.Explanation, finding.At, origin.Seq))
	}
	s.ask(alert, Change{Kind: WasRaised, By: origin.By, FoundAt: finding.At})
}

// reopen makes an alert ask for an answer again, through any snooze.
func (s *Subject) reopen(alert *Alert, finding clinical.Finding, origin Origin, pages bool, kind ChangeKind, reason Reason) {
	// This is judged by what the alerts said before the finding.
	running := s.runningRequest(finding.Explain(s.Policy.Version), finding.At, origin.Seq)
	// An alert that starts to page, or comes back, must say what is so now.
	startsToPage := pages && !alert.Pages
	if startsToPage || reason == BecauseBack || !alert.Severity.Above(finding.Severity) {
		alert.Severity = finding.Severity
		alert.Level = finding.Level
		alert.Explanation = finding.Explain(s.Policy.Version)
	}
	alert.BetterSince = nil
	alert.BetterPeak = clinical.Normal
	alert.QuietSince = nil
	if pages {
		s.page(alert, reason, finding.At, origin.Seq, running)
	}
	s.ask(alert, Change{Kind: kind, FoundAt: finding.At})
}

// ask records a change that needs an answer of its own: none to an earlier version will do.
func (s *Subject) ask(alert *Alert, change Change) {
	if !alert.Historical {
		alert.Status = Open
		alert.SnoozedUntil = nil
		alert.SnoozeReason = ""
	}
	alert.AskedVersion = alert.Version + 1
	s.recordChange(alert, change)
}

// trackRecovery lowers or ends an alert once conclusive findings have stayed
// below it for the recovery time, so that a value at a boundary cannot flap.
func (s *Subject) trackRecovery(alert *Alert, finding clinical.Finding) {
	if !alert.Severity.Above(finding.Severity) {
		alert.BetterSince = nil
		alert.BetterPeak = clinical.Normal
		return
	}
	if alert.BetterSince != nil && finding.Severity.Above(alert.BetterPeak) {
		alert.BetterPeak = finding.Severity
	}
	if !finding.Conclusive || finding.Borderline || !finding.At.After(alert.Explanation.At) {
		return
	}
	if alert.BetterSince == nil {
		alert.BetterSince = new(finding.At)
		alert.BetterPeak = finding.Severity
	}
	if finding.At.Sub(*alert.BetterSince) < s.Policy.Recovery {
		return
	}
	if alert.BetterPeak == clinical.Normal {
		alert.RecoveredAt = new(finding.At)
		s.end(alert, WasResolved, "", "recovered")
		return
	}
	alert.Severity = alert.BetterPeak
	alert.Level = finding.Level
	alert.BetterSince = nil
	alert.BetterPeak = clinical.Normal
	if finding.Severity == alert.Severity {
		alert.Explanation = finding.Explain(s.Policy.Version)
	} else {
		alert.BetterSince = new(finding.At)
		alert.BetterPeak = finding.Severity
	}
	alert.Pages = alert.Pages && s.mayPage(alert.Rule, alert.Severity)
	s.settle()
	s.record(Eased, alert)
}

func (s *Subject) end(alert *Alert, kind ChangeKind, by, reason string) {
	if kind == WasRetracted {
		alert.Status = Retracted
	} else if !alert.Historical {
		alert.Status = Resolved
	}
	alert.Pages = false
	alert.EndedAt = new(s.Now)
	alert.EndedBy = by
	alert.EndReason = reason
	s.settle()
	s.recordChange(alert, Change{Kind: kind, By: by, Note: reason})
}

func (s *Subject) record(kind ChangeKind, alert *Alert) { s.recordChange(alert, Change{Kind: kind}) }

func (s *Subject) recordChange(alert *Alert, change Change) {
	alert.Version++
	change.Alert = *alert
	s.Changes = append(s.Changes, change)
}

// InOrder sorts findings by clinical time and, within a set, the worst first, so that it is the one that pages.
func InOrder(a, b clinical.Finding) int {
	return cmp.Or(a.At.Compare(b.At), b.Severity.Rank()-a.Severity.Rank())
}
