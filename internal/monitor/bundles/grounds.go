package bundles

import (
	"context"
	"slices"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

func takeBackIfGroundless(ctx context.Context, tx *postgres.Tx, bundle *care.Bundle) error {
	why, err := whyGroundless(ctx, tx, bundle)
	if err != nil || why == "" {
		return err
	}
	return bundle.RuleOut("", why, tx.Now)
}

// whyGroundless gives the reason, if there is one, for Vigil to rule a bundle out: a clinician
// no longer suspects infection, or its trigger was taken back before anyone had acted on it.
func whyGroundless(ctx context.Context, tx *postgres.Tx, bundle *care.Bundle) (string, error) {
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
	case bundle.ObservationID != nil:
		return whyReadingIsGone(ctx, tx, bundle)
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

// whyReadingIsGone lets an amended or a later reading that is past the limit too stand in for the first.
func whyReadingIsGone(ctx context.Context, tx *postgres.Tx, bundle *care.Bundle) (string, error) {
	first, err := chartdb.New(tx).GetObservation(ctx, *bundle.ObservationID)
	if err != nil || first.Status == clinical.Current {
		return "", err
	}
	// An amendment may move the time back.
	since := first.EffectiveAt.Add(-bundle.Definition.LookBack.Duration())
	readings, err := readChart(ctx, tx, bundle.EncounterID, care.Reads{Since: since, Until: since, Measures: []clinical.Measure{first.Measure}})
	if err != nil {
		return "", err
	}
	for _, trigger := range bundle.Definition.Triggers {
		if slices.ContainsFunc(readings, trigger.IsPassedBy) {
			return "", nil
		}
	}
	return "the reading that opened it was amended or withdrawn", nil
}
