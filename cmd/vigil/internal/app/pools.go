package app

import (
	"github.com/vigil-health/vigil/internal/ops/backstop"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/worker"
)

// pool is a named budget of database connections, so that slow work cannot take those of a page.
type pool struct {
	name string
	size int32
	// byKey is for a pool whose every query finds its rows by key.
	byKey bool
	// forRequests is for a pool on which callers wait, so that no lock may hold it.
	forRequests bool
}

var (
	// Senders can have more requests in hand than there are connections, and must not keep a page from being answered.
	intakePool  = pool{name: "intake", size: 12, byKey: true, forRequests: true}
	answersPool = pool{name: "answers", size: 3, forRequests: true}
	// Every request needs one of these first, whichever pool is stuck.
	credentialsPool = pool{name: "credentials", size: 2, forRequests: true}

	// A FHIR search can be slow, and must hold up neither intake nor the lists from which alerts are answered.
	fhirReadsPool = pool{name: "fhir-reads", size: 2, byKey: true}

	apiPool     = pool{name: "api", size: 6, forRequests: true}
	boardPool   = pool{name: "board", size: 4}
	scoringPool = pool{name: "scoring", size: 14, byKey: true}
	sweepPool   = pool{name: "sweep", size: 1, byKey: true}
	pagingPool  = pool{name: "paging", size: 6, byKey: true}
	pagerPool   = pool{name: "pager", size: 4, byKey: true}
	bundlesPool = pool{name: "bundles", size: 3}

	// Screens that are opening must not hold up those that are open.
	boardWatchPool = pool{name: "board-watch", size: 1, byKey: true}

	summariesPool = pool{name: "summaries", size: 2, byKey: true}
	// A wake-up must not wait for a summary to be gathered, or for a bundle that is locked.
	wakesPool = pool{name: "wakes", size: 2, byKey: true}

	// Bundles and summaries each have their share.
	deadlinesPool        = pool{name: "deadlines", size: 2 * backstop.DeadlineConnections, byKey: true}
	reconcileUrgentPool  = pool{name: "reconcile-urgent", size: 1, byKey: true}
	reconcileRoutinePool = pool{name: "reconcile-routine", size: 1, byKey: true}

	searchPool      = pool{name: "search", size: 4}
	analyticsPool   = pool{name: "analytics", size: 2}
	reportsPool     = pool{name: "reports", size: 6}
	reportSlotsPool = pool{name: "report-slots", size: worker.ReportJobsAtOnce + 2}

	parkingPool  = pool{name: "parking", size: 4}
	recoveryPool = pool{name: "recovery", size: 3}
	// A flood of cases must not blind Vigil to itself.
	watchPool = pool{name: "watch", size: 3}
	// Telling the operator of a loss takes two at once.
	placesPool = pool{name: "places", size: 2}
	// A pool that is busy with requests is no reason to be taken out of service.
	healthPool    = pool{name: "health", size: 1}
	policyPool    = pool{name: "policy", size: 1}
	retentionPool = pool{name: "retention", size: 1}
)

// pools opens each pool once. None of them dials until it is used.
type pools struct {
	url  string
	open map[pool]*postgres.DB
}

// newPools opens the first, which checks the URL for them all.
func newPools(url string) (*pools, error) {
	api, err := apiPool.open(url)
	if err != nil {
		return nil, err
	}
	return &pools{url: url, open: map[pool]*postgres.DB{apiPool: api}}, nil
}

func (p pool) open(url string) (*postgres.DB, error) {
	var tunings []postgres.Tuning
	if p.byKey {
		tunings = postgres.ByKey
	}
	database, err := postgres.Open(url, p.name, p.size, tunings...)
	if err != nil {
		return nil, err
	}
	if p.forRequests {
		database.ServeRequests()
	}
	return database, nil
}

func (p *pools) get(budget pool) *postgres.DB {
	if p.open[budget] == nil {
		p.open[budget], _ = budget.open(p.url) // only the URL can be wrong, and newPools has checked it
	}
	return p.open[budget]
}

func (p *pools) close() {
	for _, database := range p.open {
		database.Close()
	}
}
