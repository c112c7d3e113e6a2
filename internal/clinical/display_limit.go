package clinical

import (
	"slices"

	"github.com/shopspring/decimal"
)

// sparePlaces is how many a figure can gain so that it agrees with the alert that it is in.
const sparePlaces = 3

// DisplayPast writes a number and the threshold that it has crossed, with the places that it takes to see that it has.
func (r *Reading) DisplayPast(bound Bound, side Side) (value, limit string) {
	definition := r.Measure.Definition()
	shown := definition.shownBound(bound)
	isPast := func(amount decimal.Decimal) bool { return shown.Crossed(side, amount) }
	number, agrees := r.numberWhere(isPast)
	for spare := sparePlaces; !agrees && spare > 0; spare-- {
		shown.Edge = onePlaceFiner(shown.Edge, definition.ToShown(bound.Edge))
		number, agrees = r.numberWhere(isPast)
	}
	limit = shown.String()
	if r.OtherwiseReported() != "" {
		limit = withSymbol(limit, definition.Shown)
	}
	return r.displayAs(number), limit
}

// DisplayAmong is Display with the places that keep the value on its own side of each of some numbers, which are in the hospital's unit.
func (r *Reading) DisplayAmong(edges []decimal.Decimal) string {
	if len(edges) == 0 || !r.Value.IsNumber() {
		return r.Display()
	}
	exact := r.Comparator.nudge(r.Measure.Definition().ToShown(r.Value.Number))
	number, _ := r.numberWhere(func(amount decimal.Decimal) bool {
		return !slices.ContainsFunc(edges, func(edge decimal.Decimal) bool { return Compare(amount, edge) != Compare(exact, edge) })
	})
	return r.displayAs(number)
}

// numberWhere adds places to the usual number until its amount passes a test, or none are spare.
func (r *Reading) numberWhere(test func(amount decimal.Decimal) bool) (number decimal.Decimal, passes bool) {
	number = r.shownNumber()
	for range sparePlaces {
		if test(r.Comparator.nudge(number)) {
			return number, true
		}
		number = onePlaceFiner(number, r.Measure.Definition().ToShown(r.Value.Number))
	}
	return number, test(r.Comparator.nudge(number))
}

func onePlaceFiner(rounded, exact decimal.Decimal) decimal.Decimal {
	return exact.Round(1 - rounded.Exponent())
}

func (r *Reading) displayAs(number decimal.Decimal) string {
	return r.withReported(withSymbol(string(r.Comparator)+number.String(), r.Measure.Definition().Shown))
}
