package care

import (
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// responseTime is how long after a treatment ends the readings that judge it still count.
const responseTime = time.Hour

// Span is the clinical time within which readings can call for an element.
func (b *Bundle) Span() (since, until time.Time) {
	until = b.TimeZero.Add(b.Definition.Watch.Duration())
	for _, spec := range b.Definition.Elements {
		for _, condition := range spec.When {
			if word := b.Elements.Named(condition.follows()).word(); !word.At.IsZero() {
				until = latest(until, word.end(b.Definition.Element(condition.follows())).Add(responseTime))
			}
		}
	}
	return b.TimeZero.Add(-b.Definition.LookBack.Duration()), until
}

// Reads is the part of the chart that a review needs.
type Reads struct {
	Since, Until time.Time
	Measures     []clinical.Measure
	// Unbounded are those of the Measures for which a monitor's values still matter after Until.
	Unbounded []clinical.Measure
}

// Reads says what to load for a Chart. A weight counts however old it is.
func (b *Bundle) Reads() Reads {
	var reads Reads
	reads.Since, reads.Until = b.Span()
	for _, spec := range b.Definition.Elements {
		reads.Measures = slices.Concat(reads.Measures, spec.DoneBy.Reading, spec.RestartWhen.measures())
		for _, condition := range spec.When {
			reads.Measures = append(reads.Measures, condition.Reading.measures()...)
		}
		if spec.MLPerKg > 0 {
			reads.Measures = append(reads.Measures, clinical.Weight)
			reads.Unbounded = append(reads.Unbounded, clinical.Weight)
		}
		for _, measure := range spec.DoneBy.Reading {
			if (&clinical.Reading{Measure: measure}).IsDose() {
				reads.Unbounded = append(reads.Unbounded, measure)
			} else if earliest := b.earliest(spec, need{}); earliest.Before(reads.Since) {
				reads.Since = earliest
			}
		}
	}
	return reads
}

// Awaits reports whether a new reading could change the bundle. It spares a review for each of a monitor's values.
func (b *Bundle) Awaits(reading *clinical.Reading) bool {
	for i := range b.Definition.Elements {
		spec := &b.Definition.Elements[i]
		if b.mayComplete(spec, reading) || b.mayCallFor(spec, reading) {
			return hasValue(reading)
		}
	}
	return false
}

func (b *Bundle) mayComplete(spec *ElementDefinition, reading *clinical.Reading) bool {
	switch {
	case spec.MLPerKg > 0 && reading.Measure == clinical.Weight:
		return b.Elements.Named(spec.Name).Name != ""
	case spec.RestartWhen.has(reading.Measure):
		return reading.Verified()
	case !slices.Contains(spec.DoneBy.Reading, reading.Measure):
		return false
	case reading.IsDose():
		element := b.Elements.Named(spec.Name)
		return element.Name != "" && (element.DoneAt.IsZero() || reading.At.Before(element.DoneAt))
	default:
		return reading.Verified()
	}
}

func (b *Bundle) mayCallFor(spec *ElementDefinition, reading *clinical.Reading) bool {
	for _, condition := range spec.When {
		if !condition.Reading.has(reading.Measure) {
			continue
		}
		since, until := b.Span()
		isWatched := !reading.At.Before(since) && !reading.At.After(until)
		followed := b.Elements.Named(condition.follows())
		isInForce := condition.follows() == "" || followed.word().Status != "" || !followed.DoneAt.IsZero()
		isNews := isInForce && b.Elements.Named(spec.Name).DueAt.IsZero() && condition.Reading.arePassedBy(reading)
		if isResult(reading) || isWatched && (reading.Verified() || isNews) {
			return true
		}
	}
	return false
}
