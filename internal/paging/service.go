// Package paging carries out escalations in Postgres: it makes the calls
// that are due, and takes the answers. Everything is done under the lock of the
// episode's subject, so an answer and a call never cross, and no call is made twice.
package paging

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// Service applies a hospital's paging policy. Only Advance needs the Fallback.
type Service struct {
	Policy   *policies.Live
	Fallback rota.Contact
}

// Caller is who is advancing an episode.
type Caller int

// The callers.
const (
	Workflow Caller = iota
	Backstop
)

// Advance does whatever is due, and returns the standing that follows. It records pages and sends none.
func (s Service) Advance(ctx context.Context, tx *postgres.Tx, episodeID uuid.UUID, caller Caller) (*Standing, error) {
	episode, err := readEpisode(ctx, tx, episodeID)
	if err != nil {
		return nil, err
	}
	locked, err := alerts.Lock(ctx, tx, s.Policy, []uuid.UUID{episode.SubjectID})
	if err != nil {
		return nil, err
	}
	standing, err := s.standing(ctx, tx, episodeID)
	if err != nil {
		return nil, err
	}
	if standing.Next().Action == escalation.RequestPageAgain {
		locked.Subject(episode.SubjectID).RequestPageAgain(triage.BecauseNotReassessed)
		if err := locked.Save(ctx); err != nil {
			return nil, err
		}
		standing, err = s.standing(ctx, tx, episodeID)
		if err != nil {
			return nil, err
		}
	}
	move := standing.Next()
	if !standing.Corrected && move.Action != escalation.MakeCall {
		return standing, nil
	}
	if standing.Corrected {
		if err := s.correct(ctx, tx, episodeID, caller); err != nil {
			return nil, fmt.Errorf("correct the pages of episode %s: %w", episodeID, err)
		}
	}
	if move.Action == escalation.MakeCall {
		if err := s.call(ctx, tx, standing, move, caller); err != nil {
			return nil, fmt.Errorf("call about episode %s: %w", episodeID, err)
		}
	}
	return s.standing(ctx, tx, episodeID)
}

func (s Service) standing(ctx context.Context, tx *postgres.Tx, episodeID uuid.UUID) (*Standing, error) {
	standings, err := s.Standings(ctx, tx, tx.Now, episodeID)
	return standings[episodeID], err
}

func readEpisode(ctx context.Context, tx *postgres.Tx, id uuid.UUID) (models.Episode, error) {
	episode, err := alertsdb.New(tx).GetEpisode(ctx, id)
	if postgres.IsNoRows(err) {
		return episode, problem.NotFound("there is no episode %s", id)
	}
	if err != nil {
		return episode, fmt.Errorf("read episode %s: %w", id, err)
	}
	return episode, nil
}
