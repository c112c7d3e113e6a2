// Package bundles keeps sepsis bundles in Postgres. Whatever changes one holds
// its encounter's alert lock, reviews it against the chart, and saves it with
// its alerts and its event.
package bundles

import (
	"context"
	"fmt"
	"reflect"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/sepsis"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/monitor/bundles/bundlesdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/policy"
)

// Service applies a hospital's policy to its bundles, inside the caller's transaction.
type Service struct{ Policy *policy.Policy }

// Latest gives the newest bundle of each encounter that has one, in one query. The caller audits what it shows.
func Latest(ctx context.Context, db postgres.Querier, encounterIDs ...uuid.UUID) (map[uuid.UUID]*sepsis.Bundle, error) {
	rows, err := bundlesdb.New(db).LatestBundles(ctx, encounterIDs)
	if err != nil {
		return nil, fmt.Errorf("read the latest sepsis bundles: %w", err)
	}
	latest := make(map[uuid.UUID]*sepsis.Bundle, len(rows))
	for _, row := range rows {
		latest[row.EncounterID] = new(sepsis.Bundle(row))
	}
	return latest, nil
}

// AllOpen gives every bundle that is open, for those who keep their deadlines.
func AllOpen(ctx context.Context, db postgres.Querier) ([]sepsis.Bundle, error) {
	rows, err := bundlesdb.New(db).OpenBundles(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the open sepsis bundles: %w", err)
	}
	open := make([]sepsis.Bundle, len(rows))
	for i, row := range rows {
		open[i] = sepsis.Bundle(row)
	}
	return open, nil
}

// Review brings an encounter's latest bundle up to date with its chart, its stay and the clock. It is safe to repeat.
func (s Service) Review(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID) error {
	return s.withLatest(ctx, tx, encounterID, func(subject *alerts.Subject, bundle *sepsis.Bundle) error {
		if bundle == nil || !bundle.Revisable(&s.Policy.Bundles, tx.Now) {
			return nil
		}
		return s.change(ctx, tx, subject, bundle, nil)
	})
}

// withLatest locks an encounter's alerts, and then reads its latest bundle, which is nil if there is none.
func (s Service) withLatest(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID, work func(*alerts.Subject, *sepsis.Bundle) error) error {
	return alerts.Update(ctx, tx, &s.Policy.Alerts, encounterID, func(subject *alerts.Subject) error {
		latest, err := Latest(ctx, tx, encounterID)
		if err != nil {
			return err
		}
		return work(subject, latest[encounterID])
	})
}

// change lets an action, if there is one, work on a bundle; then it reviews the bundle, and saves it if it differs.
func (s Service) change(ctx context.Context, tx *postgres.Tx, subject *alerts.Subject, bundle *sepsis.Bundle, action func(sepsis.Chart) error) error {
	before := *bundle
	charted, err := s.chart(ctx, tx, bundle)
	if err != nil {
		return err
	}
	if action != nil {
		if err := action(charted); err != nil {
			return err
		}
		// A record of fluids lengthens the span of readings that count.
		charted, err = s.chart(ctx, tx, bundle)
		if err != nil {
			return err
		}
	}
	if bundle.Status != sepsis.RuledOut {
		charted, err = s.takeTreatments(ctx, tx, bundle, charted)
		if err != nil {
			return err
		}
		bundle.Review(&s.Policy.Bundles, charted, tx.Now)
		if err := auditFeeds(ctx, tx, bundle, before.Elements); err != nil {
			return err
		}
	}
	if bundle.Status == sepsis.Open {
		if err := takeBackIfGroundless(ctx, tx, bundle); err != nil {
			return fmt.Errorf("check the grounds of bundle %s: %w", bundle.ID, err)
		}
	}
	bundle.Alert(&subject.Subject, before.Elements)
	if reflect.DeepEqual(*bundle, before) {
		return nil
	}
	bundle.Version++
	topic := events.SepsisBundleUpdated
	if before.Version == 0 {
		topic = events.SepsisBundleCreated
	}
	tx.Publish(ctx, events.BundleChange{Header: events.NewHeader(topic, bundle.EncounterID, 0, tx.Now), Bundle: *bundle})
	if err := bundlesdb.New(tx).SaveBundle(ctx, bundlesdb.SaveBundleParams(*bundle)); err != nil {
		return fmt.Errorf("save bundle %s: %w", bundle.ID, err)
	}
	return nil
}

func (s Service) chart(ctx context.Context, tx *postgres.Tx, bundle *sepsis.Bundle) (sepsis.Chart, error) {
	charted := sepsis.Chart{Sustain: s.Policy.Rules.Sustain}
	stay, err := chartdb.New(tx).GetEncounter(ctx, bundle.EncounterID)
	switch {
	case err != nil:
		return charted, fmt.Errorf("read encounter %s: %w", bundle.EncounterID, err)
	case stay.Encounter.Status == clinical.Cancelled:
		charted.Ended = "the admission was cancelled"
	case stay.Encounter.Disposition == clinical.Died:
		charted.Ended = "the patient died"
	case stay.Encounter.Status == clinical.Discharged:
		charted.Ended = "the patient was discharged"
	}
	charted.IsChild = clinical.Patient{BirthDate: stay.Patient.BirthDate}.YoungerThan(clinical.AdultAge, bundle.TimeZero)
	query := bundlesdb.BundleReadingsParams{
		EncounterID: bundle.EncounterID,
		Pressures:   names(sepsis.Pressures),
		Others:      append(names(sepsis.Pressors), string(clinical.Lactate)),
	}
	query.Since, query.Until = bundle.Span()
	rows, err := bundlesdb.New(tx).BundleReadings(ctx, query)
	if err != nil {
		return charted, fmt.Errorf("read the chart for bundle %s: %w", bundle.ID, err)
	}
	for _, row := range rows {
		charted.Readings = append(charted.Readings, new(chart.Reading(row)))
	}
	return charted, nil
}

func names(measures []clinical.Measure) []string {
	texts := make([]string, len(measures))
	for i, measure := range measures {
		texts[i] = string(measure)
	}
	return texts
}

// takeBackIfGroundless rules out a bundle once a clinician no longer suspects
// infection, or if its screen was retracted before anyone had acted on it.
func takeBackIfGroundless(ctx context.Context, tx *postgres.Tx, bundle *sepsis.Bundle) error {
	current, err := chartdb.New(tx).CurrentSettings(ctx, bundle.EncounterID)
	if err != nil {
		return err
	}
	screened := bundle.ScreenID != nil
	// A clinician who opened the bundle knew of any earlier answer.
	answerCounts := screened || current.Settings.InfectionAnsweredAt.After(bundle.OpenedAt)
	if current.Settings.Infection == clinical.InfectionNotSuspected && answerCounts {
		return bundle.RuleOut("", "infection is no longer suspected", tx.Now)
	}
	if !screened || bundle.Begun() {
		return nil
	}
	screen, err := alertsdb.New(tx).GetAlert(ctx, *bundle.ScreenID)
	if err != nil || screen.Status != triage.Retracted {
		return err
	}
	return bundle.RuleOut("", "the positive screen was retracted", tx.Now)
}
