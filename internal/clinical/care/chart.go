package care

import (
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/treatment"
)

// Chart is what is known of the patient, apart from the staff's records.
type Chart struct {
	// Readings are in force, and in time order.
	Readings   []*clinical.Reading
	Treatments treatment.History
	// Opening is the reading that opened the bundle, or that has taken that one's place. It is nil if there is none.
	Opening *clinical.Reading
	// Sustain is how long a monitor's stream, such as an arterial line's, must stay past a limit for that to count.
	Sustain time.Duration
	IsChild bool
	// Ended says why the stay is over; it is empty while the patient is in.
	Ended string
}

func hasValue(reading *clinical.Reading) bool { return !reading.Value.IsAbsent() && reading.Scorable() }

func isResult(reading *clinical.Reading) bool { return reading.Measure.Definition().Lab }

func (c Chart) of(since time.Time, measures ...clinical.Measure) []*clinical.Reading {
	var found []*clinical.Reading
	for _, reading := range c.Readings {
		if slices.Contains(measures, reading.Measure) && !reading.At.Before(since) && hasValue(reading) {
			found = append(found, reading)
		}
	}
	return found
}

// fromLastBy drops what a later reading had already overtaken at a time.
func fromLastBy(readings []*clinical.Reading, at time.Time) []*clinical.Reading {
	for len(readings) > 1 && !readings[1].At.After(at) {
		readings = readings[1:]
	}
	return readings
}

// completions are the readings that show an element to be done, in time order.
func (b *Bundle) completions(chart Chart, spec ElementDefinition, called need) []*clinical.Reading {
	// The reading that opened the bundle, or called for the element, does not also complete it.
	earliest := called.at.Add(time.Microsecond)
	mayPrecede := spec.CountsBefore > 0 || spec.CountsFrom != ""
	if mayPrecede {
		earliest = b.earliest(spec, called)
	}
	since, _ := b.Span()
	var found []*clinical.Reading
	for _, measure := range spec.DoneBy.Reading {
		// A drug that was already running counts.
		for _, dose := range fromLastBy(chart.of(since, measure), called.at) {
			if dose.IsDose() && dose.Amount().IsPositive() {
				found = append(found, dose)
			}
		}
		for _, reading := range chart.of(earliest, measure) {
			if !reading.IsDose() && reading.Verified() && (mayPrecede || chart.followsOpening(reading)) {
				found = append(found, reading)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b *clinical.Reading) int { return a.At.Compare(b.At) })
	return found
}

// followsOpening matters once a later reading has taken the place of the one at time zero.
func (c Chart) followsOpening(reading *clinical.Reading) bool {
	return c.Opening == nil || reading.Measure != c.Opening.Measure || reading.At.After(c.Opening.At)
}

// volume is a dose by the latest weight, or 0 without one. Once a fluid has started, a later weight includes it.
func (c Chart) volume(mlPerKg int64, started time.Time) int64 {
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
	return weight.Amount().Mul(decimal.NewFromInt(mlPerKg)).Round(0).IntPart()
}

// moment is how the patient stood against some limits at one time, whichever measures showed it.
type moment struct {
	at time.Time
	// passed is nil if no reading was past its limit.
	passed   *clinical.Reading
	isResult bool
}

type moments []moment

// moments counts a cuff's value at once, and a stream's when it has lasted. It heeds a first result however late that is.
func (b *Bundle) moments(chart Chart, limits Limits) moments {
	since, until := b.Span()
	var series moments
	streams := map[clinical.Measure]stream{}
	for _, reading := range chart.of(since, limits.measures()...) {
		isPast := limits.arePassedBy(reading)
		_, isRepeat := streams[reading.Measure]
		run := streams[reading.Measure].with(reading, isPast)
		streams[reading.Measure] = run
		isTooLate := reading.At.After(until) && (isRepeat || !isResult(reading))
		if isTooLate || isPast && run.isUnsustained(reading, chart.Sustain) {
			continue
		}
		if len(series) == 0 || !series[len(series)-1].at.Equal(reading.At) {
			series = append(series, moment{at: reading.At, isResult: isResult(reading)})
		}
		if last := &series[len(series)-1]; isPast && last.passed == nil {
			last.passed = reading
		}
	}
	return series
}

// stream follows one measure's run of values that come too often to be spot checks.
type stream struct{ since, latest, pastSince time.Time }

func (s stream) with(reading *clinical.Reading, isPast bool) stream {
	if reading.At.Sub(s.latest) > clinical.LongestStreamGap {
		s.since = reading.At
	}
	s.latest = reading.At
	if !isPast {
		s.pastSince = time.Time{}
	} else if s.pastSince.IsZero() {
		s.pastSince = reading.At
	}
	return s
}

func (s stream) isUnsustained(reading *clinical.Reading, sustain time.Duration) bool {
	isStream := !reading.Verified() && reading.At.Sub(s.since) >= sustain
	return isStream && reading.At.Sub(s.pastSince) < sustain
}

// standingAt drops the vital signs that later ones had overtaken by a time. A result stays: one that was raised still needs its answer.
func (all moments) standingAt(at time.Time) moments {
	var standing moments
	isOvertaken := false
	for _, m := range slices.Backward(all) {
		if m.isResult || !isOvertaken {
			standing = append(standing, m)
		}
		isOvertaken = isOvertaken || !m.isResult && !m.at.After(at)
	}
	slices.Reverse(standing)
	return standing
}

func (all moments) after(at time.Time) moments {
	for len(all) > 0 && !all[0].at.After(at) {
		all = all[1:]
	}
	return all
}

// meeting gives the first reading by which a condition is met, or nil.
func (all moments) meeting(condition Condition) *clinical.Reading {
	var previous time.Time
	for i, m := range all {
		switch {
		case m.passed == nil:
			continue
		case condition.TwiceRunning:
			if i > 0 && all[i-1].passed != nil {
				return m.passed
			}
		case condition.TwiceWithin > 0:
			if !previous.IsZero() && m.at.Sub(previous) <= condition.TwiceWithin.Duration() {
				return m.passed
			}
		default:
			return m.passed
		}
		previous = m.at
	}
	return nil
}
