package flow

import "github.com/google/uuid"

// SummaryQueue has workers of its own, since an object store can be slow.
const SummaryQueue = "vigil-discharge-summaries"

// SummaryWorkflow sees one stay's discharge summary through to its signature.
const SummaryWorkflow = "DischargeSummary"

// What a summary's workflow hears of.
const (
	SummaryDischarged         News = "discharged"
	SummaryDischargeCancelled News = "discharge_cancelled"
	SummaryStayChanged        News = "stay_changed"
	SummaryResult             News = "result"
	SummaryLateResult         News = "late_result"
	SummaryBundleChanged      News = "bundle_changed"
	SummaryNotesEdited        News = "notes_edited"
	SummaryResponse           News = "response"
	SummarySigned             News = "signed"
	SummaryRetryWorked        News = "retry_worked"
	SummaryRetryFailed        News = "retry_failed"
)

// SummaryInput starts SummaryWorkflow.
type SummaryInput struct {
	EncounterID uuid.UUID `json:"encounter_id"`
}

// SummaryID is the workflow id for a stay.
func SummaryID(encounterID uuid.UUID) string { return "discharge-summary-" + encounterID.String() }

// Summary is the process of a stay's discharge summary.
func Summary(encounterID uuid.UUID) Process {
	return Process{
		ID: SummaryID(encounterID), Workflow: SummaryWorkflow, Queue: SummaryQueue, Input: SummaryInput{EncounterID: encounterID},
		Summary: "Discharge summary, until it is signed",
	}
}
