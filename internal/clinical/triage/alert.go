// Package triage decides what findings do to a patient's alerts, and when
// those alerts call a person. It is pure: the live path and a replay of a file
// under a trial policy run the same code.
package triage

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Status is where an alert is in its life.
type Status string

// The statuses. A Historical alert came from a backfill, or after the stay ended, and needs no answer.
const (
	Open         Status = "open"
	Acknowledged Status = "acknowledged"
	Resolved     Status = "resolved"
	Retracted    Status = "retracted"
	Historical   Status = "historical"
)

// Alert is one rule's concern about one subject, from its first finding to its end.
type Alert struct {
	ID   uuid.UUID
	Rule clinical.Rule
	// Raiser is the scorer, or other part of Vigil, whose rule this is.
	Raiser     string
	Severity   clinical.Severity
	Level      int
	Status     Status
	Historical bool
	// Pages is true while the alert keeps its episode open.
	Pages       bool
	EpisodeID   *uuid.UUID
	Explanation clinical.Explanation
	// Version rises with every published change.
	Version int64
	// AskedVersion is the version at which it last asked for an answer, and PageRequest the call that it then joined.
	AskedVersion int64
	PageRequest  int
	// JoinedLater is true if another message had already made that call.
	JoinedLater bool
	// Silenced is true while comfort care keeps it from paging.
	Silenced bool

	// OnsetAt is the clinical time of the first finding.
	OnsetAt time.Time
	// BetterSince is when conclusive findings fell below Severity; BetterPeak is the worst of them.
	BetterSince *time.Time
	BetterPeak  clinical.Severity
	// QuietSince is when findings, conclusive or not, stopped being worth a page.
	QuietSince *time.Time
	// RecoveredAt is the clinical time at which a lasting recovery ended the alert.
	RecoveredAt *time.Time

	CreatedAt      time.Time
	AcknowledgedAt *time.Time
	AcknowledgedBy string
	SnoozedUntil   *time.Time
	SnoozeReason   string
	EndedAt        *time.Time
	EndedBy        string
	EndReason      string
	// EndedWith is the change to the stay that ended it, if one did.
	EndedWith StayChange
	// Continues is set on an alert that was raised again after such a change, and names the first of its line.
	Continues *uuid.UUID
}

// Ended reports whether the alert was resolved or retracted.
func (a *Alert) Ended() bool { return a.EndedAt != nil }

// AskedSince reports whether the alert has asked for an answer after a version, as it does on getting worse.
func (a *Alert) AskedSince(version int64) bool { return version < a.AskedVersion }

// Snoozed reports whether reminders are held back at a time.
func (a *Alert) Snoozed(now time.Time) bool {
	return a.SnoozedUntil != nil && now.Before(*a.SnoozedUntil)
}

// ChangeKind says what happened to an alert.
type ChangeKind string

// The kinds of change.
const (
	WasRaised       ChangeKind = "raised"
	WasAcknowledged ChangeKind = "acknowledged"
	Worsened        ChangeKind = "worsened"
	Persisted       ChangeKind = "persisted"
	Eased           ChangeKind = "eased"
	WasSnoozed      ChangeKind = "snoozed"
	WasSilenced     ChangeKind = "silenced"
	WasResolved     ChangeKind = "resolved"
	WasCorrected    ChangeKind = "corrected"
	WasRetracted    ChangeKind = "retracted"
	WasDeclined     ChangeKind = "page_declined"
	WentUndelivered ChangeKind = "page_undelivered"
	WasEscalated    ChangeKind = "escalated"
	WasRedelivered  ChangeKind = "redelivered"
	WasNoted        ChangeKind = "noted"
	// WasRestated changes the words of an alert, and nothing else.
	WasRestated ChangeKind = "restated"
	// AnsweredEarlier is an answer to a version from before the alert's last ask, which it leaves unanswered.
	AnsweredEarlier ChangeKind = "answered_earlier_version"
	// WasPagedAgain follows an answer to a page that did not show the alert.
	WasPagedAgain ChangeKind = "paged_again"
)

// Change is one step in an alert's life, with the alert as it then stood.
type Change struct {
	Kind  ChangeKind
	Alert Alert
	// By is the person who made the change, if one did, and Note is what they wrote, or why the alert ended.
	By, Note string
	// Seen is the version that an answer was to.
	Seen int64
	// FoundAt is the clinical time of the finding that asked for an answer, if one did.
	FoundAt time.Time
}

// Asks reports whether the change asked for an answer.
func (c *Change) Asks() bool { return c.Alert.AskedVersion == c.Alert.Version && !c.Alert.Historical }

// Policy says which alerts page, and for how long a change must last to count.
type Policy struct {
	PageFrom   clinical.Severity `json:"page_from"`
	AlwaysPage []clinical.Rule   `json:"always_page"`
	NeverPage  []clinical.Rule   `json:"never_page"`
	Recovery   time.Duration     `json:"recovery"`
	Reminder   time.Duration     `json:"reminder"`
	// Version is that of the whole policy, which alerts name.
	Version clinical.PolicyVersion `json:"-"`
}

// Pages reports whether a finding of a rule, at a severity, calls someone.
func (p *Policy) Pages(rule clinical.Rule, severity clinical.Severity) bool {
	switch {
	case severity == clinical.Normal:
		return false
	case rule == clinical.RuleStaffConcern, slices.Contains(p.AlwaysPage, rule):
		return true
	default:
		return !p.PageFrom.Above(severity) && !slices.Contains(p.NeverPage, rule)
	}
}
