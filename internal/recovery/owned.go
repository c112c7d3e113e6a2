package recovery

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/recovery/recoverydb"
)

// Owned is the case of work that its own workflow retries. The case counts the attempts, and is announced and decided as any other.
// An operator's retry first goes to the group's handler, which checks the record and calls HandBack.
type Owned struct {
	// ID is nil if the work has no case.
	ID     uuid.UUID
	Status Status
	Cause  string
	// Attempts are those that have failed.
	Attempts int
	// Halted is true while the work must not be tried.
	Halted bool
	// RetryAfter is the wait before the next attempt, where Failed gives the case.
	RetryAfter time.Duration
}

func ownedOf(row models.Case) Owned {
	status := Status(row.Status)
	isOwners := status == Retrying && row.RetryAt == nil
	return Owned{ID: row.ID, Status: status, Cause: row.Cause, Attempts: row.Attempts + row.Retries, Halted: !isOwners}
}

// CaseOwnedBy gives the work's case, if that is open or was discarded.
func CaseOwnedBy(ctx context.Context, db postgres.Querier, owner uuid.UUID) (Owned, error) {
	row, err := recoverydb.New(db).OwnedCase(ctx, owner)
	if postgres.IsNoRows(err) {
		return Owned{}, nil
	}
	if err != nil {
		return Owned{}, fmt.Errorf("read the case of %s: %w", owner, err)
	}
	return ownedOf(row), nil
}

// Failed counts an attempt against the work's case. A letter with another record than that case's opens a new one.
func (s Cases) Failed(ctx context.Context, tx *postgres.Tx, owner uuid.UUID, letter DeadLetter) (Owned, error) {
	row, err := recoverydb.New(tx).LockOwnedCase(ctx, owner)
	if err != nil && !postgres.IsNoRows(err) {
		return Owned{}, err
	}
	id := row.ID
	switch {
	case id != uuid.Nil && ownedOf(row).Halted: // an operator has decided it meanwhile
		return ownedOf(row), nil
	case row.Topic == letter.Message.Topic && bytes.Equal(row.Value, letter.Message.Value):
		err = s.saveRetry(ctx, tx, row, letter.Err)
	default:
		id, err = s.replace(ctx, tx, owner, letter)
	}
	if err != nil {
		return Owned{}, err
	}
	row, err = readCase(ctx, tx, id)
	if err != nil {
		return Owned{}, err
	}
	owned := ownedOf(row)
	if row.RetryAt != nil {
		owned.Halted = false
		owned.RetryAfter = row.RetryAt.Sub(tx.Now)
	}
	return owned, recoverydb.New(tx).LeaveCaseToOwner(ctx, recoverydb.LeaveCaseToOwnerParams{ID: id, OwnerID: owner})
}

func (s Cases) replace(ctx context.Context, tx *postgres.Tx, owner uuid.UUID, letter DeadLetter) (uuid.UUID, error) {
	if err := s.Succeeded(ctx, tx, owner); err != nil {
		return uuid.Nil, err
	}
	letter.Name = uuid.NewString()
	letter.Attempts = 1
	return CaseID(letter.Group, letter.Name), s.Open(ctx, tx, letter)
}

// Succeeded resolves the work's case, if it has an open one.
func (s Cases) Succeeded(ctx context.Context, tx *postgres.Tx, owner uuid.UUID) error {
	row, err := recoverydb.New(tx).LockOwnedCase(ctx, owner)
	if postgres.IsNoRows(err) || row.ClosedAt != nil {
		return nil
	}
	if err != nil {
		return err
	}
	return s.saveRetry(ctx, tx, row, nil)
}

// HandBack leaves a case that is to be retried to the work's workflow. It stays open until that says how the attempt went.
func HandBack(ctx context.Context, tx *postgres.Tx, owner uuid.UUID) error {
	row, err := recoverydb.New(tx).LockOwnedCase(ctx, owner)
	if postgres.IsNoRows(err) {
		return nil
	}
	if err != nil {
		return err
	}
	return recoverydb.New(tx).LeaveCaseToOwner(ctx, recoverydb.LeaveCaseToOwnerParams{ID: row.ID, OwnerID: owner})
}
