package reporting

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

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

const usualSlots, usualThrottleWait = 8, time.Hour

// acquire runs one row of the acquisition log.
func (p *Pipeline) acquire(ctx context.Context, s *site, work reportingdb.ReportWork, logID int64) error {
	row, err := p.Queries().GetQuery(ctx, logID)
	if postgres.IsNoRows(err) || err == nil && row.WorkID != work.ID {
		return invalid("LogId is missing, or is not one of work %s", work.ID)
	} else if err != nil || row.Status.Settled() {
		return err
	}
	q := &running{Pipeline: p, site: s, work: work, row: row}
	now := postgres.Now()
	if opens := s.NextOpening(latest(now, row.ExecutionDate, s.row.PausedUntil)); opens.After(now) {
		q.row.ExecutionDate = opens
		return q.save(ctx, p.Queries(), state.Pending)
	}
	if q.client, err = p.clientFor(s); err != nil || work.Phase == state.Census && s.Census == nil {
		return q.fail(ctx, state.ConfigurationMissing, problem.Permanent(causeRule, cmp.Or(err, errNoCensus)))
	}
	if err := cmp.Or(json.Unmarshal(row.Query, &q.query), q.save(ctx, p.Queries(), state.Ready)); err != nil {
		return err
	}
	err = p.withSlot(ctx, s, func() error {
		if err := q.save(ctx, p.Queries(), state.Processing); err != nil {
			return err
		}
		started := time.Now()
		defer func() { q.row.DurationMs = time.Since(started).Milliseconds() }()
		return q.fetch(ctx)
	})
	if throttled, isThrottled := errors.AsType[fhirclient.Throttled](err); isThrottled {
		return q.wait(ctx, throttled.Until)
	}
	if q.row.Attempts++; err == nil {
		err = p.transact(ctx, func(t *txn) error { return q.handOn(ctx, t) })
	}
	switch {
	case err == nil, postgres.IsOutage(err):
		return err
	case !problem.FaultOf(err).Permanent && q.row.Attempts > len(p.Cases.Schedule):
		return q.fail(ctx, state.MaxRetriesReached, err)
	default:
		return q.fail(ctx, state.Failed, err)
	}
}

func latest(first time.Time, others ...time.Time) time.Time {
	for _, other := range others {
		if other.After(first) {
			first = other
		}
	}
	return first
}

// withSlot holds one of the facility's slots as a lock of a Postgres session, which ends with a worker that dies.
func (p *Pipeline) withSlot(ctx context.Context, s *site, work func() error) error {
	conn, err := p.Slots.Acquire(ctx)
	if err != nil {
		return err
	}
	defer func() {
		lasting := context.WithoutCancel(ctx)
		if reportingdb.New(conn).FreeSlots(lasting) != nil {
			_ = conn.Conn().Close(lasting) // which frees them too
		}
		conn.Release()
	}()
	for {
		_, err := reportingdb.New(conn).TakeSlot(ctx, reportingdb.TakeSlotParams{Slots: cmp.Or(s.FHIR.ConcurrentRequests, usualSlots), FacilityID: s.ID})
		if err == nil {
			return work()
		} else if !postgres.IsNoRows(err) || !ticker.Sleep(ctx, 50*time.Millisecond) {
			return problem.Outage(cmp.Or(ctx.Err(), err))
		}
	}
}

// running is one row of the log, with what it has found so far.
type running struct {
	*Pipeline
	site   *site
	client *fhirclient.Client
	work   reportingdb.ReportWork
	row    reportingdb.AcquisitionLog
	query  facility.Query

	found []fhirclient.Resource
	// shared are those of found that were fetched just now, and can serve other patients.
	shared  []fhirclient.Resource
	lists   Lists
	skipped bool
}

func (q *running) note(format string, args ...any) {
	const most = 100
	q.row.Notes = append(q.row.Notes, strings.ToValidUTF8(fmt.Sprintf(format, args...), "?"))
	q.row.Notes = q.row.Notes[max(len(q.row.Notes)-most, 0):]
}

var errSettled = errors.New("the row was settled meanwhile")

func (q *running) save(ctx context.Context, queries *reportingdb.Queries, status state.Query) error {
	row := q.row
	changed, err := queries.SaveQuery(ctx, reportingdb.SaveQueryParams{
		ID: row.ID, Status: status, ExecutionDate: row.ExecutionDate, Attempts: row.Attempts, ThrottledMs: row.ThrottledMs,
		CompletedAt: row.CompletedAt, DurationMs: row.DurationMs, Acquired: row.Acquired, Notes: row.Notes,
	})
	if err == nil && changed == 0 {
		return problem.Outage(errSettled) // the step is tried again, and finds nothing to do
	}
	return err
}

// wait pauses the whole facility, and counts no attempt.
func (q *running) wait(ctx context.Context, until time.Time) error {
	timeout := cmp.Or(q.site.FHIR.MaxThrottleWait.Value(), usualThrottleWait)
	if q.row.ThrottledMs += time.Until(until).Milliseconds(); q.row.ThrottledMs > timeout.Milliseconds() {
		q.row.ThrottledMs = 0 // an operator's retry gets the whole allowance again
		return q.fail(ctx, state.Failed, problem.Permanent(causeThrottled, fmt.Errorf("the server has asked one query to wait for more than %s", timeout)))
	}
	q.row.ExecutionDate = until
	q.note("%v", fhirclient.Throttled{Until: until})
	return cmp.Or(q.Queries().PauseFacility(ctx, reportingdb.PauseFacilityParams{ID: q.site.ID, Until: until}), q.save(ctx, q.Queries(), state.Pending))
}

func (q *running) fail(ctx context.Context, status state.Query, cause error) error {
	q.row.CompletedAt, q.row.Acquired = nil, []string{}
	q.note("%v", cause)
	return cmp.Or(q.transact(ctx, func(t *txn) error {
		t.audit(ctx, auth.Vigil, AuditEvent{FacilityID: q.site.ID, Action: ActionQuery, Resource: fmt.Sprint("AcquisitionLog/", q.row.ID), Notes: cause.Error()})
		return q.save(ctx, t.Queries, status)
	}), cause)
}

// handOn stores what was found and completes the row, or does neither.
func (q *running) handOn(ctx context.Context, t *txn) (err error) {
	stored := reportingdb.StoreResourcesParams{WorkID: q.work.ID}
	q.row.CompletedAt, q.row.Acquired = &t.shared.Now, []string{}
	seen := map[string]bool{}
	for _, resource := range q.found {
		if address := fhir.Refer(resource.ResourceType, resource.ID).Reference; !seen[address] {
			seen[address], q.row.Acquired = true, append(q.row.Acquired, address)
			stored.Types, stored.Ids, stored.Raws = append(stored.Types, string(resource.ResourceType)), append(stored.Ids, resource.ID), append(stored.Raws, resource.Raw)
		}
	}
	for _, resource := range q.shared {
		err = cmp.Or(err, t.KeepReference(ctx, reportingdb.KeepReferenceParams{
			FacilityID: q.site.ID, Type: string(resource.ResourceType), ID: resource.ID, Raw: resource.Raw, FetchedAt: t.shared.Now,
		}))
	}
	if q.work.Phase == state.Census {
		t.shared.Send(NewMessage(ctx, PatientListsAcquired, Key{FacilityID: q.site.ID}, q.lists))
	}
	status := map[bool]state.Query{true: state.Skipped, false: state.Completed}[q.skipped]
	return cmp.Or(err, t.StoreResources(ctx, stored), q.save(ctx, t.Queries, status))
}
