package clinical

import (
	"slices"
	"time"
)

const (
	// AdultAge is when the adult scores, limits and bundles start to apply.
	AdultAge = 16
	// PostnatalPeriod is how long after a birth the maternity score still applies.
	PostnatalPeriod = 4 * week
	// LongestPregnancy is how long after it was first recorded a pregnancy can still be under way.
	LongestPregnancy = 42 * week
	week             = 7 * 24 * time.Hour
)

// Situation is what decides, at one time, which score and which of its rows apply to a patient.
type Situation struct {
	// Age is in completed years. A patient with no birth date is taken to be an adult.
	Age       int
	Pregnant  bool
	SpO2Scale SpO2Scale
	// Postnatal is true for four weeks from a birth, and SinceBirth says how long ago that was.
	Postnatal  bool
	SinceBirth time.Duration

	// The rest come from the readings, and a scorer fills them in.
	OnOxygen bool
	// Consciousness is an ACVPU letter, or empty when it is not known.
	Consciousness Code
	// Red are the parameters that have the score's highest points.
	Red []Measure
}

// Population is a kind of patient that has an early warning score of its own.
type Population string

// The populations.
const (
	Adults            Population = "adults"
	Children          Population = "children"
	MaternityPatients Population = "maternity"
)

// Populations lists them all.
var Populations = []Population{Adults, Children, MaternityPatients}

// Population counts a pregnant teenager as a maternity patient.
func (s Situation) Population() Population {
	switch {
	case s.Pregnant || s.Postnatal:
		return MaternityPatients
	case s.Age < AdultAge:
		return Children
	default:
		return Adults
	}
}

// SituationAt goes by the settings in force at a time.
func (p Patient) SituationAt(at time.Time) Situation {
	settings := p.SettingsAt(at)
	situation := Situation{Age: AdultAge, Pregnant: settings.Pregnant, SpO2Scale: max(settings.SpO2Scale, Scale1)}
	if p.BirthDate != nil {
		situation.Age = CompletedYears(*p.BirthDate, at)
	}
	if !settings.GaveBirthAt.IsZero() {
		situation.SinceBirth = at.Sub(settings.GaveBirthAt)
		situation.Postnatal = situation.SinceBirth >= 0 && situation.SinceBirth <= PostnatalPeriod
		// History can have readings from before the birth that its settings record.
		situation.Pregnant = situation.Pregnant || situation.SinceBirth < 0 && situation.SinceBirth > -LongestPregnancy
	}
	return situation
}

// CompletedYears is a person's age at a time.
func CompletedYears(born, at time.Time) int {
	years := at.UTC().Year() - born.Year()
	if at.Before(born.AddDate(years, 0, 0)) {
		years--
	}
	return max(years, 0)
}

// Condition limits a row or a level of a score to some situations. Nil holds in all.
type Condition func(Situation) bool

// Holds reports whether the condition is met.
func (c Condition) Holds(situation Situation) bool { return c == nil || c(situation) }

func youngerThan(years int) Condition {
	return func(s Situation) bool { return s.Age < years }
}

func isRed(s Situation) bool { return len(s.Red) > 0 }

func isBreathingRed(s Situation) bool {
	return slices.Contains(s.Red, RespiratoryRate) || slices.Contains(s.Red, SpO2)
}

func isOnOxygen(s Situation) bool { return s.OnOxygen }

func isNotAlert(s Situation) bool { return s.Consciousness != "" && s.Consciousness != Alert }

func respondsToVoice(s Situation) bool { return s.Consciousness == Voice }

func respondsToPainOrLess(s Situation) bool {
	return s.Consciousness == Pain || s.Consciousness == Unresponsive
}
