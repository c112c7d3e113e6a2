package backtest

import (
	"iter"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/inorder"
	"github.com/vigil-health/vigil/internal/policy"
)

// Page is one decision to call someone, however many people that reaches.
type Page struct {
	// At is the time of the readings behind it.
	At   time.Time
	Ward string
	// Rules are those that asked for an answer, worst first. The rest is as the first has it.
	Rules    []clinical.Rule
	Severity clinical.Severity
	Reason   triage.Reason
	Summary  string
}

// Course is what one policy would have made of a stay.
type Course struct {
	Pages []Page
	// Alerts counts those that were raised, whether or not they paged.
	Alerts map[clinical.Rule]int
}

// Replayed is a stay with its Course under each of some policies.
type Replayed struct {
	Stay
	record
	Courses []Course
}

// Replay takes the stays through the policies on every core, and gives them in their order. A stay's readings are gone through once.
func Replay(stays iter.Seq[Stay], policies ...*policy.Policy) iter.Seq[Replayed] {
	scorers := make([][]rules.Scorer, len(policies))
	for i, hospital := range policies {
		scorers[i] = rules.Scorers(&hospital.Rules)
	}
	return inorder.Map(stays, func(stay Stay) Replayed {
		replayed := Replayed{Stay: stay, Courses: make([]Course, len(policies))}
		finders := make([]*finder, len(policies))
		for i, hospital := range policies {
			finders[i] = stay.finder(scorers[i], newRecorder(stay, hospital, &replayed.Courses[i]).take)
		}
		for stretch := range stay.stretches() {
			replayed.extend(stay, stretch)
			for _, finder := range finders {
				finder.find(stretch)
			}
		}
		for i, finder := range finders {
			finder.finish(policies[i].Rules.Freshness)
		}
		return replayed
	})
}

// Triage gives the alerts and episodes that findings would have made, live, with each page answered at once.
func Triage(findings []clinical.Finding, policy *triage.Policy) *triage.Subject {
	staff := staff{Subject: triage.Subject{Policy: policy, Audience: triage.ForWard}}
	for i := range findings {
		staff.triage(&findings[i])
	}
	return &staff.Subject
}

// staff answer each page about one patient before their next set.
type staff struct {
	triage.Subject
	sets int64
}

func (s *staff) triage(finding *clinical.Finding) {
	if !finding.At.Equal(s.Now) {
		s.Answer("replay")
		s.Now = finding.At
		s.sets++
	}
	s.Apply(*finding, triage.Origin{Seq: s.sets})
}

// recorder writes down a Course, set by set.
type recorder struct {
	staff
	stay     Stay
	hospital *policy.Policy
	course   *Course
}

func newRecorder(stay Stay, hospital *policy.Policy, into *Course) *recorder {
	into.Alerts = map[clinical.Rule]int{}
	return &recorder{staff: staff{Subject: triage.Subject{Audience: triage.ForWard}}, stay: stay, hospital: hospital, course: into}
}

func (r *recorder) take(set []*clinical.Finding) {
	ward := r.stay.wardAt(set[0].At)
	local := r.hospital.For(ward)
	r.Policy = &local.Alerts
	for _, finding := range set {
		r.triage(finding)
	}
	if r.hospital.Rules.VariesByWard() {
		r.EndLapsed("", local.Rules.Raises)
	}
	r.noteChanges(ward)
	r.forgetWhatEnded()
}

// noteChanges makes one page at most, as all that asks at one clinical time shares a page request.
func (r *recorder) noteChanges(ward string) {
	page := Page{At: r.Now, Ward: ward}
	request := r.newRequest()
	for i := range r.Changes {
		change := &r.Changes[i]
		alert := &change.Alert
		if change.Kind == triage.WasRaised {
			r.course.Alerts[alert.Rule]++
		}
		if request == nil || !change.Asks() || !alert.Pages || alert.PageRequest != request.Number || slices.Contains(page.Rules, alert.Rule) {
			continue
		}
		if page.Rules == nil {
			page.Severity = request.Severity
			page.Reason = request.Reason
			page.Summary = alert.Explanation.Summary
		}
		page.Rules = append(page.Rules, alert.Rule)
	}
	if request != nil {
		r.course.Pages = append(r.course.Pages, page)
	}
}

// newRequest is nil unless the latest set made one.
func (r *recorder) newRequest() *triage.PageRequest {
	episode := r.OpenEpisode()
	if episode == nil {
		return nil
	}
	if last := &episode.PageRequests[len(episode.PageRequests)-1]; last.SetSeq == r.sets {
		return last
	}
	return nil
}

// forgetWhatEnded keeps only what the live scorers would load.
func (r *recorder) forgetWhatEnded() {
	r.Alerts = slices.DeleteFunc(r.Alerts, (*triage.Alert).Ended)
	r.Episodes = slices.DeleteFunc(r.Episodes, func(episode *triage.Episode) bool { return episode.ClosedAt != nil })
	r.Changes = r.Changes[:0]
}
