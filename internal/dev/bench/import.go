package bench

import (
	"bytes"
	"context"
	"iter"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"
)

// shortStay is a day of four-hourly rounds.
const shortStay = 6

// prepareImport writes a file with as many readings as a quarter of the floor would bring in the time, in whole rounds of the beds.
func (r *Run) prepareImport(way Part) (sending, error) {
	beds := len(r.Ward.beds)
	rounds := int(math.Ceil(r.Floor / 4 * r.Sending.Seconds() / setSize / float64(beds)))
	count := rounds * beds
	var sets iter.Seq[chartedSet]
	switch way {
	case ImportLongStay:
		sets = pastStays(count, count, time.Minute)
	case ImportShortStays:
		sets = pastStays(count, shortStay, 4*time.Hour)
	default:
		sets = r.roundsOfTheBeds(rounds)
	}
	table := bytes.NewBufferString(csvHeader())
	for next := range sets {
		table.WriteString(next.csvRow())
	}
	path := filepath.Join(r.Dir, "readings.csv")
	if err := os.WriteFile(path, table.Bytes(), 0o600); err != nil {
		return nil, err
	}
	return func(ctx context.Context) (int, error) { return count, r.Import(ctx, path) }, nil
}

// roundsOfTheBeds start now and are a millisecond apart, so that like the other ways' sets they follow all that is stored.
func (r *Run) roundsOfTheBeds(rounds int) iter.Seq[chartedSet] {
	return func(yield func(chartedSet) bool) {
		start := time.Now()
		for n := range rounds * len(r.Ward.beds) {
			round := n / len(r.Ward.beds)
			if !yield(r.nextSet(start.Add(time.Duration(round+1) * time.Millisecond))) {
				return
			}
		}
	}
}

// pastStays are of new patients, one after another, and each has just ended.
func pastStays(sets, setsPerStay int, interval time.Duration) iter.Seq[chartedSet] {
	return func(yield func(chartedSet) bool) {
		start := time.Now().UTC().Add(-time.Duration(setsPerStay) * interval)
		var of *patient
		for n := range sets {
			place := n % setsPerStay
			if place == 0 {
				of = &patient{mrn: "BENCH-" + uuid.NewString()}
			}
			if !yield(chartedSet{values: steadySet(), of: of, at: start.Add(time.Duration(place) * interval)}) {
				return
			}
		}
	}
}
