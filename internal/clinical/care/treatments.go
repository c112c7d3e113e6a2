package care

import (
	"math"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical/treatment"
)

// TreatmentsSince is the earliest that a treatment can count. One element's window may hang on another's.
func (b *Bundle) TreatmentsSince() time.Time {
	var reach Span
	for _, spec := range b.Definition.Elements {
		other := max(b.Definition.Element(spec.Before).CountsBefore, b.Definition.Element(spec.CountsFrom).CountsBefore)
		reach = max(reach, spec.CountsBefore+other)
	}
	return b.TimeZero.Add(-max(reach, *b.Definition.LookBack).Duration())
}

// TakeTreatments works out afresh which elements the feeds complete. It can lengthen the Span, and Review must follow.
func (b *Bundle) TakeTreatments(chart Chart) {
	b.Elements = slices.Clone(b.Elements)
	for i := range b.Elements {
		b.Elements[i].Feed = FeedRecord{}
		b.Elements[i].GivenML = 0
	}
	if len(chart.Treatments) == 0 {
		return
	}
	for _, spec := range b.Definition.Elements {
		// The element that this one must precede moves its window.
		b.takeTreatment(chart, b.Definition.Element(spec.Before))
		b.takeTreatment(chart, spec)
	}
}

func (b *Bundle) takeTreatment(chart Chart, spec ElementDefinition) {
	element := b.Elements.Named(spec.Name)
	if spec.DoneBy.Treatment == "" || spec.repeats() || element.Record.Status != "" {
		return
	}
	// An earlier treatment may have called for this one.
	called := b.needs(chart)[spec.Name]
	if !called.arisen() {
		return
	}
	given := b.counting(chart, spec, called)
	if spec.MLPerKg > 0 {
		element.Feed, element.GivenML = addUp(chart, spec, given)
	} else if len(given) > 0 {
		element.Feed = feedRecord(given[0])
	}
	element.Name = spec.Name
	b.put(element)
}

// nominalKilograms tells a bolus from a drip when a volume is given for each kilogram, whether or not there is a weight.
const nominalKilograms = 70

// counting gives the treatments that count toward an element, in time order.
func (b *Bundle) counting(chart Chart, spec ElementDefinition, called need) treatment.History {
	kind := spec.DoneBy.Treatment
	overruled := b.Elements.Named(spec.Name).FeedOverruledAt
	heeded := chart.Treatments.Where(func(given treatment.Given) bool {
		isBySuitableRoute := kind == treatment.BloodCulture || given.Route == treatment.Intravenous
		return isBySuitableRoute && given.ReceivedAt.After(overruled)
	})
	heeded = heeded.Of(kind, b.earliest(spec, called))
	switch kind {
	case "":
		return nil
	case treatment.Crystalloid:
		return heeded.Boluses(nominalKilograms)
	case treatment.Vasopressor:
		return heeded.Where(func(given treatment.Given) bool { return b.meetsShock(given, called) })
	default:
		return heeded
	}
}

// meetsShock is false of a vasopressor that was over, or may have been, before one was called for.
func (b *Bundle) meetsShock(given treatment.Given, called need) bool {
	since, _ := b.Span()
	switch {
	case !given.EndedAt.IsZero():
		return !given.EndedAt.Before(called.at)
	case given.IsInfusion:
		return !given.At.Before(since)
	default:
		return !given.At.Before(b.TimeZero) || !given.At.Before(called.at)
	}
}

// addUp completes a fluid with the bolus that makes up the dose. It also gives the millilitres so far.
func addUp(chart Chart, spec ElementDefinition, boluses treatment.History) (FeedRecord, int64) {
	if len(boluses) == 0 {
		return FeedRecord{}, 0
	}
	started := boluses[0].At
	dose := float64(chart.volume(spec.MLPerKg, started))
	kilograms := dose / float64(spec.MLPerKg)
	var total, perKilogram float64
	var finished time.Time
	for _, bolus := range boluses {
		total += bolus.Volume.Millilitres(kilograms)
		if bolus.Volume.PerKg {
			perKilogram += bolus.Volume.Amount
		}
		finished = latest(finished, StaffRecord{Status: Done, At: bolus.At, FinishedAt: bolus.EndedAt}.end(spec))
		if dose > 0 && math.Round(total) >= dose || perKilogram >= float64(spec.MLPerKg) {
			record := feedRecord(bolus)
			record.StartedAt = started
			record.FinishedAt = finished
			return record, int64(math.Round(total))
		}
	}
	return FeedRecord{}, int64(math.Round(total))
}

func feedRecord(given treatment.Given) FeedRecord {
	return FeedRecord{At: given.At, Name: given.Name, Sender: given.Sender, MessageID: given.MessageID}
}

// word is what staff recorded of an element or, failing that, what a feed did.
func (e Element) word() StaffRecord {
	if e.Record.Status != "" || e.Feed.At.IsZero() {
		return e.Record
	}
	return StaffRecord{Status: Done, At: e.Feed.At, FinishedAt: e.Feed.FinishedAt}
}
