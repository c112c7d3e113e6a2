package losses

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/ops/losses/lossesdb"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/projection/lake"
)

// Rule is the operator's alert that Kafka has lost events. It stays until someone resolves it.
const Rule clinical.Rule = "events_lost"

const (
	// gatherFor lets every group find its own losses, so that one wipe is one page.
	gatherFor = 3 * time.Second
	// quietFor is the least time between two pages about a group that goes on losing a topic's events.
	quietFor = 15 * time.Minute
	// recapFor is how long an alert that pages again still mentions a loss.
	recapFor = time.Hour
	keepFor  = 90 * 24 * time.Hour
	// mostNamed keeps a page readable. The log has every loss.
	mostNamed = 8
)

var remedies = map[string]string{
	lake.WriterGroup: "Run 'vigil lake rebuild'.",
	"es-indexer":     "Run 'vigil reindex'.",
}

func remedyFor(group string) string {
	if remedy, needed := remedies[group]; needed {
		return remedy
	}
	return "Scores, pages and workflows catch up from Postgres by themselves."
}

// Tell pages the operator about the losses that are news.
func (l Ledger) Tell(ctx context.Context, policy *policies.Live) error {
	// The rows stay locked while the operator is told, so that one process does it.
	return l.DB.InTx(ctx, func(tx *postgres.Tx) error {
		queries := lossesdb.New(tx)
		marked, err := queries.MarkLossesTold(ctx, lossesdb.MarkLossesToldParams{
			Now: tx.Now, GatheredBy: tx.Now.Add(-gatherFor), QuietSince: tx.Now.Add(-quietFor),
		})
		if err != nil || marked == 0 {
			return err
		}
		if err := queries.ForgetLosses(ctx, tx.Now.Add(-keepFor)); err != nil {
			return err
		}
		lately, err := queries.LossesToldSince(ctx, tx.Now.Add(-recapFor))
		if err != nil {
			return err
		}
		return alerts.TellOperator(ctx, l.DB, policy, findingOf(lately))
	})
}

var causeWords = map[consume.LossCause]string{
	consume.Expired:   "records expired or were deleted",
	consume.Truncated: "a partition was cut short",
	consume.Remade:    "a topic was made again",
}

// findingOf takes the losses largest first.
func findingOf(losses []lossesdb.LossesToldSinceRow) clinical.Finding {
	var named, causes, responses []string
	for _, loss := range losses {
		for _, cause := range loss.Causes {
			causes = append(causes, causeWords[consume.LossCause(cause)])
		}
		responses = append(responses, remedyFor(loss.ConsumerGroup))
		switch {
		case loss.Events == 0:
		case slices.Equal(loss.Causes, []string{string(consume.Expired)}):
			named = append(named, fmt.Sprintf("%s lost %d of %s", loss.ConsumerGroup, loss.Events, loss.Topic))
		default:
			named = append(named, fmt.Sprintf("%s lost about %d of %s", loss.ConsumerGroup, loss.Events, loss.Topic))
		}
	}
	if len(named) == 0 {
		named = []string{"every group had caught up at the last look, so only the newest events can be gone"}
	}
	if len(named) > mostNamed {
		named = append(named[:mostNamed], fmt.Sprintf("the log has %d more", len(named)-mostNamed))
	}
	slices.Sort(causes)
	slices.Sort(responses)
	return clinical.Finding{
		Rule: Rule, Severity: clinical.Critical, AlwaysNews: true,
		Summary:  fmt.Sprintf("Kafka has lost events (%s): %s", strings.Join(slices.Compact(causes), ", "), strings.Join(named, "; ")),
		Response: strings.Join(slices.Compact(responses), " ") + " Resolve this alert when nothing is left to do.",
	}
}
