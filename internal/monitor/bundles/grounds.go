package bundles

import (
	"context"
	"slices"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

func takeBackIfGroundless(ctx context.Context, tx *postgres.Tx, bundle *care.Bundle, charted care.Chart) error {
	why, err := whyGroundless(ctx, tx, bundle, charted)
	if err != nil || why == "" {
		return err
	}
	tx.Audit(ctx, postgres.Entry{By: auth.Vigil, Action: "bundle.take_back", EncounterID: &bundle.EncounterID, Detail: reference(bundle) + " " + why})
	return bundle.RuleOut("", why, tx.Now)
}

// whyGroundless gives the reason, if there is one, for Vigil to rule a bundle out: a clinician
// no longer suspects infection, or its trigger was taken back before anyone had acted on it.
func whyGroundless(ctx context.Context, tx *postgres.Tx, bundle *care.Bundle, charted care.Chart) (string, error) {
	if bundle.IsSepsis() {
		current, err := chartdb.New(tx).CurrentSettings(ctx, bundle.EncounterID)
		if err != nil {
			return "", err
		}
		// A clinician who opened the bundle knew of any earlier answer.
		answerCounts := bundle.ScreenID != nil || current.Settings.InfectionAnsweredAt.After(bundle.OpenedAt)
		if current.Settings.Infection == clinical.InfectionNotSuspected && answerCounts {
			return "infection is no longer suspected", nil
		}
	}
	switch {
	case bundle.Begun():
		return "", nil
	case bundle.ScreenID != nil:
		return whyAlertIsGone(ctx, tx, bundle)
	case bundle.ObservationID != nil && charted.Opening == nil:
		return "the reading that opened it was amended or withdrawn", nil
	default:
		return "", nil
	}
}

func whyAlertIsGone(ctx context.Context, tx *postgres.Tx, bundle *care.Bundle) (string, error) {
	alert, err := alertsdb.New(tx).GetAlert(ctx, *bundle.ScreenID)
	switch {
	case err != nil:
		return "", err
	case alert.Status != triage.Retracted:
		return "", nil
	case alert.Rule == clinical.RuleSepsisScreen:
		return "the positive screen was retracted", nil
	default:
		return "the alert that opened it was retracted", nil
	}
}

// openingReading lets an amended or a later reading that is past the limit too stand in for the first. Without one it gives nil.
func openingReading(ctx context.Context, tx *postgres.Tx, bundle *care.Bundle) (*clinical.Reading, error) {
	if bundle.ObservationID == nil {
		return nil, nil
	}
	first, err := chartdb.New(tx).GetObservation(ctx, *bundle.ObservationID)
	if err != nil {
		return nil, err
	}
	if first.Status == clinical.Current {
		return new(chart.Reading(first)), nil
	}
	// An amendment may move the time back.
	since := first.EffectiveAt.Add(-bundle.Definition.LookBack.Duration())
	readings, err := readChart(ctx, tx, bundle.EncounterID, care.Reads{Since: since, Until: since, Measures: []clinical.Measure{first.Measure}})
	if err != nil {
		return nil, err
	}
	for _, reading := range readings {
		if slices.ContainsFunc(bundle.Definition.Triggers, func(trigger care.Trigger) bool { return trigger.IsPassedBy(reading) }) {
			return reading, nil
		}
	}
	return nil, nil
}
