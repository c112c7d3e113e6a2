package scoring

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
)

// forever is later than any reading.
var forever = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// Wake says that an encounter has reached a sequence number.
type Wake struct {
	Seq int64
	// Cause carries the trace of the event, for the events that follow from it.
	Cause context.Context //nolint:containedctx // One batch serves many requests.
}

// Update is what a scorer makes of some changes to one encounter.
type Update struct {
	Wake
	*Edition
	EncounterID uuid.UUID
	// The changes after PreviousSeq, up to and including Seq, are being applied.
	PreviousSeq int64
	// Added are the scorer's readings among those changes.
	Added []*clinical.Reading
	// Assessments run from the earliest clinical time that the changes touch. Of a long
	// run they are the latest, and the earlier ones that can bear on an alert or a due time.
	Assessments []rules.Assessment

	generation int
	// stored has the readings of the changes, among those of other stays. revisedAnything says that a change did more than add some.
	stored          map[change][]*clinical.Reading
	revisedAnything bool
	// noReceivers says that nothing outside Vigil is known to want the scores, which spares an ordinary reading a statement.
	noReceivers bool
	// isCancelled stays have no scores or findings. It is known whenever the chart was revised, as a cancellation does.
	isCancelled bool
	// wasParked says that only the change after PreviousSeq is being applied: those up to Seq went ahead of it.
	wasParked bool
	// before is the cached stay as of PreviousSeq, if there is one. cached is the one that is being brought to Seq.
	before, cached *cachedStay
	// from is that earliest time; zero if the changes touch nothing that the scorer reads. No result after reach can differ.
	from, reach time.Time
	// touches has a clinical time for each change that has one.
	touches []touch
	// revisedFrom is set when a change did more than add readings.
	revisedFrom *time.Time
	// exposedFrom is as far back as the revisions can have made an older reading the latest.
	exposedFrom time.Time
	// endedMeasures had a reading amended or withdrawn. revisesPatient says that the settings or the age changed.
	endedMeasures  []clinical.Measure
	revisesPatient bool
	// endingSeqs are the changes that ended a reading. One that also added a reading is an amendment.
	endingSeqs []int64
	// arrivedAt is when the changes brought the patient to a ward with other rules; zero if they did not.
	arrivedAt time.Time
	// recheckAt is when a monitor's value that has not been triaged starts to count.
	recheckAt *time.Time
	// toReview are the alerts that may have lost their grounds.
	toReview []reviewedAlert

	// readTo is how far stored history has been assessed again; zero if none was. It is forever once there is no more.
	readTo time.Time
	// stoppedShort says that the history after readTo was left as it is, being out of the changes' reach.
	stoppedShort bool
	// unsaved is what the last stretch of assessment has for the table of scores.
	unsaved stretch
}

type touch struct {
	seq int64
	at  time.Time
}

// stretch is assessments whose scores replace any that are stored in a span of time, both ends included. The span may be empty.
type stretch struct {
	assessments  []rules.Assessment
	since, until time.Time
}

func (s stretch) scores() iter.Seq[*clinical.Score] {
	return func(yield func(*clinical.Score) bool) {
		for i := range s.assessments {
			for score := range s.assessments[i].Scores() {
				if !yield(score) {
					return
				}
			}
		}
	}
}

// Touched reports whether the changes added a reading at a clinical time, or revised the chart from exactly then.
func (u *Update) Touched(at time.Time) bool {
	return u.revisedFrom != nil && u.revisedFrom.Equal(at) || slices.ContainsFunc(u.Added, func(r *clinical.Reading) bool { return r.At.Equal(at) })
}

// Revised reports whether a change did more than add readings: it ended one, or altered the settings.
func (u *Update) Revised() bool { return u.revisedFrom != nil }

// RevisedAnything is Revised, for the measures that the scorer does not read too.
func (u *Update) RevisedAnything() bool { return u.revisedAnything }

// ReviewedAlerts reports whether one of the scorer's alerts may have been corrected or retracted.
func (u *Update) ReviewedAlerts() bool { return len(u.toReview) > 0 }

// FoundAbnormal reports whether any finding is more than normal.
func (u *Update) FoundAbnormal() bool { return slices.ContainsFunc(u.Assessments, hasAbnormalFinding) }

// Stored gives every reading that the changes stored, whichever scorer reads it and whatever has become of it since.
func (u *Update) Stored() iter.Seq[*clinical.Reading] {
	return func(yield func(*clinical.Reading) bool) {
		for seq := u.PreviousSeq + 1; seq <= u.Seq; seq++ {
			for _, reading := range u.stored[change{u.EncounterID, seq}] {
				if !yield(reading) {
					return
				}
			}
		}
	}
}

// RevisedAt reports whether such a change reaches a clinical time.
func (u *Update) RevisedAt(at time.Time) bool {
	isOutOfReach := u.stoppedShort && at.After(u.readTo)
	return u.Revised() && !u.revisedFrom.After(at) && !isOutOfReach
}

// affect widens the span of clinical time that must be assessed again.
func (u *Update) affect(from, reach time.Time) {
	if u.from.IsZero() || from.Before(u.from) {
		u.from = from
	}
	if reach.After(u.reach) {
		u.reach = reach
	}
}

// assessedFrom reaches back to a recheck that the changes have overtaken, so that its findings are not lost.
func (u *Update) assessedFrom() time.Time {
	if u.recheckAt != nil && u.recheckAt.Before(u.from) {
		return *u.recheckAt
	}
	return u.from
}

func (u *Update) isAdded(reading *clinical.Reading) bool {
	if u.wasParked {
		return reading.Seq == u.PreviousSeq+1
	}
	return reading.Seq > u.PreviousSeq
}

// isAssessed is false while there is history still to read.
func (u *Update) isAssessed() bool {
	return u.readTo.IsZero() || u.readTo.Equal(forever) || u.stoppedShort
}

// lastNearbySeq is the last change before one that is about another day than the first, so that
// a correction of last month's chart and this minute's set are not assessed as one span.
func (u *Update) lastNearbySeq() int64 {
	slices.SortFunc(u.touches, func(a, b touch) int { return int(a.seq - b.seq) })
	for _, next := range u.touches {
		first := u.touches[0]
		if next.seq > first.seq && next.at.Sub(first.at).Abs() > stillPressing {
			return next.seq - 1
		}
	}
	return u.Seq
}
