package clinical

import (
	"cmp"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/problem"
)

// Decimal arithmetic is exact, but allocates. The functions here give the same
// results, and work in whole billionths for the numbers that fit, as a chart's do.

// maxDigits bounds a number's length and exponent: arithmetic on 1e999999999 would not end.
const maxDigits = 40

// ParseNumber reads a decimal number exactly.
func ParseNumber(text string) (decimal.Decimal, error) {
	if number, isShort := parseShort(text); isShort {
		return number, nil
	}
	if len(text) <= maxDigits {
		number, err := decimal.NewFromString(text)
		if err == nil && number.Exponent() <= maxDigits && number.Exponent() >= -maxDigits {
			return number, nil
		}
	}
	return decimal.Decimal{}, problem.Invalid("value", "%.40q is not a number of at most %d digits", text, maxDigits)
}

// parseShort reads a few digits, with at most one point between them.
func parseShort(text string) (number decimal.Decimal, isShort bool) {
	const longest = 8
	if text == "" || len(text) > longest {
		return number, false
	}
	var coefficient int64
	var exponent int32
	hasPoint := false
	for i, char := range text {
		switch {
		case char == '.' && !hasPoint && i > 0 && i < len(text)-1:
			hasPoint = true
		case char >= '0' && char <= '9':
			coefficient = 10*coefficient + int64(char-'0')
			if hasPoint {
				exponent--
			}
		default:
			return number, false
		}
	}
	return NewNumber(coefficient, exponent), true
}

// commonCoefficients are shared by all the numbers that have their digits, since a decimal is never changed.
var commonCoefficients = func() (numbers [2000]decimal.Decimal) {
	for i := range numbers {
		numbers[i] = decimal.NewFromInt(int64(i))
	}
	return numbers
}()

// NewNumber is coefficient × 10^exponent. A vital sign's takes no memory of its own.
func NewNumber(coefficient int64, exponent int32) decimal.Decimal {
	if coefficient < 0 || coefficient >= int64(len(commonCoefficients)) {
		return decimal.New(coefficient, exponent)
	}
	return commonCoefficients[coefficient].Shift(exponent)
}

// Number turns a literal in the source into a decimal.
func Number(literal string) decimal.Decimal { return decimal.RequireFromString(literal) }

const billionthPlaces = 9

var powersOfTen = [billionthPlaces + 1]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

// billionths is exact for a number with at most nine digits on each side of its point.
func billionths(number decimal.Decimal) (count int64, fits bool) {
	places := -int(number.Exponent())
	if places < 0 || places > billionthPlaces || number.NumDigits()-places > billionthPlaces {
		return 0, false
	}
	return number.CoefficientInt64() * powersOfTen[billionthPlaces-places], true
}

// Compare is a.Cmp(b).
func Compare(a, b decimal.Decimal) int {
	if a.Exponent() == b.Exponent() {
		return a.Cmp(b)
	}
	return CompareRise(b, a, decimal.Decimal{})
}

// CompareRise is to.Sub(from).Cmp(rise).
func CompareRise(from, to, rise decimal.Decimal) int {
	start, startFits := billionths(from)
	end, endFits := billionths(to)
	gap, gapFits := billionths(rise)
	if startFits && endFits && gapFits {
		return cmp.Compare(end-start, gap)
	}
	return to.Sub(from).Cmp(rise)
}

// roundToSteps counts a number in units of its last decimal place, rounding half away from zero.
func roundToSteps(number decimal.Decimal, places int32) (steps int64, isExact bool) {
	if count, fits := billionths(number); fits && count >= 0 {
		step := powersOfTen[billionthPlaces-places]
		return (count + step/2) / step, count%step == 0
	}
	shifted := number.Shift(places)
	return shifted.Round(0).IntPart(), shifted.IsInteger()
}
