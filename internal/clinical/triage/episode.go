package triage

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Audience says who an episode is for, and so which escalation it follows.
type Audience string

// The audiences.
const (
	// ForWard pages the ward where the patient, or the fault, is.
	ForWard Audience = "ward"
	// ForStrayResult pages the role that takes critical results of discharged and unknown patients.
	ForStrayResult Audience = "stray_result"
	// ForOperator pages whoever runs Vigil.
	ForOperator Audience = "operator"
)

// Episode is the one thread of paging that all of a subject's alerts share.
type Episode struct {
	ID       uuid.UUID
	Audience Audience
	// Severity is that of the worst alert that still pages.
	Severity clinical.Severity
	// PageRequests are in order. Those loaded must include the last, and any for the sets being triaged.
	PageRequests []PageRequest
	// Answered is the number of the last page request at which nothing was left unanswered.
	// An answer to only some alerts does not move it, so the rest keep their step and their clock.
	Answered int
	// AnsweredAt and AnsweredBy are of the latest answer to any of its alerts.
	AnsweredAt *time.Time
	AnsweredBy string
	OpenedAt   time.Time
	ClosedAt   *time.Time
	// Corrections are the changes to the chart of which those paged must be told.
	Corrections []int64
	// EscalatedCall is the number of the call that a person asked, at EscalatedAt, to go a step up.
	EscalatedCall int
	EscalatedAt   *time.Time
}

// Reason says why people are being called.
type Reason string

// The reasons for a page request.
const (
	BecauseNew      Reason = "new"
	BecauseWorse    Reason = "worse"
	BecauseBack     Reason = "recurred"
	BecauseReminder Reason = "reminder"
	// BecauseNotReassessed follows an answer that no new set of observations followed.
	BecauseNotReassessed Reason = "not_reassessed"
	// BecauseUnseen follows an answer to a page that did not show everything.
	BecauseUnseen Reason = "unseen"
	// BecauseCareResumed follows the lifting of comfort care.
	BecauseCareResumed Reason = "care_resumed"
	// BecauseStayResumed follows a cancelled discharge.
	BecauseStayResumed Reason = "discharge_cancelled"
	// BecauseResponseWithdrawn follows the withdrawal of the response that had stopped the paging.
	BecauseResponseWithdrawn Reason = "response_withdrawn"
)

// PageRequest is one decision to call someone. Escalation goes on until each of its alerts is answered.
type PageRequest struct {
	Number   int
	Reason   Reason
	Severity clinical.Severity
	AlertID  uuid.UUID
	Rule     clinical.Rule
	// SetAt and SetSeq identify the set of readings behind it.
	SetAt     time.Time
	SetSeq    int64
	CreatedAt time.Time
}

// LastPageRequest is the number of the latest page request.
func (e *Episode) LastPageRequest() int {
	if len(e.PageRequests) == 0 {
		return 0
	}
	return e.PageRequests[len(e.PageRequests)-1].Number
}

// calledWithin leaves out a call about the readings of that very time.
func (e *Episode) calledWithin(span time.Duration, at time.Time) bool {
	return slices.ContainsFunc(e.PageRequests, func(r PageRequest) bool { return !r.SetAt.Equal(at) && at.Sub(r.SetAt) < span })
}

func (e *Episode) calledAbout(at time.Time) bool {
	return slices.ContainsFunc(e.PageRequests, func(r PageRequest) bool { return r.SetAt.Equal(at) })
}

// page makes an alert call someone. It joins the running page request, if there is one.
func (s *Subject) page(alert *Alert, reason Reason, at time.Time, seq int64, running *PageRequest) {
	if running == nil {
		s.join(alert, s.requestPage(alert, reason, at, seq))
		return
	}
	s.join(alert, running.Number)
	alert.JoinedLater = seq != running.SetSeq
}

// requestPage decides to call someone, in an episode that it opens if need be, and returns the number of the page request.
func (s *Subject) requestPage(alert *Alert, reason Reason, at time.Time, seq int64) int {
	episode := s.OpenEpisode()
	if episode == nil {
		episode = &Episode{ID: uuid.Must(uuid.NewV7()), Audience: s.Audience, OpenedAt: s.Now}
		s.Episodes = append(s.Episodes, episode)
	}
	episode.PageRequests = append(episode.PageRequests, PageRequest{
		Number: episode.LastPageRequest() + 1, Reason: reason, Severity: alert.Severity,
		AlertID: alert.ID, Rule: alert.Rule, SetAt: at, SetSeq: seq, CreatedAt: s.Now,
	})
	return episode.LastPageRequest()
}

// join is the only way into an episode.
func (s *Subject) join(alert *Alert, request int) {
	alert.Status = Open
	alert.Pages = true
	alert.Silenced = false
	alert.EpisodeID = &s.OpenEpisode().ID
	alert.PageRequest = request
	alert.JoinedLater = false
	s.settle()
}

// Unanswered are the alerts for which the open episode is escalating, worst first.
func (s *Subject) Unanswered() (alerts []*Alert) {
	episode := s.OpenEpisode()
	for _, alert := range s.Alerts {
		if episode != nil && alert.Pages && alert.Status == Open && alert.PageRequest > episode.Answered {
			alerts = append(alerts, alert)
		}
	}
	slices.SortStableFunc(alerts, worstFirst)
	return alerts
}

func worstFirst(a, b *Alert) int { return b.Severity.Rank() - a.Severity.Rank() }

// OpenEpisode is nil when nothing about the subject pages.
func (s *Subject) OpenEpisode() *Episode {
	for _, episode := range s.Episodes {
		if episode.ClosedAt == nil {
			return episode
		}
	}
	return nil
}

// settle gives the open episode the severity of its alerts, keeps it escalating
// exactly while one of them is unanswered, and closes it with the last of them.
func (s *Subject) settle() {
	episode := s.OpenEpisode()
	if episode == nil {
		return
	}
	worst := clinical.Normal
	for _, alert := range s.Alerts {
		if alert.Pages && alert.Severity.Above(worst) {
			worst = alert.Severity
		}
	}
	if worst == clinical.Normal {
		episode.ClosedAt = new(s.Now)
		return
	}
	episode.Severity = worst
	if len(s.Unanswered()) == 0 {
		episode.Answered = episode.LastPageRequest()
		episode.EscalatedCall = 0
		episode.EscalatedAt = nil
	}
}
