package reporting

import (
	"cmp"
	"context"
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
	"github.com/vigil-health/vigil/internal/reporting/fhirclient"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

const (
	defaultConcurrentRequests = 8
	defaultMaxThrottleWait    = time.Hour
	slotPollInterval          = 50 * time.Millisecond
)

// Acquire runs those of the phase's queries that are still to do, in order.
func (w *Work) Acquire(ctx context.Context) error {
	rows, err := w.Queries().UnsettledQueries(ctx, w.work.ID)
	if err != nil {
		return err
	}
	slot, err := w.takeSlot(ctx, w.facility)
	if err != nil {
		return problem.Outage(err)
	}
	defer slot.Close(ctx)
	// The wait for a slot may have been long.
	w.facility, err = loadFacility(ctx, w.Queries().GetFacility, w.work.FacilityID)
	if err != nil {
		return err
	}
	for _, row := range rows {
		q := &queryRun{Work: w, row: row}
		if err := q.run(ctx); err != nil {
			w.failedQuery = q
			return err
		}
	}
	return w.Queries().FinishAcquiring(ctx, reportingdb.FinishAcquiringParams{ID: w.work.ID, Phase: w.work.Phase})
}

// run makes one attempt at the query. A failure is recorded with its case, so that the two count the same attempts.
func (q *queryRun) run(ctx context.Context) (err error) {
	now := postgres.Now()
	if opens := q.facility.nextOpening(now); opens.After(now) {
		return q.putOff(ctx, opens)
	}
	q.client, err = q.clientFor(q.facility)
	if err != nil {
		return problem.Permanent(causeRule, err)
	}
	if q.report.ID == uuid.Nil && q.facility.Census == nil {
		return errNoCensus
	}

	if err := q.save(ctx, q.Queries(), state.Processing); err != nil {
		return err
	}
	started := time.Now()
	err = q.fetch(ctx)
	q.row.DurationMs = time.Since(started).Milliseconds()
	if throttled, isThrottled := errors.AsType[fhirclient.Throttled](err); isThrottled {
		return q.pause(ctx, throttled.Until)
	}
	q.row.Attempts++
	if err != nil {
		return err
	}
	return q.complete(ctx)
}

// nextOpening is the first time, from now on, that is in the allowed hours and after any pause that the server asked for.
func (f *storedFacility) nextOpening(now time.Time) time.Time {
	if f.row.PausedUntil.After(now) {
		return f.NextOpening(f.row.PausedUntil)
	}
	return f.NextOpening(now)
}

// takeSlot waits for one of the facility's slots. It is a lock of a Postgres session, which ends with a worker that dies or is cut off.
func (p *Pipeline) takeSlot(ctx context.Context, f *storedFacility) (*postgres.Session, error) {
	session, err := p.Slots.BorrowSession(ctx)
	if err != nil {
		return nil, err
	}
	slot := reportingdb.TakeSlotParams{Slots: cmp.Or(f.FHIR.ConcurrentRequests, defaultConcurrentRequests), FacilityID: f.ID}
	for {
		err := session.Use(func(db postgres.Querier) error {
			_, err := reportingdb.New(db).TakeSlot(ctx, slot)
			return err
		})
		if err == nil {
			return session, nil
		}
		if !postgres.IsNoRows(err) || !ticker.Sleep(ctx, slotPollInterval) {
			session.Close(ctx)
			return nil, err
		}
	}
}

// queryRun is one row of the log, with what it has found so far.
type queryRun struct {
	*Work
	client *fhirclient.Client
	row    reportingdb.AcquisitionLog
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
	note := strings.ReplaceAll(fmt.Sprintf(format, args...), "\x00", "?") // Postgres stores no NUL
	q.row.Notes = append(q.row.Notes, strings.ToValidUTF8(note, "?"))
	q.row.Notes = q.row.Notes[max(len(q.row.Notes)-most, 0):]
}

var errSettled = errors.New("the row was settled meanwhile")

// save also learns whether another query has been told to pause the facility.
func (q *queryRun) save(ctx context.Context, queries *reportingdb.Queries, status state.Query) error {
	row := q.row
	pausedUntil, err := queries.SaveQuery(ctx, reportingdb.SaveQueryParams{
		ID: row.ID, Status: status, ExecutionDate: row.ExecutionDate, Attempts: row.Attempts, ThrottledMs: row.ThrottledMs,
		CompletedAt: row.CompletedAt, DurationMs: row.DurationMs, Acquired: row.Acquired, Notes: row.Notes,
	})
	if postgres.IsNoRows(err) {
		return problem.Outage(errSettled) // the step is tried again, and finds nothing to do
	}
	q.facility.row.PausedUntil = pausedUntil
	return err
}

// pause stops the whole facility, and counts no attempt.
func (q *queryRun) pause(ctx context.Context, until time.Time) error {
	timeout := cmp.Or(q.facility.FHIR.MaxThrottleWait.Value(), defaultMaxThrottleWait)
	q.row.ThrottledMs += time.Until(until).Milliseconds()
	if q.row.ThrottledMs > timeout.Milliseconds() {
		q.row.ThrottledMs = 0 // an operator's retry gets the whole allowance again
		tooLong := fmt.Errorf("the server has asked one query to wait for more than %s", timeout)
		return problem.Permanent(causeThrottled, tooLong)
	}
	q.note("%v", fhirclient.Throttled{Until: until})
	if err := q.Queries().PauseFacility(ctx, reportingdb.PauseFacilityParams{ID: q.facility.ID, Until: until}); err != nil {
		return err
	}
	return q.putOff(ctx, until)
}

func (q *queryRun) putOff(ctx context.Context, until time.Time) error {
	q.row.ExecutionDate = until
	if err := q.save(ctx, q.Queries(), state.Pending); err != nil {
		return err
	}
	return NotYet{until}
}

// fail records the cause in the log and the audit trail.
func (q *queryRun) fail(ctx context.Context, t *txn, cause error) error {
	status := state.Failed
	switch {
	case errors.Is(cause, errNoCensus), errors.Is(cause, errOtherKey):
		status = state.ConfigurationMissing
	case q.row.Attempts > len(q.Cases.Schedule) && !problem.FaultOf(cause).Permanent:
		status = state.MaxRetriesReached
	}
	q.row.CompletedAt = nil
	q.row.Acquired = []string{}
	q.note("%v", cause)
	t.audit(ctx, auth.Vigil, AuditEvent{
		FacilityID: q.facility.ID,
		Action:     ActionQuery,
		Resource:   fmt.Sprint("AcquisitionLog/", q.row.ID),
		Notes:      cause.Error(),
	})
	return q.save(ctx, t.Queries, status)
}

// complete stores what was found and completes the row, or does neither.
func (q *queryRun) complete(ctx context.Context) error {
	q.row.CompletedAt = new(postgres.Now())
	status := state.Completed
	if q.skipped {
		status = state.Skipped
	}
	stored := reportingdb.StoreResourcesParams{WorkID: q.work.ID}
	seen := map[string]bool{}
	for _, resource := range q.found {
		address := fhir.Refer(resource.ResourceType, resource.ID).Reference
		if seen[address] {
			continue
		}
		seen[address] = true
		q.row.Acquired = append(q.row.Acquired, address)
		q.resources = append(q.resources, reportingdb.ReportResource{Type: string(resource.ResourceType), ID: resource.ID, Raw: resource.Raw})
		stored.Types = append(stored.Types, string(resource.ResourceType))
		stored.Ids = append(stored.Ids, resource.ID)
		stored.Raws = append(stored.Raws, resource.Raw)
	}
	if len(q.found) == 0 && q.work.Phase != state.Census {
		return q.save(ctx, q.Queries(), status)
	}
	return q.transact(ctx, func(t *txn) error {
		if err := q.store(ctx, t, stored); err != nil {
			return err
		}
		return q.save(ctx, t.Queries, status)
	})
}

func (q *queryRun) store(ctx context.Context, t *txn, resources reportingdb.StoreResourcesParams) error {
	if q.report.ID == uuid.Nil {
		t.tx.Send(NewMessage(ctx, PatientListsAcquired, Key{FacilityID: q.facility.ID}, q.lists))
		return nil
	}
	if q.work.Phase == state.Census {
		return t.enterStays(ctx, q.report.ID, q.stays)
	}
	for _, resource := range q.cacheable {
		_ = t.later.KeepReference(ctx, reportingdb.KeepReferenceParams{ // it is only queued
			FacilityID: q.facility.ID, Type: string(resource.ResourceType), ID: resource.ID, Raw: resource.Raw, FetchedAt: t.tx.Now,
		})
	}
	return t.later.StoreResources(ctx, resources)
}
