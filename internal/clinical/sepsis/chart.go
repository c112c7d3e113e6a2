package sepsis

import (
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/treatment"
)

// The measures that a bundle reads, besides lactate and weight.
var (
	Pressures = []clinical.Measure{clinical.SystolicBP, clinical.MAP}
	Pressors  = []clinical.Measure{clinical.Norepinephrine, clinical.Epinephrine, clinical.Dopamine, clinical.Phenylephrine, clinical.Vasopressin}
)

var (
	raisedLactate, highLactate = decimal.NewFromInt(2), decimal.NewFromInt(4)
	lowSystolic, lowMAP        = decimal.NewFromInt(90), decimal.NewFromInt(65)
	millilitresPerKilogram     = decimal.NewFromInt(30)
)

// Chart is what is known of the patient, apart from the staff's records.
type Chart struct {
	// Readings are in force, and in time order.
	Readings   []*clinical.Reading
	Treatments treatment.History
	// Sustain is how long an arterial line must show a low pressure for it to count.
	Sustain time.Duration
	IsChild bool
	// Ended says why the stay is over; it is empty while the patient is in.
	Ended string
}

func (c Chart) of(since time.Time, measures ...clinical.Measure) []*clinical.Reading {
	return slices.DeleteFunc(slices.Clone(c.Readings), func(r *clinical.Reading) bool {
		return !slices.Contains(measures, r.Measure) || r.At.Before(since) || !r.Value.IsNumber() || !r.Scorable()
	})
}

// fromLastBy drops what a later reading had already overtaken at a time.
func fromLastBy(readings []*clinical.Reading, at time.Time) []*clinical.Reading {
	for len(readings) > 1 && !readings[1].At.After(at) {
		readings = readings[1:]
	}
	return readings
}

func isRaised(lactate *clinical.Reading) bool { return lactate.Amount().GreaterThan(raisedLactate) }

func isHigh(lactate *clinical.Reading) bool { return lactate.Amount().GreaterThanOrEqual(highLactate) }

// lactates start with the first in the protocol's window. One that was raised still needs its repeat, and its fluids.
func (b *Bundle) lactates(chart Chart) []*clinical.Reading {
	since, _ := b.Span()
	return chart.of(since, clinical.Lactate)
}

// lactateNeed heeds the first result however late it is, and the others while the patient is watched.
func (b *Bundle) lactateNeed(lactates []*clinical.Reading, calls func(*clinical.Reading) bool) need {
	_, until := b.Span()
	for i, lactate := range lactates {
		if calls(lactate) && (i == 0 || !lactate.At.After(until)) {
			return need{at: lactate.At, because: "lactate " + lactate.Display()}
		}
	}
	return need{}
}

// completion is the reading that completes an element without anyone's word, if there is one.
func (b *Bundle) completion(chart Chart, name ElementName, called need) *clinical.Reading {
	var candidates []*clinical.Reading
	switch name {
	case Lactate:
		candidates = b.lactates(chart)
	case RepeatLactate:
		candidates = chart.of(called.at.Add(time.Microsecond), clinical.Lactate)
	case Vasopressors:
		since, _ := b.Span()
		for _, drug := range Pressors {
			doses := fromLastBy(chart.of(since, drug), called.at)
			if i := slices.IndexFunc(doses, func(r *clinical.Reading) bool { return r.Amount().IsPositive() }); i >= 0 {
				candidates = append(candidates, doses[i])
			}
		}
	}
	if len(candidates) == 0 {
		return nil
	}
	return slices.MinFunc(candidates, func(a, b *clinical.Reading) int { return a.At.Compare(b.At) })
}

// volume is 30 mL/kg of the latest weight, or 0 without one. Once fluids have started, a later weight includes them.
func (c Chart) volume(started time.Time) int64 {
	weights := c.of(time.Time{}, clinical.Weight)
	if !c.IsChild {
		weights = slices.DeleteFunc(weights, func(weight *clinical.Reading) bool { return !weight.IsAdultWeight() })
	}
	if len(weights) == 0 {
		return 0
	}
	weight := weights[len(weights)-1]
	if !started.IsZero() {
		weight = fromLastBy(weights, started)[0]
	}
	return weight.Amount().Mul(millilitresPerKilogram).Round(0).IntPart()
}

func isLow(pressure *clinical.Reading) bool {
	if pressure.Measure == clinical.MAP {
		return pressure.Amount().LessThan(lowMAP)
	}
	return pressure.Amount().LessThan(lowSystolic)
}

// pressure is the blood pressure at one time, whichever measures gave it.
type pressure struct {
	at  time.Time
	low bool
}

type pressureSeries []pressure

// pressures counts a cuff's low value at once, and an arterial line's when it has lasted.
func (b *Bundle) pressures(chart Chart) pressureSeries {
	since, until := b.Span()
	var series pressureSeries
	lines := map[clinical.Measure]arterialLine{}
	for _, reading := range chart.of(since, Pressures...) {
		line := lines[reading.Measure].with(reading)
		lines[reading.Measure] = line
		if reading.At.After(until) || line.isUnsustained(reading, chart.Sustain) {
			continue
		}
		if last := len(series) - 1; last >= 0 && series[last].at.Equal(reading.At) {
			series[last].low = series[last].low || isLow(reading)
		} else {
			series = append(series, pressure{at: reading.At, low: isLow(reading)})
		}
	}
	return series
}

// arterialLine follows one measure's run of values that come too often to be a cuff's.
type arterialLine struct{ since, latest, lowSince time.Time }

func (l arterialLine) with(reading *clinical.Reading) arterialLine {
	if reading.At.Sub(l.latest) > clinical.LongestStreamGap {
		l.since = reading.At
	}
	l.latest = reading.At
	if !isLow(reading) {
		l.lowSince = time.Time{}
	} else if l.lowSince.IsZero() {
		l.lowSince = reading.At
	}
	return l
}

func (l arterialLine) isUnsustained(reading *clinical.Reading, sustain time.Duration) bool {
	isStream := !reading.Verified() && reading.At.Sub(l.since) >= sustain
	return isStream && isLow(reading) && reading.At.Sub(l.lowSince) < sustain
}

func (s pressureSeries) fromLastBy(at time.Time) pressureSeries {
	return s[max(len(s)-len(s.after(at))-1, 0):]
}

func (s pressureSeries) after(at time.Time) pressureSeries {
	for len(s) > 0 && !s[0].at.After(at) {
		s = s[1:]
	}
	return s
}

func (s pressureSeries) firstLow(because string) need {
	if i := slices.IndexFunc(s, func(p pressure) bool { return p.low }); i >= 0 {
		return need{at: s[i].at, because: because}
	}
	return need{}
}

func (s pressureSeries) secondLowWithin(span time.Duration) need {
	var previous time.Time
	for _, p := range s {
		if !p.low {
			continue
		}
		if !previous.IsZero() && p.at.Sub(previous) <= span {
			return need{at: p.at, because: "hypotension"}
		}
		previous = p.at
	}
	return need{}
}

func (s pressureSeries) secondLowRunning() need {
	for i := 1; i < len(s); i++ {
		if s[i-1].low && s[i].low {
			return need{at: s[i].at, because: "hypotension that persists after fluids"}
		}
	}
	return need{}
}
