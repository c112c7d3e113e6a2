package clinical

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/problem"
)

// Bound is one edge of a range. It is written as a number, which is itself
// abnormal, or as "below N" or "above N", where N is not; "off" is no edge. A unit may follow the number.
type Bound struct {
	Edge decimal.Decimal
	// Beyond is "below" or "above" when Edge itself is normal.
	Beyond string
	Off    bool
	// unit is as it was written, until InCanonical has converted the edge.
	unit string
}

// UnmarshalText reads a bound as a policy file or a request gives it.
func (b *Bound) UnmarshalText(text []byte) (err error) {
	*b = Bound{}
	words := strings.Fields(string(text))
	if len(words) == 1 && strings.EqualFold(words[0], "off") {
		b.Off = true
		return nil
	}
	if len(words) > 1 && (strings.EqualFold(words[0], "below") || strings.EqualFold(words[0], "above")) {
		b.Beyond = strings.ToLower(words[0])
		words = words[1:]
	}
	b.Edge, b.unit, err = cutAmount(words)
	if err != nil {
		return fmt.Errorf(`%.40q is not a threshold: write a number, "below N", "above N" or "off"`, text)
	}
	return nil
}

// cutAmount reads a number, and the unit that follows it, if any does.
func cutAmount(words []string) (number decimal.Decimal, unit string, err error) {
	if len(words) == 0 {
		words = []string{""}
	}
	number, err = ParseNumber(words[0])
	return number, strings.Join(words[1:], " "), err
}

// UnmarshalJSON also takes a bare number.
func (b *Bound) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		data = []byte(text)
	}
	return b.UnmarshalText(data)
}

// MarshalText writes what UnmarshalText reads.
func (b Bound) MarshalText() ([]byte, error) { return []byte(b.String()), nil }

func (b Bound) String() string {
	if b.Off {
		return "off"
	}
	return strings.TrimSpace(b.Beyond + " " + b.Edge.String() + " " + b.unit)
}

// Side is the direction in which a value leaves its range.
type Side int

// The sides, as the sign of a comparison with the edge.
const (
	Low  Side = -1
	High Side = 1
)

func (s Side) String() string {
	if s == Low {
		return "low"
	}
	return "high"
}

// Active reports whether there is an edge to cross.
func (b *Bound) Active() bool { return b != nil && !b.Off }

// Crossed reports whether value lies on the abnormal side of the bound.
func (b *Bound) Crossed(side Side, value decimal.Decimal) bool {
	if !b.Active() {
		return false
	}
	order := Compare(value, b.Edge)
	return order == int(side) || order == 0 && b.Beyond == ""
}

// Limits are one measure's thresholds, in its canonical unit.
type Limits struct {
	ExtremeLow   *Bound `json:"extreme_low,omitempty"`
	CriticalLow  *Bound `json:"critical_low,omitempty"`
	WarningLow   *Bound `json:"warning_low,omitempty"`
	WarningHigh  *Bound `json:"warning_high,omitempty"`
	CriticalHigh *Bound `json:"critical_high,omitempty"`
	ExtremeHigh  *Bound `json:"extreme_high,omitempty"`
}

// Outward lists one side's bounds from warning to extreme.
func (l Limits) Outward(side Side) [3]*Bound {
	if side == Low {
		return [3]*Bound{l.WarningLow, l.CriticalLow, l.ExtremeLow}
	}
	return [3]*Bound{l.WarningHigh, l.CriticalHigh, l.ExtremeHigh}
}

// SameOn reports whether two sets of limits agree on one side.
func (l Limits) SameOn(side Side, other Limits) bool {
	others := other.Outward(side)
	for i, bound := range l.Outward(side) {
		if bound == others[i] {
			continue
		}
		if bound.Active() != others[i].Active() || bound.Active() && bound.String() != others[i].String() {
			return false
		}
	}
	return true
}

var boundNames = [...]string{"extreme_low", "critical_low", "warning_low", "warning_high", "critical_high", "extreme_high"}

func (l *Limits) ascending() [6]**Bound {
	return [6]**Bound{&l.ExtremeLow, &l.CriticalLow, &l.WarningLow, &l.WarningHigh, &l.CriticalHigh, &l.ExtremeHigh}
}

// With returns l with each bound that own sets in place of its own.
func (l Limits) With(own Limits) Limits {
	slots := l.ascending()
	for i, bound := range own.ascending() {
		if *bound != nil {
			*slots[i] = *bound
		}
	}
	return l
}

// InCanonical converts the bounds that were written with a unit. The others are taken to be in usual.
func (l Limits) InCanonical(definition *Definition, usual Unit) (Limits, error) {
	if definition.Kind != Quantity {
		return l, problem.Invalid("", "%.40q is not a measure with a numeric range", definition.Measure)
	}
	for i, slot := range l.ascending() {
		if !(*slot).Active() {
			continue
		}
		bound := **slot
		unit, err := definition.unitOr(bound.unit, usual)
		if err != nil {
			return l, problem.Within(boundNames[i], err)
		}
		bound.Edge = definition.ToCanonical(bound.Edge, unit)
		isGuessed := bound.unit == "" && unit != definition.Unit
		if isGuessed && definition.typical != nil && bound.Crossed(sideOf(boundNames[i]), *definition.typical) {
			return l, problem.Invalid(boundNames[i], "%s %s would alert on a healthy %s; if it is in another unit, write that after it",
				*slot, unit, definition.Show(*definition.typical))
		}
		bound.unit = ""
		*slot = &bound
	}
	return l, nil
}

func sideOf(boundName string) Side {
	if strings.HasSuffix(boundName, "low") {
		return Low
	}
	return High
}

// Validate refuses canonical bounds that are out of order, face the wrong way or can never be reached.
func (l Limits) Validate(definition *Definition) error {
	shown := func(value decimal.Decimal) string { return definition.ShowBound(Bound{Edge: value}) }
	var previous *Bound
	var previousName string
	for i, slot := range l.ascending() {
		bound, name := *slot, boundNames[i]
		switch {
		case !bound.Active():
			continue
		case bound.Beyond == "above" && sideOf(name) == Low, bound.Beyond == "below" && sideOf(name) == High:
			return problem.Invalid(name, "%q faces the wrong way", bound.Beyond)
		case bound.Edge.LessThan(definition.Min) || bound.Edge.GreaterThan(definition.Max):
			return problem.Invalid(name, "%s is outside the plausible range, %s to %s %s", shown(bound.Edge), shown(definition.Min), shown(definition.Max), definition.Shown)
		case previous != nil && bound.Edge.LessThan(previous.Edge):
			return problem.Invalid(name, "%s is below %s, which is %s", shown(bound.Edge), previousName, shown(previous.Edge))
		}
		previous = bound
		previousName = name
	}
	return nil
}
