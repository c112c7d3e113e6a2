package reporting

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

// order is a report as it was asked for, by a schedule or by a person.
type order struct {
	Request
	frequency facility.Trigger
}

func (o order) check() error {
	switch {
	case o.AdhocReportID == uuid.Nil:
		return problem.Invalid("id", "a report needs an id")
	case o.Regenerate:
		return nil
	case len(o.ReportTypes) == 0:
		return problem.Invalid("measures", "a report needs a measure")
	case o.StartDate.IsZero() || !o.EndDate.After(o.StartDate):
		return problem.Invalid("end", "a report needs a start, and an end after it")
	case slices.ContainsFunc(o.PatientIDs, func(id string) bool { return !facility.IsResourceID(id) }):
		return problem.Invalid("patient_ids", "one is not a FHIR id")
	default:
		return facility.CheckMeasures("measures", o.ReportTypes)
	}
}

// ensure stores a report, or finds it stored, and gives any patients that it was given.
func (t *txn) ensure(ctx context.Context, s *site, o order) (reportingdb.Report, []string, error) {
	hash := sha256.Sum256(append(NewMessage(ctx, "", Key{}, o.Request).Value, s.ID+string(o.frequency)...))
	row := reportingdb.EnsureReportParams{
		ID: o.AdhocReportID, FacilityID: s.ID, Frequency: string(o.frequency), Measures: o.ReportTypes, StartsAt: o.StartDate, EndsAt: o.EndDate,
		Bypass: o.BypassSubmission, ByCensus: len(o.PatientIDs) == 0 && !o.Regenerate, RequestHash: hash[:], CreatedAt: t.shared.Now,
	}
	if o.Regenerate {
		earlier, err := t.GetReport(ctx, o.ReportID)
		if err != nil {
			return earlier, nil, notFoundYet(err, o.ReportID)
		} else if earlier.FacilityID != s.ID || !earlier.Status.Final() {
			return earlier, nil, problem.Conflict("regenerate", "report %s is another facility's, or has not finished", earlier.ID)
		}
		entries, err := t.ListEntries(ctx, reportingdb.ListEntriesParams{ReportID: earlier.ID, RowLimit: math.MaxInt32})
		if err != nil {
			return earlier, nil, err
		}
		row.Measures, row.StartsAt, row.EndsAt, row.Regenerates, o.PatientIDs = earlier.Measures, earlier.StartsAt, earlier.EndsAt, &earlier.ID, nil
		for _, entry := range entries {
			o.PatientIDs = append(o.PatientIDs, entry.PatientID)
		}
	}
	row.Folder = fmt.Sprintf("%s_%s_%s_%s/", s.ID, strings.Join(row.Measures, "+"), row.StartsAt.In(s.Zone()).Format("20060102"), row.ID)
	report, err := t.EnsureReport(ctx, row)
	if err == nil && !bytes.Equal(report.RequestHash, row.RequestHash) {
		err = problem.Conflict("id", "the id %s is another report's", row.ID)
	}
	return report, o.PatientIDs, err
}

// RequestReport stores an ad-hoc report, so that it can be read at once, and asks for it to be made.
func (p *Pipeline) RequestReport(ctx context.Context, by auth.Principal, facilityID string, request Request) error {
	asked := order{request, facility.Adhoc}
	if err := asked.check(); err != nil {
		return err
	}
	return p.transact(ctx, func(t *txn) error {
		s, err := siteOf(ctx, t.GetFacility, facilityID)
		if err != nil {
			return err
		}
		report, patients, err := t.ensure(ctx, s, asked)
		if err != nil {
			return err
		}
		t.shared.Send(NewMessage(ctx, GenerateReportRequested, Key{FacilityID: s.ID}, request))
		t.audit(ctx, by, AuditEvent{FacilityID: s.ID, Action: ActionCreate, Resource: "Report/" + report.ID.String()})
		return cmp.Or(t.enter(ctx, report, patients), t.enterCensus(ctx, report))
	})
}

// StartScheduled handles ReportScheduled.
func (p *Pipeline) StartScheduled(ctx context.Context, message events.Message) error {
	s, err := decode[Scheduled](message)
	if err != nil {
		return err
	} else if !slices.Contains([]facility.Trigger{facility.Daily, facility.Weekly, facility.Monthly}, s.Frequency) {
		return invalid("Frequency must be Daily, Weekly or Monthly")
	}
	return p.start(ctx, message, order{Request{AdhocReportID: s.ReportTrackingID, StartDate: s.StartDate, EndDate: s.EndDate, ReportTypes: s.ReportTypes}, s.Frequency})
}

// StartRequested handles GenerateReportRequested.
func (p *Pipeline) StartRequested(ctx context.Context, message events.Message) error {
	request, err := decode[Request](message)
	if err != nil {
		return err
	}
	return p.start(ctx, message, order{request, facility.Adhoc})
}

