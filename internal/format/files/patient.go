package files

import (
	"iter"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/terminology"
)

// Subject says whose a reading is.
type Subject struct {
	MRN string
	// Authority issued the MRN, and Visit numbers the stay. A file need give neither.
	Authority, Visit string
}

// Patient is everything that the files say of one person during one visit.
type Patient struct {
	Subject
	// Misfiled, if not nil, has another record number or visit number under which Vigil may know them.
	Misfiled  *Subject
	BirthDate *time.Time
	// Pregnant is true if any row says so. GaveBirthAt is the latest that any gives, or zero.
	Pregnant    bool
	GaveBirthAt time.Time
	// Held are the rows of a live file that may need a page which no score will raise.
	Held []terminology.Row
	// Moves and Outcomes are in time order. There are none unless the Profile asks for them.
	Moves    []Move
	Outcomes []time.Time

	readings packed
	// standIns is nil unless there are some.
	standIns *packed
	// versions is nil unless a table's rows for the patient may replace each other.
	versions *rowVersions
	// sightings become the Moves once every row has been read.
	sightings []sighting
	// isAgeOnly says that the BirthDate is an estimate.
	isAgeOnly bool
}

// isEmpty is true of a patient whose readings were all taken back, or of whom only an age is known.
func (p *Patient) isEmpty() bool {
	return p.Count() == 0 && len(p.Held) == 0 && len(p.Outcomes) == 0 && !p.Pregnant && p.GaveBirthAt.IsZero()
}

// Count is the number of the patient's readings, repeats included.
func (p *Patient) Count() int { return p.readings.count }

// Readings are as intake would keep them: in time order, checked against each other, and each only once.
// They are unpacked one set at a time, so a stay of any length takes little memory.
func (p *Patient) Readings() iter.Seq[*clinical.Reading] {
	return func(yield func(*clinical.Reading) bool) {
		for set := range p.readings.sets() {
			clinical.FlagInvertedPressures(set)
			for _, reading := range distinct(set) {
				// A copy, so that a reading which a rule remembers does not keep its whole set alive.
				if !yield(new(reading)) {
					return
				}
			}
		}
	}
}

// Chart is all the Readings at once.
func (p *Patient) Chart() []*clinical.Reading { return slices.Collect(p.Readings()) }

// distinct drops the repeats from the readings of one time.
func distinct(set []clinical.Reading) []clinical.Reading {
	if !repeatsAMeasure(set) {
		return set
	}
	seen := map[clinical.Identity]bool{}
	return slices.DeleteFunc(set, func(r clinical.Reading) bool {
		if r.Measure.AddsUp() {
			return false // unpacking has dropped its repeats
		}
		identity := r.Identity()
		isRepeat := seen[identity]
		seen[identity] = true
		return isRepeat
	})
}

// repeatsAMeasure is quick for a set of any size, since there are few measures.
func repeatsAMeasure(set []clinical.Reading) bool {
	for i := range set {
		for j := range i {
			if set[i].Measure == set[j].Measure {
				return true
			}
		}
	}
	return false
}
