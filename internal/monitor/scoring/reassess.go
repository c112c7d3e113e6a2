package scoring

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/policy"
)

// Reassess works out the assessments since a time, as an Update has them, from the readings stored up to seq. It stores nothing.
func Reassess(ctx context.Context, tx *postgres.Tx, edition *Edition, encounterID uuid.UUID, seq int64, since time.Time) ([]rules.Assessment, error) {
	update, err := reassess(ctx, tx, edition, encounterID, seq, since)
	return update.Assessments, err
}

func reassess(ctx context.Context, tx *postgres.Tx, edition *Edition, encounterID uuid.UUID, seq int64, since time.Time) (*Update, error) {
	engine := &Engine{}
	update := &Update{Edition: edition, EncounterID: encounterID, PreviousSeq: seq, Wake: Wake{Seq: seq}, from: since, reach: forever}
	if err := engine.assess(ctx, tx, []*Update{update}); err != nil {
		return update, err
	}
	return update, engine.assessRest(ctx, tx, update, func() {})
}

// Preview gives the newest primary score since a time without waiting for the scorer.
func Preview(ctx context.Context, tx *postgres.Tx, hospital *policy.Policy, encounter models.Encounter, since time.Time) (newest *clinical.Score, err error) {
	assessments, err := Reassess(ctx, tx, EditionOf(hospital, rules.PrimaryScorer), encounter.ID, encounter.Seq, since)
	if err != nil {
		return nil, err
	}
	for _, assessment := range assessments {
		newest = cmp.Or(assessment.Score, newest)
	}
	return newest, nil
}

// CustomRules says how a patient now stands under each of the hospital's own rules for their ward, and what any lacks.
func CustomRules(ctx context.Context, tx *postgres.Tx, hospital *policy.Policy, encounter models.Encounter) ([]rules.RuleStanding, error) {
	if len(hospital.For(encounter.Ward).Rules.Custom) == 0 {
		return nil, nil
	}
	update, err := reassess(ctx, tx, EditionOf(hospital, rules.PrimaryScorer), encounter.ID, encounter.Seq, tx.Now)
	if err != nil {
		return nil, err
	}
	fold := update.cached.head
	return fold.CustomRules(update.cached.patient, later(tx.Now, fold.Through().Add(time.Microsecond))), nil
}

// Standing is each rule's latest finding, by the scorer that made it.
type Standing map[string][]clinical.Finding

// ReadStanding finds how a patient stands under rules that have been off, where their ward has the rule and its readings are fresh.
func ReadStanding(ctx context.Context, tx *postgres.Tx, hospital *policy.Policy, encounter models.Encounter, resumed []clinical.Rule) (Standing, error) {
	if len(resumed) == 0 {
		return nil, nil
	}
	standing := Standing{}
	ward := &hospital.For(encounter.Ward).Rules
	for _, scorer := range rules.ScorerNames {
		update, err := reassess(ctx, tx, EditionOf(hospital, scorer), encounter.ID, encounter.Seq, tx.Now.Add(-stillPressing))
		if err != nil {
			return nil, err
		}
		for _, c := range update.candidates() {
			isOfLiveReadings := slices.ContainsFunc(c.Readings, func(r *clinical.Reading) bool { return !r.Backfill })
			if c.newest == nil && isOfLiveReadings && slices.Contains(resumed, c.Rule) && ward.StillHolds(c.Finding, tx.Now) {
				standing[scorer] = append(standing[scorer], c.Finding)
			}
		}
	}
	return standing, nil
}

// Triage takes the findings as of the change that turned their rules on.
func (s Standing) Triage(subject *alerts.Subject, seq int64) {
	for _, scorer := range rules.ScorerNames {
		for _, finding := range s[scorer] {
			finding.AlwaysNews = false // a result that came just after the order expired has had its page
			subject.Apply(finding, triage.Origin{Raiser: scorer, Seq: seq})
		}
	}
}
