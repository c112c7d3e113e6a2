package rules

import (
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
	for len(f) > 0 && clinical.Compare(f[len(f)-1].value, next.value) != int(side) {
		f = f[:len(f)-1]
	}
	return extended(f, next)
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

func whole(n int) decimal.Decimal { return clinical.NewNumber(int64(n), 0) }

// extended is append to a copy, which has no room to spare: copies of a tracker go on sharing the original.
func extended[List ~[]T, T any](list List, more ...T) List {
	longer := make(List, len(list)+len(more))
	copy(longer, list)
	copy(longer[len(list):], more)
	return longer
}

// copyOf gives a tracker its own copy of a part that it is about to change, and that is nil until it is first needed.
func copyOf[T any](shared *T) *T {
	if shared == nil {
		return new(T)
	}
	return new(*shared)
}
