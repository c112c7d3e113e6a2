package paging

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// Standing is where an episode's paging stands.
type Standing struct {
	escalation.State
	Episode models.Episode
	// Audience is the episode's own, unless its patient has been admitted again: then it is their present ward.
	Audience triage.Audience
	// Unanswered is who is being paged: the latest pages to each role, while nobody has answered.
	Unanswered []models.Page
	// ConcernPageRequest is the page request of the oldest staff concern that is unanswered, or 0.
	ConcernPageRequest int
}

// Status is the standing without its people, fit for a workflow's history.
func (s Standing) Status() flow.PagingStatus {
	status := flow.PagingStatus{Phase: s.Phase(), Ward: s.Ward, EncounterID: s.EncounterID, NextAt: s.Next().Due}
	for _, page := range s.Unanswered {
		status.Step = s.Last.Step
		for _, role := range rolesOf(page) {
			if page.DeclinedAt == nil && page.AcknowledgedAt == nil && !slices.Contains(status.Roles, role) {
				status.Roles = append(status.Roles, role)
			}
		}
	}
	return status
}

// Standings reads any number of episodes in a fixed number of queries.
func (s Service) Standings(ctx context.Context, db postgres.Querier, now time.Time, episodes ...uuid.UUID) (map[uuid.UUID]*Standing, error) {
	calls, err := pagingdb.New(db).LastCalls(ctx, episodes)
	if err != nil {
		return nil, fmt.Errorf("read the last calls: %w", err)
	}
	pages, err := pagingdb.New(db).UnansweredPages(ctx, episodes)
	if err != nil {
		return nil, fmt.Errorf("read the unanswered pages: %w", err)
	}
	facts, err := pagingdb.New(db).EpisodeFacts(ctx, episodes)
	if err != nil {
		return nil, fmt.Errorf("read the episodes: %w", err)
	}
	standings := make(map[uuid.UUID]*Standing, len(facts))
	for _, row := range facts {
		standing := &Standing{
			State: s.stateOf(row, now), Episode: row.Episode, Audience: row.Episode.Audience, ConcernPageRequest: row.ConcernPageRequest,
		}
		if row.Readmitted {
			standing.Audience = triage.ForWard
		}
		standings[row.Episode.ID] = standing
	}
	for _, call := range calls {
		standings[call.EpisodeID].Last = escalation.Call{
			Number: call.Number, PageRequest: call.PageRequest, Severity: call.Severity, Step: call.Step, Final: call.Final,
			Place:      escalation.Place{Ward: call.Ward, Bed: call.Bed, Discharged: call.Discharged},
			ByBackstop: call.ByBackstop, MadeAt: call.MadeAt, AnswerBy: call.AnswerBy,
		}
	}
	for _, page := range pages {
		standings[page.EpisodeID].Unanswered = append(standings[page.EpisodeID].Unanswered, page)
	}
	for _, standing := range standings {
		standing.Last.DeclinedAt, standing.Last.FailedAt = firstRoleLost(standing.Last, standing.Unanswered)
		standing.Unanswered = latestToEachRole(standing.Unanswered)
	}
	return standings, nil
}

func (s Service) stateOf(row pagingdb.EpisodeFactsRow, now time.Time) escalation.State {
	episode := row.Episode
	state := escalation.State{
		Now: now, EpisodeID: episode.ID, MovedAt: row.MovedAt, Severity: episode.Severity, Closed: episode.ClosedAt != nil,
		Place:       escalation.Place{Ward: row.Ward, Bed: row.Bed, Discharged: row.Discharged},
		PageRequest: episode.LastPageRequest, Answered: episode.Answered, RequestedAt: row.RequestedAt, Corrected: row.Corrected,
	}
	if episode.EscalatedAt != nil {
		state.EscalatedCall = episode.EscalatedCall
		state.EscalatedAt = *episode.EscalatedAt
	}
	if episode.EncounterID != nil {
		state.EncounterID = *episode.EncounterID
	}
	within, limited := s.Policy.For(row.Ward).Paging.ReassessWithin[episode.Severity]
	if limited && row.AwaitsRound && episode.AnsweredAt != nil && episode.Audience == triage.ForWard {
		state.ReassessBy = episode.AnsweredAt.Add(within)
		if row.SnoozedUntil.After(state.ReassessBy) {
			state.ReassessBy = row.SnoozedUntil
		}
	}
	return state
}

// PresentStay is the stay that says where a stay's patient is: itself, unless they have been admitted again since it ended.
func PresentStay(ctx context.Context, db postgres.Querier, encounterID uuid.UUID) (chartdb.GetEncounterRow, error) {
	id, err := pagingdb.New(db).PresentStay(ctx, encounterID)
	if err != nil {
		return chartdb.GetEncounterRow{}, fmt.Errorf("find the patient of encounter %s: %w", encounterID, err)
	}
	return chartdb.New(db).GetEncounter(ctx, id)
}