func (p *Pipeline) start(ctx context.Context, message events.Message, o order) error {
	if err := o.check(); err != nil {
		return problem.Permanent(causeInvalid, err)
	}
	err := p.transact(ctx, func(t *txn) error {
		s, err := siteOf(ctx, t.GetFacility, keyOf(message).FacilityID)
		if err != nil {
			return err
		}
		report, patients, err := t.ensure(ctx, s, o)
		if t.wake(flow.QualityReportWorkflow, o.AdhocReportID); err != nil || report.Status != state.Requested {
			return err
		}
		return cmp.Or(t.enter(ctx, report, patients), t.enterCensus(ctx, report), t.setStatus(ctx, report, state.Open))
	})
	if problem.Is(err, problem.KindConflict) {
		return problem.Permanent(causeRule, err)
	}
	return err
}

func (t *txn) setStatus(ctx context.Context, report reportingdb.Report, status state.Report) error {
	return t.SetReportStatus(ctx, reportingdb.SetReportStatusParams{ID: report.ID, Status: status, ChangedAt: t.shared.Now})
}

func (t *txn) enter(ctx context.Context, report reportingdb.Report, patients []string) error {
	return t.EnterPatients(ctx, reportingdb.EnterPatientsParams{ReportID: report.ID, PatientIds: patients, Measures: report.Measures})
}

// enterCensus does not wait for the next lists, which would miss whoever came and went as the report opened.
func (t *txn) enterCensus(ctx context.Context, report reportingdb.Report) error {
	if !report.ByCensus || report.Status == state.Acquiring {
		return nil
	}
	patients, err := t.CensusPatients(ctx, reportingdb.CensusPatientsParams{FacilityID: report.FacilityID, StartsAt: report.StartsAt, EndsAt: report.EndsAt})
	return cmp.Or(err, t.enter(ctx, report, patients))
}

var noFindings = []byte("{}")

// request also sets the entries back, so that no manifest is written while the message is on its way.
func (t *txn) request(ctx context.Context, patientID string, trigger facility.Trigger, reports ...reportingdb.Report) error {
	acquisition := Acquisition{PatientID: patientID, QueryType: state.Initial, ReportableEvent: eventOf[trigger]}
	for _, report := range reports {
		acquisition.ScheduledReports = append(acquisition.ScheduledReports, Scheduled{report.ID, report.Measures, facility.Trigger(report.Frequency), report.StartsAt, report.EndsAt})
		if err := t.SaveEntry(ctx, reportingdb.SaveEntryParams{ReportID: report.ID, PatientID: patientID, Status: state.PendingEvaluation, Findings: noFindings}); err != nil {
			return err
		}
	}
	if len(reports) > 0 {
		t.shared.Send(NewMessage(ctx, DataAcquisitionRequested, Key{FacilityID: reports[0].FacilityID}, acquisition))
	}
	return nil
}

// closePeriod asks for everyone whom a discharge has not, or will not.
func (p *Pipeline) closePeriod(ctx context.Context, id uuid.UUID) error {
	return p.transact(ctx, func(t *txn) error {
		report, err := t.LockReport(ctx, id)
		if err != nil || report.Status != state.Open {
			return err
		}
		if err := t.enterCensus(ctx, report); err != nil {
			return err
		}
		patients, err := t.PatientsToAcquire(ctx, id)
		for _, patient := range patients {
			err = cmp.Or(err, t.request(ctx, patient, facility.Trigger(report.Frequency), report))
		}
		return cmp.Or(err, t.setStatus(ctx, report, state.Acquiring))
	})
}

// wakeIfSettled spares the report a signal for each patient. Its caller holds the report's lock.
func (t *txn) wakeIfSettled(ctx context.Context, id uuid.UUID) error {
	unsettled, err := t.IsUnsettled(ctx, id)
	if !unsettled {
		t.wake(flow.QualityReportWorkflow, id)
	}
	return err
}

// advanceReport does what is due, and says what the report waits for.
func (p *Pipeline) advanceReport(ctx context.Context, id uuid.UUID) (flow.ReportProgress, error) {
	const lookAgain = 5 * time.Minute
	for ctx = correlated(ctx, id.String()); ; {
		report, err := p.Queries().GetReport(ctx, id)
		progress := flow.ReportProgress{State: string(report.Status), Done: report.Status.Final(), NextAt: postgres.Now().Add(lookAgain)}
		over, waiting := report.EndsAt.Add(time.Second), true
		switch {
		case err != nil:
		case report.Status == state.Open && postgres.Now().Before(over):
			progress.NextAt = over
		case report.Status == state.Open:
			waiting, err = false, p.closePeriod(ctx, id)
		case report.Status == state.Acquiring:
			if waiting, err = p.Queries().IsUnsettled(ctx, id); err == nil && !waiting {
				waiting, err = p.attempt(ctx, id.String(), NewMessage(ctx, ReportManifest, Key{report.FacilityID, id}, struct{}{}))
			}
		}
		if waiting || err != nil {
			return progress, err
		}
	}
}
