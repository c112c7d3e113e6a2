package clinical

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"
)

// randomNumberText favours short numbers and near ties, and reaches well past what fits in billionths.
func randomNumberText(random *rand.Rand) string {
	digits := func() string {
		var text strings.Builder
		for range []int{0, 1, 1, 1, 2, 2, 3, 8, 9, 10, 19}[random.IntN(11)] {
			text.WriteByte("0001459999"[random.IntN(10)])
		}
		return text.String()
	}
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	return pick("", "", "", "", "-", "+") + digits() + pick("", "", ".", ".", ".", "..") + pick("", digits()) + pick("", "", "", "", "", "e1", "e-2", ".1")
}

func TestTheShortCutsAgreeWithDecimalArithmetic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var numbers []decimal.Decimal
	for range 20_000 {
		text := randomNumberText(random)
		want, wantErr := decimal.NewFromString(text)
		got, err := ParseNumber(text)
		require.Equal(t, wantErr != nil || len(text) > maxDigits, err != nil, text)
		if err != nil {
			continue
		}
		require.True(t, want.Equal(got), text)
		require.Equal(t, want.Exponent(), got.Exponent(), text)
		numbers = append(numbers, got)
	}
	for i := 2; i < len(numbers); i++ {
		a, b, c := numbers[i-2], numbers[i-1], numbers[i]
		require.Equal(t, a.Cmp(b), Compare(a, b), "%s, %s", a, b)
		require.Equal(t, b.Sub(a).Cmp(c), CompareRise(a, b, c), "%s, %s, %s", a, b, c)
		require.Zero(t, CompareRise(a, b, b.Sub(a)), "%s, %s", a, b)

		places := random.Int32N(3)
		steps, isExact := roundToSteps(a, places)
		require.Equal(t, a.Shift(places).Round(0).IntPart(), steps, "%s to %d places", a, places)
		require.Equal(t, a.Shift(places).IsInteger(), isExact, "%s to %d places", a, places)
	}
}
