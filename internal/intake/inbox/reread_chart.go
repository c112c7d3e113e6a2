package inbox

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// lineage is a reading, and each amendment that followed it.
type lineage []models.Observation

func (l lineage) latest() models.Observation { return l[len(l)-1] }

// revision is what must change for the chart to agree with a result.
type revision struct {
	*versionedResult
	// home is nil for a patient who has no stay for it.
	home *models.Encounter

	// wanted is what the version in force says, less what someone's later word rules out.
	wanted    []wantedReading
	withdrawn []models.Observation
	// overruled is a reading that a clinician has amended or withdrawn, or nil.
	overruled *models.Observation
	// isOvertaken says that the sender has said more of the result than the messages in hand do.
	isOvertaken bool

	// readings has the id that later versions should find for each measure, and formerIDs has those that they could before.
	readings  map[clinical.Measure]uuid.UUID
	formerIDs []uuid.UUID
	// otherVolumes are of the same time, and of other results.
	otherVolumes []uuid.UUID
}

type wantedReading struct {
	clinical.Reading
	raw clinical.RawReading
	// replaces is the reading that it amends, or nil.
	replaces  *models.Observation
	isCharted bool
	// isHistory keeps it from paging.
	isHistory bool
}

func (v *revision) tally() Tally {
	tally := Tally{Withdrawn: len(v.withdrawn)}
	for _, wanted := range v.wanted {
		switch {
		case wanted.isCharted:
		case wanted.replaces != nil:
			tally.Amended++
		default:
			tally.Charted++
		}
	}
	if v.overruled != nil {
		tally.Overruled = 1
	} else if v.heldRow() != nil {
		tally.Held = 1
	}
	return tally
}

// heldRow is the first of the version in force that cannot be charted, or nil.
func (v *revision) heldRow() *row {
	for _, r := range v.standing.rows {
		isIgnored := cause(r.Obstacle) == ignored
		if !isIgnored && !r.superseded && !r.withdraws() && (r.Obstacle != "" || r.stay == nil) {
			return r
		}
	}
	return nil
}

// plan only reads.
func (r *rereading) plan(ctx context.Context, result *versionedResult) (*revision, error) {
	s := result.standing
	v := &revision{versionedResult: result, home: s.stay(), readings: map[clinical.Measure]uuid.UUID{}}
	known := result.knownReadings()
	lineages, alongside, err := r.findLineages(ctx, v, known)
	if err != nil {
		return nil, err
	}
	v.want(alongside)

	var own []lineage
	var blocksOthers bool
	for _, l := range lineages {
		v.formerIDs = append(v.formerIDs, l[0].ID)
		latest := l.latest()
		isWanted := v.indexOf(latest.Measure) >= 0
		changedAt, byClinician := r.foreignChange(v, l, known)
		switch {
		case changedAt.After(result.saidAt()):
			blocksOthers = blocksOthers || !isWanted
			v.yieldTo(l, byClinician)
		case latest.Status != clinical.Current:
		case changedAt.IsZero(), isWanted, s.withdraws():
			own = append(own, l)
		}
	}
	v.reconcile(own)
	if blocksOthers || v.isOvertaken {
		// Whoever changed it under one measure has spoken of the value, whatever it is now taken to be.
		v.wanted = slices.DeleteFunc(v.wanted, func(wanted wantedReading) bool { return !wanted.isCharted && (wanted.replaces == nil || v.isOvertaken) })
	}
	return v, r.markHistory(ctx, v)
}

// knownReadings has, by name, every reading that a version of the result may have put on the chart.
func (v *versionedResult) knownReadings() map[string]clinical.Reading {
	known := map[string]clinical.Reading{}
	for _, s := range v.versions {
		// An earlier release took a sample's time from OBR-7 alone.
		collected := s.place.Collected
		isFree := !slices.ContainsFunc(v.family, func(other *statement) bool { return other.at().Equal(collected) })
		for _, reading := range s.known {
			if slices.Contains(s.shared, nameOf(reading)) && !v.standing.countsEqual(reading.Measure) {
				continue
			}
			known[nameOf(reading)] = reading
			if !collected.IsZero() && isFree && reading.Measure.Definition().Lab {
				reading.At = collected
				known[nameOf(reading)] = reading
			}
		}
	}
	return known
}

