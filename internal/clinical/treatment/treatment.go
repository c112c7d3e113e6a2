// Package treatment is what other systems say was given to a patient or taken from
// them, in no format. It is pure, and knows nothing of the bundles that read it.
package treatment

import (
	"math"
	"slices"
	"time"

	"github.com/google/uuid"
)

// Kind is a class of treatments, which a set of codes defines.
type Kind string

// The kinds. A treatment whose code is in no set has none.
const (
	Antibiotic   Kind = "antibiotic"
	Crystalloid  Kind = "crystalloid"
	Vasopressor  Kind = "vasopressor"
	BloodCulture Kind = "blood_culture"
)

// Kinds lists them all.
var Kinds = []Kind{Antibiotic, Crystalloid, Vasopressor, BloodCulture}

// Route is how a drug was given. It is empty if that is not known.
type Route string

// The routes. An intraosseous dose is Intravenous. A flush or a lock is not, since it is meant to stay in the line.
const (
	Intravenous Route = "intravenous"
	OtherRoute  Route = "other"
)

// Treatment is one dose, bag or sample. It is stored as JSON.
type Treatment struct {
	Kind Kind `json:"kind,omitempty"`
	// Name is the sender's.
	Name  string    `json:"name,omitempty"`
	Route Route     `json:"route,omitempty"`
	At    time.Time `json:"at,omitzero"`
	// EndedAt is after At, or else zero.
	EndedAt time.Time `json:"ended_at,omitzero"`
	// Volume and HourlyRate are zero if they are not known.
	Volume     Volume `json:"volume,omitzero"`
	HourlyRate Volume `json:"hourly_rate,omitzero"`
	// IsInfusion says that it has a rate, in any unit, or is still running.
	IsInfusion bool `json:"is_infusion,omitempty"`
	// IsMaintenance says that the sender calls it that.
	IsMaintenance bool `json:"is_maintenance,omitempty"`
}

// Volume is in millilitres, or in millilitres for each kilogram of the patient.
type Volume struct {
	Amount float64 `json:"amount"`
	PerKg  bool    `json:"per_kg,omitempty"`
}

// Times scales a volume.
func (v Volume) Times(factor float64) Volume {
	v.Amount *= factor
	return v
}

// Millilitres is for a patient of some weight.
func (v Volume) Millilitres(kilograms float64) float64 {
	if v.PerKg {
		return v.Amount * kilograms
	}
	return v.Amount
}

const (
	// smallestBolus, in mL, leaves out flushes.
	smallestBolus = 100
	// fastestDrip, in mL/h, is a litre over four hours.
	fastestDrip = 250
)

// IsBolus reports whether a fluid was given to resuscitate. One with no rate and no end is taken to have been.
func (t Treatment) IsBolus(kilograms float64) bool {
	volume := t.Volume.Millilitres(kilograms)
	rate := t.HourlyRate.Millilitres(kilograms)
	isSlow := rate > 0 && math.Round(rate) <= fastestDrip
	tookLong := !t.EndedAt.IsZero() && math.Round(volume/t.EndedAt.Sub(t.At).Hours()) <= fastestDrip
	return volume >= smallestBolus && !t.IsMaintenance && !isSlow && !tookLong
}

// Origin is the message that told of a treatment.
type Origin struct {
	Sender     string    `json:"sender"`
	MessageID  uuid.UUID `json:"message_id"`
	ReceivedAt time.Time `json:"received_at"`
}

// Given is a treatment that took place, as far as is known.
type Given struct {
	Treatment
	Origin
}

// History is what a patient was given, in time order.
type History []Given

// Of gives the treatments of a kind that began at a time or later.
func (h History) Of(kind Kind, since time.Time) History {
	return h.Where(func(given Given) bool { return given.Kind == kind && !given.At.Before(since) })
}

// Where gives the treatments that meet a condition.
func (h History) Where(meets func(Given) bool) History {
	return slices.DeleteFunc(slices.Clone(h), func(given Given) bool { return !meets(given) })
}

// Boluses counts once a bag that two systems have both reported.
func (h History) Boluses(kilograms float64) History {
	type bag struct {
		minute int64
		volume float64
	}
	senders := map[bag]string{}
	var boluses History
	for _, given := range h {
		if !given.IsBolus(kilograms) {
			continue
		}
		key := bag{given.At.Truncate(time.Minute).Unix(), math.Round(given.Volume.Millilitres(kilograms))}
		if sender, isKnown := senders[key]; !isKnown || sender == given.Sender {
			senders[key] = given.Sender
			boluses = append(boluses, given)
		}
	}
	return boluses
}
