package intake

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// MaxReadings bounds one submission. MaxSet bounds the readings for one clinical
// time, which travel as one event and must fit in a Kafka record.
const (
	MaxReadings = 10_000
	MaxSet      = 500
)

// Submission is readings for one encounter, at any number of clinical times.
type Submission struct {
	EncounterID uuid.UUID
	// Readings without a time were taken now.
	Readings []clinical.RawReading
	// Backfill declares history: it is scored, and pages no one. All of a backfill stay's readings are history.
	Backfill bool
	// Reinstate stores a reading even if it repeats one that has ended, which would otherwise pass for a resent message.
	Reinstate bool
	// Reenter does so only for a withdrawn one, so that a resent original does not undo its amendment.
	Reenter bool
	// OfOtherResults are stored readings that a feed sent as other results, so that no volume here repeats one or its amendment.
	OfOtherResults []uuid.UUID
	// Locked, if it is set, is the encounter as it stands, which the transaction has locked already.
	Locked *models.Encounter
}

func (s Submission) stay(ctx context.Context, tx *postgres.Tx, by auth.Principal) (*stay, error) {
	if s.Locked == nil {
		return lockStay(ctx, tx, by, s.EncounterID)
	}
	return &stay{Encounter: *s.Locked, tx: tx, by: by, now: postgres.Now()}, nil
}

// Outcome is what became of one reading.
type Outcome struct {
	Reading clinical.Reading
	// Duplicate means that the same value was already stored for that measure and time; Reading.ID is that one's.
	Duplicate bool
}

// Record stores a submission whole, or refuses it whole. Outcomes are in the order of its readings.
func (s Service) Record(ctx context.Context, tx *postgres.Tx, by auth.Principal, submission Submission) ([]Outcome, error) {
	if count := len(submission.Readings); count > MaxReadings {
		return nil, problem.TooLarge("observations", "%d readings are more than the limit of %d a request", count, MaxReadings)
	}
	stay, err := submission.stay(ctx, tx, by)
	if err != nil {
		return nil, err
	}
	if stay.Status == clinical.Cancelled {
		return nil, chart.RefuseEnded(ctx, tx, s.Policy.Current(), by, stay.ID, "the admission was cancelled")
	}
	readings := make([]clinical.Reading, len(submission.Readings))
	for i, raw := range submission.Readings {
		if readings[i], err = stay.check(raw); err != nil {
			return nil, problem.Within(fmt.Sprintf("observations[%d]", i), err)
		}
	}
	clinical.FlagInvertedPressures(readings)

	outcomes, repeats, err := stay.findDuplicates(ctx, readings, submission)
	if err != nil {
		return nil, err
	}
	var added []*clinical.Reading
	for i := range outcomes {
		if !outcomes[i].Duplicate {
			added = append(added, &outcomes[i].Reading)
		}
	}
	if len(added) == 0 {
		return outcomes, nil
	}
	slices.SortStableFunc(added, func(a, b *clinical.Reading) int { return a.At.Compare(b.At) })
	backfill := Decide(Origin{Backfill: submission.Backfill}, by, &stay.Encounter).Backfill
	if !backfill {
		if err := stay.markLive(ctx, added); err != nil {
			return nil, err
		}
	}
	if err := stay.storeSets(ctx, added, backfill); err != nil {
		return nil, err
	}
	for i, first := range repeats {
		outcomes[i].Reading.ID = outcomes[first].Reading.ID
	}
	if !backfill {
		if mayPage(added) {
			tx.Hurry()
		}
		if err := s.reviewUnscored(ctx, stay, added); err != nil {
			return nil, err
		}
		if err := stay.endOffWardByReadings(ctx, added); err != nil {
			return nil, err
		}
	}
	stay.save(ctx, "observation.record", fmt.Sprintf("%d readings", len(added)))
	return outcomes, nil
}

func (s *stay) check(raw clinical.RawReading) (reading clinical.Reading, err error) {
	if raw.At, err = clinical.CheckTime("effective_at", raw.At, s.now); err != nil {
		return reading, err
	}
	raw.Source = Decide(Origin{Source: raw.Source}, s.by, &s.Encounter).Source
	raw.UnitImplied = true // what feeds and files send has been checked without it
	return clinical.Normalize(raw)
}

