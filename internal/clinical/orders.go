package clinical

import "time"

// RulesOff are the rules that a physician has turned off for one patient.
type RulesOff map[Rule]RuleOff

// RuleOff says for how long a rule is off, and why.
type RuleOff struct {
	Until  time.Time `json:"until,omitzero"`
	Reason string    `json:"reason,omitempty" maxLength:"300" doc:"Defaults to the order's."`
}

// Has reports whether a rule is off at a time.
func (r RulesOff) Has(rule Rule, at time.Time) bool { return at.Before(r[rule].Until) }

// Lifted lists the rules that later settings no longer have off.
func (r RulesOff) Lifted(later RulesOff) (lifted []Rule) {
	for rule := range r {
		if _, isKept := later[rule]; !isKept {
			lifted = append(lifted, rule)
		}
	}
	return lifted
}

// Frequency is how often a physician wants one patient observed. The zero value leaves it to the score.
type Frequency struct {
	Minutes int       `json:"minutes"`
	Until   time.Time `json:"until,omitzero"`
	// InPlaceOf keeps an order for fewer observations from outlasting the state that it was given for.
	InPlaceOf int `json:"in_place_of_minutes,omitempty" readOnly:"true" doc:"What the score asked for when this was ordered, if that was less. Once it asks for less still, the score decides."`
}

// Every is the ordered interval.
func (f Frequency) Every() time.Duration { return time.Duration(f.Minutes) * time.Minute }

// Equal reports whether two orders say the same.
func (f Frequency) Equal(other Frequency) bool {
	return f.Minutes == other.Minutes && f.InPlaceOf == other.InPlaceOf && f.Until.Equal(other.Until)
}

// DueAfter is when observations are next due after a set whose score asks for an interval.
func (f Frequency) DueAfter(set time.Time, asked time.Duration) time.Time {
	byScore, byOrder := set.Add(asked), set.Add(f.Every())
	isNoWorse := f.InPlaceOf > 0 && asked >= time.Duration(f.InPlaceOf)*time.Minute
	switch {
	case f.Minutes == 0, byOrder.After(byScore) && !isNoWorse:
		return byScore
	case !byOrder.After(f.Until):
		return byOrder
	case f.Until.After(byScore):
		return f.Until
	default:
		return byScore
	}
}
