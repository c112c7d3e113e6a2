package intake

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// EndExpiredOrders finds any danger that was hidden by a rule that was off, or by a patient's own thresholds, without waiting for a reading.
// A patient who is locked is left for the next call, as is their next order to expire.
func (s Service) EndExpiredOrders(ctx context.Context, database *postgres.DB, now time.Time) error {
	all, err := intakedb.New(database).SettingsThatExpire(ctx)
	if err != nil {
		return fmt.Errorf("find the orders that expire: %w", err)
	}
	var failures []error
	for _, current := range all {
		left, expiry := current.Settings.AfterNextExpiry(now)
		if expiry.IsZero() {
			continue
		}
		if err := s.endOrders(ctx, database, current, left, expiry); err != nil {
			failures = append(failures, fmt.Errorf("encounter %s: %w", current.EncounterID, err))
		}
	}
	return errors.Join(failures...)
}

func (s Service) endOrders(ctx context.Context, database *postgres.DB, before models.EncounterSetting, left clinical.Settings, expiry time.Time) error {
	ctx, cancel := context.WithTimeout(postgres.WithoutWaiting(ctx), 2*time.Minute)
	defer cancel()
	id := before.EncounterID
	return database.InTx(ctx, func(tx *postgres.Tx) error {
		// A day of a monitor's values is slow to read, so that comes before the lock. The rules are on already for whatever arrives meanwhile.
		unlocked, err := chartdb.New(tx).GetEncounter(ctx, id)
		if err != nil {
			return err
		}
		standing, err := scoring.ReadStanding(ctx, tx, s.Policy.Current(), unlocked.Encounter, before.Settings.RulesOff.Lifted(left.RulesOff))
		if err != nil {
			return err
		}
		stay, err := lockStay(ctx, tx, auth.Vigil, id)
		if err != nil {
			return err
		}
		current, err := chartdb.New(tx).CurrentSettings(ctx, id)
		if err != nil {
			return err
		}
		if current.Seq != before.Seq || stay.Status != clinical.Active {
			return nil // someone has got there first
		}
		if err := stay.dropExpired(ctx, before, left, expiry); err != nil {
			return err
		}
		return alerts.Update(ctx, tx, s.Policy, id, func(subject *alerts.Subject) error {
			standing.Triage(subject, stay.Seq)
			return nil
		})
	})
}

// dropExpired has the scorers judge the patient at the very time when thresholds ended. No score depends on which rules are off.
func (s *stay) dropExpired(ctx context.Context, before models.EncounterSetting, left clinical.Settings, expiry time.Time) error {
	const reason = "an order expired"
	after := intakedb.InsertSettingsParams{EncounterID: s.ID, Seq: s.nextSeq(), EffectiveAt: before.EffectiveAt, Settings: left, SetBy: s.by.Name, Reason: reason}
	if len(left.Thresholds) < len(before.Settings.Thresholds) {
		after.EffectiveAt = later(expiry, before.EffectiveAt)
		if err := s.revise(ctx, after.EffectiveAt, nil); err != nil {
			return err
		}
	}
	if err := intakedb.New(s.tx).InsertSettings(ctx, after); err != nil {
		return fmt.Errorf("store the settings: %w", err)
	}
	s.announce(ctx, events.SettingsChanged, reason)
	return nil
}
