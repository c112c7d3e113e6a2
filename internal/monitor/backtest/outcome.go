package backtest

import "time"

// Outcome is what the pages should have come before.
type Outcome struct {
	// Name is that of its column or its file.
	Name string
	// Offset is added to the time that the files give, to make the onset.
	Offset time.Duration
	// Window is how long before the onset a page counts as a warning of it.
	Window time.Duration
}

// Aftermath is how long after a stay's last reading an onset is still taken to be that stay's.
const Aftermath = 2 * day

// onset is the zero time for a stay without one.
type onset struct {
	at     time.Time
	window time.Duration
}

// onsetOf is the first that belongs to the stay: a later one follows from it, and would count the patient twice.
func (o *Outcome) onsetOf(stay *Replayed) onset {
	if o == nil || stay.first.IsZero() {
		return onset{}
	}
	for _, given := range stay.Outcomes {
		at := given.Add(o.Offset)
		if !at.Before(stay.first) && at.Sub(stay.last) <= max(Aftermath, o.Window) {
			return onset{at: at, window: o.Window}
		}
	}
	return onset{}
}

func (o onset) happened() bool { return !o.at.IsZero() }

// timing is where a page falls against its stay's onset.
type timing string

const (
	noOutcome    timing = "no_outcome"
	beforeWindow timing = "before_window"
	inWindow     timing = "in_window"
	afterOnset   timing = "after_onset"
)

// timingOf has both ends of the window in it.
func (o onset) timingOf(page Page) timing {
	switch {
	case !o.happened():
		return noOutcome
	case page.At.After(o.at):
		return afterOnset
	case o.at.Sub(page.At) > o.window:
		return beforeWindow
	default:
		return inWindow
	}
}

// lead is from the first page in the window, if there is one.
func (o onset) lead(pages []Page) (lead time.Duration, wasWarned bool) {
	for _, page := range pages {
		if o.timingOf(page) == inWindow {
			return o.at.Sub(page.At), true
		}
	}
	return 0, false
}