// findLineages also gives the other readings of the same measures and times.
func (r *rereading) findLineages(ctx context.Context, v *revision, known map[string]clinical.Reading) (lineages []lineage, alongside []models.Observation, err error) {
	stored, err := r.storedLike(ctx, v)
	if err != nil {
		return nil, nil, err
	}
	isCancelled := func(id uuid.UUID) bool {
		return slices.ContainsFunc(v.standing.stays, func(stay models.Encounter) bool { return stay.ID == id && isCancelled(stay) })
	}
	// A merge copies readings into the surviving stay under its own name.
	merged := map[string]bool{}
	for _, row := range stored {
		if row.RecordedBy == r.Sender && isCancelled(row.EncounterID) {
			merged[nameOf(chart.Reading(row))] = true
		}
	}
	var ids, volumes []uuid.UUID
	for _, row := range stored {
		name := nameOf(chart.Reading(row))
		_, isKnown := known[name]
		switch {
		case isCancelled(row.EncounterID):
		case len(merged) == 0 && v.standing.countsEqual(row.Measure):
			volumes = append(volumes, row.ID)
		case isKnown && (row.RecordedBy == r.Sender || merged[name]):
			ids = append(ids, row.ID)
		case row.Status == clinical.Current:
			alongside = append(alongside, row)
		}
	}
	if v.home != nil {
		var linked []uuid.UUID
		linked, v.isOvertaken, err = v.standing.ties.linked(ctx, v.versionedResult)
		if err != nil {
			return nil, nil, err
		}
		ids = append(ids, linked...)
	}
	slices.SortFunc(ids, compareIDs)
	seen := map[uuid.UUID]bool{}
	for _, id := range ids {
		if seen[id] {
			continue
		}
		history, err := chart.Versions(ctx, r.tx, id)
		if err != nil {
			return nil, nil, fmt.Errorf("read observation %s: %w", id, err)
		}
		for _, version := range history {
			seen[version.ID] = true
		}
		isShared := slices.Contains(v.standing.shared, nameOf(chart.Reading(lineage(history).latest())))
		if !isCancelled(history[0].EncounterID) && (!isShared || v.standing.countsEqual(history[0].Measure)) {
			lineages = append(lineages, history)
		}
	}
	v.otherVolumes = slices.DeleteFunc(volumes, func(id uuid.UUID) bool { return seen[id] })
	alongside = slices.DeleteFunc(alongside, func(row models.Observation) bool {
		return slices.ContainsFunc(lineages, func(l lineage) bool { return l.latest().ID == row.ID })
	})
	return lineages, alongside, nil
}

// countsEqual is true of a volume, which is known by its ties alone, since another result may have the same value.
func (s *statement) countsEqual(measure clinical.Measure) bool {
	gives := func(r *row) bool { return indexOfMeasure(r.Usable(), measure) >= 0 }
	return measure.AddsUp() && s.isTied && slices.ContainsFunc(s.rows, gives)
}

// storedLike looks in each of the patient's stays, since the result may have been placed differently when it came.
func (r *rereading) storedLike(ctx context.Context, v *revision) (stored []models.Observation, err error) {
	var query intakedb.ObservationsAtParams
	for _, s := range v.versions {
		for _, reading := range s.known {
			query.Measures = append(query.Measures, string(reading.Measure), string(reading.Measure))
			query.Times = append(query.Times, reading.At, s.place.Collected)
		}
	}
	if len(query.Times) == 0 {
		return nil, nil
	}
	for _, stay := range v.standing.stays {
		isPlaced := v.home != nil && stay.ID == v.home.ID
		endedBefore := stay.LastReadingAt == nil || stay.LastReadingAt.Before(v.standing.at().Add(-day))
		if endedBefore && !isPlaced {
			continue
		}
		query.EncounterID = stay.ID
		rows, err := intakedb.New(r.tx).ObservationsAt(ctx, query)
		if err != nil {
			return nil, fmt.Errorf("look for a result's readings in encounter %s: %w", stay.ID, err)
		}
		stored = append(stored, rows...)
	}
	return stored, nil
}

