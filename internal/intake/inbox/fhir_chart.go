package inbox

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// newResult is an Observation with no stored version, and the later versions of it that came in the same parcel.
type newResult struct {
	first *filing
	// latest is the version in force, and readings are as it left them.
	latest   *filing
	readings []clinical.RawReading
	// standIns are those of the readings that give way to another Observation's value for the same time.
	standIns []clinical.RawReading
	// merged are the versions that are charted as one with the first, and waiting those that must amend it afterwards.
	merged, waiting []*filing
}

// uncharted gathers a parcel's new results, so that no set is charted, and scored, in parts.
type uncharted struct {
	results      []*newResult
	byIdentifier map[identity][]*newResult
}

func newUncharted() *uncharted { return &uncharted{byIdentifier: map[identity][]*newResult{}} }

// file holds what cannot be used of an Observation, and amends an earlier version or adds a new result.
func (f *filing) file(ctx context.Context, charts *uncharted) error {
	if err := f.holdRows(ctx); err != nil {
		return err
	}
	if len(f.rows) == 0 {
		f.sent.Filed.ID = f.sent.Updates
		return nil
	}
	if f.nameless {
		return nil
	}
	f.whole = true
	f.result.Readings = nil
	for _, r := range f.rows {
		f.result.Readings = append(f.result.Readings, r.toChart()...)
		if r.Obstacle == terminology.Unreadable || r.superseded && !r.withdraws() {
			f.whole = false
		}
	}
	withdraws := f.result.Status.Withdraws() && f.whole
	isReadable := slices.ContainsFunc(f.rows, func(r *row) bool { return r.cause == notAdmitted })
	if len(f.result.Readings) == 0 && !withdraws && !isReadable {
		if err := f.disown(ctx, charts); err != nil {
			return err
		}
		return f.answerIfSuperseded(ctx, charts)
	}
	return charts.add(ctx, f)
}

// answerIfSuperseded gives a version that was held, and has since been replaced, the id of the result that stands.
func (f *filing) answerIfSuperseded(ctx context.Context, charts *uncharted) (err error) {
	if f.stay == nil || slices.ContainsFunc(f.rows, func(r *row) bool { return !r.superseded }) {
		return nil
	}
	f.sent.Filed.ID, _, err = f.earlierResult(ctx, charts)
	return err
}

func (u *uncharted) add(ctx context.Context, f *filing) (err error) {
	id := f.sent.Updates
	var sibling *newResult
	if id == uuid.Nil && f.stay != nil {
		id, sibling, err = f.earlierResult(ctx, u)
		if err != nil {
			return err
		}
	}
	if id != f.sent.Updates {
		isParted, err := f.partFromEquals(ctx, id)
		if err != nil {
			return err
		}
		if isParted {
			id = uuid.Nil
		}
	}
	switch {
	case sibling != nil:
		return sibling.follow(ctx, f)
	case id != uuid.Nil:
		return f.amend(ctx, id)
	case len(f.result.Readings) == 0:
		return f.rememberApart(ctx)
	}
	result := &newResult{first: f, latest: f, readings: f.result.Readings}
	for _, r := range f.rows {
		result.standIns = append(result.standIns, r.StandIns...)
	}
	u.results = append(u.results, result)
	for _, identifier := range unknown(map[identity]bool{}, identities(fhir.TypeObservation, f.result.Identifiers...)) {
		u.byIdentifier[identifier] = append(u.byIdentifier[identifier], result)
	}
	return nil
}

func (f *filing) amend(ctx context.Context, id uuid.UUID) error {
	if err := f.recogniseRepeat(ctx); err != nil {
		return err
	}
	f.sent.Filed.ID = id
	// A retry can arrive after the next version. An update that names its Observation is meant, even if it goes back.
	if f.wasUsed() && f.sent.Updates == uuid.Nil {
		return nil
	}
	return f.amendFHIR(ctx, id, f.stay, f.result, f.whole)
}

// rememberApart is for an Observation that no set will know again.
func (f *filing) rememberApart(ctx context.Context) error {
	if f.separate {
		return nil
	}
	return f.recogniseRepeat(ctx)
}

