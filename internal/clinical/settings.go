package clinical

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// SpO2Scale is the NEWS2 oxygen saturation scale, 1 or 2.
type SpO2Scale int

// The scales. Only a clinician puts a patient on the second.
const (
	Scale1 SpO2Scale = 1
	Scale2 SpO2Scale = 2
)

// TreatmentLimit is an agreed ceiling of care, which whoever is paged must know.
type TreatmentLimit string

// The treatment limits. ComfortCare alone changes what pages.
const (
	NoCPR          TreatmentLimit = "no_cpr"
	NoIntubation   TreatmentLimit = "no_intubation"
	NoCriticalCare TreatmentLimit = "no_critical_care"
	ComfortCare    TreatmentLimit = "comfort_care"
)

var limitLabels = map[TreatmentLimit]string{
	NoCPR: "no CPR", NoIntubation: "no intubation", NoCriticalCare: "no critical care", ComfortCare: "comfort care",
}

// Label is the limit as it reads within a sentence. One that this version does not know is never left out.
func (l TreatmentLimit) Label() string { return cmp.Or(limitLabels[l], string(l)) }

// Infection is a clinician's answer to "is there an infection?".
type Infection string

// The answers; InfectionUnknown means that nobody has been asked yet.
const (
	InfectionUnknown      Infection = ""
	InfectionSuspected    Infection = "suspected"
	InfectionNotSuspected Infection = "not_suspected"
)

// OwnLimits replace the hospital's thresholds for one patient, until they expire.
type OwnLimits struct {
	Limits
	Until time.Time `json:"until,omitzero"`
}

// Settings are what clinicians have ordered for one encounter.
type Settings struct {
	SpO2Scale           SpO2Scale             `json:"spo2_scale"`
	Thresholds          map[Measure]OwnLimits `json:"thresholds,omitempty"`
	RulesOff            RulesOff              `json:"rules_off,omitempty"`
	ObserveEvery        Frequency             `json:"observe_every,omitzero"`
	Infection           Infection             `json:"infection,omitempty"`
	InfectionAnsweredAt time.Time             `json:"infection_answered_at,omitzero"`
	TreatmentLimits     []TreatmentLimit      `json:"treatment_limits,omitempty"`
	Pregnant            bool                  `json:"pregnant,omitempty"`
	GaveBirthAt         time.Time             `json:"gave_birth_at,omitzero"`
	OffWard             bool                  `json:"off_ward,omitempty"`
	OffWardUntil        time.Time             `json:"off_ward_until,omitzero"`
}

// OnComfortCare reports whether deterioration is expected and must not page.
func (s Settings) OnComfortCare() bool { return slices.Contains(s.TreatmentLimits, ComfortCare) }

// AfterNextExpiry leaves out the next orders that have ended by now, and says when they did. That is zero if none has.
// Thresholds go first, so that a rule which comes on again judges by none that has ended.
func (s Settings) AfterNextExpiry(now time.Time) (left Settings, expiry time.Time) {
	s.Thresholds, expiry = withoutFirstToEnd(s.Thresholds, now, func(own OwnLimits) time.Time { return own.Until })
	if expiry.IsZero() {
		s.RulesOff, expiry = withoutFirstToEnd(s.RulesOff, now, func(off RuleOff) time.Time { return off.Until })
	}
	return s, expiry
}

func withoutFirstToEnd[K comparable, V any](orders map[K]V, now time.Time, until func(V) time.Time) (left map[K]V, first time.Time) {
	for _, order := range orders {
		if end := until(order); !end.After(now) && (first.IsZero() || end.Before(first)) {
			first = end
		}
	}
	left = maps.Clone(orders)
	maps.DeleteFunc(left, func(_ K, order V) bool { return until(order).Equal(first) })
	return left, first
}

// DatedSettings are in force from a time until the next ones.
type DatedSettings struct {
	From time.Time
	Settings
}

// Patient is what the rules know of a person besides their readings.
type Patient struct {
	BirthDate  *time.Time
	AdmittedAt time.Time
	// Settings are in time order. The first also cover readings from before the admission.
	Settings []DatedSettings
	// Moves are in time order, and the first also covers what came before it. There need be none if all wards have the same rules.
	Moves []Move
}

// WardAt is where the patient was at a time.
func (p Patient) WardAt(at time.Time) WardKey {
	for i, move := range slices.Backward(p.Moves) {
		if i == 0 || !move.At.After(at) {
			return move.To
		}
	}
	return ""
}

// SettingsAt returns the settings in force at a time.
func (p Patient) SettingsAt(at time.Time) Settings {
	for i, dated := range slices.Backward(p.Settings) {
		if i == 0 || !dated.From.After(at) {
			return dated.Settings
		}
	}
	return Settings{SpO2Scale: Scale1}
}

// YoungerThan is false when the birth date is unknown.
func (p Patient) YoungerThan(years int, at time.Time) bool {
	return p.BirthDate != nil && at.Before(p.BirthDate.AddDate(years, 0, 0))
}
