package care

import (
	"cmp"
	"time"
)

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

// deadline runs from the need, or from time zero if that is later. One that is tied
// to time zero still gets its full time if it is called for after that has run out.
func (b *Bundle) deadline(spec ElementDefinition, called need) time.Time {
	usual := b.TimeZero.Add(spec.Within.Duration())
	if spec.From == timeZero && called.at.Before(usual) {
		return usual
	}
	return latest(b.TimeZero, called.at).Add(spec.Within.Duration())
}

// needs works out which elements the chart and the staff's records call for.
func (b *Bundle) needs(chart Chart) map[ElementName]need {
	own := map[ElementName]need{}
	for _, spec := range b.Definition.Elements {
		if len(spec.When) == 0 {
			own[spec.Name] = need{at: b.TimeZero}
		}
		for _, condition := range spec.When {
			own[spec.Name] = firstOf(own[spec.Name], b.needBy(chart, condition, own))
		}
	}
	needs := make(map[ElementName]need, len(own))
	for _, spec := range b.Definition.Elements {
		called := own[spec.Name]
		// A shared clock is not used if it would have run out before the element was called for.
		shared := firstOf(own[spec.SharesClockWith], called)
		if called.arisen() && called.at.Before(b.deadline(spec, shared)) {
			called.at = shared.at
		}
		needs[spec.Name] = called
	}
	return needs
}

// needBy applies one condition. It is given the needs of the elements above its own.
func (b *Bundle) needBy(chart Chart, condition Condition, earlier map[ElementName]need) need {
	var notBefore time.Time
	if name := condition.follows(); name != "" {
		followed := b.Definition.Element(name)
		outcome := b.outcome(chart, followed, earlier[name])
		notBefore = outcome.At
		if condition.AfterEndOf != "" {
			notBefore = outcome.end(followed)
		}
		switch {
		case outcome.Status == Done && len(condition.Reading) == 0:
			return need{at: notBefore, because: cmp.Or(condition.Because, "after "+followed.Label)}
		case outcome.Status == "", len(condition.Reading) == 0:
			return need{}
		}
	}
	series := b.moments(chart, condition.Reading)
	if condition.TwiceWithin == 0 {
		series = series.standingAt(b.TimeZero)
	}
	reading := series.after(notBefore).meeting(condition)
	if reading == nil {
		return need{}
	}
	return need{at: reading.At, because: cmp.Or(condition.Because, words(string(reading.Measure))+" "+reading.Display())}
}

// outcome is what staff or a feed said of an element or, failing that, what the chart shows.
func (b *Bundle) outcome(chart Chart, spec ElementDefinition, called need) StaffRecord {
	word := b.Elements.Named(spec.Name).word()
	if word.Status != "" || !called.arisen() {
		return word
	}
	if spec.repeats() {
		if element := b.element(chart, spec, called); !element.DoneAt.IsZero() {
			return StaffRecord{Status: Done, At: element.DoneAt}
		}
		return word
	}
	if readings := b.completions(chart, spec, called); len(readings) > 0 {
		return StaffRecord{Status: Done, At: readings[0].At}
	}
	return word
}

// end is when a treatment had run, or when it was decided that it would not.
func (r StaffRecord) end(spec ElementDefinition) time.Time {
	if !r.FinishedAt.IsZero() {
		return r.FinishedAt
	}
	if r.Status == Done {
		return r.At.Add(spec.RunsFor.Duration())
	}
	return r.At
}

// earliest is the first time at which doing an element counts.
func (b *Bundle) earliest(spec ElementDefinition, called need) time.Time {
	from := latest(b.TimeZero, called.at)
	if spec.CountsFrom != "" {
		from = b.TimeZero
	}
	if other := b.Elements.Named(spec.CountsFrom); other.word().Status == Done {
		from = cmp.Or(other.Feed.StartedAt, other.word().At)
	}
	if next := b.Elements.Named(spec.Before).word(); next.Status == Done && next.At.Before(from) {
		from = next.At
	}
	return from.Add(-spec.CountsBefore.Duration())
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
