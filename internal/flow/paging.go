// Package flow names the workflows, with their ids, inputs and signals, for
// whoever starts or signals one. These are in stored histories and operators'
// scripts: never rename them. They carry ids only, never patient data.
package flow

import "github.com/google/uuid"

// PagingQueue has workers of its own, so that a page waits on nothing slow.
const PagingQueue = "vigil-paging"

// PagingWorkflow escalates one episode.
const PagingWorkflow = "Paging"

// WakeSignal tells a workflow to read Postgres again. It has no payload, so order and repeats do not matter.
const WakeSignal = "wake"

// StatusQuery asks any workflow where it stands.
const StatusQuery = "status"

// PagingInput starts PagingWorkflow.
type PagingInput struct {
	EpisodeID uuid.UUID `json:"episode_id"`
}

// PagingID is the workflow id for an episode.
func PagingID(episodeID uuid.UUID) string { return "paging-" + episodeID.String() }
