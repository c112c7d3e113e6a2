package rules

import (
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// trail is what matters of a monitor's unbroken run of values. One that later ones repeat, or lie either side of, can decide
// nothing any more. So a trail grows with the spread of the values, and not with their number. It is never changed in place.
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
	until   time.Time
	charted float64
	// These say that a later value, which is charted alike, was as low or as high. Between those, no grade turns back.
	wasAsLow, wasAsHigh bool
}

// with keeps the values that stood within the span.
func (t trail) with(next *clinical.Reading, span time.Duration) trail {
	if t.latest == nil {
		return trail{first: next, latest: next}
	}
	earlier := extended(t.since(next.At.Add(-span)), formerValue{Reading: t.latest, until: next.At, charted: t.latest.Charted()})
	charted := next.Charted()
	for i := range earlier {
		value := &earlier[i]
		if value.charted == charted && value.Value.Code == next.Value.Code {
			order := compareAmounts(next, value.Reading)
			value.wasAsLow = value.wasAsLow || order <= 0
			value.wasAsHigh = value.wasAsHigh || order >= 0
		}
	}
	earlier = slices.DeleteFunc(earlier, func(value formerValue) bool { return value.wasAsLow && value.wasAsHigh })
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