// want lists the readings of the version in force. One that came by another way too is charted already.
func (v *revision) want(alongside []models.Observation) {
	for _, r := range v.standing.rows {
		if r.withdraws() {
			continue
		}
		for _, raw := range r.toChart() {
			reading, err := clinical.Normalize(raw)
			if err != nil {
				continue
			}
			isCopy := func(row models.Observation) bool { return says(row, raw) }
			givesValue := func(row models.Observation) bool {
				other := chart.Reading(row)
				return other.Measure == reading.Measure && other.At.Equal(reading.At) && other.Verified()
			}
			isNeedless := slices.Contains(r.StandIns, raw) && slices.ContainsFunc(alongside, givesValue)
			if !isNeedless {
				v.wanted = append(v.wanted, wantedReading{Reading: reading, raw: raw, isCharted: slices.ContainsFunc(alongside, isCopy)})
			}
		}
	}
}

func (v *revision) indexOf(measure clinical.Measure) int {
	return slices.IndexFunc(v.wanted, func(wanted wantedReading) bool {
		return wanted.Measure == measure && wanted.replaces == nil && !wanted.isCharted
	})
}

// foreignChange says when a lineage was last changed by something other than the versions in hand. It is zero if it was not.
func (r *rereading) foreignChange(v *revision, l lineage, known map[string]clinical.Reading) (at time.Time, byClinician bool) {
	endedByFeed := func(row models.Observation) bool {
		return row.EndedBy == r.Sender && (strings.HasPrefix(row.EndReason, byMessage) || strings.HasPrefix(row.EndReason, byMapping))
	}
	latest := l.latest()
	if latest.Status == clinical.Withdrawn {
		isCited := slices.ContainsFunc(v.versions, func(s *statement) bool { return latest.EndReason == byMessage+s.message.ID.String() })
		if !isCited && !strings.HasPrefix(latest.EndReason, byMapping) {
			return *latest.EndedAt, !endedByFeed(latest)
		}
	}
	if len(l) > 1 && !endedByFeed(l[len(l)-2]) {
		return latest.RecordedAt, true
	}
	if _, isKnown := known[nameOf(chart.Reading(latest))]; !isKnown {
		return latest.RecordedAt, false
	}
	return time.Time{}, false
}

// yieldTo leaves a measure as someone's later word has it.
func (v *revision) yieldTo(l lineage, byClinician bool) {
	latest := l.latest()
	if n := v.indexOf(latest.Measure); n >= 0 {
		v.wanted = slices.Delete(v.wanted, n, n+1)
		v.readings[latest.Measure] = l[0].ID
	}
	if byClinician {
		v.overruled = &latest
	} else {
		v.isOvertaken = true
	}
}

// reconcile keeps, amends or withdraws each of the result's readings that are in force.
func (v *revision) reconcile(own []lineage) {
	var stale []lineage
	for _, l := range own {
		name := nameOf(chart.Reading(l.latest()))
		n := slices.IndexFunc(v.wanted, func(wanted wantedReading) bool { return nameOf(wanted.Reading) == name })
		if n < 0 {
			stale = append(stale, l)
			continue
		}
		v.wanted[n].isCharted = true
		v.readings[l[0].Measure] = l[0].ID
	}
	for _, l := range stale {
		latest := l.latest()
		n := v.indexOf(latest.Measure)
		// An amendment with no unit would take that of the original.
		if n < 0 || v.wanted[n].raw.Unit == "" && latest.ReportedUnit != "" {
			if !v.isRepeatOf(latest) {
				v.withdrawn = append(v.withdrawn, latest)
			}
			continue
		}
		v.wanted[n].replaces = &latest
		v.readings[latest.Measure] = l[0].ID
	}
}

