package intake

import (
	"context"
	"fmt"
	"strings"

	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// Awaited names something that a held message waits for. Whoever holds a message locks
// that name first, and so does whoever brings the thing, so that the two cannot miss each other.
type Awaited string

// AwaitsPatient is the admission of whoever has a record number.
func AwaitsPatient(mrn string) Awaited { return Awaited("patient " + strings.TrimSpace(mrn)) }

// ReleaseHeld has the messages that wait for something run again, once the transaction commits.
func ReleaseHeld(ctx context.Context, tx *postgres.Tx, arrived Awaited) error {
	err := intakedb.New(tx).LockName(ctx, string(arrived))
	if err == nil {
		_, err = intakedb.New(tx).ReleaseHeldMessages(ctx, string(arrived))
	}
	if err != nil {
		return fmt.Errorf("release held messages: %w", err)
	}
	return nil
}
