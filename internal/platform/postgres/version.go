package postgres

import (
	"context"
	"fmt"

	"github.com/vigil-health/vigil/internal/platform/version"
)

// oldest brought lz4 compression, date_bin and CREATE OR REPLACE TRIGGER.
var oldest = version.Oldest{Server: "Postgres", Release: "14"}

// CheckVersion fails with version.TooOld, or because the server cannot be asked.
func (d *DB) CheckVersion(ctx context.Context) error {
	conn, err := d.Acquire(ctx)
	if err != nil {
		return fmt.Errorf("reach Postgres: %w", err)
	}
	defer conn.Release()
	return oldest.Check(conn.Conn().PgConn().ParameterStatus("server_version"))
}
