package sepsis

import (
	"cmp"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

const (
	// watch is how long after time zero a reading can call for another element.
	watch = 6 * time.Hour
	// fluidsRun is how long fluids are taken to run when nobody says.
	fluidsRun = time.Hour
	// fluidsCount is how long before they were called for fluids may have been started.
	fluidsCount = 6 * time.Hour
	// treatmentCounts is how long before time zero an antibiotic counts, and cultures before that.
	treatmentCounts = 24 * time.Hour
)

// schedule is what sets one protocol apart.
type schedule struct {
	// lookback is how long before time zero a lactate or a pressure counts.
	lookback time.Duration
	// allowed is the time given for each element. An element that is absent is no part of the protocol.
	allowed map[ElementName]time.Duration
}

var schedules = map[Protocol]schedule{
	Hour1: {lookback: 3 * time.Hour, allowed: map[ElementName]time.Duration{
		Lactate: time.Hour, BloodCultures: time.Hour, Antibiotics: time.Hour,
		RepeatLactate: 4 * time.Hour, Fluids: time.Hour, Vasopressors: time.Hour,
	}},
	SEP1: {lookback: 6 * time.Hour, allowed: map[ElementName]time.Duration{
		Lactate: 3 * time.Hour, BloodCultures: 3 * time.Hour, Antibiotics: 3 * time.Hour,
		RepeatLactate: 6 * time.Hour, Fluids: 3 * time.Hour, Vasopressors: 6 * time.Hour, Reassessment: 6 * time.Hour,
	}},
}

// Known reports whether Vigil has the protocol's rules.
func (p Protocol) Known() bool { return schedules[p].allowed != nil }

// need is what calls for an element, and when. The zero need calls for nothing.
type need struct {
	at      time.Time
	because string
}

func (n need) arisen() bool { return !n.at.IsZero() }

func firstOf(a, b need) need {
	if !a.arisen() || b.arisen() && b.at.Before(a.at) {
		return b
	}
	return a
}

// deadline runs from time zero. SEP-1 times the treatment of shock from its
// onset instead, and nothing can be due before it was called for.
func (b *Bundle) deadline(name ElementName, called need) time.Time {
	allowed := schedules[b.Protocol].allowed[name]
	fromOnset := b.Protocol == SEP1 && name != RepeatLactate && called.at.After(b.TimeZero)
	if due := b.TimeZero.Add(allowed); !fromOnset && called.at.Before(due) {
		return due
	}
	return called.at.Add(allowed)
}

// needs works out which elements the chart and the staff's records call for.
func (b *Bundle) needs(chart Chart) map[ElementName]need {
	always := need{at: b.TimeZero}
	lactates := b.lactates(chart)
	raised := b.lactateNeed(lactates, isRaised)
	high := b.lactateNeed(lactates, isHigh)
	needs := map[ElementName]need{Lactate: always, BloodCultures: always, Antibiotics: always, RepeatLactate: raised}

	pressures := b.pressures(chart)
	fluids := b.Elements.Named(Fluids).word()
	if b.Protocol == Hour1 {
		needs[Fluids] = firstOf(high, pressures.fromLastBy(b.TimeZero).firstLow("hypotension"))
		if !fluids.At.IsZero() {
			needs[Vasopressors] = pressures.fromLastBy(b.TimeZero).after(fluids.At).firstLow("hypotension despite fluids")
		}
		return needs
	}
	needs[Fluids] = firstOf(high, pressures.secondLowWithin(3*time.Hour))
	if !fluids.At.IsZero() {
		needs[Vasopressors] = pressures.fromLastBy(b.TimeZero).after(fluids.end()).secondLowRunning()
	}
	// Both run from the onset of shock, unless that leaves no time for a vasopressor that is called for later.
	shock := firstOf(high, needs[Vasopressors])
	if pressor := needs[Vasopressors]; pressor.arisen() && pressor.at.Before(b.deadline(Vasopressors, shock)) {
		needs[Vasopressors] = need{at: shock.at, because: pressor.because}
	}
	needs[Reassessment] = shock
	return needs
}

// end is when fluids had run, or when it was decided that they would not.
func (r StaffRecord) end() time.Time {
	if !r.FinishedAt.IsZero() {
		return r.FinishedAt
	}
	if r.Status == Done {
		return r.At.Add(fluidsRun)
	}
	return r.At
}

// earliest is the first time at which doing an element counts.
func (b *Bundle) earliest(name ElementName, called need) time.Time {
	antibiotics := b.Elements.Named(Antibiotics).word()
	fluids := b.Elements.Named(Fluids).word()
	switch {
	case name == BloodCultures && antibiotics.Status == Done && antibiotics.At.Before(b.TimeZero):
		return antibiotics.At.Add(-treatmentCounts)
	case name == Fluids:
		return latest(b.TimeZero, called.at).Add(-fluidsCount)
	case name == Reassessment && fluids.Status == Done:
		return cmp.Or(b.Elements.Named(Fluids).Feed.StartedAt, fluids.At)
	case name == Reassessment:
		return b.TimeZero
	default:
		return b.TimeZero.Add(-treatmentCounts)
	}
}

// Span is the clinical time within which readings can call for an element.
func (b *Bundle) Span() (since, until time.Time) {
	until = b.TimeZero.Add(watch)
	if fluids := b.Elements.Named(Fluids).word(); !fluids.At.IsZero() {
		until = latest(until, fluids.end().Add(time.Hour))
	}
	return b.TimeZero.Add(-schedules[b.Protocol].lookback), until
}

// Awaits reports whether a new reading could change the bundle. It spares a review for each of a monitor's values.
func (b *Bundle) Awaits(reading *clinical.Reading) bool {
	if !reading.Value.IsNumber() {
		return false
	}
	since, until := b.Span()
	fluids := b.Elements.Named(Fluids)
	pressors := b.Elements.Named(Vasopressors)
	switch {
	case reading.Measure == clinical.Lactate:
		return true
	case reading.Measure == clinical.Weight:
		return fluids.Name != ""
	case slices.Contains(Pressors, reading.Measure):
		return pressors.Name != "" && pressors.DoneAt.IsZero()
	case !slices.Contains(Pressures, reading.Measure), reading.At.Before(since), reading.At.After(until):
		return false
	default:
		return reading.Verified() || isLow(reading) && (fluids.DueAt.IsZero() || !fluids.word().At.IsZero() && pressors.DueAt.IsZero())
	}
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
