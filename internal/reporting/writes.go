package reporting

import (
	"context"
	"encoding/json"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

// These writes are only queued, which cannot fail. Postgres gets them with the transaction's next statement or its commit, and a refusal shows there.

func (t *txn) holdReport(ctx context.Context, id uuid.UUID) { _ = t.later.HoldReport(ctx, id) }

func (t *txn) setStatus(ctx context.Context, report reportingdb.Report, status state.Report) {
	_ = t.later.SetReportStatus(ctx, reportingdb.SetReportStatusParams{ID: report.ID, Status: status, ChangedAt: t.tx.Now})
}

func (t *txn) addEntries(ctx context.Context, report reportingdb.Report, patients ...string) {
	_ = t.later.EnterPatients(ctx, reportingdb.EnterPatientsParams{ReportID: report.ID, PatientIds: patients, Measures: report.Measures})
}

// resetEntry forgets a patient's findings, and gives their entry to a piece of work, or to none yet.
func (t *txn) resetEntry(ctx context.Context, reportID uuid.UUID, patientID string, workID *uuid.UUID) {
	_ = t.later.ResetEntry(ctx, reportingdb.ResetEntryParams{ReportID: reportID, PatientID: patientID, WorkID: workID})
}

func (t *txn) saveEntry(ctx context.Context, entry reportingdb.ReportEntry, status state.Entry) {
	_ = t.later.SaveEntry(ctx, reportingdb.SaveEntryParams{
		ReportID: entry.ReportID, PatientID: entry.PatientID, Status: status, Findings: entry.Findings, Problem: entry.Problem,
	})
}

func (t *txn) saveStay(ctx context.Context, stay reportingdb.CensusStay) {
	_ = t.later.SaveCensusStay(ctx, reportingdb.SaveCensusStayParams(stay))
}

func (t *txn) setStage(ctx context.Context, work reportingdb.ReportWork, stage state.Stage) {
	_ = t.later.SaveWork(ctx, reportingdb.SaveWorkParams{ID: work.ID, Phase: work.Phase, Stage: stage, Evaluation: work.Evaluation})
}

// planQueries adds a row to the acquisition log for each query of the work's phase.
func (t *txn) planQueries(ctx context.Context, workID uuid.UUID, queries ...facility.Query) {
	encoded, _ := json.Marshal(queries) // they have only strings
	_ = t.later.InsertQueries(ctx, reportingdb.InsertQueriesParams{WorkID: workID, Queries: string(encoded), ExecutionDate: t.tx.Now})
}
