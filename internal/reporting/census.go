package reporting

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/tracing"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

var errNoCensus = problem.Permanent(causeRule, errors.New("the facility has no census settings"))

// Tick announces what a facility's schedule has come round to.
func (p *Pipeline) Tick(ctx context.Context, tick flow.ReportTick, at time.Time) error {
	return p.transact(ctx, func(t *txn) error {
		f, err := loadFacility(ctx, t.GetFacility, tick.FacilityID)
		if err != nil {
			return err
		}
		if tick.Census {
			id := derivedID(f.ID, at.UTC().String())
			t.tx.Send(NewMessage(correlated(ctx, id.String()), PatientCensusScheduled, Key{FacilityID: f.ID}, struct{}{}))
			return nil
		}
		return t.announcePeriods(ctx, f.ID, f.PeriodsStarting(at))
	})
}

// announcePeriods leaves out those that have a report.
func (t *txn) announcePeriods(ctx context.Context, facilityID string, periods []facility.Period) error {
	for _, period := range periods {
		id := derivedID(facilityID, string(period.Frequency), period.Start.Format(time.RFC3339))
		_, err := t.GetReport(ctx, id)
		if err == nil {
			continue
		}
		if !postgres.IsNoRows(err) {
			return err
		}
		t.tx.Send(NewMessage(correlated(ctx, id.String()), ReportScheduled, Key{FacilityID: facilityID}, Scheduled{
			ReportTrackingID: id, ReportTypes: period.Measures, Frequency: period.Frequency, StartDate: period.Start, EndDate: period.End,
		}))
	}
	return nil
}

// StartCensus handles PatientCensusScheduled. While one census waits for its server, it starts no other.
func (p *Pipeline) StartCensus(ctx context.Context, message events.Message) error {
	return unlessTransient(p.transact(ctx, func(t *txn) error {
		f, err := loadFacility(ctx, t.GetFacility, keyOf(message).FacilityID)
		if err != nil {
			return err
		}
		id := derivedID(f.ID, "census", tracing.CorrelationID(ctx))
		waiting, err := t.CensusIsWaiting(ctx, reportingdb.CensusIsWaitingParams{FacilityID: f.ID, WorkID: id})
		if err != nil || waiting {
			return err
		}
		return t.startCensus(ctx, id, f.ID, nil, typeList)
	}))
}

// startCensus asks a facility for its Lists or, for a report, its Encounters.
func (t *txn) startCensus(ctx context.Context, id uuid.UUID, facilityID string, reportID *uuid.UUID, kind fhir.Type) error {
	t.wake(flow.CensusWorkflow, id, flow.JobRequested)
	added, err := t.InsertWork(ctx, reportingdb.InsertWorkParams{
		ID: id, FacilityID: facilityID, ReportID: reportID, CorrelationID: tracing.CorrelationID(ctx),
		Phase: state.Census, Stage: state.Acquire, DueAt: t.tx.Now,
	})
	if added > 0 { // or it is a repeat
		t.planQueries(ctx, id, facility.Query{ResourceType: kind})
	}
	return err
}

const typeList fhir.Type = "List"

// unlessTransient sends an error straight to an operator, unless it is of a kind that passes.
func unlessTransient(err error) error {
	if err == nil {
		return nil
	}
	const lockNotAvailable = "55P03"
	refusal, fromPostgres := errors.AsType[*pgconn.PgError](err)
	isLockTimeout := fromPostgres && refusal.Code == lockNotAvailable
	isOutage := postgres.IsOutage(err) || errors.Is(err, problem.ErrOutage)
	_, isClassified := errors.AsType[*problem.Fault](err)
	if isLockTimeout || isOutage || isClassified {
		return err
	}
	return problem.Permanent(problem.CauseFailed, err)
}

// patientStatuses says, by patient id, whether each is in hospital or has left.
type patientStatuses map[string]facility.ListType

// statuses says whether each listed patient is in hospital. The more recent list wins, and Discharge wins a tie.
func (l Lists) statuses() (patientStatuses, error) {
	if len(l.PatientLists) == 0 {
		return nil, invalid("the message has no lists")
	}
	// Oldest first, and Admit before Discharge, so that the winner is written last.
	lists := slices.SortedFunc(slices.Values(l.PatientLists), func(a, b PatientList) int {
		return cmp.Or(
			cmp.Compare(slices.Index(facility.TimeFrames, b.TimeFrame), slices.Index(facility.TimeFrames, a.TimeFrame)),
			cmp.Compare(a.ListType, b.ListType),
		)
	})
	statuses := patientStatuses{}
	for _, list := range lists {
		if list.PatientIDs == nil || slices.ContainsFunc(list.PatientIDs, func(id string) bool { return !facility.IsResourceID(id) }) {
			return nil, invalid("a list has null PatientIds, or one that is no id")
		}
		for _, id := range list.PatientIDs {
			statuses[id] = list.ListType
		}
	}
	return statuses, nil
}

func (l Lists) checkAgainst(census *facility.Census) error {
	if census == nil {
		return errNoCensus
	}
	for _, wanted := range census.Lists {
		sent := slices.ContainsFunc(l.PatientLists, func(list PatientList) bool {
			return list.ListType == wanted.Type && list.TimeFrame == wanted.TimeFrame
		})
		if !sent || len(l.PatientLists) != len(census.Lists) {
			return invalid("the lists are not exactly the types and time frames that the facility has")
		}
	}
	return nil
}

