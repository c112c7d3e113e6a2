package clinical

import (
	"fmt"
	"strings"

	"github.com/shopspring/decimal"
)

// Change is a rise or a fall in a measure, written as a number and perhaps a unit.
type Change struct {
	By   decimal.Decimal
	unit string
}

// UnmarshalText reads a change as a policy gives it.
func (c *Change) UnmarshalText(text []byte) (err error) {
	c.By, c.unit, err = cutAmount(strings.Fields(string(text)))
	if err != nil {
		return fmt.Errorf("%.40q is not an amount: write a number, with or without its unit", text)
	}
	return nil
}

// InCanonical takes a change with no unit to be in the hospital's. To do it again changes nothing.
func (c Change) InCanonical(definition *Definition) (Change, error) {
	unit, err := definition.unitOr(c.unit, definition.Shown)
	if err != nil {
		return c, err
	}
	if scale, converts := definition.conversions[unit]; converts {
		c.By = c.By.Mul(scale.factor).DivRound(scale.divisor, convertedPlaces)
	}
	c.unit = string(definition.Unit)
	return c, nil
}
