package intake

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/intake/movement"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/wards"
)

// UnknownWard is where a patient is admitted whose sender names none. Its pages go to the hospital's own rota.
const UnknownWard = "unknown"

// WardAt gives a ward its one name. The site may be empty.
func (s Service) WardAt(ctx context.Context, tx *postgres.Tx, ward, site string) (string, error) {
	return wards.Register(ctx, tx, s.Policy.Current(), ward, site)
}

// nameWards has earlier events go by today's names, so that none of them takes a patient back to a name that is gone.
func (j *journal) nameWards(ctx context.Context) (err error) {
	var names []string
	for _, e := range j.entries {
		names = append(names, e.Ward)
	}
	for _, encounter := range j.encounters {
		names = append(names, encounter.Ward)
	}
	j.wards, err = wards.Read(ctx, j.tx, j.Policy.Current(), names...)
	if err != nil {
		return err
	}
	for _, e := range j.entries {
		e.Ward = j.wards.Name(e.Ward)
	}
	return nil
}

// FollowWardNames puts patients under the name that the policy has since given their ward. One who is locked is left for the next call.
func (s Service) FollowWardNames(ctx context.Context, database *postgres.DB) error {
	occupied, err := intakedb.New(database).WardsOfLiveStays(ctx)
	if err != nil {
		return fmt.Errorf("list the wards that have patients: %w", err)
	}
	known, err := wards.Read(ctx, database, s.Policy.Current(), occupied...)
	if err != nil {
		return err
	}
	var failures []error
	for _, ward := range occupied {
		if known.Name(ward) == ward {
			continue
		}
		stays, err := intakedb.New(database).LiveStaysOnWard(ctx, ward)
		if err != nil {
			return fmt.Errorf("list a ward's stays: %w", err)
		}
		for _, id := range stays {
			if err := s.renameWard(postgres.WithoutWaiting(ctx), database, id); err != nil && !postgres.IsLocked(err) {
				failures = append(failures, fmt.Errorf("encounter %s: %w", id, err))
			}
		}
	}
	return errors.Join(failures...)
}

// renameWard is told as a transfer, since another rota may now have to hear of an unanswered page. Time off the ward goes on.
func (s Service) renameWard(ctx context.Context, database *postgres.DB, id uuid.UUID) error {
	return database.InTx(ctx, func(tx *postgres.Tx) error {
		stay, err := lockStay(ctx, tx, auth.Vigil, id)
		if err != nil || !isLive(stay.Encounter) {
			return err
		}
		// A process whose policy is behind would undo another's renaming.
		if err := s.Policy.Refresh(ctx, tx); err != nil {
			return err
		}
		former := stay.Ward
		name, err := s.WardAt(ctx, tx, former, "")
		if err != nil || name == former || name == "" {
			return err
		}
		if err := stay.arrive(ctx, movement.Place{Ward: name, Bed: stay.Bed}, stay.now); err != nil {
			return err
		}
		stay.announce(ctx, events.Transferred, fmt.Sprintf("%s %s, as the policy now calls %s", name, stay.Bed, former))
		return nil
	})
}
