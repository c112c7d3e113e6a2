package reporting

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/fhirclient"
	"github.com/vigil-health/vigil/internal/reporting/normalize"
	"github.com/vigil-health/vigil/internal/reporting/payload"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

// A report whose period the census does not cover has a census of its own, and no manifest until that has succeeded.

func describeGap(gap reportingdb.FindCensusGapRow) string {
	return fmt.Sprintf("the census does not cover all of %s to %s", utc(gap.Since), utc(gap.Until))
}

// checkCoverage must come before the census's patients are entered, or a census could cover the period between the two.
func (t *txn) checkCoverage(ctx context.Context, report reportingdb.Report) error {
	if !report.ByCensus {
		return nil
	}
	gap, err := t.FindCensusGap(ctx, report.ID)
	if postgres.IsNoRows(err) {
		return t.SetCensusGap(ctx, reportingdb.SetCensusGapParams{ID: report.ID})
	}
	if err != nil {
		return err
	}
	id := derivedID(report.ID.String(), "census gap")
	if err := t.startCensus(ctx, id, report.FacilityID, &report.ID, fhir.TypeEncounter); err != nil {
		return err
	}
	return t.SetCensusGap(ctx, reportingdb.SetCensusGapParams{ID: report.ID, CensusGap: describeGap(gap)})
}

// foundStays gives, by patient id, references to those of their Encounters that are known to be in a period.
type foundStays map[string][]string

// fetchStays reads the lists if they reach back far enough, since US Core does not oblige a server to search by date alone.
func (q *queryRun) fetchStays(ctx context.Context) error {
	q.stays = foundStays{}
	gap, err := q.Queries().FindCensusGap(ctx, q.report.ID)
	if postgres.IsNoRows(err) { // a census has covered it since
		q.skipped = true
		return nil
	}
	if err != nil {
		return err
	}
	if postgres.Now().Sub(gap.Since) < q.facility.Census.Reach() {
		q.note("the census's lists reach back far enough, and are read in place of a search")
		err = q.fetchLists(ctx)
		for _, list := range q.lists.PatientLists {
			for _, patient := range list.PatientIDs {
				q.stays[patient] = nil
			}
		}
	} else {
		err = q.searchStays(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s, and the facility's server did not say who was in hospital: %w", describeGap(gap), err)
	}
	return nil
}

func (q *queryRun) searchStays(ctx context.Context) error {
	bounds := []string{"ge" + utc(q.report.StartsAt), "le" + utc(q.report.EndsAt)}
	found, err := q.ask(ctx, url.Values{"date": bounds})
	if err != nil {
		return err
	}
	if len(found.Resources) < found.Total {
		return problem.Permanent(fhirclient.CauseRefused, fmt.Errorf("it gave %d of the %d Encounters that it counted", len(found.Resources), found.Total))
	}
	if len(found.Resources) == 0 {
		// Some servers give nothing, and no error, for a search that they do not support.
		known, err := censusPatients(ctx, q.Queries(), q.report)
		if err != nil {
			return err
		}
		if len(known) > 0 || len(found.Notes) > 0 {
			return problem.Permanent(fhirclient.CauseRefused, errors.New("it gave no Encounter, but with a warning, or though the census has patients"))
		}
	}
	for _, resource := range found.Resources {
		if err := q.keepStay(resource); err != nil {
			return problem.Permanent(causeRule, err)
		}
	}
	return nil
}

// keepStay leaves out clinic visits and the like, whose patients would be fetched for nothing.
func (q *queryRun) keepStay(resource fhirclient.Resource) error {
	encounter, err := normalize.Apply(q.facility.Normalizations, resource.ResourceType, resource.Raw)
	if err != nil {
		return err
	}
	mayCount, err := q.facility.measureOf(q.report).MayCount(encounter, q.period())
	if err != nil || !mayCount {
		return err
	}
	patient := searchableOf(encounter).patientID()
	if !facility.IsResourceID(patient) {
		return errors.New("a stay's Encounter names no patient")
	}
	q.stays[patient] = append(q.stays[patient], fhir.Refer(fhir.TypeEncounter, resource.ID).Reference)
	return nil
}

// enterStays gives a report the patients whom it lacked, and lets it finish.
func (t *txn) enterStays(ctx context.Context, reportID uuid.UUID, stays foundStays) error {
	report, err := t.LockReport(ctx, reportID)
	if err != nil || report.Status != state.Acquiring {
		return err
	}
	patients, err := censusPatients(ctx, t.Queries, report)
	if err != nil {
		return err
	}
	patients = slices.AppendSeq(patients, maps.Keys(stays))
	ctx = correlated(ctx, uuid.NewString()) // or a request would pass for a repeat of the one at the period's end
	for _, patient := range distinct(patients) {
		entry, err := t.GetEntry(ctx, reportingdb.GetEntryParams{ReportID: reportID, PatientID: patient})
		if err != nil && !postgres.IsNoRows(err) {
			return err
		}
		if err == nil && !missesAStay(entry, stays[patient]) {
			continue
		}
		t.addEntries(ctx, report, patient)
		t.requestAcquisition(ctx, patient, report.Frequency, report)
	}
	if err := t.SetCensusGap(ctx, reportingdb.SetCensusGapParams{ID: reportID}); err != nil {
		return err
	}
	return t.wakeIfSettled(ctx, reportID)
}

// missesAStay is true of a patient who was evaluated, and has had another stay since.
func missesAStay(entry reportingdb.ReportEntry, encounters []string) bool {
	if entry.Status == state.PendingEvaluation || entry.Status == state.Excluded {
		return false
	}
	return slices.ContainsFunc(encounters, func(encounter string) bool {
		return !slices.ContainsFunc(entry.Findings.Stays, func(verdict payload.Verdict) bool { return verdict.Encounter == encounter })
	})
}

func censusPatients(ctx context.Context, queries *reportingdb.Queries, report reportingdb.Report) ([]string, error) {
	return queries.CensusPatients(ctx, reportingdb.CensusPatientsParams{FacilityID: report.FacilityID, StartsAt: report.StartsAt, EndsAt: report.EndsAt})
}
