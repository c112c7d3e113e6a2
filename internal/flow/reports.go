package flow

import (
	"time"

	"github.com/google/uuid"
)

// ReportQueue is rate-limited, and apart from the way to a page.
const ReportQueue = "vigil-reports"

// ReportWorkflow is one of the workflows that take a ReportJob.
type ReportWorkflow string

// The workflows of reporting.
const (
	QualityReportWorkflow ReportWorkflow = "QualityReport"
	ReportPatientWorkflow ReportWorkflow = "ReportPatient"
	CensusWorkflow        ReportWorkflow = "Census"
	DischargeLagWorkflow  ReportWorkflow = "DischargeLag"
)

// ReportWorkflows lists them.
var ReportWorkflows = []ReportWorkflow{QualityReportWorkflow, ReportPatientWorkflow, CensusWorkflow, DischargeLagWorkflow}

// The summaries of their runs.
var reportSummaries = map[ReportWorkflow]string{
	QualityReportWorkflow: "A quality report, from its period to its submission",
	ReportPatientWorkflow: "Acquire, normalize, evaluate and validate one patient",
	CensusWorkflow:        "Ask a facility who is in hospital",
	DischargeLagWorkflow:  "Let a discharged patient's results settle, and then request them",
}

// The news of reporting.
const (
	JobRequested      News = "requested"
	PatientRequested  News = "patient_requested"
	StepFailed        News = "step_failed"
	PatientsSettled   News = "patients_settled"
	ManifestSubmitted News = "manifest_submitted"
	CaseRetried       News = "case_retried"
	CaseDiscarded     News = "case_discarded"
)

// ReportJob names a report, or a piece of work for one, by an id of Vigil's own.
type ReportJob struct {
	Workflow ReportWorkflow `json:"workflow"`
	ID       uuid.UUID      `json:"id"`
}

// WorkflowID is that of the job's workflow.
func (j ReportJob) WorkflowID() string { return string(j.Workflow) + "-" + j.ID.String() }

// Process is the job, as its workflow is started.
func (j ReportJob) Process() Process {
	return Process{ID: j.WorkflowID(), Workflow: string(j.Workflow), Queue: ReportQueue, Summary: reportSummaries[j.Workflow], Input: j}
}

// UnfinishedJob is one that Postgres has as open.
type UnfinishedJob struct {
	ReportJob
	// Queued is a patient whose turn may not have come, and whom their report will start.
	Queued bool
	// Undone names an operator's retry that is still to be made, if there is one.
	Undone string
}

// ReportProgress answers StatusQuery.
type ReportProgress struct {
	State string `json:"state"`
	Done  bool   `json:"done"`
	// NextAt is when the workflow goes on, unless a signal comes first.
	NextAt     time.Time       `json:"next_at,omitzero"`
	WaitingFor []string        `json:"waiting_for,omitempty"`
	Refused    []RefusedSignal `json:"refused_signals,omitempty"`
}

// ReportTickWorkflow is what a facility's schedules start.
const ReportTickWorkflow = "ReportTick"

// ReportTick says which of a facility's two schedules has fired.
type ReportTick struct {
	FacilityID string `json:"facility_id"`
	Census     bool   `json:"census"`
}

// ScheduleID is that of the tick's schedule.
func (t ReportTick) ScheduleID() string {
	if t.Census {
		return "census-" + t.FacilityID
	}
	return "reports-" + t.FacilityID
}
