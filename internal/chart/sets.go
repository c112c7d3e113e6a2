package chart

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"
	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// positionAt is where, in a reading's id, its place in its set begins.
const positionAt = 14

// NewSetID leaves room for the positions of a set's readings.
func NewSetID() uuid.UUID { return ReadingID(uuid.Must(uuid.NewV7()), 0) }

// ReadingID is the id of a set's reading at a position, from 0.
func ReadingID(set uuid.UUID, position int) uuid.UUID {
	binary.BigEndian.PutUint16(set[positionAt:], uint16(position)) //nolint:gosec // A set is far smaller.
	return set
}

// PackSet fills in the lists of a set's row. The readings have the ids that ReadingID gives them.
// The view observations undoes this in SQL, as SetReadings does in Go.
func PackSet(readings []*clinical.Reading) models.ReadingSet {
	list := func(item func(*clinical.Reading) string) []string {
		items := make([]string, len(readings))
		for i, reading := range readings {
			items[i] = item(reading)
		}
		return items
	}
	measures := list(func(r *clinical.Reading) string { return string(r.Measure) })
	values := list(func(r *clinical.Reading) string { return r.Value.String() })
	sources := list(func(r *clinical.Reading) string { return string(r.Source) })
	live := make([]bool, len(readings))
	for i, reading := range readings {
		live[i] = reading.Live
	}
	first := readings[0]
	set := models.ReadingSet{
		ID: &first.ID, Seq: first.Seq, EffectiveAt: first.At, Layout: layoutOf(readings),
		Measures: strings.Join(measures, " "), Canonical: strings.Join(values, " "), Sources: oneForAll(sources), Live: oneForAll(live),
		ReportedValues: list(func(r *clinical.Reading) string { return r.ReportedValue }),
		ReportedUnits:  unlessBlank(list(func(r *clinical.Reading) string { return r.ReportedUnit })),
		Comparators:    unlessBlank(list(func(r *clinical.Reading) string { return string(r.Comparator) })),
		Flags:          unlessBlank(list(func(r *clinical.Reading) string { return string(r.Flag) })),
	}
	if slices.Equal(set.ReportedValues, values) {
		set.ReportedValues = nil
	}
	return set
}

// layoutOf does not depend on the order of the readings, so that a stay has few layouts.
func layoutOf(readings []*clinical.Reading) int64 {
	series := make([]string, len(readings))
	for i, reading := range readings {
		series[i] = string(reading.Measure) + " " + string(reading.Source)
	}
	slices.Sort(series)
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(strings.Join(slices.Compact(series), " ")))
	return int64(hash.Sum64()) //nolint:gosec // Any 64 bits will do.
}

func oneForAll[Item comparable](items []Item) []Item {
	if slices.ContainsFunc(items, func(item Item) bool { return item != items[0] }) {
		return items
	}
	return items[:1]
}

func unlessBlank(items []string) []string {
	if slices.ContainsFunc(items, func(item string) bool { return item != "" }) {
		return items
	}
	return nil
}

func itemOr[Item any](items []Item, position int, otherwise Item) Item {
	if position < len(items) {
		return items[position]
	}
	return otherwise
}

// SetReadings lists a set's readings as the rules see them, those that have ended included.
func SetReadings(set *models.ReadingSet) ([]*clinical.Reading, error) {
	values := strings.Split(set.Canonical, " ")
	readings := make([]*clinical.Reading, len(values))
	for i, measure := range strings.Split(set.Measures, " ") {
		reading := &clinical.Reading{
			Measure: clinical.Measure(measure), At: set.EffectiveAt, Seq: set.Seq, Backfill: set.Backfill, RecordedAt: set.RecordedAt,
			Comparator:    clinical.Comparator(itemOr(set.Comparators, i, "")),
			ReportedValue: itemOr(set.ReportedValues, i, values[i]),
			ReportedUnit:  itemOr(set.ReportedUnits, i, ""),
			Source:        clinical.Source(itemOr(set.Sources, i, set.Sources[0])),
			Flag:          clinical.Flag(itemOr(set.Flags, i, "")),
			Live:          itemOr(set.Live, i, set.Live[0]),
		}
		if set.ID != nil {
			reading.ID = ReadingID(*set.ID, i)
		} else {
			reading.ID = set.Ids[i]
		}
		var err error
		reading.Value, err = parseValue(values[i])
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", reading.ID, err)
		}
		readings[i] = reading
	}
	return readings, nil
}

// parseValue reads what Value.String wrote. A code starts with a letter.
func parseValue(text string) (clinical.Value, error) {
	if text >= "A" {
		return clinical.Value{Code: clinical.Code(text)}, nil
	}
	number, err := clinical.ParseNumber(text)
	if err != nil {
		// Written out in full, a number can be longer than any that a sender may write.
		number, err = decimal.NewFromString(text)
	}
	if err != nil {
		return clinical.Value{}, errDamagedValue // the library's error would quote the value
	}
	return clinical.Value{Number: number}, nil
}

// EndedBy reports whether the reading at a position was amended or withdrawn by a change to the stay, or before it.
func EndedBy(set *models.ReadingSet, position int, seq int64) (bool, error) {
	encoded := itemOr(set.Endings, position, nil)
	if encoded == nil {
		return false, nil
	}
	var ending struct {
		Seq int64 `json:"seq"`
	}
	if err := json.Unmarshal(encoded, &ending); err != nil {
		return false, fmt.Errorf("read how a reading of set %d ended: %w", set.Seq, err)
	}
	return ending.Seq <= seq, nil
}
