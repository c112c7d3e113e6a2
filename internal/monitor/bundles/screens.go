package bundles

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/sepsis"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/bundles/bundlesdb"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// Advance is the sepsis scorer's effect: readings advance bundles, and positive
// screens open them. A batch that concerns no bundle costs one query, and no lock.
func (s Service) Advance(ctx context.Context, tx *postgres.Tx, updates []*scoring.Update) error {
	var all, screened, concerned []uuid.UUID
	for _, update := range updates {
		all = append(all, update.EncounterID)
		if !lastPositiveScreen(update).IsZero() {
			screened = append(screened, update.EncounterID)
		}
	}
	screens, err := liveScreens(ctx, tx, screened)
	if err != nil {
		return err
	}
	latest, err := Latest(ctx, tx, all...)
	if err != nil {
		return err
	}
	for _, update := range updates {
		if id := update.EncounterID; s.needsReview(latest[id], update, tx.Now) || s.needsBundle(latest[id], screens[id], tx.Now) {
			concerned = append(concerned, id)
		}
	}
	if len(concerned) == 0 {
		return nil
	}

	locked, err := alerts.Lock(ctx, tx, &s.Policy.Alerts, concerned)
	if err != nil {
		return err
	}
	// Read again: a clinician may have got to the lock first.
	if latest, err = Latest(ctx, tx, concerned...); err != nil {
		return err
	}
	for _, update := range updates {
		if subject := locked.Subject(update.EncounterID); subject != nil {
			subject.Cause = update.Cause
			if err := s.advance(update.Cause, tx, subject, update, latest[subject.ID], screens[subject.ID]); err != nil {
				return err
			}
		}
	}
	return locked.Save(ctx)
}

func (s Service) advance(ctx context.Context, tx *postgres.Tx, subject *alerts.Subject, update *scoring.Update, bundle *sepsis.Bundle, screen *bundlesdb.LiveScreensRow) error {
	if s.needsReview(bundle, update, tx.Now) {
		if err := s.change(ctx, tx, subject, bundle, nil); err != nil {
			return err
		}
	}
	if subject.Care != triage.Monitored || !s.needsBundle(bundle, screen, tx.Now) {
		return nil
	}
	timeZero := screen.OnsetAt
	if screen.CreatedAt.Before(tx.Now) {
		// Comfort care or an earlier bundle had held this screen back.
		timeZero = lastPositiveScreen(update)
	}
	_, err := s.open(ctx, tx, subject, auth.Vigil, sepsis.Bundle{Protocol: s.Policy.Bundles.Protocol, TimeZero: timeZero, ScreenID: &screen.ID})
	return err
}

func (s Service) needsReview(bundle *sepsis.Bundle, update *scoring.Update, now time.Time) bool {
	return bundle != nil && bundle.Revisable(&s.Policy.Bundles, now) && (update.Revised() || slices.ContainsFunc(update.Added, bundle.Awaits))
}

func (s Service) needsBundle(latest *sepsis.Bundle, screen *bundlesdb.LiveScreensRow, now time.Time) bool {
	// The protocols are for adults, so a child's bundle is a clinician's to open.
	if screen == nil || (clinical.Patient{BirthDate: screen.BirthDate}).YoungerThan(clinical.AdultAge, now) {
		return false
	}
	return latest == nil || !latest.Answers(&s.Policy.Bundles, screen.CreatedAt, now)
}

func lastPositiveScreen(update *scoring.Update) (at time.Time) {
	for _, assessment := range update.Assessments {
		for _, finding := range assessment.Findings {
			if finding.Rule == clinical.RuleSepsisScreen && finding.Severity != clinical.Normal {
				at = finding.At
			}
		}
	}
	return at
}

// liveScreens asks the alerts, not the findings: triage has already set history apart.
func liveScreens(ctx context.Context, tx *postgres.Tx, encounterIDs []uuid.UUID) (map[uuid.UUID]*bundlesdb.LiveScreensRow, error) {
	screens := map[uuid.UUID]*bundlesdb.LiveScreensRow{}
	if len(encounterIDs) == 0 {
		return screens, nil
	}
	rows, err := bundlesdb.New(tx).LiveScreens(ctx, encounterIDs)
	if err != nil {
		return nil, fmt.Errorf("read the positive screens: %w", err)
	}
	for _, row := range rows {
		screens[row.SubjectID] = &row
	}
	return screens, nil
}
