package scoring

import (
	"context"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/monitor/scoring/scoringdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// setsPerStretch bounds the history that is read, assessed and stored at a time. Tests make it small.
var setsPerStretch = 1000

// assess carries each cached fold on where it can. The rest, which are late, revised or
// not cached, are rewound or rebuilt, and given their first stretch of stored readings.
func (e *Engine) assess(ctx context.Context, tx *postgres.Tx, updates []*Update) error {
	var rebuilt, needPatient []*Update
	for _, update := range updates {
		update.cached = update.before
		if update.from.IsZero() {
			continue
		}
		if !update.Revised() && update.before.isBefore(update.from) {
			e.observe(update, update.Added, forever)
			continue
		}
		update.cached = update.before.rewoundTo(update.from)
		if update.cached == nil || update.Revised() {
			needPatient = append(needPatient, update)
		}
		if update.cached == nil {
			update.cached = &cachedStay{head: update.Scorer.NewFold(), validFrom: update.assessedFrom()}
		}
		rebuilt = append(rebuilt, update)
	}
	if err := loadPatients(ctx, tx, needPatient); err != nil {
		return err
	}
	for _, update := range rebuilt {
		if err := e.assessStretch(ctx, tx, update); err != nil {
			return err
		}
	}
	return nil
}

// observe feeds the fold readings, and the changes of settings among them up to a time.
func (e *Engine) observe(update *Update, readings []*clinical.Reading, until time.Time) {
	cached := update.cached
	moments := update.Scorer.Moments(cached.patient, readings, cached.head.Through())
	moments = slices.DeleteFunc(moments, func(m rules.Moment) bool { return m.At.After(until) })
	update.unsaved = stretch{assessments: cached.observe(moments, update.assessedFrom())}
	if update.isCancelled {
		update.unsaved.assessments = nil
	}
	update.Assessments = append(update.Assessments, update.unsaved.assessments...)
}

// assessStretch reads on through a stay's history, and stops short where the changes can reach no further.
func (e *Engine) assessStretch(ctx context.Context, tx *postgres.Tx, update *Update) error {
	sets, err := scoringdb.New(tx).SetsSince(ctx, e.historyQuery(update))
	if err != nil {
		return err
	}
	readings, err := readingsInForce(sets, update.Seq)
	if err != nil {
		return err
	}
	since := later(update.assessedFrom(), update.readTo.Add(time.Microsecond))
	update.readTo = forever
	if len(sets) >= setsPerStretch {
		update.readTo = sets[len(sets)-1].EffectiveAt
	}
	update.forgetOldAssessments()
	e.observe(update, readings, update.readTo)
	update.unsaved.since = since
	update.unsaved.until = update.readTo
	if !update.isAssessed() && update.isSettled() {
		update.stoppedShort = true
		update.cached = update.before.unchangedAfter(update.readTo)
	}
	return nil
}

// assessRest is for a caller who must have the whole of an update now.
func (e *Engine) assessRest(ctx context.Context, tx *postgres.Tx, update *Update, progressed func()) error {
	for !update.isAssessed() {
		progressed()
		if err := e.assessStretch(ctx, tx, update); err != nil {
			return err
		}
	}
	return nil
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// historyQuery asks for the readings that an update's fold has yet to see.
func (e *Engine) historyQuery(update *Update) scoringdb.SetsSinceParams {
	query := scoringdb.SetsSinceParams{EncounterID: update.EncounterID, Scorer: update.Scorer.Name, ThroughSeq: update.Seq, Most: setsPerStretch}
	unseenFrom := later(update.cached.head.Through(), update.readTo).Add(time.Microsecond)
	for measure, lookback := range update.Scorer.Lookback {
		query.Measures = append(query.Measures, string(measure))
		query.Since = append(query.Since, later(update.cached.validFrom.Add(-lookback), unseenFrom))
	}
	return query
}

// readingsInForce are those of the sets that the rules may see, as things stood after a change.
func readingsInForce(sets []models.ReadingSet, seq int64) ([]*clinical.Reading, error) {
	var inForce []*clinical.Reading
	for i := range sets {
		readings, err := chart.SetReadings(&sets[i])
		if err != nil {
			return nil, err
		}
		for position, reading := range readings {
			hasEnded, err := chart.EndedBy(&sets[i], position, seq)
			if err != nil {
				return nil, err
			}
			if !hasEnded && isForRules(reading) {
				inForce = append(inForce, reading)
			}
		}
	}
	return inForce, nil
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
	moves, err := readMoves(ctx, tx, updates)
	if err != nil {
		return err
	}
	for _, update := range updates {
		patient := &clinical.Patient{}
		for _, move := range moves[update.EncounterID] {
			patient.Moves = append(patient.Moves, clinical.Move{At: move.At, To: clinical.KeyOfWard(move.Ward)})
		}
		update.cached.patient = patient
	}
	for _, row := range rows {
		update := s.byID[row.EncounterID]
		update.isCancelled = row.Status == clinical.Cancelled
		patient := update.cached.patient
		patient.BirthDate = row.BirthDate
		patient.AdmittedAt = row.AdmittedAt
		patient.Settings = append(patient.Settings, clinical.DatedSettings{From: row.EffectiveAt, Settings: row.Settings})
	}
	return nil
}
