package response

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/paging/response/responsedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
)

// Response is one step, as it was recorded.
type Response struct {
	ID          uuid.UUID   `json:"id"`
	EncounterID uuid.UUID   `json:"encounter_id"`
	PageID      *uuid.UUID  `json:"page_id,omitempty" doc:"The page from which it was recorded."`
	Step        Step        `json:"step" enum:"on_my_way,at_bedside,found,done,outcome,note"`
	Choice      Choice      `json:"choice,omitempty"`
	Text        string      `json:"text" doc:"The step and the choice, in words."`
	Note        string      `json:"note,omitempty"`
	By          string      `json:"by"`
	At          time.Time   `json:"at" doc:"When it happened."`
	RecordedAt  time.Time   `json:"recorded_at"`
	Withdrawn   *Withdrawal `json:"withdrawn,omitempty"`
}

// Withdrawal says that a step was recorded by mistake.
type Withdrawal struct {
	At     time.Time `json:"at"`
	By     string    `json:"by"`
	Reason string    `json:"reason,omitempty"`
}

func responseOf(row responsedb.ResponseStep) Response {
	step := Step(row.Step)
	choice := Choice(row.Choice)
	response := Response{
		ID: row.ID, EncounterID: row.EncounterID, PageID: row.PageID, Step: step, Choice: choice, Text: Words(step, choice),
		Note: row.Note, By: row.Actor, At: row.At, RecordedAt: row.RecordedAt,
	}
	if row.Withdrawn {
		response.Withdrawn = &Withdrawal{At: row.WithdrawnAt, By: row.WithdrawnBy, Reason: row.WithdrawnBecause}
	}
	return response
}

// Get reads one of a stay's steps. Here and below, the caller audits the read.
func Get(ctx context.Context, db postgres.Querier, stay, id uuid.UUID) (Response, error) {
	row, err := responsedb.New(db).GetResponse(ctx, responsedb.GetResponseParams{ID: id, EncounterID: stay})
	if postgres.IsNoRows(err) {
		return Response{}, problem.NotFound("this stay has no such response")
	}
	if err != nil {
		return Response{}, fmt.Errorf("read response %s: %w", id, err)
	}
	return responseOf(row), nil
}

// List reads a stay's steps in the order in which they were recorded.
func List(ctx context.Context, db postgres.Querier, query responsedb.ListResponsesParams) ([]Response, error) {
	rows, err := responsedb.New(db).ListResponses(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("read the responses of encounter %s: %w", query.EncounterID, err)
	}
	listed := make([]Response, len(rows))
	for i, row := range rows {
		listed[i] = responseOf(row)
	}
	return listed, nil
}

// Recent gives the last few steps that were recorded of each stay since a time, oldest first.
func Recent(ctx context.Context, db postgres.Querier, since time.Time, each int, stays ...uuid.UUID) (map[uuid.UUID][]Response, error) {
	rows, err := responsedb.New(db).RecentResponses(ctx, responsedb.RecentResponsesParams{EncounterIds: stays, Since: since, Each: each})
	if err != nil {
		return nil, fmt.Errorf("read the recent responses: %w", err)
	}
	byStay := map[uuid.UUID][]Response{}
	for _, row := range rows {
		byStay[row.EncounterID] = append(byStay[row.EncounterID], responseOf(row))
	}
	return byStay, nil
}

// DeleteStay deletes a stay's responses. Postgres refuses unless it has expired or is being erased.
func DeleteStay(ctx context.Context, tx *postgres.Tx, stay uuid.UUID) error {
	return responsedb.New(tx).DeleteResponsesOfStay(ctx, stay)
}
