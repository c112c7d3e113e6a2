package intake

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/monitor/scoring/scoringdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
)

const (
	// toleratedLag is how long a live reading may wait for its score before history must give way.
	toleratedLag = 2 * time.Second
	lagRecheck   = 500 * time.Millisecond
)

// BackfillGate holds history back while live scoring lags.
type BackfillGate struct {
	DB *postgres.DB

	mu      sync.Mutex
	checked time.Time
	lagging bool
}

// Check returns a problem of kind Busy while backfills must wait.
func (g *BackfillGate) Check(ctx context.Context) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.checked) > lagRecheck {
		lagging, err := scoringdb.New(g.DB).LiveScoringLags(ctx, scoringdb.LiveScoringLagsParams{
			Scorers: []string{rules.ThresholdScorer, rules.PrimaryScorer}, Before: time.Now().Add(-toleratedLag),
		})
		if err != nil {
			return fmt.Errorf("check the lag of live scoring: %w", err)
		}
		g.checked = time.Now()
		g.lagging = lagging
	}
	if g.lagging {
		return problem.Busy(time.Second, "live scoring is behind, so backfills must wait")
	}
	return nil
}
