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
		s, err := siteOf(ctx, t.GetFacility, tick.FacilityID)
		if err != nil {
			return err
		}
		key := Key{FacilityID: s.ID}
		if tick.Census {
			t.shared.Send(NewMessage(correlated(ctx, derivedID(s.ID, at.UTC().String()).String()), PatientCensusScheduled, key, struct{}{}))
			return nil
		}
		for _, period := range s.PeriodsStarting(at) {
			id := derivedID(s.ID, string(period.Frequency), period.Start.Format(time.RFC3339))
			t.shared.Send(NewMessage(correlated(ctx, id.String()), ReportScheduled, key, Scheduled{id, period.Measures, period.Frequency, period.Start, period.End}))
		}
		return nil
	})
}

// StartCensus handles PatientCensusScheduled. While one census waits for its server, it starts no other.
func (p *Pipeline) StartCensus(ctx context.Context, message events.Message) error {
	return unlessTransient(p.transact(ctx, func(t *txn) error {
		s, err := siteOf(ctx, t.GetFacility, keyOf(message).FacilityID)
		if err != nil {
			return err
		}
		id := derivedID(s.ID, "census", tracing.CorrelationID(ctx))
		if waiting, err := t.CensusIsWaiting(ctx, reportingdb.CensusIsWaitingParams{FacilityID: s.ID, WorkID: id}); err != nil || waiting {
			return err
		}
		t.wake(flow.CensusWorkflow, id)
		added, err := t.InsertWork(ctx, reportingdb.InsertWorkParams{
			ID: id, FacilityID: s.ID, CorrelationID: tracing.CorrelationID(ctx), Phase: state.Census, Stage: state.Acquire, DueAt: t.shared.Now,
		})
		if err != nil || added == 0 {
			return err
		}
		return t.plan(ctx, id, []facility.Query{{ResourceType: typeList}})
	}))
}

const typeList fhir.Type = "List"

// unlessTransient sends an error straight to an operator, unless it is of a kind that passes.
func unlessTransient(err error) error {
	const lockTimeout = "55P03"
	refusal, fromPostgres := errors.AsType[*pgconn.PgError](err)
	if _, marked := errors.AsType[*problem.Fault](err); err == nil || marked || postgres.IsOutage(err) || errors.Is(err, problem.ErrOutage) || fromPostgres && refusal.Code == lockTimeout {
		return err
	}
	return problem.Permanent(problem.CauseFailed, err)
}

// standings says whether each listed patient is in hospital. The more recent list wins, and Discharge wins a tie.
func (l Lists) standings() (map[string]facility.ListType, error) {
	if len(l.PatientLists) == 0 {
		return nil, invalid("the message has no lists")
	}
	lists := slices.SortedFunc(slices.Values(l.PatientLists), func(a, b PatientList) int {
		return cmp.Or(slices.Index(facility.TimeFrames, b.TimeFrame)-slices.Index(facility.TimeFrames, a.TimeFrame), cmp.Compare(a.ListType, b.ListType))
	})
	standings := map[string]facility.ListType{}
	for _, list := range lists {
		if list.PatientIDs == nil || slices.ContainsFunc(list.PatientIDs, func(id string) bool { return !facility.IsResourceID(id) }) {
			return nil, invalid("a list has null PatientIds, or one that is no id")
		}
		for _, id := range list.PatientIDs {
			standings[id] = list.ListType
		}
	}
	return standings, nil
}

func (l Lists) checkAgainst(census *facility.Census) error {
	if census == nil {
		return errNoCensus
	}
	for _, wanted := range census.Lists {
		sent := slices.ContainsFunc(l.PatientLists, func(list PatientList) bool { return list.ListType == wanted.Type && list.TimeFrame == wanted.TimeFrame })
		if !sent || len(l.PatientLists) != len(census.Lists) {
			return invalid("the lists are not exactly the types and time frames that the facility has")
		}
	}
	return nil
}

// withLists runs work under the facility's lock, if the message can be used.
func (p *Pipeline) withLists(ctx context.Context, message events.Message, work func(*txn, *site, Lists, map[string]facility.ListType) error) error {
	lists, err := decode[Lists](message)
	if err != nil {
		return err
	}
	standings, err := lists.standings()
	if err != nil {
		return err
	}
	return p.transact(ctx, func(t *txn) error {
		s, err := siteOf(ctx, t.LockFacility, keyOf(message).FacilityID)
		if lists.AcquiredAt = cmp.Or(lists.AcquiredAt, t.shared.Now).Truncate(time.Microsecond); err != nil {
			return err
		} else if lists.AcquiredAt.After(t.shared.Now.Add(time.Hour)) {
			return invalid("AcquiredAt is in the future, and would hold back every census until then")
		}
		return work(t, s, lists, standings)
	})
}

