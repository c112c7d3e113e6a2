// Package flow names the workflows, with their ids, inputs and signals, for
// whoever starts or signals one. These are in stored histories and operators'
// scripts: never rename them. They carry ids only, never patient data.
package flow

import (
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
)

// PagingQueue has workers of its own, so that a page waits on nothing slow.
const PagingQueue = "vigil-paging"

// PagingWorkflow escalates one episode.
const PagingWorkflow = "Paging"

// The signals that an operator may send PagingWorkflow. Each carries an Order.
const (
	EscalateSignal  = "escalate"
	RedeliverSignal = "redeliver"
)

// PagingInput starts PagingWorkflow.
type PagingInput struct {
	EpisodeID uuid.UUID `json:"episode_id"`
}

// PagingQuery is PagingWorkflow's answer to StatusQuery.
type PagingQuery struct {
	PagingStatus
	Refused []RefusedSignal `json:"refused_signals,omitempty"`
}

// PagingStatus is where an episode stands.
type PagingStatus struct {
	Phase       escalation.Phase `json:"phase" enum:"escalating,awaiting_reassessment,answered,closed"`
	Ward        string           `json:"ward"`
	EncounterID uuid.UUID        `json:"encounter_id,omitzero"`
	// Step and Roles are set while it is escalating.
	Step  int               `json:"step,omitempty"`
	Roles []escalation.Role `json:"roles,omitempty" doc:"Those who have been paged and have yet to answer."`
	// NextAt is zero if only news can bring a next move.
	NextAt time.Time `json:"next_at,omitzero" doc:"When someone will next be paged, unless something changes."`
}

// PagingID is the workflow id for an episode.
func PagingID(episodeID uuid.UUID) string { return "paging-" + episodeID.String() }

// Paging is the process that escalates an episode.
func Paging(episodeID uuid.UUID) Process {
	return Process{
		ID: PagingID(episodeID), Workflow: PagingWorkflow, Queue: PagingQueue, Input: PagingInput{EpisodeID: episodeID},
		Summary: "Pages people about one episode until someone answers",
	}
}
