package reporting

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/reporting/ase"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/normalize"
	"github.com/vigil-health/vigil/internal/reporting/payload"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

// Findings are what the measure made of one patient. They are stored as JSON.
type Findings struct {
	Counts payload.Counts `json:"counts"`
	Stays  []Verdict      `json:"stays,omitempty"`
}

// Verdict says why one stay does or does not count.
type Verdict struct {
	Encounter string    `json:"encounter"`
	Onset     ase.Onset `json:"onset,omitempty"`
	Why       string    `json:"why"`
}

// FindingsOf reads an entry's.
func FindingsOf(entry reportingdb.ReportEntry) (findings Findings) {
	_ = json.Unmarshal(entry.Findings, &findings) // evaluate wrote it
	return findings
}

// patientWork is one step of one patient's way through a report.
type patientWork struct {
	*Pipeline
	site   *site
	report reportingdb.Report
	work   reportingdb.ReportWork
	step   Step
}

func headingOf(s *site, report reportingdb.Report) payload.Heading {
	return payload.Heading{
		FacilityID: s.ID, FacilityName: s.Name, Start: report.StartsAt, End: report.EndsAt, Now: postgres.Now(), WithLactate: !s.SepsisMeasure.WithoutLactate,
	}
}

func measureReportID(entry reportingdb.ReportEntry) string {
	return derivedID(entry.ReportID.String(), entry.PatientID, entry.Measure).String()
}

func (t *txn) saveEntry(ctx context.Context, entry reportingdb.ReportEntry, status state.Entry) error {
	return t.SaveEntry(ctx, reportingdb.SaveEntryParams{
		ReportID: entry.ReportID, PatientID: entry.PatientID, Status: status, WorkID: entry.WorkID, Findings: entry.Findings, Problem: entry.Problem,
	})
}

// normalize always starts from the raw resources. One that is left out is stored as normalized to nothing.
func (w patientWork) normalize(ctx context.Context) error {
	resources, err := w.Queries().ResourcesOf(ctx, w.work.ID)
	if err != nil {
		return err
	}
	stored := reportingdb.StoreNormalizedParams{WorkID: w.work.ID}
	for _, resource := range resources {
		kind, content := fhir.Type(resource.Type), []byte{}
		switch {
		case resource.Normalized != nil:
			continue
		case slices.Contains(w.step.LeaveOut, kind):
		case !slices.Contains(facility.Supported, kind):
			return problem.Permanent(causeUnsupported, fmt.Errorf(`the server sent a %.40q; to go on without, correct the case with "LeaveOut"`, kind))
		default:
			if content, err = normalize.Apply(w.site.Normalizations, kind, resource.Raw); err != nil {
				return problem.Permanent(causeRule, fmt.Errorf("normalize a %s: %w", kind, err))
			}
		}
		stored.Types, stored.Ids, stored.Contents = append(stored.Types, resource.Type), append(stored.Ids, resource.ID), append(stored.Contents, content)
	}
	return w.finishStage(ctx, w.work, func(t *txn, _ reportingdb.ReportEntry) error {
		return cmp.Or(t.StoreNormalized(ctx, stored), t.moveOn(ctx, w.work, state.Evaluate))
	})
}

func judge(s *site, report reportingdb.Report, resources []reportingdb.ReportResource) ([]ase.Judgement, error) {
	record := ase.Record{Settings: s.SepsisMeasure, Zone: s.Zone()}
	for _, resource := range resources {
		if len(resource.Normalized) == 0 {
			continue
		}
		if err := record.Add(resource.Normalized); err != nil {
			return nil, problem.Permanent(causeUnsupported, err)
		}
	}
	return record.Judge(report.StartsAt, report.EndsAt), nil
}

