package scoring

import (
	"fmt"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
)

// stillPressing is how long after it was taken a critical result pages whatever has followed it,
// and how far back a correction can bring a reading to the fore again.
const stillPressing = 24 * time.Hour

// candidate is a finding of an update, which may only repeat one that was triaged before.
type candidate struct {
	clinical.Finding
	// assessedAt is later than the finding's own time when a silence made a monitor's value count.
	assessedAt time.Time
	// newest is the last finding of the same rule, or nil if this is it.
	newest *clinical.Finding
}

// candidates are in the order in which they are triaged.
func (u *Update) candidates() []candidate {
	var all []candidate
	for _, assessment := range u.Assessments {
		for _, finding := range assessment.Findings {
			all = append(all, candidate{Finding: finding, assessedAt: assessment.At})
		}
	}
	newest := map[clinical.Rule]*clinical.Finding{}
	for i := range slices.Backward(all) {
		all[i].newest = newest[all[i].Rule]
		if all[i].newest == nil {
			newest[all[i].Rule] = new(all[i].Finding)
		}
	}
	slices.SortStableFunc(all, func(a, b candidate) int { return triage.InOrder(a.Finding, b.Finding) })
	return all
}

// news decides whether a finding is to be triaged, and as what. A recalculation repeats old findings, which are not.
func (u *Update) news(c candidate, raiser string, subject *alerts.Subject) (finding clinical.Finding, origin triage.Origin, isNews bool) {
	added := slices.DeleteFunc(slices.Clone(c.Readings), func(r *clinical.Reading) bool { return !u.isAdded(r) })
	finding = c.Finding
	finding.AlwaysNews = finding.AlwaysNews && len(added) > 0
	origin = triage.Origin{Raiser: raiser, Seq: latestSeq(c.Readings)}

	grounds := added
	switch {
	case u.recheckAt != nil && !c.assessedAt.Before(*u.recheckAt):
		grounds = c.Readings
	case u.mayHaveChanged(c) && subject.Care != triage.Discharged:
		grounds = c.Readings
		if len(added) == 0 {
			origin.Seq = u.Seq
		}
	}
	if len(grounds) == 0 {
		return finding, origin, false
	}

	isOvertaken := c.newest != nil
	switch {
	case isOfHistory(c, grounds, added), subject.DischargedAt != nil && !u.outlastsStay(c, grounds, *subject.DischargedAt):
		origin.Historical = true
	case slices.ContainsFunc(grounds, isLive) && (!u.wasParked || !isOvertaken):
	case finding.AlwaysNews && grounds[0].RecordedAt.Sub(grounds[0].At) <= stillPressing:
	case !isOvertaken && !slices.ContainsFunc(c.Readings, isBackfill), !isOvertaken && slices.ContainsFunc(c.Readings, isLive):
		// A late reading has changed how the patient stands now, as a baseline can.
	default:
		origin.Late = true
	}
	if isOvertaken && finding.Severity != clinical.Normal {
		finding.Summary += sayWhatFollowed(c, origin)
	}
	return finding, origin, true
}

// isOfHistory reports whether a backfill brought the finding about. A live reading that came before it, and is of an earlier time,
// does not make it news by being scored in the same batch.
func isOfHistory(c candidate, grounds, added []*clinical.Reading) bool {
	lastSeq := latestSeq(added)
	endsWithBackfill := slices.ContainsFunc(added, func(r *clinical.Reading) bool { return r.Seq == lastSeq && r.Backfill && r.At.Equal(c.At) })
	return !slices.ContainsFunc(grounds, func(r *clinical.Reading) bool {
		return !r.Backfill && (!endsWithBackfill || !r.At.Before(c.At))
	})
}

// outlastsStay reports whether a finding may be news after a discharge. An amendment is only if it is of the very result
// that the finding is about: tidying a closed chart is no reason to call anyone.
func (u *Update) outlastsStay(c candidate, grounds []*clinical.Reading, discharge time.Time) bool {
	isOfResults := !slices.ContainsFunc(c.Readings, func(r *clinical.Reading) bool { return !r.Measure.Definition().Lab })
	return slices.ContainsFunc(grounds, func(r *clinical.Reading) bool {
		if slices.Contains(u.endingSeqs, r.Seq) {
			return isOfResults && r.At.Equal(c.At)
		}
		return r.MayPageAfter(discharge)
	})
}

func isLive(r *clinical.Reading) bool { return r.Live }

func cameLate(r *clinical.Reading) bool { return !r.Live && !r.Backfill }

func isBackfill(r *clinical.Reading) bool { return r.Backfill }

func latestSeq(readings []*clinical.Reading) (seq int64) {
	for _, reading := range readings {
		seq = max(seq, reading.Seq)
	}
	return seq
}

// mayHaveChanged reports whether a revision can have altered how the patient stands under a rule, with no new reading.
func (u *Update) mayHaveChanged(c candidate) bool {
	if !u.Revised() || u.stoppedShort || c.newest != nil || c.At.Before(u.exposedFrom) {
		return false
	}
	if last := u.Assessments[len(u.Assessments)-1]; last.At.Sub(c.At) > stillPressing {
		return false
	}
	if c.RestsOnAScore() || u.revisesPatient {
		return true
	}
	return slices.ContainsFunc(c.Readings, func(r *clinical.Reading) bool { return slices.Contains(u.endedMeasures, r.Measure) })
}

func sayWhatFollowed(c candidate, origin triage.Origin) string {
	if c.AlwaysNews && !origin.Historical {
		result, newer := c.Readings[0], c.newest.Readings[0]
		if newer.At.After(result.At) {
			return fmt.Sprintf(". A newer result exists: %s, taken %s later", newer.Display(), rules.DescribeSpan(newer.At.Sub(result.At)))
		}
	}
	if !origin.Historical && slices.ContainsFunc(c.Readings, cameLate) {
		return ". Entered late: newer readings exist"
	}
	return ""
}
