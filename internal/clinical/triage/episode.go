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
	// Summonses are in order. Those loaded must include the last, and any for the sets being triaged.
	Summonses []Summons
	// Answered is the number of the last summons that a person answered.
	Answered   int
	AnsweredAt *time.Time
	AnsweredBy string
	OpenedAt   time.Time
	ClosedAt   *time.Time
	// Corrections are the changes to the chart of which those paged must be told.
	Corrections []int64
}

// Reason says why people are being called.
type Reason string

// The reasons for a summons.
const (
	BecauseNew      Reason = "new"
	BecauseWorse    Reason = "worse"
	BecauseBack     Reason = "recurred"
	BecauseReminder Reason = "reminder"
	// BecauseNotReassessed follows an answer that no new set of observations followed.
	BecauseNotReassessed Reason = "not_reassessed"
)

// Summons is one decision to call someone. Escalation goes on until it is answered.
type Summons struct {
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

// LastSummons is the number of the latest summons.
func (e *Episode) LastSummons() int {
	if len(e.Summonses) == 0 {
		return 0
	}
	return e.Summonses[len(e.Summonses)-1].Number
}

// covers reports whether the set has already called someone. Readings that
// share a time but came later, such as laboratory results, count as the same
// set only while that call is unanswered.
func (e *Episode) covers(at time.Time, seq int64) bool {
	return seq != 0 && slices.ContainsFunc(e.Summonses, func(s Summons) bool {
		return s.SetAt.Equal(at) && (s.SetSeq == seq || s.Number > e.Answered)
	})
}

func (e *Episode) calledWithin(span time.Duration, at time.Time) bool {
	return slices.ContainsFunc(e.Summonses, func(s Summons) bool { return at.Sub(s.SetAt) < span })
}

// join is the only way into an episode. It reports whether it called anyone.
func (s *Subject) join(alert *Alert, reason Reason, at time.Time, seq int64) bool {
	episode := s.OpenEpisode()
	if episode == nil {
		episode = &Episode{ID: uuid.Must(uuid.NewV7()), Audience: s.Audience, OpenedAt: s.Now}
		s.Episodes = append(s.Episodes, episode)
	}
	alert.Pages, alert.EpisodeID = true, &episode.ID
	s.settle()
	if episode.covers(at, seq) {
		return false
	}
	episode.Summonses = append(episode.Summonses, Summons{
		Number: episode.LastSummons() + 1, Reason: reason, Severity: alert.Severity,
		AlertID: alert.ID, Rule: alert.Rule, SetAt: at, SetSeq: seq, CreatedAt: s.Now,
	})
	return true
}

// OpenEpisode is nil when nothing about the subject pages.
func (s *Subject) OpenEpisode() *Episode {
	for _, episode := range s.Episodes {
		if episode.ClosedAt == nil {
			return episode
		}
	}
	return nil
}

// settle gives the open episode the severity of its alerts, and closes it with the last of them.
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
	} else {
		episode.Severity = worst
	}
}
