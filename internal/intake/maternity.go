package intake

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// applyMaternity lets a birth end a pregnancy, and a pregnancy take back a birth, unless the order gives both.
func applyMaternity(order Order, settings *clinical.Settings) {
	if order.Pregnant != nil && *order.Pregnant {
		settings.GaveBirthAt = time.Time{}
	}
	if !order.GaveBirthAt.IsZero() {
		settings.GaveBirthAt = order.GaveBirthAt
		settings.Pregnant = false
	}
	if order.Pregnant != nil {
		settings.Pregnant = *order.Pregnant
	}
}

// carryMaternity gives a new stay's settings the pregnancy, or the recent birth, that earlier stays recorded.
func carryMaternity(ctx context.Context, tx *postgres.Tx, earlier []models.Encounter, admittedAt time.Time, settings *clinical.Settings) error {
	var versions []models.EncounterSetting
	for _, stay := range earlier {
		// Two terms, so that a pregnancy that has been carried from stay to stay is followed back to its start.
		endedLongAgo := stay.DischargedAt != nil && admittedAt.Sub(*stay.DischargedAt) > 2*clinical.LongestPregnancy
		if stay.Status == clinical.Cancelled || stay.AdmittedAt.After(admittedAt) || endedLongAgo {
			continue
		}
		history, err := chartdb.New(tx).SettingsHistory(ctx, stay.ID)
		if err != nil {
			return fmt.Errorf("read the settings of encounter %s: %w", stay.ID, err)
		}
		versions = append(versions, history...)
	}
	if len(versions) == 0 {
		return nil
	}
	slices.SortStableFunc(versions, func(a, b models.EncounterSetting) int { return a.EffectiveAt.Compare(b.EffectiveAt) })

	born := versions[len(versions)-1].Settings.GaveBirthAt
	if born.Before(admittedAt) && admittedAt.Sub(born) <= clinical.PostnatalPeriod {
		settings.GaveBirthAt = born
	}
	for _, version := range slices.Backward(versions) {
		if !version.Settings.Pregnant {
			break
		}
		settings.Pregnant = admittedAt.Sub(version.EffectiveAt) <= clinical.LongestPregnancy
	}
	return nil
}

// mergeMaternity keeps a pregnancy or a birth that only the stay being folded away knows of.
func (s Service) mergeMaternity(ctx context.Context, tx *postgres.Tx, by auth.Principal, from, into uuid.UUID) error {
	folded, err := chartdb.New(tx).CurrentSettings(ctx, from)
	if err != nil {
		return fmt.Errorf("read the settings of encounter %s: %w", from, err)
	}
	kept, err := chartdb.New(tx).CurrentSettings(ctx, into)
	if err != nil {
		return fmt.Errorf("read the settings of encounter %s: %w", into, err)
	}
	knows := func(settings clinical.Settings) bool { return settings.Pregnant || !settings.GaveBirthAt.IsZero() }
	if !knows(folded.Settings) || knows(kept.Settings) {
		return nil
	}
	_, err = s.ChangeSettings(ctx, tx, by, into, Order{
		Pregnant: &folded.Settings.Pregnant, GaveBirthAt: folded.Settings.GaveBirthAt,
		OrderedBy: cmp.Or(folded.OrderedBy, folded.SetBy), Reason: "from a merged record",
	})
	if problem.Is(err, problem.KindConflict) {
		return nil // the stay has ended
	}
	return err
}
