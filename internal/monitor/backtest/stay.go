// Package backtest runs whole stays through the rules without a server.
package backtest

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
)

// Stay is one patient's.
type Stay struct {
	// Name is the patient's. Visit, if there is one, tells their stays apart.
	Name, Visit string
	BirthDate   *time.Time
	// Settings hold throughout.
	Settings clinical.Settings
	// Moves are in time order, and the first also covers what came before it. With none, the ward is not known.
	Moves []Move
	// Outcomes are in order, and before any offset.
	Outcomes []time.Time
	// Readings are in time order, each once.
	Readings iter.Seq[*clinical.Reading]
}

// Move is a patient's arrival on a ward.
type Move struct {
	At   time.Time
	Ward string
}

// wardAt is blank if the ward is not known.
func (s Stay) wardAt(at time.Time) string {
	if len(s.Moves) == 0 {
		return ""
	}
	return s.Moves[s.moveAt(at)].Ward
}

func (s Stay) moveAt(at time.Time) int {
	later := sort.Search(len(s.Moves), func(i int) bool { return s.Moves[i].At.After(at) })
	return max(later-1, 0)
}

// stretchReadings is about how much of a stay is in memory at a time.
const stretchReadings = 2000

// stretches cuts the stay between sets. Each stretch overwrites the last.
func (s Stay) stretches() iter.Seq[[]*clinical.Reading] {
	return func(yield func([]*clinical.Reading) bool) {
		var stretch []*clinical.Reading
		for reading := range s.Readings {
			if len(stretch) >= stretchReadings && reading.At.After(stretch[len(stretch)-1].At) {
				if !yield(stretch) {
					return
				}
				stretch = stretch[:0]
			}
			stretch = append(stretch, reading)
		}
		if len(stretch) > 0 {
			yield(stretch)
		}
	}
}

// replay is one stay on its way through some scorers.
type replay struct {
	scorers []rules.Scorer
	folds   []*rules.Fold
	// patient was admitted at the first reading, as an import has it.
	patient *clinical.Patient
	// through is the time of the latest reading.
	through time.Time
}

func (s Stay) replay(scorers []rules.Scorer) *replay {
	r := &replay{scorers: scorers, patient: &clinical.Patient{BirthDate: s.BirthDate, Settings: []clinical.DatedSettings{{Settings: s.Settings}}}}
	for _, move := range s.Moves {
		r.patient.Moves = append(r.patient.Moves, clinical.Move{At: move.At, To: clinical.KeyOfWard(move.Ward)})
	}
	for _, scorer := range scorers {
		r.folds = append(r.folds, scorer.NewFold())
	}
	return r
}

// advance gives take each scorer's assessments of a stretch, in order. So that
// one long stay can use several cores, it may call take for different scorers at once.
func (r *replay) advance(stretch []*clinical.Reading, take func(scorer int, assessment rules.Assessment)) {
	after := r.through
	if after.IsZero() {
		after = stretch[0].At
		r.patient.AdmittedAt = after
	}
	r.through = stretch[len(stretch)-1].At
	// Each scorer puts its readings in this order, which is quick once they are.
	slices.SortStableFunc(stretch, func(a, b *clinical.Reading) int {
		if !a.At.Equal(b.At) {
			return a.At.Compare(b.At)
		}
		return cmp.Compare(a.Measure, b.Measure)
	})
	var scoring sync.WaitGroup
	for i, scorer := range r.scorers {
		observe := func() {
			for moment := range scorer.EachMoment(r.patient, stretch, after) {
				if moment.At.After(r.through) {
					break // a move that belongs to a later stretch
				}
				for _, assessment := range r.folds[i].Observe(moment) {
					take(i, assessment)
				}
			}
		}
		if len(stretch) < stretchReadings {
			observe()
		} else {
			scoring.Go(observe)
		}
	}
	scoring.Wait()
}
