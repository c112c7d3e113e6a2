package flow

import (
	"time"

	"github.com/google/uuid"
)

// ErasureQueue has workers of its own, so that an erasure does not wait for retention.
const ErasureQueue = "vigil-erasure"

// ErasureWorkflow deletes the copies of a patient whose record has been erased. Its input is the erasure's id.
const ErasureWorkflow = "Erasure"

// ErasureID is the workflow id for an erasure.
func ErasureID(id uuid.UUID) string { return "erasure-" + id.String() }

// Erasure is the process of erasing a patient.
func Erasure(id uuid.UUID) Process {
	return Process{ID: ErasureID(id), Workflow: ErasureWorkflow, Queue: ErasureQueue, Input: id, Summary: "Erases a patient"}
}

// ErasureTimes say how far back copies can go, and when to look for them a second time.
type ErasureTimes struct {
	KnownSince time.Time `json:"known_since"`
	RecheckAt  time.Time `json:"recheck_at"`
}
