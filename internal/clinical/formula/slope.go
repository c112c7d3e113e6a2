package formula

import (
	"math/bits"

	"github.com/expr-lang/expr/ast"
)

// inputSet has a bit for each of a condition's inputs.
type inputSet uint

func (s inputSet) has(input int) bool { return s>>input&1 == 1 }

func (s inputSet) size() int { return bits.OnesCount(uint(s)) }

// slope says what a rise in each input can do to a term, where true is above false. An input of which that is not known is in both sets.
type slope struct {
	raises, lowers inputSet
	mayBeNegative  bool
}

func (s slope) twoWay() inputSet { return s.raises & s.lowers }

func (s slope) reversed() slope {
	s.raises, s.lowers = s.lowers, s.raises
	return s
}

func (s slope) unknown() slope { return s.with(s.reversed()) }

// with is the slope of a term that rises with each of two others, as a sum, a minimum or an "and" does.
func (s slope) with(other slope) slope {
	return slope{s.raises | other.raises, s.lowers | other.lowers, s.mayBeNegative || other.mayBeNegative}
}

func (s slope) negated() slope {
	s.mayBeNegative = true
	return s.reversed()
}

// scaledBy allows that a negative factor turns a slope round.
func (s slope) scaledBy(factor slope) slope {
	if factor.mayBeNegative {
		return s.unknown()
	}
	return s
}

func slopeOfOperator(operator string, left, right slope) slope {
	switch operator {
	case "+", "and", "&&", "or", "||":
		return left.with(right)
	case "-", ">", ">=":
		return left.with(right.negated())
	case "<", "<=":
		return right.with(left.negated())
	case "*":
		return left.scaledBy(right).with(right.scaledBy(left))
	case "/":
		reciprocal := right.reversed().scaledBy(right) // it jumps where the divisor passes 0
		return slopeOfOperator("*", left, reciprocal)
	default:
		return left.with(right).unknown()
	}
}

// slopeOfChoice knows the way that points are counted, as in (heart_rate > 90 ? 1 : 0).
func slopeOfChoice(choice *ast.ConditionalNode, condition, then, otherwise slope) slope {
	ifSo, isNumber := numberIn(choice.Exp1)
	ifNot, isOtherNumber := numberIn(choice.Exp2)
	condition.mayBeNegative = false
	switch {
	case !isNumber || !isOtherNumber:
		return condition.unknown().with(then).with(otherwise)
	case ifSo < ifNot:
		return condition.reversed()
	default:
		return condition
	}
}

// numberIn reads a number as it is written, which is never negative: a minus is a term of its own.
func numberIn(node ast.Node) (number float64, isNumber bool) {
	switch node := node.(type) {
	case *ast.IntegerNode:
		return float64(node.Value), true
	case *ast.FloatNode:
		return node.Value, true
	default:
		return 0, false
	}
}
