package flow

import (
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
	return Process{ID: RecoveryID(kind), Workflow: RecoveryWorkflow, Queue: RecoveryQueue, Input: kind}
}

// CaseOrder is an operator's decision about one case, or all that are waiting.
type CaseOrder struct {
	CaseID uuid.UUID `json:"case_id,omitzero"`
	All    bool      `json:"all,omitempty"`
	// EditID names an edited record, stored through the API, to retry in place of the original.
	EditID uuid.UUID `json:"correction_id,omitzero"`
	By     string    `json:"by"`
	Reason string    `json:"reason"`
}

// OpenCases are those of one kind.
type OpenCases struct {
	Retrying int `json:"retrying"`
	Waiting  int `json:"waiting"`
	// WaitingCases are the oldest of those that wait; the API lists them all.
	WaitingCases []WaitingCase `json:"waiting_cases"`
}

// WaitingCase needs an operator.
type WaitingCase struct {
	ID       uuid.UUID `json:"id"`
	Cause    string    `json:"cause"`
	ParkedAt time.Time `json:"parked_at"`
}

// RecoveryStatus answers StatusQuery.
type RecoveryStatus struct {
	OpenCases
	// Refused are the latest signals that changed nothing, oldest first.
	Refused []RefusedSignal `json:"refused_signals"`
}

// CanaryWorkflow carries one canary from PagingQueue to RabbitMQ. Its input is the time that the canary was sent.
const CanaryWorkflow = "Canary"

// CanaryID is the workflow id for a canary.
func CanaryID(sentAt time.Time) string { return "canary-" + sentAt.UTC().Format(time.RFC3339Nano) }
