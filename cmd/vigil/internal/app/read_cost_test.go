package app_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/ops/health"
	"github.com/vigil-health/vigil/internal/ops/reconcile"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/recovery/recoverydb"
	"github.com/vigil-health/vigil/internal/reporting"
)

// Postgres plans a statement for its values this many times, and may then keep one plan for all.
const runsBeforeGenericPlan = 5

func requireEveryReadRoute(t testing.TB, served *history) {
	for _, rule := range served.vigil.Router.Rules() {
		measured := slices.ContainsFunc(readRoutes, func(route readRoute) bool { return route.pattern == rule.Pattern })
		if strings.HasPrefix(rule.Pattern, "GET ") && !measured {
			require.Contains(t, unmeasured, rule.Pattern, "add the route to readRoutes")
		}
	}
}

// sweeps are the queries that run on a timer, over tables that keep their history.
var sweeps = map[string]func(context.Context, *postgres.DB) error{
	"the backstop's episodes": func(ctx context.Context, db *postgres.DB) error {
		_, err := pagingdb.New(db).UnfinishedEpisodes(ctx)
		return err
	},
	"the backstop's pages": func(ctx context.Context, db *postgres.DB) error {
		_, err := pagingdb.New(db).LatePages(ctx, pagingdb.LatePagesParams{Now: postgres.Now(), RowLimit: 100})
		return err
	},
	"held results": func(ctx context.Context, db *postgres.DB) error {
		_, err := intakedb.New(db).CountOldHolds(ctx, postgres.Now())
		return err
	},
	"overdue cases": func(ctx context.Context, db *postgres.DB) error {
		_, err := recoverydb.New(db).OverdueCases(ctx, recoverydb.OverdueCasesParams{Before: postgres.Now(), Topics: []string{"observation.recorded"}})
		return err
	},
	"metrics": func(ctx context.Context, db *postgres.DB) error {
		return health.MeasureStore(ctx, recovery.Cases{DB: db})
	},
}

func TestRoutesAndSweepsReadNoMoreOfALongerHistory(t *testing.T) {
	// A filter that half fills a page of the short history fills one of the long.
	const pageSize, rowsToFillAPage = "10", 150
	short := openHistory(t, 300)
	long := openHistory(t, 3000)
	requireEveryReadRoute(t, short)

	for name, sweep := range sweeps {
		const rowsOfOpenWork = 400
		before := long.rowsRead(t)
		require.NoError(t, sweep(t.Context(), long.vigil.Router.DB))
		assert.LessOrEqual(t, long.rowsRead(t)-before, rowsOfOpenWork, name)
	}

	// The reconciler looks at the stays of the last fortnight, which the short history nearly fills.
	reconciling := func(served *history) int {
		db := served.vigil.Router.DB
		hospital := policies.NewLive(policy.Default())
		before := served.rowsRead(t)
		kinds := []reconcile.Kind{
			reconcile.Bundles(db, hospital), reconcile.Summaries(db), reconcile.Cases(db), reconcile.Reports(db, reporting.UnfinishedJobs),
		}
		for _, kind := range kinds {
			_, err := kind.Open(t.Context())
			require.NoError(t, err, kind.Name)
		}
		return served.rowsRead(t) - before
	}
	assert.LessOrEqual(t, reconciling(long), 2*reconciling(short), "the reconciler")

	count := func(served *history, requests []string) (rows []int) {
		before := served.rowsRead(t)
		for _, request := range requests {
			served.get(t, request)
			after := served.rowsRead(t)
			rows = append(rows, after-before)
			before = after
		}
		return rows
	}
	for _, route := range readRoutes {
		requests := route.requests(pageSize)
		requests = append(slices.Repeat(requests[:1], runsBeforeGenericPlan), requests...)
		few := count(short, requests)
		many := count(long, requests)
		for i, request := range requests {
			assert.LessOrEqual(t, many[i], 2*few[i]+rowsToFillAPage+route.slack, "%s read %d rows, then %d", request, few[i], many[i])
		}
	}
}

// timing is one request's on one history. The fastest run is the one that other work disturbed least.
type timing struct {
	fastest time.Duration
	bytes   int
}

func (m *timing) add(b *testing.B, served *history, request string) {
	started := time.Now()
	m.bytes = served.get(b, request)
	if took := time.Since(started); m.fastest == 0 || took < m.fastest {
		m.fastest = took
	}
}

func (m *timing) milliseconds() float64 { return m.fastest.Seconds() * 1000 }

// BenchmarkReadRoutes reports, of each route's requests, the one that ten times the history slows most.
// A request whose answer is itself over twice as long is counted under longer-answers instead.
func BenchmarkReadRoutes(b *testing.B) {
	const pageSize = "25"
	short := openHistory(b, 2000)
	long := openHistory(b, 20000)
	requireEveryReadRoute(b, short)

	for _, route := range readRoutes {
		b.Run(strings.ReplaceAll(route.address(), "/", "."), func(b *testing.B) {
			requests := route.requests(pageSize)
			before := make([]timing, len(requests))
			after := make([]timing, len(requests))
			for b.Loop() {
				for i, request := range requests {
					before[i].add(b, short, request)
					after[i].add(b, long, request)
				}
			}
			reportWorst(b, requests, before, after)
		})
	}
}

func reportWorst(b *testing.B, requests []string, before, after []timing) {
	ratio := func(i int) float64 { return after[i].milliseconds() / before[i].milliseconds() }
	var worst, longerAnswers int
	for i, request := range requests {
		if after[i].bytes > 2*before[i].bytes {
			longerAnswers++
			continue
		}
		if ratio(i) > ratio(worst) {
			worst = i
		}
		if ratio(i) > 2 {
			b.Logf("%.1f times as slow: %s", ratio(i), request)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ratio(worst), "ratio")
	b.ReportMetric(before[worst].milliseconds(), "ms-short")
	b.ReportMetric(after[worst].milliseconds(), "ms-long")
	b.ReportMetric(float64(longerAnswers), "longer-answers")
}