// follow takes another version of the result. A value that it replaces was never in force, and is not charted.
func (n *newResult) follow(ctx context.Context, f *filing) error {
	isCopy := bytes.Equal(f.sent.Text, n.first.sent.Text) && n.latest == n.first && len(n.waiting) == 0
	if isCopy {
		n.merged = append(n.merged, f)
		return nil
	}
	stored, err := n.first.storedAlongside(ctx, n.readings)
	if err != nil {
		return err
	}
	// A withdrawn reading must be on the chart to keep a resent original off it, and the first version may repeat a stored one.
	if len(f.result.Readings) == 0 || len(stored) > 0 || len(n.waiting) > 0 {
		n.waiting = append(n.waiting, f)
		return nil
	}
	if err := f.rememberApart(ctx); err != nil {
		return err
	}
	n.merged = append(n.merged, f)
	if f.result.Version.Precedes(n.latest.result.Version) {
		f.note(overtakenNote)
		return nil
	}
	readings := slices.Clone(f.result.Readings)
	for _, earlier := range n.readings {
		if !f.whole && indexOfMeasure(f.result.Readings, clinical.Measure(earlier.Measure)) < 0 {
			readings = append(readings, earlier)
		}
	}
	n.latest = f
	n.readings = readings
	return nil
}

// storedAlongside gives the stay's readings with the measures and times of some others.
func (f *filing) storedAlongside(ctx context.Context, rawReadings []clinical.RawReading) ([]models.Observation, error) {
	query := intakedb.ObservationsAtParams{EncounterID: f.stay.ID}
	for _, raw := range rawReadings {
		query.Measures = append(query.Measures, raw.Measure)
		query.Times = append(query.Times, raw.At)
	}
	stored, err := intakedb.New(f.tx).ObservationsAt(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("look for values of the same time: %w", err)
	}
	return stored, nil
}

// dropNeedlessStandIns keeps a stand-in from hiding a value that another Observation gives, or gave, for the same time.
func (u *uncharted) dropNeedlessStandIns(ctx context.Context) error {
	if !slices.ContainsFunc(u.results, func(n *newResult) bool { return len(n.standIns) > 0 }) {
		return nil
	}
	type slot struct {
		stay    uuid.UUID
		measure clinical.Measure
		at      int64
	}
	filled := map[slot]bool{}
	fill := func(stay uuid.UUID, reading clinical.Reading) {
		if reading.Verified() && !reading.Value.IsAbsent() {
			filled[slot{stay: stay, measure: reading.Measure, at: reading.At.UnixMicro()}] = true
		}
	}
	for _, n := range u.results {
		for _, raw := range n.readings {
			reading, _ := clinical.Normalize(raw) // decoding has checked it
			fill(n.first.stay.ID, reading)
		}
		if len(n.standIns) == 0 {
			continue
		}
		stored, err := n.first.storedAlongside(ctx, n.standIns)
		if err != nil {
			return err
		}
		for _, other := range stored {
			if other.Status == clinical.Current {
				fill(other.EncounterID, chart.Reading(other))
			}
		}
	}
	for _, n := range u.results {
		n.readings = slices.DeleteFunc(slices.Clone(n.readings), func(raw clinical.RawReading) bool {
			return slices.Contains(n.standIns, raw) && filled[slot{stay: n.first.stay.ID, measure: clinical.Measure(raw.Measure), at: raw.At.UnixMicro()}]
		})
	}
	return nil
}

// chart records the results, stay by stay, and then files the versions that had to wait for them.
func (u *uncharted) chart(ctx context.Context) error {
	if err := u.dropNeedlessStandIns(ctx); err != nil {
		return err
	}
	left := slices.DeleteFunc(slices.Clone(u.results), func(n *newResult) bool { return len(n.readings) == 0 })
	slices.SortStableFunc(left, func(a, b *newResult) int {
		if order := compareIDs(a.first.stay.ID, b.first.stay.ID); order != 0 {
			return order
		}
		return a.readings[0].At.Compare(b.readings[0].At)
	})
	for len(left) > 0 {
		size := submissionSize(left)
		if err := submit(ctx, left[:size]); err != nil {
			return err
		}
		left = left[size:]
	}
	var waiting []*filing
	for _, n := range u.results {
		waiting = append(waiting, n.waiting...)
	}
	if len(waiting) == 0 {
		return nil
	}
	next := newUncharted()
	for _, f := range waiting {
		if err := f.attempt(next.add(ctx, f)); err != nil {
			return err
		}
	}
	return next.chart(ctx)
}

