package sepsis

import (
	"math"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical/treatment"
)

// TreatmentsSince is the earliest that a treatment can count: cultures before an antibiotic before time zero.
func (b *Bundle) TreatmentsSince() time.Time { return b.TimeZero.Add(-2 * treatmentCounts) }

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
	// Each may move the window of the next, or call for it.
	for _, name := range []ElementName{Antibiotics, BloodCultures, Fluids, Vasopressors} {
		element := b.Elements.Named(name)
		called := b.needs(chart)[name]
		if element.Record.Status != "" || !called.arisen() {
			continue
		}
		given := b.counting(chart, name, called)
		if name == Fluids {
			element.Feed, element.GivenML = addUp(chart, given)
		} else if len(given) > 0 {
			element.Feed = feedRecord(given[0])
		}
		element.Name = name
		b.put(element)
	}
}

// counting gives the treatments that count toward an element, in time order.
func (b *Bundle) counting(chart Chart, name ElementName, called need) treatment.History {
	overruled := b.Elements.Named(name).FeedOverruledAt
	heeded := chart.Treatments.Where(func(given treatment.Given) bool { return given.ReceivedAt.After(overruled) })
	intravenous := heeded.Where(func(given treatment.Given) bool { return given.Route == treatment.Intravenous })
	earliest := b.earliest(name, called)
	switch name {
	case BloodCultures:
		return heeded.Of(treatment.BloodCulture, earliest)
	case Antibiotics:
		return intravenous.Of(treatment.Antibiotic, earliest)
	case Fluids:
		return intravenous.Of(treatment.Crystalloid, earliest)
	default:
		return intravenous.Of(treatment.Vasopressor, earliest).Where(func(given treatment.Given) bool { return b.meetsShock(given, called) })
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

// addUp completes fluids with the bolus that makes up the dose. It also gives the millilitres so far.
func addUp(chart Chart, fluids treatment.History) (FeedRecord, int64) {
	// Without a weight there is no dose, but a volume for each kilogram can still be told from a drip.
	const nominalKilograms = 70
	boluses := fluids.Boluses(nominalKilograms)
	if len(boluses) == 0 {
		return FeedRecord{}, 0
	}
	started := boluses[0].At
	dose := float64(chart.volume(started))
	kilograms := dose / millilitresPerKilogram.InexactFloat64()
	var total, perKilogram float64
	var finished time.Time
	for _, bolus := range boluses {
		total += bolus.Volume.Millilitres(kilograms)
		if bolus.Volume.PerKg {
			perKilogram += bolus.Volume.Amount
		}
		finished = latest(finished, StaffRecord{Status: Done, At: bolus.At, FinishedAt: bolus.EndedAt}.end())
		if dose > 0 && math.Round(total) >= dose || perKilogram >= millilitresPerKilogram.InexactFloat64() {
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
