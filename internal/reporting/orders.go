package reporting

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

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

// ensureReport stores a report with its first patients, or finds it stored.
func (t *txn) ensureReport(ctx context.Context, facilityID string, o order) (report reportingdb.Report, err error) {
	f, err := loadFacility(ctx, t.GetFacility, facilityID)
	if err != nil {
		return report, err
	}
	row, err := t.rowFor(ctx, f, o)
	if err != nil {
		return report, err
	}
	row.Folder = fmt.Sprintf("%s_%s_%s_%s/", f.ID, strings.Join(row.Measures, "+"), row.StartsAt.In(f.Zone()).Format("20060102"), row.ID)
	report, err = t.EnsureReport(ctx, row)
	switch {
	case err != nil:
		return report, err
	case !bytes.Equal(report.RequestHash, row.RequestHash):
		return report, problem.Conflict("id", "the id %s is another report's", row.ID)
	case report.Status != state.Requested: // the order is a repeat
		return report, nil
	case o.Regenerate:
		err = t.CopyEntries(ctx, report.ID)
	default:
		t.addEntries(ctx, report, o.PatientIDs...)
	}
	if err != nil {
		return report, err
	}
	return report, t.addCensusEntries(ctx, report)
}

// rowFor takes a regenerated report's measures and period from the earlier one.
func (t *txn) rowFor(ctx context.Context, f *storedFacility, o order) (reportingdb.EnsureReportParams, error) {
	encoded, err := json.Marshal(o.Request)
	hash := sha256.Sum256(append(encoded, f.ID+string(o.frequency)...))
	row := reportingdb.EnsureReportParams{
		ID:          o.AdhocReportID,
		FacilityID:  f.ID,
		Frequency:   o.frequency,
		Measures:    o.ReportTypes,
		StartsAt:    o.StartDate,
		EndsAt:      o.EndDate,
		Bypass:      o.BypassSubmission,
		ByCensus:    len(o.PatientIDs) == 0,
		RequestHash: hash[:],
		CreatedAt:   t.tx.Now,
	}
	if err != nil || !o.Regenerate {
		return row, err
	}
	earlier, err := t.LockReport(ctx, o.ReportID) // or it could be pruned meanwhile
	if err != nil {
		return row, notFoundYet(err, o.ReportID)
	}
	if earlier.FacilityID != f.ID || !earlier.Status.Final() {
		return row, problem.Conflict("regenerate", "report %s is another facility's, or has not finished", earlier.ID)
	}
	row.Measures = earlier.Measures
	row.StartsAt = earlier.StartsAt
	row.EndsAt = earlier.EndsAt
	row.Regenerates = &earlier.ID
	hadEveryone := !earlier.ByCensus || earlier.CensusGap != nil && *earlier.CensusGap == ""
	row.ByCensus = !hadEveryone
	return row, nil
}

// RequestReport stores an ad-hoc report, so that it can be read at once, and asks for it to be made.
func RequestReport(ctx context.Context, tx *postgres.Tx, by auth.Principal, facilityID string, request Request) (reportingdb.Report, error) {
	t := newTxn(tx)
	asked := order{request, facility.Adhoc}
	if err := asked.check(); err != nil {
		return reportingdb.Report{}, err
	}
	report, err := t.ensureReport(ctx, facilityID, asked)
	if err != nil {
		return report, err
	}
	t.tx.Send(NewMessage(ctx, GenerateReportRequested, Key{FacilityID: facilityID}, request))
	t.audit(ctx, by, AuditEvent{FacilityID: facilityID, Action: ActionCreate, Resource: "Report/" + report.ID.String()})
	return report, nil
}

// StartScheduled handles ReportScheduled.
func (p *Pipeline) StartScheduled(ctx context.Context, message events.Message) error {
	scheduled, err := decode[Scheduled](message)
	if err != nil {
		return err
	}
	if !slices.Contains([]facility.Trigger{facility.Daily, facility.Weekly, facility.Monthly}, scheduled.Frequency) {
		return invalid("Frequency must be Daily, Weekly or Monthly")
	}
	request := Request{
		AdhocReportID: scheduled.ReportTrackingID,
		StartDate:     scheduled.StartDate,
		EndDate:       scheduled.EndDate,
		ReportTypes:   scheduled.ReportTypes,
	}
	return p.start(ctx, message, order{request, scheduled.Frequency})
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
		report, err := t.ensureReport(ctx, keyOf(message).FacilityID, o)
		if err != nil {
			return err
		}
		t.wake(flow.QualityReportWorkflow, report.ID, flow.JobRequested)
		if report.Status == state.Requested {
			t.setStatus(ctx, report, state.Open)
		}
		return nil
	})
	if problem.Is(err, problem.KindConflict) {
		return problem.Permanent(causeRule, err)
	}
	return err
}
