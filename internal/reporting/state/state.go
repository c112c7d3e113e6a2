// Package state names where reports, their entries and their queries stand. The values are stored.
package state

// Report is a report's status.
type Report string

// A report's statuses, in order. One that bypasses submission ends at Built; one whose own step was discarded, at Abandoned.
const (
	Requested  Report = "requested"
	Open       Report = "open"
	Acquiring  Report = "acquiring"
	Submitting Report = "submitting"
	Submitted  Report = "submitted"
	Built      Report = "built"
	Abandoned  Report = "abandoned"
)

// Final reports whether nothing more will happen.
func (r Report) Final() bool { return r == Submitted || r == Built || r == Abandoned }

// Entry is the status of one patient in a report.
type Entry string

// An entry's statuses.
const (
	PendingEvaluation   Entry = "PendingEvaluation"
	NotReportable       Entry = "NotReportable"
	ReadyForValidation  Entry = "ReadyForValidation"
	ValidationRequested Entry = "ValidationRequested"
	ValidationComplete  Entry = "ValidationComplete"
	EntrySubmitted      Entry = "Submitted"
	Excluded            Entry = "Excluded"
)

// Query is the status of a row of the acquisition log.
type Query string

// A row's statuses.
const (
	Pending              Query = "Pending"
	Processing           Query = "Processing"
	Completed            Query = "Completed"
	Failed               Query = "Failed"
	MaxRetriesReached    Query = "MaxRetriesReached"
	Skipped              Query = "Skipped"
	Cancelled            Query = "Cancelled"
	ConfigurationMissing Query = "ConfigurationMissing"
)

// Phase says which of a plan's queries are being run.
type Phase string

// The phases.
const (
	Initial      Phase = "Initial"
	Supplemental Phase = "Supplemental"
	Census       Phase = "Census"
)

// Stage is what a piece of work does next.
type Stage string

// The stages.
const (
	AwaitLag  Stage = "await_lag"
	Acquire   Stage = "acquire"
	Normalize Stage = "normalize"
	Evaluate  Stage = "evaluate"
	Record    Stage = "record"
	Validate  Stage = "validate"
	Done      Stage = "done"
)
