package formula_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical/formula"
)

// compile takes any name for a number, and n for one that can be negative.
func compile(text string) (*formula.Condition, error) {
	return formula.Compile(text, func(name string) (formula.Input, bool) { return formula.Input{MayBeNegative: name == "n"}, true })
}

func TestOnlyAnInputThatWorksBothWaysAddsToTheCost(t *testing.T) {
	for text, want := range map[string]int{
		"a / b >= 1.3":                          5,
		"a * b - c / d > e and not (f < g)":     14,
		"(a > 9 ? 1 : 0) + (b > 2 ? 0 : 1) > 1": 15,
		"max(a, b) > 2 * min(c, d)":             9,
		"a < 3 or a > 5":                        7 * 2,
		"n * a > 1":                             5 * 2,
		"abs(a - b) > c":                        6 * 4,
	} {
		condition, err := compile(text)
		require.NoError(t, err)
		assert.Equal(t, want, condition.Cost(), text)
	}
}

func TestAShortTextWithAVastTreeIsRefused(t *testing.T) {
	for opening, ending := range map[string]string{"(": "?:1)", "(0<": "<2)"} {
		_, err := compile(strings.Repeat(opening, 80) + "a" + strings.Repeat(ending, 80))
		assert.ErrorContains(t, err, "at most 100 names")
	}
}

// writer makes up conditions.
type writer struct{ *rand.Rand }

func (w writer) oneOf(words string) string {
	all := strings.Fields(words)
	return all[w.IntN(len(all))]
}

func (w writer) number(depth int) string {
	if depth == 0 {
		return w.oneOf("a b c d e n 0.5 2.0 3.0")
	}
	switch w.IntN(8) {
	case 0:
		return fmt.Sprintf("%s(%s)", w.oneOf("abs - +"), w.number(depth-1))
	case 1:
		return fmt.Sprintf("%s(%s, %s)", w.oneOf("min max"), w.number(depth-1), w.number(0))
	case 2:
		return fmt.Sprintf("(%s ? %s : %s)", w.comparison(0), w.oneOf("0.0 1.0 2.0 a"), w.oneOf("0.0 1.0 n"))
	default:
		return fmt.Sprintf("(%s %s %s)", w.number(depth-1), w.oneOf("+ - * * / / **"), w.number(w.IntN(depth)))
	}
}

func (w writer) comparison(depth int) string {
	return fmt.Sprintf("%s %s %s", w.number(depth), w.oneOf("< <= > >= < > == !="), w.number(w.IntN(depth+1)))
}

func (w writer) condition() string {
	if w.IntN(2) == 0 {
		return w.comparison(2)
	}
	return fmt.Sprintf("%s %s %s(%s)", w.comparison(1), w.oneOf("and or"), w.oneOf("not !!"), w.comparison(1))
}

func (w writer) pair(name string) formula.Pair {
	low := float64(w.IntN(8)) / 2
	if name == "n" {
		low -= 3
	}
	return formula.Pair{low, low + float64(w.IntN(5))}
}

// answersOf tries every choice. It is nil if any has no answer.
func answersOf(condition *formula.Condition, pairs []formula.Pair) map[bool]bool {
	answers := map[bool]bool{}
	for choice := range 1 << len(pairs) {
		values := formula.Values{}
		for i, name := range condition.Inputs {
			values[name] = pairs[i][choice>>i&1]
		}
		holds, err := condition.Find(true, nil, values)
		if err != nil {
			return nil
		}
		answers[holds] = true
	}
	return answers
}

func TestFindAgreesWithTryingEveryChoice(t *testing.T) {
	w := writer{rand.New(rand.NewPCG(1, 2))}
	var decided int
	for range 1500 {
		text := w.condition()
		condition, err := compile(text)
		require.NoError(t, err, text)
		for range 4 {
			var pairs []formula.Pair
			for _, name := range condition.Inputs {
				pairs = append(pairs, w.pair(name))
			}
			answers := answersOf(condition, pairs)
			if answers == nil {
				continue
			}
			if len(answers) == 2 {
				decided++
			}
			for _, wanted := range []bool{true, false} {
				isFound, err := condition.Find(wanted, pairs, formula.Values{})
				require.NoError(t, err)
				require.Equal(t, answers[wanted], isFound, "%s is %v, of %v in %v", text, wanted, condition.Inputs, pairs)
			}
		}
	}
	assert.Greater(t, decided, 1500, "cases in which the choice decides")
}
