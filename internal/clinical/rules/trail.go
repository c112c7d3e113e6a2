package rules

import (
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// trail is what matters of a monitor's unbroken run of values. Only the last time that it gave a value can decide
// anything, so a trail grows with the number of different values, however often they come. It is never changed in place.
type trail struct {
	// first opened the run. No other can be verified.
	first            *clinical.Reading
	previous, latest *clinical.Reading
	// earlier are those before the latest, oldest first.
	earlier []formerValue
}

// formerValue stood until the next value came.
type formerValue struct {
	*clinical.Reading
	until time.Time
}

// with keeps the values that stood within the span.
func (t trail) with(next *clinical.Reading, span time.Duration) trail {
	if t.latest == nil {
		return trail{first: next, latest: next}
	}
	earlier := extended(t.since(next.At.Add(-span)), formerValue{t.latest, next.At})
	earlier = slices.DeleteFunc(earlier, func(value formerValue) bool {
		return value.Comparator == next.Comparator && value.Value.Equal(next.Value)
	})
	return trail{first: t.first, previous: t.latest, latest: next, earlier: earlier}
}

// since gives the earlier values that stood at a time, or after it.
func (t trail) since(from time.Time) []formerValue {
	values := t.earlier
	for len(values) > 0 && !values[0].until.After(from) {
		values = values[1:]
	}
	return values
}