// withLists runs work under the facility's lock, if the message can be used.
func (p *Pipeline) withLists(ctx context.Context, message events.Message, work func(*txn, *storedFacility, Lists, patientStatuses) error) error {
	lists, err := decode[Lists](message)
	if err != nil {
		return err
	}
	statuses, err := lists.statuses()
	if err != nil {
		return err
	}
	return p.transact(ctx, func(t *txn) error {
		f, err := loadFacility(ctx, t.LockFacility, keyOf(message).FacilityID)
		if err != nil {
			return err
		}
		lists.AcquiredAt = cmp.Or(lists.AcquiredAt, t.tx.Now).Truncate(time.Microsecond)
		if lists.AcquiredAt.After(t.tx.Now.Add(time.Hour)) {
			return invalid("AcquiredAt is in the future, and would hold back every census until then")
		}
		return work(t, f, lists, statuses)
	})
}

// ApplyCensus handles PatientListsAcquired for the census.
func (p *Pipeline) ApplyCensus(ctx context.Context, message events.Message) error {
	err := p.withLists(ctx, message, func(t *txn, f *storedFacility, lists Lists, statuses patientStatuses) error {
		if err := lists.checkAgainst(f.Census); err != nil {
			return err
		}
		if !lists.AcquiredAt.After(f.row.CensusAt) { // these lists, or newer ones, have been applied
			return nil
		}
		seen := reportingdb.CoverByCensusParams{FacilityID: f.ID, Since: lists.AcquiredAt.Add(-f.Census.Reach()), Until: lists.AcquiredAt}
		if err := t.CoverByCensus(ctx, seen); err != nil {
			return err
		}
		since := slices.MaxFunc([]time.Time{seen.Since, f.row.CensusAt}, time.Time.Compare)
		if err := t.applyStatuses(ctx, f.ID, statuses, since, lists.AcquiredAt); err != nil {
			return err
		}
		return t.MarkCensusApplied(ctx, reportingdb.MarkCensusAppliedParams{ID: f.ID, CensusAt: lists.AcquiredAt})
	})
	return unlessTransient(err)
}

// applyStatuses records the admissions and discharges that bring the census into line with the lists.
// A stay that is new to the census may have begun at any time from since on.
func (t *txn) applyStatuses(ctx context.Context, facilityID string, statuses patientStatuses, since, at time.Time) error {
	stays, err := t.CensusStanding(ctx, reportingdb.CensusStandingParams{FacilityID: facilityID, PatientIds: slices.Collect(maps.Keys(statuses))})
	if err != nil {
		return err
	}
	lastStay := map[string]reportingdb.CensusStay{}
	for _, stay := range stays {
		lastStay[stay.PatientID] = stay
		if statuses[stay.PatientID] == "" { // whoever is on no list has left
			statuses[stay.PatientID] = facility.Discharge
		}
	}
	for _, id := range slices.Sorted(maps.Keys(statuses)) {
		stay, known := lastStay[id]
		readmitted := stay.DischargedAt != nil && statuses[id] == facility.Admit
		if !known || readmitted {
			stay = reportingdb.CensusStay{FacilityID: facilityID, PatientID: id, CorrelationID: uuid.NewString(), AdmittedAt: since}
			t.recordMovement(ctx, stay, facility.Admit)
		}
		if stay.DischargedAt != nil {
			stay.ListedAt = &at
			t.saveStay(ctx, stay)
		}
		if stay.DischargedAt == nil && statuses[id] == facility.Discharge {
			stay.DischargedAt = &at
			t.recordMovement(ctx, stay, facility.Discharge)
		}
	}
	return nil
}

func (t *txn) recordMovement(ctx context.Context, stay reportingdb.CensusStay, event facility.ListType) {
	movement := Movement{PatientID: stay.PatientID, EventType: event}
	t.tx.Send(NewMessage(correlated(ctx, stay.CorrelationID), PatientEvent, Key{FacilityID: stay.FacilityID}, movement))
	t.saveStay(ctx, stay)
}

// EnterListed handles PatientListsAcquired for the reports.
func (p *Pipeline) EnterListed(ctx context.Context, message events.Message) error {
	return p.withLists(ctx, message, func(t *txn, f *storedFacility, lists Lists, statuses patientStatuses) error {
		reports, err := t.LockScheduledReports(ctx, f.ID)
		if err != nil {
			return err
		}
		reports = slices.DeleteFunc(reports, func(report reportingdb.Report) bool { return report.Status != state.Open })
		// Until a scheduled period has begun, no report is on its way.
		if len(reports) == 0 && len(f.PeriodsBegun(f.row.CreatedAt, t.tx.Now)) > 0 {
			return problem.Retryable(causeNotYet, errors.New("the facility has no open report"))
		}
		patients := slices.Collect(maps.Keys(statuses))
		erased, err := erasedSince(ctx, t.Queries, f.ID, lists.AcquiredAt, patients...)
		if err != nil {
			return err
		}
		patients = slices.DeleteFunc(patients, func(id string) bool { return slices.Contains(erased, id) })
		for _, report := range reports {
			t.addEntries(ctx, report, patients...)
		}
		return nil
	})
}