// ApplyCensus handles PatientListsAcquired for the census.
func (p *Pipeline) ApplyCensus(ctx context.Context, message events.Message) error {
	return unlessTransient(p.withLists(ctx, message, func(t *txn, s *site, lists Lists, standings map[string]facility.ListType) error {
		if err := lists.checkAgainst(s.Census); err != nil || !lists.AcquiredAt.After(s.row.CensusAt) {
			return err
		}
		rows, err := t.CensusStanding(ctx, reportingdb.CensusStandingParams{FacilityID: s.ID, PatientIds: slices.Collect(maps.Keys(standings))})
		known := map[string]reportingdb.CensusStay{}
		for _, row := range rows {
			known[row.PatientID], standings[row.PatientID] = row, cmp.Or(standings[row.PatientID], facility.Discharge)
		}
		for _, id := range slices.Sorted(maps.Keys(standings)) {
			stay, seen := known[id]
			if !seen || stay.DischargedAt != nil && standings[id] == facility.Admit {
				stay = reportingdb.CensusStay{FacilityID: s.ID, PatientID: id, CorrelationID: uuid.NewString(), AdmittedAt: lists.AcquiredAt}
				err = cmp.Or(err, t.move(ctx, stay, facility.Admit))
			}
			if stay.DischargedAt == nil && standings[id] == facility.Discharge {
				stay.DischargedAt = &lists.AcquiredAt
				err = cmp.Or(err, t.move(ctx, stay, facility.Discharge))
			}
		}
		return cmp.Or(err, t.MarkCensusApplied(ctx, reportingdb.MarkCensusAppliedParams{ID: s.ID, CensusAt: lists.AcquiredAt}))
	}))
}

func (t *txn) move(ctx context.Context, stay reportingdb.CensusStay, event facility.ListType) error {
	t.shared.Send(NewMessage(correlated(ctx, stay.CorrelationID), PatientEvent, Key{FacilityID: stay.FacilityID}, Movement{stay.PatientID, event}))
	return t.SaveCensusStay(ctx, reportingdb.SaveCensusStayParams(stay))
}

// EnterListed handles PatientListsAcquired for the reports.
func (p *Pipeline) EnterListed(ctx context.Context, message events.Message) error {
	return p.withLists(ctx, message, func(t *txn, s *site, _ Lists, standings map[string]facility.ListType) error {
		reports, err := t.LockScheduledReports(ctx, s.ID)
		reports = slices.DeleteFunc(reports, func(report reportingdb.Report) bool { return report.Status != state.Open })
		if err == nil && len(reports) == 0 && s.hasBegunReporting(t.shared.Now) {
			return problem.Retryable(causeNotYet, errors.New("the facility has no open report"))
		}
		for _, report := range reports {
			err = cmp.Or(err, t.enter(ctx, report, slices.Collect(maps.Keys(standings))))
		}
		return err
	})
}

// hasBegunReporting is false until a scheduled period has started, since until then no report is on its way.
func (s *site) hasBegunReporting(now time.Time) bool {
	const longestPeriod = 32
	for back := range longestPeriod {
		if periods := s.PeriodsStarting(now.AddDate(0, 0, -back)); len(periods) > 0 {
			return periods[0].Start.After(s.row.CreatedAt)
		}
	}
	return false
}

// StartLag handles PatientEvent.
func (p *Pipeline) StartLag(ctx context.Context, message events.Message) error {
	movement, err := decode[Movement](message)
	switch {
	case err != nil || movement.EventType == facility.Admit:
		return err
	case movement.EventType != facility.Discharge || !facility.IsResourceID(movement.PatientID):
		return invalid("the event needs a PatientId, and the EventType Admit or Discharge")
	}
	return p.transact(ctx, func(t *txn) error {
		s, err := siteOf(ctx, t.GetFacility, keyOf(message).FacilityID)
		if err != nil {
			return err
		}
		id := derivedID(s.ID, "lag", movement.PatientID, tracing.CorrelationID(ctx))
		t.wake(flow.DischargeLagWorkflow, id)
		_, err = t.InsertWork(ctx, reportingdb.InsertWorkParams{
			ID: id, FacilityID: s.ID, PatientID: movement.PatientID, CorrelationID: tracing.CorrelationID(ctx),
			Phase: state.Census, Stage: state.AwaitLag, DueAt: t.shared.Now.Add(s.DischargeLag.Value()),
		})
		return err
	})
}

// endLag asks for a discharged patient's data, for each report that has them and has no manifest yet.
func (p *Pipeline) endLag(ctx context.Context, work reportingdb.ReportWork) error {
	return p.transact(ctx, func(t *txn) error {
		reports, err := t.LockScheduledReports(ctx, work.FacilityID)
		locked, lockErr := t.LockWork(ctx, work.ID)
		if err = cmp.Or(err, lockErr); err != nil || locked.Stage != state.AwaitLag {
			return err
		}
		var wanting []reportingdb.Report
		for _, report := range reports {
			if err := t.enterCensus(ctx, report); err != nil {
				return err
			}
			if _, err := t.GetEntry(ctx, reportingdb.GetEntryParams{ReportID: report.ID, PatientID: work.PatientID}); err == nil {
				wanting = append(wanting, report)
			} else if !postgres.IsNoRows(err) {
				return err
			}
		}
		return cmp.Or(
			t.request(ctx, work.PatientID, facility.OnDischarge, wanting...), t.moveOn(ctx, work, state.Done),
			t.SettleCensusStay(ctx, reportingdb.SettleCensusStayParams{FacilityID: work.FacilityID, PatientID: work.PatientID, CorrelationID: work.CorrelationID}),
		)
	})
}
