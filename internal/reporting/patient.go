package reporting

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/measure"
	"github.com/vigil-health/vigil/internal/reporting/normalize"
	"github.com/vigil-health/vigil/internal/reporting/payload"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

func headingOf(f *storedFacility, report reportingdb.Report) payload.Heading {
	return payload.Heading{
		FacilityID:   f.ID,
		FacilityName: f.Name,
		Start:        report.StartsAt,
		End:          report.EndsAt,
		Now:          postgres.Now(),
		Measure:      f.measureOf(report).Describe(),
	}
}

func measureReportID(entry reportingdb.ReportEntry) string {
	return derivedID(entry.ReportID.String(), entry.PatientID, entry.Measure).String()
}

func (w *Work) period() measure.Period {
	return measure.Period{Start: w.report.StartsAt, End: w.report.EndsAt, Zone: w.facility.Zone()}
}

func (w *Work) plan() facility.Plan { return w.facility.PlanFor(planOf[ReportableEvent(w.work.Event)]) }

// Normalize always starts from the raw resources. One that an operator has left out is already stored as normalized to nothing.
func (w *Work) Normalize(ctx context.Context) error {
	stored := reportingdb.StoreNormalizedParams{WorkID: w.work.ID}
	for _, resource := range w.resources {
		if resource.Normalized != nil {
			continue
		}
		kind := fhir.Type(resource.Type)
		if !slices.Contains(facility.Supported, kind) {
			unsupported := fmt.Errorf(`the server sent a %.40q; to go on without, edit the case and add "LeaveOut"`, kind)
			return problem.Permanent(causeUnsupported, unsupported)
		}
		content, err := normalize.Apply(w.facility.Normalizations, kind, resource.Raw)
		if err != nil {
			return problem.Permanent(causeRule, fmt.Errorf("normalize a %s: %w", kind, err))
		}
		stored.Types = append(stored.Types, resource.Type)
		stored.Ids = append(stored.Ids, resource.ID)
		stored.Contents = append(stored.Contents, content)
	}
	return w.finishStage(ctx, func(t *txn, _ reportingdb.ReportEntry) error {
		t.setStage(ctx, w.work, state.Evaluate)
		return t.later.StoreNormalized(ctx, stored)
	})
}

func (w *Work) judge() ([]measure.Stay, error) {
	var normalized []json.RawMessage
	for _, resource := range w.resources {
		if len(resource.Normalized) > 0 {
			normalized = append(normalized, resource.Normalized)
		}
	}
	return w.facility.measureOf(w.report).Judge(normalized, w.period())
}

// Evaluate ends the work for a patient outside the population, and otherwise has it go on to the rest of their data, or to its result.
func (w *Work) Evaluate(ctx context.Context) error {
	judgements, err := w.judge()
	if err != nil {
		return problem.Permanent(causeUnsupported, err)
	}
	findings := payload.FindingsOf(judgements)
	return w.finishStage(ctx, func(t *txn, entry reportingdb.ReportEntry) (err error) {
		entry.Findings = findings
		work := w.work
		switch {
		case findings.Counts.Stays == 0:
			return w.finish(ctx, t, entry, state.NotReportable)
		case work.Phase == state.Initial:
			work.Phase = state.Supplemental
			t.setStage(ctx, work, state.Acquire)
			t.planQueries(ctx, work.ID, w.plan().Supplemental...)
		default:
			work.Evaluation, err = json.Marshal(headingOf(w.facility, w.report).Individual(measureReportID(entry), entry.PatientID, judgements))
			t.saveEntry(ctx, entry, state.PendingEvaluation)
			t.setStage(ctx, work, state.Record)
		}
		return err
	})
}

// finish ends the patient's work, leaving their entry with a status.
func (w *Work) finish(ctx context.Context, t *txn, entry reportingdb.ReportEntry, status state.Entry) error {
	w.isOver = true
	t.saveEntry(ctx, entry, status)
	t.setStage(ctx, w.work, state.Done)
	return t.wakeIfSettled(ctx, entry.ReportID)
}

// Record writes the patient's file.
func (w *Work) Record(ctx context.Context) error {
	result, err := decodeResult(w.work.Evaluation)
	if err != nil {
		return err
	}
	available := map[string]json.RawMessage{}
	for _, resource := range w.resources {
		if len(resource.Normalized) > 0 {
			available[fhir.Refer(fhir.Type(resource.Type), resource.ID).Reference] = resource.Normalized
		}
	}
	file, err := payload.PatientFile(result, available)
	if err != nil {
		return err
	}
	// Newer work for the same patient writes the same key, so this must not write once it has been overtaken.
	return w.finishStage(ctx, func(t *txn, entry reportingdb.ReportEntry) error {
		if err := w.Files.Put(ctx, fileKey(w.report, w.work.PatientID), payload.MediaType, file); err != nil {
			return withoutKey(err, fileKey(w.report, w.work.PatientID))
		}
		t.saveEntry(ctx, entry, state.ReadyForValidation)
		t.setStage(ctx, w.work, state.Validate)
		return nil
	})
}

func decodeResult(resource json.RawMessage) (payload.MeasureReport, error) {
	var result payload.MeasureReport
	if err := json.Unmarshal(resource, &result); err != nil {
		return result, problem.Retryable(problem.CauseMalformed, errors.New("the result cannot be decoded as a MeasureReport"))
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, resource) // it has just been read as JSON
	faults := payload.Check(compact.Bytes())
	if len(faults) > 0 || result.Type != "individual" {
		return result, invalid("the result is no valid individual MeasureReport: %s", strings.Join(faults, "; "))
	}
	return result, nil
}

// Validate checks the file as it was stored. One that fails is still submitted, and the manifest names it.
func (w *Work) Validate(ctx context.Context) error {
	file, err := w.Files.Get(ctx, fileKey(w.report, w.work.PatientID))
	if err != nil {
		return problem.Retryable(problem.CauseFailed, errors.New("the patient's file cannot be read"))
	}
	err = w.finishStage(ctx, func(t *txn, entry reportingdb.ReportEntry) error {
		t.saveEntry(ctx, entry, state.ValidationRequested)
		return nil
	})
	if err != nil {
		return err
	}
	faults := payload.Validate(file)
	return w.finishStage(ctx, func(t *txn, entry reportingdb.ReportEntry) error {
		if len(faults) > 0 {
			entry.Problem = fmt.Sprintf("failed validation: %.2000s", strings.Join(faults, "; "))
		}
		t.submit(ctx, w.report, entry.PatientID)
		return w.finish(ctx, t, entry, state.ValidationComplete)
	})
}
