package scoring

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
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
		s.AfterSeqs, s.ThroughSeqs = append(s.AfterSeqs, update.PreviousSeq), append(s.ThroughSeqs, update.Seq)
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

func (u *Update) revise(revision scoringdb.RevisionsBetweenRow) {
	u.touch(revision.ExposedFrom)
	if !u.Revised() || revision.ExposedFrom.Before(u.exposedFrom) {
		u.exposedFrom = revision.ExposedFrom
	}
	if !u.Revised() || revision.RevisedFrom.Before(*u.revisedFrom) {
		u.revisedFrom = &revision.RevisedFrom
	}
	if revision.EndedObservation == nil {
		u.revisesPatient = true
	} else {
		u.endedMeasures = append(u.endedMeasures, clinical.Measure(revision.EndedMeasure))
	}
}

func readingOf(row scoringdb.ReadingsBetweenRow) *clinical.Reading {
	return &clinical.Reading{
		ID: row.ID, Measure: row.Measure, At: row.EffectiveAt, Value: chart.Value(row.Number, row.Code), Comparator: row.Comparator,
		ReportedValue: row.ReportedValue, ReportedUnit: row.ReportedUnit, Source: row.Source, Seq: row.Seq, Live: row.Live,
		Backfill: row.Backfill, RecordedAt: row.RecordedAt,
	}
}

func (e *Engine) loadAdded(ctx context.Context, tx *postgres.Tx, updates []*Update) error {
	s := spansOf(updates)
	rows, err := scoringdb.New(tx).ReadingsBetween(ctx, scoringdb.ReadingsBetweenParams{
		EncounterIds: s.EncounterIds, AfterSeqs: s.AfterSeqs, ThroughSeqs: s.ThroughSeqs, Measures: e.measures,
	})
	for _, row := range rows {
		update := s.byID[row.EncounterID]
		update.Added = append(update.Added, readingOf(row))
		update.touch(row.EffectiveAt)
	}
	return err
}

// loadRevisions also reaches back to the onset of any alert that rested on an
// ended reading, since whether it stands depends on everything since then.
func (e *Engine) loadRevisions(ctx context.Context, tx *postgres.Tx, revised []*Update) error {
	if len(revised) == 0 {
		return nil
	}
	s := spansOf(revised)
	s.Reach = pgtype.Interval{Microseconds: stillPressing.Microseconds(), Valid: true}
	revisions, err := scoringdb.New(tx).RevisionsBetween(ctx, s.RevisionsBetweenParams)
	if err != nil {
		return err
	}
	var ended, reaged []uuid.UUID
	for _, revision := range revisions {
		s.byID[revision.EncounterID].revise(revision)
		if revision.EndedObservation != nil {
			ended = append(ended, *revision.EndedObservation)
		} else if revision.RevisedFrom.Equal(clinical.Beginning) {
			reaged = append(reaged, revision.EncounterID)
		}
	}
	if err := e.reconsiderRestingOn(ctx, tx, s, ended); err != nil {
		return err
	}
	return e.reconsiderAll(ctx, tx, s, reaged)
}

func (e *Engine) reconsiderRestingOn(ctx context.Context, tx *postgres.Tx, s spans, readings []uuid.UUID) error {
	if len(readings) == 0 {
		return nil
	}
	query := alertsdb.AlertsRestingOnParams{SubjectIds: s.EncounterIds, Raiser: e.scorer.Name, ObservationIds: readings}
	resting, err := alertsdb.New(tx).AlertsRestingOn(ctx, query)
	if err != nil {
		return err
	}
	for _, alert := range resting {
		update := s.byID[alert.SubjectID]
		update.doubted = append(update.doubted, alert.ID)
		update.touch(alert.OnsetAt)
	}
	return nil
}

// reconsiderAll follows a change of age, under which other limits may have applied all along.
func (e *Engine) reconsiderAll(ctx context.Context, tx *postgres.Tx, s spans, stays []uuid.UUID) error {
	if len(stays) == 0 {
		return nil
	}
	current, err := scoringdb.New(tx).CurrentAlertsOfScorer(ctx, scoringdb.CurrentAlertsOfScorerParams{SubjectIds: stays, Raiser: e.scorer.Name})
	if err != nil {
		return err
	}
	for _, alert := range current {
		if update := s.byID[alert.SubjectID]; !slices.Contains(update.doubted, alert.ID) {
			update.doubted = append(update.doubted, alert.ID)
		}
	}
	return nil
}

// assess carries each remembered tracker on where it can. The rest, which are
// late, revised or not remembered, are rewound or rebuilt from stored readings.
func (e *Engine) assess(ctx context.Context, tx *postgres.Tx, updates []*Update) error {
	var rebuilt, strangers []*Update
	var history scoringdb.ReadingsSinceParams
	for _, update := range updates {
		if update.from.IsZero() {
			continue
		}
		if remembered := update.memory; update.revisedFrom == nil && remembered.isBefore(update.from) {
			update.Assessments = remembered.observe(e.scorer.Moments(remembered.patient, update.Added, remembered.head.Through()), update.assessedFrom())
			continue
		}
		resumed := update.memory.isBefore(update.from) || update.memory.rewind(update.from)
		if !resumed {
			update.memory = &memory{head: e.scorer.NewFold(), validFrom: update.assessedFrom()}
		}
		for measure, lookback := range e.scorer.Lookback {
			since := update.assessedFrom().Add(-lookback)
			if seen := update.memory.head.Through(); !seen.IsZero() {
				since = seen.Add(time.Microsecond)
			}
			history.EncounterIds, history.ThroughSeqs = append(history.EncounterIds, update.EncounterID), append(history.ThroughSeqs, update.Seq)
			history.Measures, history.Since = append(history.Measures, string(measure)), append(history.Since, since)
		}
		if rebuilt = append(rebuilt, update); !resumed || update.revisedFrom != nil {
			strangers = append(strangers, update)
		}
	}
	if len(rebuilt) == 0 {
		return nil
	}
	if err := loadPatients(ctx, tx, strangers); err != nil {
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
		m := update.memory
		update.Assessments = m.observe(e.scorer.Moments(m.patient, readings[update.EncounterID], m.head.Through()), update.assessedFrom())
		update.recalculated = true
	}
	return nil
}

func loadPatients(ctx context.Context, tx *postgres.Tx, updates []*Update) error {
	if len(updates) == 0 {
		return nil
	}
	s := spansOf(updates)
	rows, err := scoringdb.New(tx).PatientsForScoring(ctx, scoringdb.PatientsForScoringParams{EncounterIds: s.EncounterIds, ThroughSeqs: s.ThroughSeqs})
	for _, update := range updates {
		update.memory.patient = &clinical.Patient{}
	}
	for _, row := range rows {
		patient := s.byID[row.EncounterID].memory.patient
		patient.BirthDate, patient.AdmittedAt = row.BirthDate, row.AdmittedAt
		patient.Settings = append(patient.Settings, clinical.DatedSettings{From: row.EffectiveAt, Settings: row.Settings})
	}
	return err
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
	for _, assessment := range assessments {
		newest = cmp.Or(assessment.Score, newest)
	}
	return newest, err
}