// submissionSize counts the leading results that are of one stay and within intake's limits. They must be in time order.
func submissionSize(results []*newResult) int {
	var total, inSet int
	for i, n := range results {
		if i > 0 && !n.readings[0].At.Equal(results[i-1].readings[0].At) {
			inSet = 0
		}
		total += len(n.readings)
		inSet += len(n.readings)
		if i > 0 && (n.first.stay.ID != results[0].first.stay.ID || total > intake.MaxReadings || inSet > intake.MaxSet) {
			return i
		}
	}
	return len(results)
}

// submit records some results of one stay together.
func submit(ctx context.Context, results []*newResult) error {
	f := results[0].first
	submission := f.submission(f.stay.ID, make([]clinical.RawReading, 0, len(results)))
	var own []int64
	for _, n := range results {
		submission.Readings = append(submission.Readings, n.readings...)
		if slices.ContainsFunc(n.readings, addsUp) {
			own = append(own, n.first.digest())
		}
	}
	others, err := f.ofOtherResults(ctx, submission, own...)
	if err != nil {
		return err
	}
	submission.OfOtherResults = others
	outcomes, err := f.Intake.Record(ctx, f.tx, f.by, submission)
	if err != nil {
		return err
	}
	changes := make(map[uuid.UUID]int64, len(outcomes))
	for i := range outcomes {
		if !outcomes[i].Duplicate {
			changes[outcomes[i].Reading.ID] = outcomes[i].Reading.Seq
		}
	}
	firsts := make([]firstVersion, 0, len(outcomes))
	for _, n := range results {
		own := outcomes[:len(n.readings)]
		outcomes = outcomes[len(own):]
		inSet, err := n.remember(ctx, own, changes)
		if err != nil {
			return err
		}
		firsts = append(firsts, inSet...)
	}
	f.saveFirstVersions(firsts)
	return nil
}

// remember stores what ties later versions to a result's readings, or gives it to be stored with the set.
// Changes has the sequence number of each reading that the submission added.
func (n *newResult) remember(ctx context.Context, outcomes []intake.Outcome, changes map[uuid.UUID]int64) ([]firstVersion, error) {
	f := n.first
	readings := n.latest.noteOutcomes(outcomes)
	id := readings[0]
	isNew := func(outcome intake.Outcome) bool { return !outcome.Duplicate }
	created := slices.ContainsFunc(outcomes, isNew)
	for _, version := range append([]*filing{f}, n.merged...) {
		version.sent.Filed.ID = id
		if len(n.waiting) == 0 {
			version.sent.Filed.Seq = changes[id]
		}
	}
	f.sent.Filed.Created = created
	if err := f.identifyUnlessResent(ctx, id, !created && changes[id] == 0); err != nil {
		return nil, err
	}

	isAllNew := !slices.ContainsFunc(outcomes, func(outcome intake.Outcome) bool { return outcome.Duplicate })
	if isAllNew && n.latest == f {
		version := f.result.Version
		version.At = outcomes[0].Reading.At
		key := f.digest()
		firsts := make([]firstVersion, len(readings))
		for i, reading := range readings {
			firsts[i] = firstVersion{stay: f.stay.ID, format: FHIR, version: version, key: key, reading: reading}
		}
		return firsts, nil
	}
	if !created && changes[id] != 0 {
		return nil, nil // it repeats another of the same parcel
	}
	if err := f.rememberApart(ctx); err != nil || !created {
		return nil, err
	}
	return nil, f.saveFHIRResult(ctx, id, readings, n.latest.result)
}

// identify lets later versions find the Observation by its identifiers.
func (f *filing) identify(id uuid.UUID) {
	KeepIdentifiers(f.tx, fhir.TypeObservation, id, f.result.Identifiers)
	for _, identifier := range identities(fhir.TypeObservation, f.result.Identifiers...) {
		if !slices.Contains(f.identified[identifier], id) {
			f.identified[identifier] = append(f.identified[identifier], id)
		}
	}
}
