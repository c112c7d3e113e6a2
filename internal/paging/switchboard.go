// Package paging carries out escalations in Postgres: it makes the calls
// that are due, and takes the answers. Everything is done under the lock of the
// episode's subject, so an answer and a call never cross, and no call is made twice.
package paging

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/problem"
)

var rotaGaps = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "vigil_rota_gaps_total", Help: "Times that a call skipped a role because nobody held it.",
}, []string{"role"})

// Service applies a hospital's paging policy. Only Advance needs the Fallback.
type Service struct {
	Policy   *policy.Policy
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
	var standing *Standing
	read := func() error {
		standings, err := s.Standings(ctx, tx, tx.Now, episodeID)
		standing = standings[episodeID]
		return err
	}
	if err := alerts.Update(ctx, tx, &s.Policy.Alerts, episode.SubjectID, func(account *alerts.Subject) error {
		if err := read(); err != nil {
			return err
		}
		if standing.Next().Action == escalation.RequestPageAgain {
			account.RequestPageAgain(triage.BecauseNotReassessed)
		}
		return nil
	}); err != nil {
		return nil, err
	}
	if standing.Next().Action == escalation.RequestPageAgain {
		if err := read(); err != nil {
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
	err = read()
	return standing, err
}

func readEpisode(ctx context.Context, tx *postgres.Tx, id uuid.UUID) (models.Episode, error) {
	episode, err := alertsdb.New(tx).GetEpisode(ctx, id)
	if postgres.IsNoRows(err) {
		return episode, problem.NotFound("there is no episode %s", id)
	} else if err != nil {
		return episode, fmt.Errorf("read episode %s: %w", id, err)
	}
	return episode, nil
}

// plan decides whom a call pages, and whether its pages stay in shadow.
func (s Service) plan(
	ctx context.Context, tx *postgres.Tx, standing *Standing, move escalation.Move, holders rota.Holders,
) (plan escalation.Plan, shadow bool, err error) {
	paging, episode, state := s.Policy.Paging, standing.Episode, standing.State
	ladder := paging.Ladder(standing.Audience, state.Ward, episode.Severity)
	wardInShadow := paging.InShadow(standing.Audience, state.Ward)
	// Shadow holds back Vigil's judgement, never a person's call for help.
	shadow = wardInShadow && standing.ConcernPageRequest == 0
	var reached []escalation.Role
	switch {
	case wardInShadow && standing.ConcernPageRequest > state.Last.PageRequest && move.Cause != escalation.Escalated:
		// The steps so far called nobody about it.
		move.Step, state.Last = 1, escalation.Call{}
	case state.Last.PageRequest < state.PageRequest && !ladder.Equal(paging.Ladder(standing.Audience, state.Ward, state.Last.Severity)):
		// Worse, and so on other steps: all of them so far must hear of it.
	case state.Last.Place != state.Place:
		// Whoever has been paged was sent to the wrong place.
	default:
		reached, err = pagingdb.New(tx).RolesReached(ctx, pagingdb.RolesReachedParams{EpisodeID: episode.ID, Answered: episode.Answered, Ward: state.Ward, Shadow: shadow})
		if err != nil {
			return plan, false, err
		}
	}
	held := func(role escalation.Role) bool {
		_, found := holders[role]
		return found
	}
	return ladder.Plan(state, move, reached, held), shadow, nil
}

func (s Service) call(ctx context.Context, tx *postgres.Tx, standing *Standing, move escalation.Move, caller Caller) error {
	episode, ward := standing.Episode, standing.Ward
	holders, err := rota.Rota{Policy: s.Policy}.OnCall(ctx, tx, ward, tx.Now)
	if err != nil {
		return err
	}
	holders[escalation.Fallback] = s.Fallback
	plan, shadow, err := s.plan(ctx, tx, standing, move, holders)
	if err != nil {
		return err
	}
	number := standing.Last.Number + 1
	if err := pagingdb.New(tx).InsertCall(ctx, pagingdb.InsertCallParams{
		EpisodeID: episode.ID, Number: number, Cause: move.Cause, PageRequest: episode.LastPageRequest, Ward: ward, Severity: episode.Severity,
		Step: plan.Step, Final: plan.Final, ByBackstop: caller == Backstop, MadeAt: tx.Now, AnswerBy: plan.AnswerBy,
		Bed: standing.Bed, Discharged: standing.Discharged,
	}); err != nil {
		return err
	}
	for _, role := range plan.Vacant {
		slog.Warn("nobody holds a role, so it was skipped", "role", role, "ward", ward, "episode_id", episode.ID)
		rotaGaps.WithLabelValues(string(role)).Inc()
		if err := pagingdb.New(tx).InsertRotaGap(ctx, pagingdb.InsertRotaGapParams{EpisodeID: episode.ID, Call: number, Role: role, Ward: ward, At: tx.Now}); err != nil {
			return err
		}
	}
	backstopAt := s.backstopAt(move.Due, tx.Now, caller)
	for _, role := range plan.Roles {
		person := holders[role]
		if err := pagingdb.New(tx).InsertPage(ctx, pagingdb.InsertPageParams{
			ID: uuid.NewSHA1(episode.ID, fmt.Appendf(nil, "%d/%s", number, role)), EpisodeID: episode.ID, EncounterID: episode.EncounterID,
			Kind: escalation.Alarm, Call: number, PageRequest: episode.LastPageRequest, Step: plan.Step, Ward: ward, Recipient: role,
			Person: person.Name, Email: person.Email, Phone: person.Phone, Status: firstStatus(shadow), CreatedAt: tx.Now, BackstopAt: backstopAt,
		}); err != nil {
			return err
		}
	}
	return nil
}

// backstopAt counts from when a page fell due, so that a slow workflow and a dead queue do not add up.
func (s Service) backstopAt(due, now time.Time, caller Caller) time.Time {
	if caller == Backstop {
		return now
	}
	return due.Add(s.Policy.Paging.BackstopAfter)
}

func firstStatus(shadow bool) escalation.PageStatus {
	if shadow {
		return escalation.Shadow
	}
	return escalation.Pending
}

// longestSettling bounds a correction's wait for a scorer that is behind.
const longestSettling = 30 * time.Second

// correct tells each person who was paged, on call or not. Each scorer retracts
// its own alerts, so it waits for them all, and one notice says what is left.
func (s Service) correct(ctx context.Context, tx *postgres.Tx, episodeID uuid.UUID, caller Caller) error {
	if err := pagingdb.New(tx).NoticeCorrections(ctx, pagingdb.NoticeCorrectionsParams{ID: episodeID, Now: tx.Now}); err != nil {
		return err
	}
	query := pagingdb.TakeSettledCorrectionsParams{ID: episodeID, NoticedBy: tx.Now, Overdue: tx.Now.Add(-longestSettling)}
	if caller == Backstop {
		query.NoticedBy = tx.Now.Add(-s.Policy.Paging.BackstopAfter)
	}
	changes, err := pagingdb.New(tx).TakeSettledCorrections(ctx, query)
	if err != nil || len(changes) == 0 {
		return err
	}
	paged, err := pagingdb.New(tx).LastPageToEachRecipient(ctx, episodeID)
	if err != nil {
		return err
	}
	for _, page := range paged {
		if err := pagingdb.New(tx).InsertPage(ctx, pagingdb.InsertPageParams{
			ID: uuid.NewSHA1(page.ID, fmt.Appendf(nil, "correction/%d", slices.Max(changes))), EpisodeID: episodeID, EncounterID: page.EncounterID,
			Kind: escalation.Correction, Call: page.Call, PageRequest: page.PageRequest, Step: page.Step, Ward: page.Ward, Recipient: page.Recipient,
			Person: page.Person, Email: page.Email, Phone: page.Phone, Status: firstStatus(page.Status == escalation.Shadow),
			CreatedAt: tx.Now, BackstopAt: s.backstopAt(tx.Now, tx.Now, caller),
		}); err != nil {
			return err
		}
	}
	return nil
}
