package bundles

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// Advance is the effect of one scorer, which does for every reading what FollowAlerts does for its own
// alerts: readings advance bundles, and open them. A batch that concerns no bundle costs one query, and no lock.
func (s Service) Advance(ctx context.Context, tx *postgres.Tx, updates []*scoring.Update) error {
	byAlerts, err := s.alertTriggers(ctx, tx, updates)
	if err != nil {
		return err
	}
	byReadings, err := s.readingTriggers(ctx, tx, updates)
	if err != nil {
		return err
	}
	return s.follow(ctx, tx, updates, append(byAlerts, byReadings...), readingsConcern)
}

// FollowAlerts is the effect of every other scorer: its alerts open bundles, and take them back. An ordinary batch costs no query.
func (s Service) FollowAlerts(ctx context.Context, tx *postgres.Tx, updates []*scoring.Update) error {
	triggers, err := s.alertTriggers(ctx, tx, updates)
	if err != nil {
		return err
	}
	var concerned []*scoring.Update
	for _, update := range updates {
		isTriggered := slices.ContainsFunc(triggers, func(t triggered) bool { return t.bundle.EncounterID == update.EncounterID })
		if isTriggered || update.ReviewedAlerts() {
			concerned = append(concerned, update)
		}
	}
	if len(concerned) == 0 {
		return nil
	}
	return s.follow(ctx, tx, concerned, triggers, alertsConcern)
}

// concern reports whether an update can have changed a bundle.
type concern func(*care.Bundle, *scoring.Update) bool

func alertsConcern(bundle *care.Bundle, update *scoring.Update) bool {
	return bundle.ScreenID != nil && update.ReviewedAlerts()
}

func readingsConcern(bundle *care.Bundle, update *scoring.Update) bool {
	for reading := range update.Stored() {
		if bundle.Awaits(reading) {
			return true
		}
	}
	return update.RevisedAnything()
}

// follow takes the alert lock only of stays that have a bundle to review or to open.
func (s Service) follow(ctx context.Context, tx *postgres.Tx, updates []*scoring.Update, triggers []triggered, concerns concern) error {
	stays := make([]uuid.UUID, len(updates))
	for i, update := range updates {
		stays[i] = update.EncounterID
	}
	latest, err := Latest(ctx, tx, stays...)
	if err != nil {
		return err
	}
	var concerned []uuid.UUID
	for _, update := range updates {
		id := update.EncounterID
		isUnanswered := func(t triggered) bool { return t.bundle.EncounterID == id && s.needsBundle(latest[id], t, tx.Now) }
		if len(s.toReview(latest[id], update, concerns, tx.Now)) > 0 || slices.ContainsFunc(triggers, isUnanswered) {
			concerned = append(concerned, id)
		}
	}
	if len(concerned) == 0 {
		return nil
	}

	locked, err := alerts.Lock(ctx, tx, s.Policy, concerned)
	if err != nil {
		return err
	}
	// Read again: a clinician may have got to the lock first.
	latest, err = Latest(ctx, tx, concerned...)
	if err != nil {
		return err
	}
	for _, update := range updates {
		subject := locked.Subject(update.EncounterID)
		if subject == nil {
			continue
		}
		subject.Cause = update.Cause
		for _, bundle := range s.toReview(latest[subject.ID], update, concerns, tx.Now) {
			if err := s.change(update.Cause, tx, subject, bundle, nil); err != nil {
				return err
			}
		}
		if err := s.openTriggered(update.Cause, tx, subject, latest[subject.ID], triggers); err != nil {
			return err
		}
	}
	return locked.Save(ctx)
}

func (s Service) toReview(latest OfStay, update *scoring.Update, concerns concern, now time.Time) (found []*care.Bundle) {
	for _, bundle := range latest {
		if bundle.Revisable(&s.Policy.Current().SepsisBundles, now) && concerns(bundle, update) {
			found = append(found, bundle)
		}
	}
	return found
}

func (s Service) needsBundle(latest OfStay, t triggered, now time.Time) bool {
	last := latest.In(t.bundle.Group)
	return last == nil || !last.Answers(&s.Policy.Current().SepsisBundles, t.at, now)
}

func (s Service) openTriggered(ctx context.Context, tx *postgres.Tx, subject *alerts.Subject, latest OfStay, triggers []triggered) error {
	if subject.Care != triage.Monitored {
		return nil
	}
	opened := map[care.Group]bool{}
	for _, t := range triggers {
		if t.bundle.EncounterID != subject.ID || opened[t.bundle.Group] || !s.needsBundle(latest, t, tx.Now) {
			continue
		}
		bundle, err := s.open(ctx, tx, subject, auth.Vigil, t.bundle)
		if err != nil {
			return err
		}
		opened[bundle.Group] = bundle.Status != care.RuledOut
	}
	return nil
}
