package discharge

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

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
		if !row.Unpublished && !row.Changed {
			stays[row.ID] = ""
			continue
		}
		standing, err := ReadStanding(ctx, db, row.ID)
		if err != nil {
			return nil, fmt.Errorf("check the summary of encounter %s: %w", row.ID, err)
		}
		if standing.IsFinished() {
			continue
		}
		var work []string
		for _, step := range standing.Due {
			work = append(work, step.name())
		}
		for _, step := range standing.Discarded {
			work = append(work, "forget "+step.name())
		}
		stays[row.ID] = strings.Join(work, ", ")
	}
	return stays, nil
}
