package relay

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/vigil-health/vigil/internal/platform/postgres"
)

const (
	rowsPerVacuum = 2000
	vacuumTimeout = time.Minute
)

// vacuum keeps the outbox a few megabytes. Autovacuum comes once a minute, by when
// a busy outbox has grown larger than the readings, and each read of it steps over the dead rows.
type vacuum struct {
	db      *postgres.DB
	rows    int
	running atomic.Bool
}

// after notes that rows were sent, and vacuums beside the relay when enough have been.
func (v *vacuum) after(ctx context.Context, rows int) {
	v.rows += rows
	if v.rows < rowsPerVacuum || !v.running.CompareAndSwap(false, true) {
		return
	}
	v.rows = 0
	go func() {
		defer v.running.Store(false)
		ctx, cancel := context.WithTimeout(ctx, vacuumTimeout)
		defer cancel()
		if err := postgres.VacuumOutbox(ctx, v.db); err != nil {
			slog.Debug("left the outbox to autovacuum", "error", err)
		}
	}()
}
