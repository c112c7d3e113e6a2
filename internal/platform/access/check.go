package access

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/platform/access/accessdb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/policy"
)

// Kind is a sort of thing that an id can name.
type Kind string

// The kinds.
const (
	Stay      Kind = "stay"
	Patient   Kind = "patient"
	Reading   Kind = "reading"
	Bundle    Kind = "bundle"
	Alert     Kind = "alert"
	Episode   Kind = "episode"
	Page      Kind = "page"
	RotaEntry Kind = "rota entry"
)

// Check refuses a thing that is out of reach.
func (r *Reach) Check(ctx context.Context, db postgres.Querier, kind Kind, id uuid.UUID) error {
	switch {
	case r == nil:
		return nil
	case kind == Reading:
		return r.checkReading(ctx, db, id)
	case kind == RotaEntry:
		return r.checkRotaEntry(ctx, db, id)
	}
	subjects, err := accessdb.New(db).SubjectsOf(ctx, accessdb.SubjectsOfParams{Kind: string(kind), ID: id})
	if err != nil {
		return fmt.Errorf("read where %s %s is: %w", kind, id, err)
	}
	for _, subject := range subjects {
		// What belongs to no ward is for everyone until it is over, or nobody might act on it.
		isForEveryone := subject.Ward == "" && !subject.IsOver
		if isForEveryone || r.Has(subject.SubjectID, subject.Ward) {
			return nil
		}
	}
	return ErrOutside
}

// checkReading lets people correct their own mistakes, wherever the patient has gone.
func (r *Reach) checkReading(ctx context.Context, db postgres.Querier, id uuid.UUID) error {
	reading, err := chartdb.New(db).GetObservation(ctx, id)
	switch {
	case postgres.IsNoRows(err):
		return ErrOutside
	case err != nil:
		return fmt.Errorf("read observation %s: %w", id, err)
	case reading.RecordedBy == r.person:
		return nil
	default:
		return r.Check(ctx, db, Stay, reading.EncounterID)
	}
}

func (r *Reach) checkRotaEntry(ctx context.Context, db postgres.Querier, id uuid.UUID) error {
	ward, err := accessdb.New(db).WardOfRotaEntry(ctx, id)
	if postgres.IsNoRows(err) {
		return nil // there is nothing to change
	}
	if err != nil {
		return fmt.Errorf("read rota entry %s: %w", id, err)
	}
	return r.CheckWard(ward)
}

// CheckNotElsewhere refuses a patient who is in hospital and out of reach. Anyone else could be the next to be admitted.
func (r *Reach) CheckNotElsewhere(ctx context.Context, db postgres.Querier, patient uuid.UUID) error {
	if r == nil {
		return nil
	}
	stays, err := chartdb.New(db).EncountersOfPatient(ctx, patient)
	if err != nil {
		return fmt.Errorf("read the stays of patient %s: %w", patient, err)
	}
	for _, stay := range stays {
		if stay.Status == clinical.Active && !stay.Backfill && !r.Has(stay.ID, stay.Ward) {
			return ErrOutside
		}
	}
	return nil
}

// Keep leaves out the ids that are out of reach. Nil, which stands for all of them, stays nil.
func (r *Reach) Keep(ctx context.Context, db postgres.Querier, kind Kind, ids []uuid.UUID) ([]uuid.UUID, error) {
	if r == nil || ids == nil {
		return ids, nil
	}
	kept := []uuid.UUID{}
	for _, id := range ids {
		err := r.Check(ctx, db, kind, id)
		if errors.Is(err, ErrOutside) {
			continue
		}
		if err != nil {
			return nil, err
		}
		kept = append(kept, id)
	}
	return kept, nil
}

// MaySee reports whether a refusal can name a stay to someone. It serves the routes that no limit stops too, whose context has no reach.
func MaySee(ctx context.Context, db postgres.Querier, hospital *policy.Policy, by auth.Principal, stay models.Encounter) (bool, error) {
	reach, err := ReadReach(ctx, db, hospital, by)
	if err != nil {
		return false, err
	}
	return reach.Has(stay.ID, stay.Ward), nil
}