// evaluate ends the work for a patient outside the population, and otherwise has it go on to the rest of their data, or to its result.
func (w patientWork) evaluate(ctx context.Context) error {
	resources, err := w.Queries().ResourcesOf(ctx, w.work.ID)
	if err != nil {
		return err
	}
	judgements, err := judge(w.site, w.report, resources)
	if err != nil {
		return err
	}
	findings := Findings{Counts: payload.Count(judgements)}
	for _, j := range judgements {
		findings.Stays = append(findings.Stays, Verdict{j.Encounter.Reference, j.Onset, j.Why})
	}
	return w.finishStage(ctx, w.work, func(t *txn, entry reportingdb.ReportEntry) (err error) {
		next := w.work
		if next.Phase == state.Initial && findings.Counts.Stays > 0 {
			next.Phase = state.Supplemental
			return cmp.Or(t.moveOn(ctx, next, state.Acquire), t.plan(ctx, next.ID, w.site.PlanFor(planOf[ReportableEvent(next.Event)]).Supplemental))
		}
		if entry.Findings, err = json.Marshal(findings); err != nil {
			return err
		} else if findings.Counts.Stays == 0 {
			return cmp.Or(t.saveEntry(ctx, entry, state.NotReportable), t.moveOn(ctx, next, state.Done), t.wakeIfSettled(ctx, entry.ReportID))
		}
		next.Evaluation, err = json.Marshal(headingOf(w.site, w.report).Individual(measureReportID(entry), entry.PatientID, judgements))
		return cmp.Or(err, t.saveEntry(ctx, entry, state.PendingEvaluation), t.moveOn(ctx, next, state.Record))
	})
}

func (w patientWork) fileKey() string {
	return w.report.Folder + payload.PatientFileName(w.work.PatientID)
}

// record writes the patient's file.
func (w patientWork) record(ctx context.Context) error {
	var result payload.MeasureReport
	var compact bytes.Buffer
	if json.Unmarshal(w.step.Resource, &result) != nil || json.Compact(&compact, w.step.Resource) != nil {
		return problem.Retryable(problem.CauseMalformed, errors.New("the result cannot be decoded as a MeasureReport"))
	}
	if faults := payload.Check(compact.Bytes()); len(faults) > 0 || result.Type != "individual" {
		return invalid("the result is no valid individual MeasureReport: %s", strings.Join(faults, "; "))
	}
	resources, err := w.Queries().ResourcesOf(ctx, w.work.ID)
	if err != nil {
		return err
	}
	available := map[string]json.RawMessage{}
	for _, resource := range resources {
		if len(resource.Normalized) > 0 {
			available[fhir.Refer(fhir.Type(resource.Type), resource.ID).Reference] = resource.Normalized
		}
	}
	file, err := payload.PatientFile(result, available)
	if err != nil {
		return err
	}
	// Newer work for the same patient writes the same key, so this must not write once it has been overtaken.
	return w.finishStage(ctx, w.work, func(t *txn, entry reportingdb.ReportEntry) error {
		if err := w.Files.Put(ctx, w.fileKey(), payload.MediaType, file); err != nil {
			return withoutKey(err, w.fileKey())
		}
		return cmp.Or(t.saveEntry(ctx, entry, state.ReadyForValidation), t.moveOn(ctx, w.work, state.Validate))
	})
}

// validate checks the file as it was stored. One that fails is still submitted, and the manifest names it.
func (w patientWork) validate(ctx context.Context) error {
	file, err := w.Files.Get(ctx, w.fileKey())
	if err != nil {
		return problem.Retryable(problem.CauseFailed, errors.New("the patient's file cannot be read"))
	}
	if err := w.finishStage(ctx, w.work, func(t *txn, entry reportingdb.ReportEntry) error {
		return t.saveEntry(ctx, entry, state.ValidationRequested)
	}); err != nil {
		return err
	}
	faults := payload.Validate(file)
	return w.finishStage(ctx, w.work, func(t *txn, entry reportingdb.ReportEntry) error {
		if len(faults) > 0 {
			entry.Problem = fmt.Sprintf("failed validation: %.2000s", strings.Join(faults, "; "))
		}
		t.submit(ctx, w.report, Payload{PayloadType: PatientPayload, PayloadURI: w.fileKey(), PatientID: entry.PatientID})
		return cmp.Or(t.saveEntry(ctx, entry, state.ValidationComplete), t.moveOn(ctx, w.work, state.Done), t.wakeIfSettled(ctx, entry.ReportID))
	})
}
