// Package retention deletes what is kept only for a while. The audit trail is never deleted.
package retention

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/reporting"
	"github.com/vigil-health/vigil/internal/web"
)

const day = 24 * time.Hour

// Periods say how long things are kept.
type Periods struct {
	Clinical        time.Duration `default:"0" help:"How long a stay's clinical data is kept after the stay ends; at least a year (8760h). 0 keeps it all."`
	Messages        time.Duration `default:"2160h" help:"How long raw HL7 and FHIR messages are kept once applied. Held and refused ones stay."`
	ReportResources time.Duration `default:"9600h" help:"How long the resources fetched for a quality report are kept once it has finished."`
	IdempotencyKeys time.Duration `default:"72h" help:"How long an Idempotency-Key is honoured."`
}

// Check refuses periods so short that they would lose what is still needed.
func (p Periods) Check() error {
	var mistakes []error
	atLeast := func(flag string, period, least time.Duration, why string) {
		if period < least {
			mistakes = append(mistakes, fmt.Errorf("--keep-%s: must be at least %.0fh, %s", flag, least.Hours(), why))
		}
	}
	if p.Clinical != 0 {
		atLeast("clinical", p.Clinical, 365*day, "or 0 to keep it all, since a new admission takes a pregnancy over from earlier stays")
	}
	atLeast("messages", p.Messages, time.Hour, "or a sender's retry could be taken for something new")
	atLeast("idempotency-keys", p.IdempotencyKeys, time.Hour, "or a sender's retry could be taken for something new")
	atLeast("report-resources", p.ReportResources, day, "so that a report can be looked at and regenerated")
	return errors.Join(mistakes...)
}

// Apply deletes from Postgres all that has expired. Any number of processes may run it at once.
func (p Periods) Apply(ctx context.Context, database *postgres.DB, now time.Time) error {
	var failures []error
	note := func(task string, err error) {
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", task, err))
		}
	}
	note("delete old messages", inbox.DeleteAppliedBefore(ctx, database, now.Add(-p.Messages)))
	note("prune the versions of results", inbox.PruneVersions(ctx, database, now))
	note("delete old idempotency keys", web.DeleteKeysBefore(ctx, database, now.Add(-p.IdempotencyKeys)))
	note("delete old reports' resources", reporting.PruneFinishedBefore(ctx, database, now.Add(-p.ReportResources)))
	if p.Clinical != 0 {
		note("remove expired stays", expiry{period: p.Clinical, now: now}.removeStays(ctx, database))
	}
	// Even with no period, since there may have been one before a restart.
	note("delete the identifiers of removed stays", deleteIdentifiers(ctx, database))
	if p.Clinical != 0 {
		note("drop spent partitions", dropSpentPartitions(ctx, database, now))
		note("delete the lists of removed stays' scores", scoring.DeleteChangesBefore(ctx, database, now.Add(-p.Clinical)))
	}
	note("delete the readings of removed stays", deleteReadings(ctx, database))
	return errors.Join(failures...)
}
