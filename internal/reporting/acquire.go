package reporting

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/fhirclient"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

const (
	defaultConcurrentRequests = 8
	defaultMaxThrottleWait    = time.Hour
	slotPollInterval          = 50 * time.Millisecond
)

// acquire runs one row of the acquisition log.
func (p *Pipeline) acquire(ctx context.Context, f *storedFacility, work reportingdb.ReportWork, logID int64) error {
	row, err := p.Queries().GetQuery(ctx, logID)
	if err != nil && !postgres.IsNoRows(err) {
		return err
	}
	if postgres.IsNoRows(err) || row.WorkID != work.ID {
		return invalid("LogId is missing, or is not one of work %s", work.ID)
	}
	if row.Status.Settled() {
		return nil
	}
	q := &queryRun{Pipeline: p, facility: f, work: work, row: row}

	now := postgres.Now()
	opens := f.NextOpening(latest(now, row.ExecutionDate, f.row.PausedUntil))
	if opens.After(now) {
		q.row.ExecutionDate = opens
		return q.save(ctx, p.Queries(), state.Pending)
	}

	q.client, err = p.clientFor(f)
	if err != nil {
		return q.fail(ctx, state.ConfigurationMissing, problem.Permanent(causeRule, err))
	}
	if work.Phase == state.Census && f.Census == nil && reportOfCensus(q.work) == uuid.Nil {
		return q.fail(ctx, state.ConfigurationMissing, errNoCensus)
	}
	if err := json.Unmarshal(row.Query, &q.query); err != nil {
		return fmt.Errorf("read query %d: %w", row.ID, err)
	}
	if err := q.save(ctx, p.Queries(), state.Ready); err != nil {
		return err
	}
	return q.run(ctx)
}

// run makes one attempt at the query, and records how it went.
func (q *queryRun) run(ctx context.Context) error {
	err := q.withSlot(ctx, q.facility, func() error { return q.timedFetch(ctx) })
	if throttled, isThrottled := errors.AsType[fhirclient.Throttled](err); isThrottled {
		return q.wait(ctx, throttled.Until)
	}
	q.row.Attempts++
	if err != nil {
		return q.failAttempt(ctx, err)
	}
	if err := q.transact(ctx, func(t *txn) error { return q.complete(ctx, t) }); err != nil {
		return q.failAttempt(ctx, err)
	}
	return nil
}

func (q *queryRun) timedFetch(ctx context.Context) error {
	if err := q.save(ctx, q.Queries(), state.Processing); err != nil {
		return err
	}
	started := time.Now()
	err := q.fetch(ctx)
	q.row.DurationMs = time.Since(started).Milliseconds()
	return err
}

func (q *queryRun) failAttempt(ctx context.Context, cause error) error {
	if postgres.IsOutage(cause) {
		return cause
	}
	retriesSpent := q.row.Attempts > len(q.Cases.Schedule)
	if retriesSpent && !problem.FaultOf(cause).Permanent {
		return q.fail(ctx, state.MaxRetriesReached, cause)
	}
	return q.fail(ctx, state.Failed, cause)
}

func latest(first time.Time, others ...time.Time) time.Time {
	for _, other := range others {
		if other.After(first) {
			first = other
		}
	}
	return first
}

// withSlot holds one of the facility's slots as a lock of a Postgres session, which ends with a worker that dies or is cut off.
func (p *Pipeline) withSlot(ctx context.Context, f *storedFacility, work func() error) error {
	session, err := p.Slots.BorrowSession(ctx)
	if err != nil {
		return err
	}
	defer session.Close(ctx)
	slot := reportingdb.TakeSlotParams{Slots: cmp.Or(f.FHIR.ConcurrentRequests, defaultConcurrentRequests), FacilityID: f.ID}
	for {
		err := session.Use(func(db postgres.Querier) error {
			_, err := reportingdb.New(db).TakeSlot(ctx, slot)
			return err
		})
		switch {
		case err == nil:
			return work()
		case ctx.Err() != nil:
			return problem.Outage(ctx.Err())
		case !postgres.IsNoRows(err):
			return problem.Outage(err)
		}
		// Every slot is taken.
		if !ticker.Sleep(ctx, slotPollInterval) {
			return problem.Outage(ctx.Err())
		}
	}
}

// queryRun is one row of the log, with what it has found so far.
type queryRun struct {
	*Pipeline
	facility *storedFacility
	client   *fhirclient.Client
	work     reportingdb.ReportWork
	row      reportingdb.AcquisitionLog
	query    facility.Query
	// unsent are the parameters that Vigil applies itself.
	unsent url.Values

	found []fhirclient.Resource
	// cacheable are those of found that were fetched just now, and can serve other patients.
	cacheable []fhirclient.Resource
	lists     Lists
	stays     foundStays
	skipped   bool
}

