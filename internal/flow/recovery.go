package flow

import (
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/events"
)

// RecoveryQueue is rate-limited, and apart from the way to a page.
const RecoveryQueue = "vigil-recovery"

// RecoveryWorkflow serves every open case of one kind. Its input is a CaseKind.
const RecoveryWorkflow = "Recovery"

// The signals that an operator types. Each carries a CaseOrder.
const (
	RetrySignal   = "retry"
	DiscardSignal = "discard"
)

// The news that a recovery workflow is sent.
const (
	RecoveryParked         News = "parked"
	RecoveryRetryRequested News = "retry_requested"
	RecoveryRetryFailed    News = "retry_failed"
	RecoveryDiscarded      News = "discarded"
	RecoveryResolved       News = "resolved"
)

// CaseKind is what cases that are recovered together have in common.
type CaseKind struct {
	Group     string       `json:"group"`
	Topic     events.Topic `json:"topic"`
	CauseCode string       `json:"cause_code"`
}

// RecoveryID is the workflow id for a kind of case.
func RecoveryID(kind CaseKind) string {
	return "recovery:" + kind.Group + ":" + string(kind.Topic) + ":" + kind.CauseCode
}

// Recovery is the process that serves a kind of case.
func Recovery(kind CaseKind) Process {
	summary := Line("What %s could not handle from %s", kind.Group, kind.Topic)
	return Process{ID: RecoveryID(kind), Workflow: RecoveryWorkflow, Queue: RecoveryQueue, Summary: summary, Input: kind}
}

// CountCases words a number of them.
func CountCases(count int) string {
	if count == 1 {
		return "1 case"
	}
	return fmt.Sprintf("%d cases", count)
}

// CaseOrderExample is the input of a CaseOrder.
const CaseOrderExample = `{"case_id": "ID", "by": "NAME", "reason": "WHY"}`

// CaseOrder is an operator's decision about one case, or all that are waiting, and about other groups' cases of their records.
type CaseOrder struct {
	CaseID        uuid.UUID `json:"case_id,omitzero"`
	All           bool      `json:"all,omitempty"`
	OnlyThisGroup bool      `json:"only_this_group,omitempty"`
	// A retry uses the latest correction, unless EditID names another or Original is set.
	EditID   uuid.UUID `json:"correction_id,omitzero"`
	Original bool      `json:"original,omitempty"`
	Order
}

// Check refuses an order that does not say which cases, who and why.
func (o CaseOrder) Check() error {
	namesCase := o.CaseID != uuid.Nil
	if namesCase == o.All {
		return errors.New(`give either a case_id or "all": true`)
	}
	return o.Order.Check()
}

// OpenCases are those of one kind.
type OpenCases struct {
	Retrying int `json:"retrying"`
	Waiting  int `json:"waiting"`
	// FailedRetries is how many of them failed at their latest retry.
	FailedRetries int `json:"failed_retries"`
	// WaitingCases are the oldest of those that wait; the API lists them all.
	WaitingCases []WaitingCase `json:"waiting_cases"`
}

// WaitingCase needs an operator.
type WaitingCase struct {
	ID uuid.UUID `json:"id"`
	// Cause is what its cause code means. The API has the case's own.
	Cause       string    `json:"cause"`
	ParkedAt    time.Time `json:"parked_at"`
	Retries     int       `json:"retries"`
	RetryFailed bool      `json:"retry_failed"`
}

// CaseDecision is what a decision, wherever it was made, did to the cases of one kind.
type CaseDecision struct {
	Number  int64     `json:"number"`
	Verdict string    `json:"verdict"`
	By      string    `json:"by"`
	At      time.Time `json:"at"`
	Cases   int       `json:"cases"`
	// Corrected is how many of them are retried with a correction.
	Corrected int `json:"corrected"`
	// Shared is set if it served other groups' cases too.
	Shared bool `json:"shared"`
}

// CaseRetry is what came of retrying a batch of cases.
type CaseRetry struct {
	At       time.Time `json:"at,omitzero"`
	Resolved int       `json:"resolved"`
	Failed   int       `json:"failed"`
	Cause    string    `json:"cause,omitempty"`
	// HandedBack are the cases of work that has its own workflow, which makes the retry.
	HandedBack int `json:"handed_back,omitempty"`
	// MovedTo are the workflows of the cases that failed for another cause than before.
	MovedTo []string `json:"moved_to,omitempty"`
}

// RecoveryStatus answers StatusQuery.
type RecoveryStatus struct {
	State string `json:"state"`
	OpenCases
	LastDecision *CaseDecision `json:"last_decision,omitempty"`
	LastRetry    *CaseRetry    `json:"last_retry,omitempty"`
	// Refused are the latest signals that changed nothing, oldest first.
	Refused []RefusedSignal `json:"refused_signals"`
}

// CanaryWorkflow carries one canary from PagingQueue to RabbitMQ. Its input is the time that the canary was sent.
const CanaryWorkflow = "Canary"

// CanaryID is the workflow id for a canary.
func CanaryID(sentAt time.Time) string { return "canary-" + sentAt.UTC().Format(time.RFC3339Nano) }
