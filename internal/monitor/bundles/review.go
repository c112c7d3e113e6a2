// Package bundles keeps care bundles in Postgres. Whatever changes one holds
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
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/bundles/bundlesdb"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// Service applies a hospital's policy to its bundles, inside the caller's transaction.
type Service struct{ Policy *policies.Live }

// Review brings an encounter's latest bundles up to date with its chart, its stay and the clock. It is safe to repeat.
func (s Service) Review(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID) error {
	return s.withLatest(ctx, tx, encounterID, func(subject *alerts.Subject, latest OfStay) error {
		for _, bundle := range latest {
			if err := s.review(ctx, tx, subject, bundle); err != nil {
				return err
			}
		}
		return nil
	})
}

// ReviewOne reviews a bundle unless another has taken its place, and shows it with its patient's alerts.
func (s Service) ReviewOne(ctx context.Context, tx *postgres.Tx, id uuid.UUID, show func(*care.Bundle, *alerts.Subject)) error {
	unlocked, err := Get(ctx, tx, id)
	if err != nil {
		return err
	}
	return s.withLatest(ctx, tx, unlocked.EncounterID, func(subject *alerts.Subject, latest OfStay) error {
		bundle := latest.In(unlocked.Group)
		if bundle == nil || bundle.ID != id {
			replaced, err := Get(ctx, tx, id)
			if err == nil {
				show(&replaced, subject)
			}
			return err
		}
		if err := s.review(ctx, tx, subject, bundle); err != nil {
			return err
		}
		show(bundle, subject)
		return nil
	})
}

func (s Service) review(ctx context.Context, tx *postgres.Tx, subject *alerts.Subject, bundle *care.Bundle) error {
	if !bundle.Revisable(&s.Policy.Current().SepsisBundles, tx.Now) {
		return nil
	}
	return s.change(ctx, tx, subject, bundle, nil)
}

// withLatest locks an encounter's alerts, and then reads its latest bundles.
func (s Service) withLatest(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID, work func(*alerts.Subject, OfStay) error) error {
	return alerts.Update(ctx, tx, s.Policy, encounterID, func(subject *alerts.Subject) error {
		latest, err := Latest(ctx, tx, encounterID)
		if err != nil {
			return err
		}
		return work(subject, latest[encounterID])
	})
}

// change lets an action, if there is one, work on a bundle; then it reviews the bundle, and saves it if it differs.
func (s Service) change(ctx context.Context, tx *postgres.Tx, subject *alerts.Subject, bundle *care.Bundle, action func(care.Chart) error) error {
	before := *bundle
	charted, err := s.chart(ctx, tx, bundle)
	if err != nil {
		return err
	}
	if action != nil {
		if err := action(charted); err != nil {
			return err
		}
		// A record can lengthen the span of readings that count.
		charted, err = s.chart(ctx, tx, bundle)
		if err != nil {
			return err
		}
	}
	if bundle.Status != care.RuledOut {
		charted, err = s.takeTreatments(ctx, tx, bundle, charted)
		if err != nil {
			return err
		}
		bundle.Review(&s.Policy.Current().SepsisBundles, charted, tx.Now)
		if err := auditFeeds(ctx, tx, bundle, before.Elements); err != nil {
			return err
		}
	}
	if bundle.Status == care.Open {
		if err := takeBackIfGroundless(ctx, tx, bundle, charted); err != nil {
			return fmt.Errorf("check the grounds of bundle %s: %w", bundle.ID, err)
		}
	}
	bundle.Alert(&subject.Subject, before.Elements)
	if reflect.DeepEqual(*bundle, before) {
		return nil
	}
	bundle.Version++
	header := events.NewHeader(topicOf(bundle), bundle.EncounterID, 0, tx.Now)
	tx.Publish(ctx, events.BundleChange{Header: header, Bundle: *bundle, Changes: bundle.ChangesSince(&before)})
	if err := save(ctx, tx, bundle); err != nil {
		return fmt.Errorf("save bundle %s: %w", bundle.ID, err)
	}
	return nil
}

func topicOf(bundle *care.Bundle) events.Topic {
	switch {
	case !bundle.IsSepsis():
		return events.CareBundleChanged
	case bundle.Version == 1:
		return events.SepsisBundleCreated
	default:
		return events.SepsisBundleUpdated
	}
}

func (s Service) chart(ctx context.Context, tx *postgres.Tx, bundle *care.Bundle) (care.Chart, error) {
	stay, err := chartdb.New(tx).GetEncounter(ctx, bundle.EncounterID)
	if err != nil {
		return care.Chart{}, fmt.Errorf("read encounter %s: %w", bundle.EncounterID, err)
	}
	charted := care.Chart{Sustain: s.Policy.For(stay.Encounter.Ward).Rules.Sustain}
	switch {
	case stay.Encounter.Status == clinical.Cancelled:
		charted.Ended = "the admission was cancelled"
	case stay.Encounter.Disposition == clinical.Died:
		charted.Ended = "the patient died"
	case stay.Encounter.Status == clinical.Discharged:
		charted.Ended = "the patient was discharged"
	}
	charted.IsChild = clinical.Patient{BirthDate: stay.Patient.BirthDate}.YoungerThan(clinical.AdultAge, bundle.TimeZero)
	charted.Opening, err = openingReading(ctx, tx, bundle)
	if err != nil {
		return charted, fmt.Errorf("read what opened bundle %s: %w", bundle.ID, err)
	}
	charted.Readings, err = readChart(ctx, tx, bundle.EncounterID, bundle.Reads())
	if err != nil {
		return charted, fmt.Errorf("read the chart for bundle %s: %w", bundle.ID, err)
	}
	return charted, nil
}

func readChart(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID, reads care.Reads) ([]*clinical.Reading, error) {
	rows, err := bundlesdb.New(tx).BundleReadings(ctx, bundlesdb.BundleReadingsParams{
		EncounterID: encounterID, Since: reads.Since, Until: reads.Until, Measures: names(reads.Measures), Unbounded: names(reads.Unbounded),
	})
	if err != nil {
		return nil, err
	}
	readings := make([]*clinical.Reading, len(rows))
	for i, row := range rows {
		readings[i] = new(chart.Reading(row))
	}
	return readings, nil
}

func names(measures []clinical.Measure) []string {
	texts := make([]string, len(measures))
	for i, measure := range measures {
		texts[i] = string(measure)
	}
	return texts
}
