package scoring

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/monitor/scoring/scoringdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// spans are the updates as the array parameters of one query.
type spans struct {
	scoringdb.RevisionsBetweenParams
	byID map[uuid.UUID]*Update
}

func spansOf(updates []*Update) spans {
	s := spans{byID: make(map[uuid.UUID]*Update, len(updates))}
	for _, update := range updates {
		s.byID[update.EncounterID] = update
		s.EncounterIds = append(s.EncounterIds, update.EncounterID)
		s.AfterSeqs = append(s.AfterSeqs, update.PreviousSeq)
		s.ThroughSeqs = append(s.ThroughSeqs, update.Seq)
	}
	return s
}

// assessedFrom reaches back to a recheck that the changes have overtaken, so that its findings are not lost.
func (u *Update) assessedFrom() time.Time {
	if u.recheckAt != nil && u.recheckAt.Before(u.from) {
		return *u.recheckAt
	}
	return u.from
}

func (u *Update) touch(at time.Time) {
	if u.from.IsZero() || at.Before(u.from) {
		u.from = at
	}
}

func readingOf(row scoringdb.ReadingsBetweenRow) *clinical.Reading {
	return &clinical.Reading{
		ID: row.ID, Measure: row.Measure, At: row.EffectiveAt, Value: chart.Value(row.Number, row.Code), Comparator: row.Comparator,
		ReportedValue: row.ReportedValue, ReportedUnit: row.ReportedUnit, Source: row.Source, Flag: row.Flag, Seq: row.Seq, Live: row.Live,
		Backfill: row.Backfill, RecordedAt: row.RecordedAt,
	}
}

func (e *Engine) loadAdded(ctx context.Context, tx *postgres.Tx, updates []*Update) error {
	s := spansOf(updates)
	rows, err := scoringdb.New(tx).ReadingsBetween(ctx, scoringdb.ReadingsBetweenParams{
		EncounterIds: s.EncounterIds, AfterSeqs: s.AfterSeqs, ThroughSeqs: s.ThroughSeqs, Measures: e.measures,
	})
	if err != nil {
		return err
	}
	for _, row := range rows {
		update := s.byID[row.EncounterID]
		update.Added = append(update.Added, readingOf(row))
		update.touch(row.EffectiveAt)
	}
	return nil
}

// assess carries each cached fold on where it can. The rest, which are
// late, revised or not cached, are rewound or rebuilt from stored readings.
func (e *Engine) assess(ctx context.Context, tx *postgres.Tx, updates []*Update) error {
	var rebuilt, needPatient []*Update
	var history scoringdb.ReadingsSinceParams
	for _, update := range updates {
		if update.from.IsZero() {
			continue
		}
		if !update.Revised() && update.cached.isBefore(update.from) {
			e.observe(update, update.Added)
			continue
		}
		resumed := update.cached.isBefore(update.from) || update.cached.rewind(update.from)
		if !resumed {
			update.cached = &cachedStay{head: e.scorer.NewFold(), validFrom: update.assessedFrom()}
		}
		if !resumed || update.Revised() {
			needPatient = append(needPatient, update)
		}
		rebuilt = append(rebuilt, update)
		e.askForHistory(&history, update)
	}
	if len(rebuilt) == 0 {
		return nil
	}
	if err := loadPatients(ctx, tx, needPatient); err != nil {
		return err
	}
	rows, err := scoringdb.New(tx).ReadingsSince(ctx, history)
	if err != nil {
		return err
	}
	readings := map[uuid.UUID][]*clinical.Reading{}
	for _, row := range rows {
		readings[row.EncounterID] = append(readings[row.EncounterID], readingOf(scoringdb.ReadingsBetweenRow(row)))
	}
	for _, update := range rebuilt {
		e.observe(update, readings[update.EncounterID])
		update.recalculated = true
	}
	return nil
}

func (e *Engine) observe(update *Update, readings []*clinical.Reading) {
	cached := update.cached
	moments := e.scorer.Moments(cached.patient, readings, cached.head.Through())
	update.Assessments = cached.observe(moments, update.assessedFrom())
}

// askForHistory adds to a query the readings that an update's fold has yet to see.
func (e *Engine) askForHistory(query *scoringdb.ReadingsSinceParams, update *Update) {
	seen := update.cached.head.Through()
	for measure, lookback := range e.scorer.Lookback {
		since := update.assessedFrom().Add(-lookback)
		if !seen.IsZero() {
			since = seen.Add(time.Microsecond)
		}
		query.EncounterIds = append(query.EncounterIds, update.EncounterID)
		query.ThroughSeqs = append(query.ThroughSeqs, update.Seq)
		query.Measures = append(query.Measures, string(measure))
		query.Since = append(query.Since, since)
	}
}

func loadPatients(ctx context.Context, tx *postgres.Tx, updates []*Update) error {
	if len(updates) == 0 {
		return nil
	}
	s := spansOf(updates)
	rows, err := scoringdb.New(tx).PatientsForScoring(ctx, scoringdb.PatientsForScoringParams{EncounterIds: s.EncounterIds, ThroughSeqs: s.ThroughSeqs})
	if err != nil {
		return err
	}
	for _, update := range updates {
		update.cached.patient = &clinical.Patient{}
	}
	for _, row := range rows {
		patient := s.byID[row.EncounterID].cached.patient
		patient.BirthDate = row.BirthDate
		patient.AdmittedAt = row.AdmittedAt
		patient.Settings = append(patient.Settings, clinical.DatedSettings{From: row.EffectiveAt, Settings: row.Settings})
	}
	return nil
}

// Reassess works out every assessment since a time from the readings stored up to seq, and stores nothing.
func Reassess(ctx context.Context, tx *postgres.Tx, scorer rules.Scorer, encounterID uuid.UUID, seq int64, since time.Time) ([]rules.Assessment, error) {
	update := &Update{EncounterID: encounterID, Wake: Wake{Seq: seq}, from: since}
	err := (&Engine{scorer: scorer}).assess(ctx, tx, []*Update{update})
	return update.Assessments, err
}

// Preview gives the newest score since a time without waiting for the scorer.
func Preview(ctx context.Context, tx *postgres.Tx, scorer rules.Scorer, encounter models.Encounter, since time.Time) (newest *clinical.Score, err error) {
	assessments, err := Reassess(ctx, tx, scorer, encounter.ID, encounter.Seq, since)
	if err != nil {
		return nil, err
	}
	for _, assessment := range assessments {
		newest = cmp.Or(assessment.Score, newest)
	}
	return newest, nil
}
