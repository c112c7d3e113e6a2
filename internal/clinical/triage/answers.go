package triage

import (
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Sighting is an alert as a person was shown it.
type Sighting struct {
	ID       uuid.UUID         `json:"id"`
	Version  int64             `json:"version"`
	Severity clinical.Severity `json:"severity,omitempty"`
}

// Reply is a person's answer to an alert.
type Reply struct {
	By, Note string
	// Version is that of the alert as it was shown; 0 if they did not say.
	Version int64
	// Also are the other alerts that they were shown.
	Also []Sighting
}

// Page is what one page of the open episode told its recipient.
type Page struct {
	PageRequest int
	// Shown is empty for a page that was never composed.
	Shown []Sighting
	// Unsent pages will show whatever is so when they go.
	Unsent bool
}

// Acknowledge records that a person has in hand what they were shown. Without a version, that is the
// alert and those paged with it. It reports false if the alert has asked again since that version.
func (s *Subject) Acknowledge(alert *Alert, reply Reply) bool {
	seen := reply.Version
	shown := slices.Clone(reply.Also)
	if seen == 0 {
		seen = alert.Version
		shown = append(shown, s.pagedWith(alert)...)
	}
	current := s.acknowledge(alert, seen, reply.By, reply.Note)
	s.acknowledgeAll(shown, reply.By)
	s.callAboutUnseen()
	return current
}

// pagedWith leaves out what no page has yet shown: a result that came in a message of its own, or a later vital sign.
func (s *Subject) pagedWith(alert *Alert) (others []Sighting) {
	for _, other := range s.Alerts {
		sameCall := other != alert && alert.Pages && other.Pages && other.PageRequest == alert.PageRequest
		isSeparateResult := other.JoinedLater && !other.restsOnVitalSigns()
		neverPaged := (isSeparateResult || s.isNewerThanItsRequest(other)) && !s.wasShown(other)
		if sameCall && !neverPaged {
			others = append(others, other.sighting())
		}
	}
	return others
}

// LeftBy are the unanswered alerts that an answer to a page would not cover, worst first.
func (s *Subject) LeftBy(page Page) []*Alert {
	return slices.DeleteFunc(s.Unanswered(), func(alert *Alert) bool { return page.lists(alert) || s.implies(page, alert) })
}

// lists reports whether the page gave the alert's latest ask.
func (p Page) lists(alert *Alert) bool {
	return slices.ContainsFunc(p.Shown, func(seen Sighting) bool { return seen.ID == alert.ID && !alert.AskedSince(seen.Version) })
}

// AnswerPage acknowledges what a page showed.
func (s *Subject) AnswerPage(page Page, by string) {
	var implied []Sighting
	for _, alert := range s.Alerts {
		if alert.Pages && s.implies(page, alert) {
			implied = append(implied, alert.sighting())
		}
	}
	s.acknowledgeAll(slices.Concat(implied, page.Shown), by)
	s.callAboutUnseen()
}

// implies reports whether a page stands for an alert as it now is, though it may not say so. The scorers
// finish one set at different moments, but the first page already gives its vital signs.
func (s *Subject) implies(page Page, alert *Alert) bool {
	if s.isNewerThanItsRequest(alert) {
		return false
	}
	if len(page.Shown) == 0 {
		return alert.PageRequest <= page.PageRequest && (!alert.JoinedLater || alert.restsOnVitalSigns())
	}
	listed := slices.ContainsFunc(page.Shown, func(seen Sighting) bool { return seen.ID == alert.ID })
	if listed && alert.JoinedLater {
		return false // it may have got worse on readings that came after the page
	}
	noWorse := slices.ContainsFunc(page.Shown, func(seen Sighting) bool { return !alert.Severity.Above(seen.Severity) })
	return noWorse && alert.PageRequest == page.PageRequest && alert.restsOnVitalSigns()
}

// Answer acknowledges every alert that pages, as it stands.
func (s *Subject) Answer(by string) {
	for _, alert := range s.Alerts {
		if alert.Pages {
			s.acknowledge(alert, alert.Version, by, "")
		}
	}
}

func (s *Subject) acknowledgeAll(shown []Sighting, by string) {
	for _, seen := range shown {
		if alert := s.Alert(seen.ID); alert != nil && alert.Status == Open {
			s.acknowledge(alert, seen.Version, by, "")
		}
	}
}

func (s *Subject) acknowledge(alert *Alert, seen int64, by, note string) (current bool) {
	switch {
	case !alert.Ended() && alert.AskedSince(seen):
		s.recordChange(alert, Change{Kind: AnsweredEarlier, By: by, Note: note, Seen: seen})
		return false
	case alert.Status == Open:
		alert.Status = Acknowledged
		alert.AcknowledgedAt = new(s.Now)
		alert.AcknowledgedBy = by
		if alert.Pages {
			episode := s.OpenEpisode()
			episode.AnsweredAt = new(s.Now)
			episode.AnsweredBy = by
			s.settle()
		}
		s.recordChange(alert, Change{Kind: WasAcknowledged, By: by, Note: note, Seen: seen})
	case note != "":
		s.recordChange(alert, Change{Kind: WasNoted, By: by, Note: note})
	}
	return true
}

// Note keeps what a person wrote: with the answer that they have just given or, if they gave none, by itself against the alert.
func (s *Subject) Note(alert *Alert, by, note string) {
	for i := range s.Changes {
		change := &s.Changes[i]
		if change.By == by && (change.Note == "" || change.Note == note) {
			change.Note = note
			return
		}
	}
	s.recordChange(alert, Change{Kind: WasNoted, By: by, Note: note})
}

// callAboutUnseen follows an answer. What joined a call after its pages had gone would otherwise wait for the next step.
func (s *Subject) callAboutUnseen() {
	episode := s.OpenEpisode()
	if episode == nil {
		return
	}
	sent := slices.ContainsFunc(s.Pages, func(page Page) bool { return page.PageRequest == episode.LastPageRequest() })
	if !sent || slices.ContainsFunc(s.Pages, func(page Page) bool { return page.Unsent }) {
		return
	}
	unseen := slices.DeleteFunc(s.Unanswered(), s.wasShown)
	if len(unseen) == 0 {
		return
	}
	number := s.requestPage(unseen[0], BecauseUnseen, s.Now, 0)
	for _, alert := range unseen {
		alert.PageRequest = number
		alert.JoinedLater = false
		s.record(WasPagedAgain, alert)
	}
}

// wasShown reports whether some page has told of the alert's latest ask.
func (s *Subject) wasShown(alert *Alert) bool {
	return slices.ContainsFunc(s.Pages, func(page Page) bool {
		return page.lists(alert) || (!page.Unsent && s.implies(page, alert))
	})
}

func (a *Alert) sighting() Sighting { return Sighting{ID: a.ID, Version: a.Version} }