func (q *queryRun) note(format string, args ...any) {
	const most = 100
	q.row.Notes = append(q.row.Notes, strings.ToValidUTF8(fmt.Sprintf(format, args...), "?"))
	q.row.Notes = q.row.Notes[max(len(q.row.Notes)-most, 0):]
}

var errSettled = errors.New("the row was settled meanwhile")

func (q *queryRun) save(ctx context.Context, queries *reportingdb.Queries, status state.Query) error {
	row := q.row
	changed, err := queries.SaveQuery(ctx, reportingdb.SaveQueryParams{
		ID: row.ID, Status: status, ExecutionDate: row.ExecutionDate, Attempts: row.Attempts, ThrottledMs: row.ThrottledMs,
		CompletedAt: row.CompletedAt, DurationMs: row.DurationMs, Acquired: row.Acquired, Notes: row.Notes,
	})
	if err != nil {
		return err
	}
	if changed == 0 {
		return problem.Outage(errSettled) // the step is tried again, and finds nothing to do
	}
	return nil
}

// wait pauses the whole facility, and counts no attempt.
func (q *queryRun) wait(ctx context.Context, until time.Time) error {
	timeout := cmp.Or(q.facility.FHIR.MaxThrottleWait.Value(), defaultMaxThrottleWait)
	q.row.ThrottledMs += time.Until(until).Milliseconds()
	if q.row.ThrottledMs > timeout.Milliseconds() {
		q.row.ThrottledMs = 0 // an operator's retry gets the whole allowance again
		tooLong := fmt.Errorf("the server has asked one query to wait for more than %s", timeout)
		return q.fail(ctx, state.Failed, problem.Permanent(causeThrottled, tooLong))
	}
	q.row.ExecutionDate = until
	q.note("%v", fhirclient.Throttled{Until: until})
	if err := q.Queries().PauseFacility(ctx, reportingdb.PauseFacilityParams{ID: q.facility.ID, Until: until}); err != nil {
		return err
	}
	return q.save(ctx, q.Queries(), state.Pending)
}

// fail records the cause in the log and the audit trail, and returns it.
func (q *queryRun) fail(ctx context.Context, status state.Query, cause error) error {
	q.row.CompletedAt = nil
	q.row.Acquired = []string{}
	q.note("%v", cause)
	err := q.transact(ctx, func(t *txn) error {
		t.audit(ctx, auth.Vigil, AuditEvent{
			FacilityID: q.facility.ID,
			Action:     ActionQuery,
			Resource:   fmt.Sprint("AcquisitionLog/", q.row.ID),
			Notes:      cause.Error(),
		})
		return q.save(ctx, t.Queries, status)
	})
	if err != nil {
		return err
	}
	return cause
}

// complete stores what was found and completes the row, or does neither.
func (q *queryRun) complete(ctx context.Context, t *txn) error {
	q.row.CompletedAt = &t.tx.Now
	q.row.Acquired = []string{}
	stored := reportingdb.StoreResourcesParams{WorkID: q.work.ID}
	seen := map[string]bool{}
	for _, resource := range q.found {
		address := fhir.Refer(resource.ResourceType, resource.ID).Reference
		if seen[address] {
			continue
		}
		seen[address] = true
		q.row.Acquired = append(q.row.Acquired, address)
		stored.Types = append(stored.Types, string(resource.ResourceType))
		stored.Ids = append(stored.Ids, resource.ID)
		stored.Raws = append(stored.Raws, resource.Raw)
	}
	for _, resource := range q.cacheable {
		err := t.KeepReference(ctx, reportingdb.KeepReferenceParams{
			FacilityID: q.facility.ID, Type: string(resource.ResourceType), ID: resource.ID, Raw: resource.Raw, FetchedAt: t.tx.Now,
		})
		if err != nil {
			return err
		}
	}
	if report := reportOfCensus(q.work); report != uuid.Nil {
		if err := t.enterStays(ctx, report, q.stays); err != nil {
			return err
		}
	} else if q.work.Phase == state.Census {
		t.tx.Send(NewMessage(ctx, PatientListsAcquired, Key{FacilityID: q.facility.ID}, q.lists))
	}
	if err := t.StoreResources(ctx, stored); err != nil {
		return err
	}
	if q.skipped {
		return q.save(ctx, t.Queries, state.Skipped)
	}
	return q.save(ctx, t.Queries, state.Completed)
}
