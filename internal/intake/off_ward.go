package intake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/monitor/overdue"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// How long a patient is off the ward if nobody says, and at most.
const (
	usualOffWard   = 4 * time.Hour
	longestOffWard = 24 * time.Hour
)

func applyOffWard(order Order, settings *clinical.Settings, at time.Time) error {
	until := order.OffWardUntil
	switch {
	case order.OffWard == nil && until.IsZero():
		return nil
	case order.OffWard != nil && !*order.OffWard:
		if !until.IsZero() {
			return problem.Invalid("off_ward_until", "it cannot go with off_ward: false")
		}
		settings.OffWard = false
		settings.OffWardUntil = time.Time{}
		return nil
	case until.IsZero():
		until = at.Add(usualOffWard)
	case !until.After(at) || until.Sub(at) > longestOffWard:
		return problem.Invalid("off_ward_until", "it must be within the next %.0f hours", longestOffWard.Hours())
	}
	settings.OffWard = true
	settings.OffWardUntil = until.UTC().Truncate(time.Microsecond)
	return nil
}

// endOffWardByReadings takes a vital sign that a person has just taken as proof that the patient is being watched again.
func (s *stay) endOffWardByReadings(ctx context.Context, added []*clinical.Reading) error {
	if s.OffWardUntil == nil {
		return nil
	}
	vitalSigns := rules.RoundMeasures()
	for _, reading := range slices.Backward(added) {
		if reading.Live && reading.Verified() && slices.Contains(vitalSigns, reading.Measure) {
			return s.endOffWard(ctx, reading.At, "observations were taken")
		}
	}
	return nil
}

// endOffWard resumes observations because of what happened at a time, unless the patient left the ward after it.
func (s *stay) endOffWard(ctx context.Context, at time.Time, reason string) error {
	if s.OffWardUntil == nil {
		return nil
	}
	history, err := chartdb.New(s.tx).SettingsHistory(ctx, s.ID)
	if err != nil {
		return fmt.Errorf("read the settings of encounter %s: %w", s.ID, err)
	}
	// Feeds give times to the minute, so only what is clearly older is from before the patient left.
	if at.Before(leftWardAt(history).Truncate(time.Minute)) {
		return nil
	}
	current := history[len(history)-1]
	settings := current.Settings
	settings.OffWard = false
	settings.OffWardUntil = time.Time{}
	if at.Before(current.EffectiveAt) {
		at = current.EffectiveAt
	}
	s.OffWardUntil = nil
	err = intakedb.New(s.tx).InsertSettings(ctx, intakedb.InsertSettingsParams{
		EncounterID: s.ID, Seq: s.nextSeq(), EffectiveAt: at, Settings: settings, SetBy: s.by.Name, Reason: "back on the ward: " + reason,
	})
	if err != nil {
		return fmt.Errorf("store the settings of encounter %s: %w", s.ID, err)
	}
	s.announce(ctx, events.SettingsChanged, reason)
	return overdue.SetPaused(ctx, s.tx, s.ID, settings.OnComfortCare(), s.now)
}

func leftWardAt(history []models.EncounterSetting) (left time.Time) {
	for _, version := range slices.Backward(history) {
		if !version.Settings.OffWard {
			break
		}
		left = version.EffectiveAt
	}
	return left
}

// EndExpiredOffWard resumes the observations of every patient whose time off the ward is up. One who is locked is left for the next call.
func EndExpiredOffWard(ctx context.Context, database *postgres.DB, now time.Time) error {
	expired, err := intakedb.New(database).StaysOffWardPast(ctx, now)
	if err != nil {
		return fmt.Errorf("find the patients who should be back on the ward: %w", err)
	}
	var failures []error
	for _, id := range expired {
		err := endIfExpired(ctx, database, id, now)
		if err != nil {
			failures = append(failures, fmt.Errorf("encounter %s: %w", id, err))
		}
	}
	return errors.Join(failures...)
}

func endIfExpired(ctx context.Context, database *postgres.DB, id uuid.UUID, now time.Time) error {
	ctx, cancel := context.WithTimeout(postgres.WithoutWaiting(ctx), 4*time.Second)
	defer cancel()
	return database.InTx(ctx, func(tx *postgres.Tx) error {
		stay, err := lockStay(ctx, tx, auth.Vigil, id)
		if err != nil {
			return err
		}
		if stay.OffWardUntil == nil || stay.OffWardUntil.After(now) {
			return nil // it was ended or extended meanwhile
		}
		return stay.endOffWard(ctx, *stay.OffWardUntil, "the time allowed is up")
	})
}