// storedAlongside identifies the stored readings that some new ones could repeat.
func (s *stay) storedAlongside(ctx context.Context, readings []clinical.Reading, submission Submission) (map[clinical.Identity]uuid.UUID, error) {
	query := intakedb.ObservationsAtParams{EncounterID: s.ID}
	for _, reading := range readings {
		if s.LastReadingAt != nil && !reading.At.After(*s.LastReadingAt) {
			query.Measures = append(query.Measures, string(reading.Measure))
			query.Times = append(query.Times, reading.At)
		}
	}
	if len(query.Measures) == 0 {
		return nil, nil
	}
	rows, err := intakedb.New(s.tx).ObservationsAt(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("look for duplicates in encounter %s: %w", s.ID, err)
	}
	slices.SortFunc(rows, chart.CompareArrival)
	isOfOther := map[uuid.UUID]bool{}
	for _, id := range submission.OfOtherResults {
		isOfOther[id] = true
	}
	known := map[clinical.Identity]uuid.UUID{}
	listing := clinical.Listing{}
	for _, row := range rows {
		if row.Replaces != nil && isOfOther[*row.Replaces] {
			isOfOther[row.ID] = true
		}
		mayReturn := submission.Reinstate && row.Status != clinical.Current || submission.Reenter && row.Status == clinical.Withdrawn
		if row.Measure.AddsUp() && isOfOther[row.ID] || mayReturn {
			continue
		}
		stored := chart.Reading(row)
		known[listing.Next(&stored)] = row.ID
	}
	return known, nil
}

// findDuplicates compares the readings with those stored, and with each other: repeats gives the place of each one's first copy.
func (s *stay) findDuplicates(ctx context.Context, readings []clinical.Reading, submission Submission) (outcomes []Outcome, repeats map[int]int, err error) {
	known, err := s.storedAlongside(ctx, readings, submission)
	if err != nil {
		return nil, nil, err
	}
	listing := clinical.Listing{}
	outcomes = make([]Outcome, len(readings))
	repeats = map[int]int{}
	firstCopies := make(map[clinical.Identity]int, len(readings))
	for i, reading := range readings {
		identity := listing.Next(&reading)
		id, isStored := known[identity]
		first, isRepeat := firstCopies[identity]
		switch {
		case isStored:
			reading.ID = id
		case isRepeat:
			repeats[i] = first
		default:
			firstCopies[identity] = i
		}
		outcomes[i] = Outcome{Reading: reading, Duplicate: isStored || isRepeat}
	}
	return outcomes, repeats, nil
}

// markLive lets a reading page unless a later one of its measure is already
// stored. A monitor's value never outranks a person's, and one from a clock
// that runs ahead outranks nothing. The readings must be in time order.
func (s *stay) markLive(ctx context.Context, readings []*clinical.Reading) error {
	newest := map[clinical.Measure]intakedb.NewestObservationTimesRow{}
	if s.LastReadingAt != nil && s.LastReadingAt.After(readings[0].At) {
		query := intakedb.NewestObservationTimesParams{EncounterID: s.ID, Since: readings[0].At, Until: s.now}
		for _, reading := range readings {
			if !slices.Contains(query.Measures, string(reading.Measure)) {
				query.Measures = append(query.Measures, string(reading.Measure))
			}
		}
		rows, err := intakedb.New(s.tx).NewestObservationTimes(ctx, query)
		if err != nil {
			return fmt.Errorf("find the newest readings of encounter %s: %w", s.ID, err)
		}
		for _, row := range rows {
			newest[clinical.Measure(row.Measure)] = row
		}
	}
	s.LastHeardAt = &s.now
	for _, reading := range readings {
		if reading.Verified() {
			reading.Live = !newest[reading.Measure].NewestVerified.After(reading.At)
		} else {
			reading.Live = !newest[reading.Measure].Newest.After(reading.At)
			s.LastMonitorAt = &s.now
		}
	}
	return nil
}
