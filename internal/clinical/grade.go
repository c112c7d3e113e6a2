package clinical

import "github.com/shopspring/decimal"

// The grades of a value, outward from the normal range, which is grade 0.
const (
	WarningGrade = iota + 1
	CriticalGrade
	ExtremeGrade
)

// Grade is that of the outermost bound that a value has crossed on one side.
func (l Limits) Grade(side Side, value decimal.Decimal) int {
	grade := 0
	for i, bound := range l.Outward(side) {
		if bound.Crossed(side, value) {
			grade = i + 1
		}
	}
	return grade
}
