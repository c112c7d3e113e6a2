package discharge

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/discharge/dischargedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// watchedFor is how long a stay that has ended is checked for changes whose events were lost. It bounds the cost of looking.
const watchedFor = 14 * 24 * time.Hour

// Unfinished gives the stays whose summary needs its workflow. Each has a text that names
// the work to be done, which is empty for a draft that only waits for its signature.
func Unfinished(ctx context.Context, db *postgres.DB) (map[uuid.UUID]string, error) {
	since := postgres.Now().Add(-watchedFor)
	rows, err := dischargedb.New(db).UnsettledSummaries(ctx, dischargedb.UnsettledSummariesParams{Since: since, FirstID: postgres.FirstIDAt(since)})
	if err != nil {
		return nil, fmt.Errorf("find the unfinished summaries: %w", err)
	}
	stays := map[uuid.UUID]string{}
	for _, row := range rows {
		hasWork := row.Unpublished
		if !hasWork && row.Changed {
			hasWork, err = needsPreparing(ctx, db, row.ID)
			if err != nil {
				return nil, fmt.Errorf("check the summary of encounter %s: %w", row.ID, err)
			}
		}
		switch {
		case hasWork:
			stays[row.ID] = fmt.Sprintf("%s version %d", row.Status, row.Version)
		case Status(row.Status) == Draft:
			stays[row.ID] = ""
		}
	}
	return stays, nil
}

func needsPreparing(ctx context.Context, db *postgres.DB, encounterID uuid.UUID) (bool, error) {
	var needed bool
	err := db.InTx(ctx, func(tx *postgres.Tx) error {
		stay, err := chartdb.New(tx).GetEncounter(ctx, encounterID)
		if err != nil {
			return err
		}
		r, err := readStayRecord(ctx, tx, stay.Encounter)
		if err != nil {
			return err
		}
		if !r.status().inForce() {
			needed = r.wanted()
			return nil
		}
		needed, err = r.outdated(ctx)
		return err
	})
	return needed, err
}