// isRepeatOf is true if the result only repeated a held one, whose reading this is.
func (v *revision) isRepeatOf(stored models.Observation) bool {
	name := nameOf(chart.Reading(stored))
	isSame := func(reading clinical.Reading) bool { return nameOf(reading) == name }
	return v.standing.isSpent() && slices.ContainsFunc(v.standing.rows, func(r *row) bool { return slices.ContainsFunc(readingsOf(r), isSame) })
}

// isPast is true of an old result of a stay that has ended. One that was held has been seen by nobody, and still counts,
// unless it is a policy that releases it.
func (r *rereading) isPast(v *revision) bool {
	s := v.standing
	if r.precedesPolicy(s) {
		return true
	}
	return v.home.Status != clinical.Active && r.tx.Now.Sub(s.at()) > day && !s.isHeld()
}

// markHistory lets only the newest value of a measure page. A recent one that is harmless is merely late, so that a correction of it still can.
func (r *rereading) markHistory(ctx context.Context, v *revision) error {
	for n := range v.wanted {
		wanted := &v.wanted[n]
		if wanted.isCharted {
			continue
		}
		newest, err := intakedb.New(r.tx).NewestObservationTimes(ctx, intakedb.NewestObservationTimesParams{
			EncounterID: v.home.ID, Measures: []string{string(wanted.Measure)}, Since: wanted.At, Until: r.tx.Now,
		})
		if err != nil {
			return fmt.Errorf("find the newest readings of encounter %s: %w", v.home.ID, err)
		}
		isOvertaken := newest[0].NewestVerified.After(wanted.At) || !wanted.Verified() && newest[0].Newest.After(wanted.At)
		isOld := r.tx.Now.Sub(wanted.At) > day
		wanted.isHistory = v.home.Backfill || r.isPast(v) || isOvertaken && (isOld || len(r.dangersOf(v, *wanted)) > 0)
	}
	return nil
}

func (r *rereading) dangersOf(v *revision, wanted wantedReading) []clinical.Finding {
	return r.Intake.Dangers(wardOf(v.home), v.standing.who.forRules(), []clinical.Reading{wanted.Reading})
}

// apply changes the chart in the sender's name, so that its later versions go on replacing its own readings.
func (r *rereading) apply(ctx context.Context, v *revision) error {
	s := v.standing
	reason := fmt.Sprintf("%s%.200s, made by %s", byMapping, r.Code, r.By)
	for _, stale := range v.withdrawn {
		if _, err := r.Intake.Withdraw(ctx, r.tx, s.by, stale.ID, reason); err != nil {
			return err
		}
	}
	submission := intake.Submission{Reinstate: true, Backfill: true, OfOtherResults: v.otherVolumes}
	for _, wanted := range v.wanted {
		switch {
		case wanted.isCharted:
		case wanted.replaces != nil:
			if _, err := r.Intake.Restate(ctx, r.tx, s.by, wanted.replaces.ID, wanted.raw, reason, wanted.isHistory); err != nil {
				return err
			}
		default:
			submission.Readings = append(submission.Readings, wanted.raw)
			submission.Backfill = submission.Backfill && wanted.isHistory
		}
	}
	if v.home == nil {
		return nil
	}
	if len(submission.Readings) > 0 {
		submission.EncounterID = v.home.ID
		outcomes, err := r.Intake.Record(ctx, r.tx, s.by, submission)
		if err != nil {
			return err
		}
		for _, outcome := range outcomes {
			v.readings[outcome.Reading.Measure] = outcome.Reading.ID
		}
	}
	if v.isOvertaken {
		return nil
	}
	return s.ties.link(ctx, v)
}
