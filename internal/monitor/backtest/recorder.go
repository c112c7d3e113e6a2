package backtest

import (
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/policy"
)

// Triage gives the alerts and episodes that findings would have made, live, with each page answered at once.
func Triage(findings []clinical.Finding, policy *triage.Policy) *triage.Subject {
	staff := staff{Subject: triage.Subject{Policy: policy, Audience: triage.ForWard}}
	for _, finding := range findings {
		if !finding.At.Equal(staff.Now) {
			staff.beginSet(finding.At)
		}
		staff.Apply(finding, triage.Origin{Seq: staff.sets})
	}
	return &staff.Subject
}

// staff answer each page about one patient before their next set.
type staff struct {
	triage.Subject
	sets int64
}

func (s *staff) beginSet(at time.Time) {
	s.Answer("replay")
	s.Now = at
	s.sets++
}

// recorder writes down a Course, set by set.
type recorder struct {
	staff
	stay     Stay
	hospital *policy.Policy
	finder   *finder
	// unscored are intake's findings, in order, until the scorers' have come as far.
	unscored []clinical.Finding
	// ward has the rules of the latest set, and abnormal each rule's last finding, if it was.
	ward     *rules.Policy
	abnormal map[clinical.Rule]clinical.Finding
	course   Course
}

func newRecorder(stay Stay, hospital *policy.Policy, scorers []rules.Scorer) *recorder {
	r := &recorder{stay: stay, hospital: hospital, abnormal: map[clinical.Rule]clinical.Finding{}, course: Course{Alerts: map[clinical.Rule]int{}}}
	r.Audience = triage.ForWard
	r.finder = stay.finder(scorers, func(set []*clinical.Finding) {
		r.takeUnscoredBefore(set[0].At)
		r.take(set[0].At, set)
	})
	return r
}

func (r *recorder) read(stretch []*clinical.Reading) {
	for _, reading := range stretch {
		if reading.Flag == clinical.Implausible && reading.MayBeTrue() {
			r.doubt(reading)
		}
	}
	r.finder.find(stretch)
}

func (r *recorder) finish() Course {
	r.finder.finish(r.hospital.Rules.Freshness)
	r.takeUnscoredBefore(r.finder.through.Add(time.Nanosecond))
	return r.course
}

// doubt does as intake does with a value that no scorer will judge: it calls once for a set, if the value would page.
func (r *recorder) doubt(reading *clinical.Reading) {
	if count := len(r.unscored); count > 0 && r.unscored[count-1].At.Equal(reading.At) {
		return
	}
	patient := &clinical.Patient{BirthDate: r.stay.BirthDate, AdmittedAt: reading.At, Settings: r.finder.patient.Settings}
	ward := r.hospital.For(r.stay.wardAt(reading.At))
	if dangers := ward.Dangers(patient, []clinical.Reading{*reading}); len(dangers) > 0 {
		r.unscored = append(r.unscored, clinical.Finding{
			Rule: clinical.RuleUnscoredResult, At: reading.At, Severity: clinical.Critical, Summary: "Implausible, and critical if true: " + dangers[0].Summary,
		})
	}
}

// takeUnscoredBefore is for those of a time at which the scorers found nothing.
func (r *recorder) takeUnscoredBefore(limit time.Time) {
	for len(r.unscored) > 0 && r.unscored[0].At.Before(limit) {
		r.take(r.unscored[0].At, nil)
	}
}

func (r *recorder) take(at time.Time, set []*clinical.Finding) {
	r.beginSet(at)
	ward := r.stay.wardAt(r.Now)
	local := r.hospital.For(ward)
	r.Policy = &local.Alerts
	if len(r.unscored) > 0 && r.unscored[0].At.Equal(at) {
		r.Apply(r.unscored[0], triage.Origin{Seq: r.sets})
		r.unscored = r.unscored[1:]
	}
	for _, finding := range set {
		r.Apply(*finding, triage.Origin{Seq: r.sets})
	}
	if r.hospital.Rules.VariesByWard() {
		r.handOver(r.hospital.Rules.In(clinical.KeyOfWard(ward)), set)
		r.EndLapsed("", local.Rules.Raises)
	}
	r.noteJudged(local.Rules.Custom, set)
	r.noteChanges(nameOfWard(r.hospital, ward))
	// The next value that is not scored pages whether or not this alert has ended.
	r.Resolve(r.Current(clinical.RuleUnscoredResult, false), "", "measured again")
	r.forgetWhatEnded()
}

// handOver does as the live scorers do when a patient comes to a ward with other rules.
func (r *recorder) handOver(ward *rules.Policy, set []*clinical.Finding) {
	for _, finding := range set {
		if finding.Severity == clinical.Normal {
			delete(r.abnormal, finding.Rule)
		} else {
			r.abnormal[finding.Rule] = *finding
		}
	}
	if ward == r.ward {
		return
	}
	r.ward = ward
	for _, rule := range r.KeptQuiet("") {
		if finding, isAbnormal := r.abnormal[rule]; isAbnormal && ward.StillHolds(finding, r.Now) {
			r.Repeat(finding, r.Now, triage.Origin{Seq: r.sets})
		}
	}
}

// noteJudged relies on a rule that lacks an input giving no finding.
func (r *recorder) noteJudged(own []rules.CustomRule, set []*clinical.Finding) {
	for i := range own {
		name := own[i].Name
		if !slices.Contains(r.course.Judged, name) && slices.ContainsFunc(set, func(finding *clinical.Finding) bool { return finding.Rule == name }) {
			r.course.Judged = append(r.course.Judged, name)
		}
	}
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
