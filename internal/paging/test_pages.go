package paging

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/people/peopledb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
)

const day = 24 * time.Hour

// testLimits bound what one person can spend, and how often they can ring a number that may not be theirs.
var testLimits = []struct {
	most   int
	within time.Duration
	words  string
}{{10, day, "a day"}, {3, 5 * time.Minute, "5 minutes"}}

// BeginTest records and audits that someone has asked for a test page, unless they have had too many.
func BeginTest(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID, to rota.Contact) error {
	queries := pagingdb.New(tx)
	if err := peopledb.New(tx).LockPerson(ctx, to.ID); err != nil {
		return fmt.Errorf("lock person %s: %w", to.ID, err)
	}
	if err := queries.DeleteOldTestPages(ctx, pagingdb.DeleteOldTestPagesParams{PersonID: to.ID, Before: tx.Now.Add(-day)}); err != nil {
		return fmt.Errorf("remove old test pages: %w", err)
	}
	earlier, err := queries.TestPagesOf(ctx, to.ID)
	if err != nil {
		return fmt.Errorf("read the test pages of person %s: %w", to.ID, err)
	}
	for _, limit := range testLimits {
		if len(earlier) < limit.most {
			continue
		}
		if wait := earlier[limit.most-1].AskedAt.Add(limit.within).Sub(tx.Now); wait > 0 {
			return problem.Busy(wait, "you may have %d test pages in %s; try again in %.0f min", limit.most, limit.words, math.Ceil(wait.Minutes()))
		}
	}
	tx.Audit(ctx, postgres.Entry{By: by, Action: "page.test", Detail: strings.TrimSpace("to " + to.Name + " " + to.Phone)})
	return queries.InsertTestPage(ctx, pagingdb.InsertTestPageParams{ID: id, PersonID: to.ID, AskedAt: tx.Now})
}

// FinishTest records a test page's results, which are JSON.
func FinishTest(ctx context.Context, db postgres.Querier, id uuid.UUID, results []byte) error {
	return pagingdb.New(db).SetTestPageResults(ctx, pagingdb.SetTestPageResultsParams{ID: id, Results: results})
}
