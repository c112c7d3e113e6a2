package rules

import (
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// comaSpan is how far apart a total and its parts may be charted, and still have to agree.
const comaSpan = 2 * time.Minute

// comaEntries has an entry, or nil, for each of gcsMeasures.
type comaEntries [len(gcsParts) + 1]*clinical.Reading

func comaEntriesOf(m *Moment) (entries comaEntries) {
	for i, measure := range gcsParts {
		entries[i] = m.coded(measure, clinical.NotTestable, clinical.Refused, clinical.NotMeasurable)
		if entries[i] == nil {
			entries[i] = m.furthest(clinical.Low, measure)
		}
	}
	entries[len(gcsParts)] = m.furthest(clinical.Low, clinical.GCSTotal)
	return entries
}

func (e comaEntries) parts() [len(gcsParts)]*clinical.Reading {
	return [len(gcsParts)]*clinical.Reading(e[:len(gcsParts)])
}

func (e comaEntries) reported() *clinical.Reading { return e[len(gcsParts)] }

// latestComaEntries adds a moment's entries to those before it. It changes nothing in place.
func latestComaEntries(earlier *comaEntries, m *Moment) *comaEntries {
	if !slices.ContainsFunc(m.Readings, isOfGCS) {
		return earlier
	}
	latest := copyOf(earlier)
	for i, entry := range comaEntriesOf(m) {
		if entry != nil {
			latest[i] = entry
		}
	}
	return latest
}

// joined fills the gaps with what was charted just before. An entry that is made again starts a new assessment.
func (e comaEntries) joined(earlier *comaEntries, at time.Time) comaEntries {
	if earlier == nil {
		return e
	}
	var repeatedAt time.Time
	for i, entry := range earlier {
		if e[i] != nil && entry != nil && entry.At.After(repeatedAt) {
			repeatedAt = entry.At
		}
	}
	for i, entry := range earlier {
		if e[i] == nil && fresh(entry, at, comaSpan) != nil && entry.At.After(repeatedAt) {
			e[i] = entry
		}
	}
	return e
}

// disagree reports whether there is a total that the parts cannot add up to.
// Charts count an untestable part as 1 or as nothing, and never as more.
func (e comaEntries) disagree() bool {
	if e.reported() == nil {
		return false
	}
	var least, most int
	for i, part := range e.parts() {
		switch {
		case part != nil && part.Value.IsNumber():
			least += wholeValue(part)
			most += wholeValue(part)
		case part != nil && part.Value.Code == clinical.NotTestable:
			most++
		default:
			most += bestResponse(gcsParts[i])
		}
	}
	total := wholeValue(e.reported())
	return total < least || total > most
}

func wholeValue(r *clinical.Reading) int { return int(r.Value.Number.IntPart()) }

func bestResponse(part clinical.Measure) int { return int(part.Definition().Max.IntPart()) }
