// Package paging holds the side effects of the paging workflow.
package paging

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/pager"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/queue"
	"github.com/vigil-health/vigil/internal/store"
	"github.com/vigil-health/vigil/internal/store/db"
)

// Activities are safe to repeat.
type Activities struct {
	DB     *store.DB
	Policy *policy.Policy
	Queue  *queue.Client
}

// Episode is what the workflow needs to know, and nothing about the patient.
type Episode struct {
	Closed   bool `json:"closed"`
	Summons  int  `json:"summons"`
	Answered int  `json:"answered"`
}

// ReadEpisode reads the episode's state.
func (a *Activities) ReadEpisode(ctx context.Context, id uuid.UUID) (Episode, error) {
	row, err := a.DB.GetEpisode(ctx, id)
	if err != nil {
		return Episode{}, fmt.Errorf("read episode %s: %w", id, err)
	}
	return Episode{Closed: row.ClosedAt != nil, Summons: row.LastSummons, Answered: row.Answered}, nil
}

// Call is one step of the escalation for one summons. Steps count from 1, and go on past the last, which repeats.
type Call struct {
	EpisodeID uuid.UUID `json:"episode_id"`
	Summons   int       `json:"summons"`
	Step      int       `json:"step"`
}

// SendPages queues a page for each of the step's roles, and returns how long to wait for an answer.
func (a *Activities) SendPages(ctx context.Context, call Call) (time.Duration, error) {
	episode, err := a.DB.GetEpisode(ctx, call.EpisodeID)
	if err != nil {
		return 0, fmt.Errorf("read episode %s: %w", call.EpisodeID, err)
	}
	steps := a.Policy.Paging.Steps
	step := steps[min(call.Step, len(steps))-1]
	for _, role := range step.Roles {
		id := uuid.NewSHA1(call.EpisodeID, fmt.Appendf(nil, "%d/%d/%s", call.Summons, call.Step, role))
		if err := a.DB.InsertPage(ctx, db.InsertPageParams{
			ID: id, EpisodeID: episode.ID, EncounterID: episode.EncounterID, Summons: call.Summons, Step: call.Step, Recipient: role, CreatedAt: store.Now(),
		}); err != nil {
			return 0, fmt.Errorf("record page %s: %w", id, err)
		}
		if err := a.Queue.Publish(ctx, pager.Queue, id.String(), []byte(id.String())); err != nil {
			return 0, fmt.Errorf("queue page %s: %w", id, err)
		}
	}
	return step.Wait, nil
}
