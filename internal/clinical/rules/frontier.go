package rules

import (
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/clinical"
)

// mark is a value at a time, with what it was made from.
type mark[T any] struct {
	at    time.Time
	value decimal.Decimal
	from  T
}

// frontier answers "the lowest, or highest, in the last so long" without
// keeping the window: a value that a later one equals or passes can never be the
// answer again. It is never changed in place, so copies of a tracker may share one.
type frontier[T any] []mark[T]

func (f frontier[T]) with(side clinical.Side, span time.Duration, next mark[T]) frontier[T] {
	f = f.within(span, next.at)
	for len(f) > 0 && f[len(f)-1].value.Cmp(next.value) != int(side) {
		f = f[:len(f)-1]
	}
	return append(slices.Clip(f), next)
}

// within drops what is more than span old; the first mark that is left is the furthest.
func (f frontier[T]) within(span time.Duration, at time.Time) frontier[T] {
	for len(f) > 0 && at.Sub(f[0].at) > span {
		f = f[1:]
	}
	return f
}

// readings is a frontier of one measure.
type readings struct{ frontier[*clinical.Reading] }

func (r readings) adding(side clinical.Side, span time.Duration, at time.Time, reading *clinical.Reading) readings {
	return readings{r.with(side, span, mark[*clinical.Reading]{at, reading.Amount(), reading})}
}

func (r readings) furthest(span time.Duration, at time.Time) *clinical.Reading {
	if left := r.within(span, at); len(left) > 0 {
		return left[0].from
	}
	return nil
}

func whole(n int) decimal.Decimal { return decimal.NewFromInt(int64(n)) }
