package paging

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

var rotaGaps = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "vigil_rota_gaps_total", Help: "Times that a call skipped a role because nobody held it.",
}, []string{"role"})

// call records a call, the roles that it skipped, and a page to each holder of the others.
func (s Service) call(ctx context.Context, tx *postgres.Tx, standing *Standing, move escalation.Move, caller Caller) error {
	holders, err := rota.Rota{Policy: s.Policy}.OnCall(ctx, tx, standing.Ward, tx.Now)
	if err != nil {
		return err
	}
	holders[escalation.Fallback] = []rota.Contact{s.Fallback}
	plan, err := s.plan(ctx, tx, standing, move, holders)
	if err != nil {
		return err
	}
	episode := standing.Episode
	call := pagingdb.InsertCallParams{
		EpisodeID: episode.ID, Number: standing.Last.Number + 1, Cause: move.Cause, PageRequest: episode.LastPageRequest,
		Ward: standing.Ward, Bed: standing.Bed, Discharged: standing.Discharged, Severity: episode.Severity,
		Step: plan.Step, Final: plan.Final, ByBackstop: caller == Backstop, MadeAt: tx.Now, AnswerBy: plan.AnswerBy,
	}
	if err := pagingdb.New(tx).InsertCall(ctx, call); err != nil {
		return fmt.Errorf("record the call: %w", err)
	}
	if err := recordRotaGaps(ctx, tx, call, plan.Vacant); err != nil {
		return err
	}
	for _, to := range addressees(plan.Roles, holders) {
		err := pagingdb.New(tx).InsertPage(ctx, pagingdb.InsertPageParams{
			ID: to.pageID(episode.ID, call.Number), EpisodeID: episode.ID, EncounterID: episode.EncounterID,
			Kind: escalation.Alarm, Call: call.Number, PageRequest: call.PageRequest, Step: call.Step, Ward: call.Ward,
			Recipient: to.role, AlsoAs: to.alsoAs, PersonID: to.personID(), Person: to.Name, Email: to.Email, Phone: to.Phone,
			Status: firstStatus(s.staysInShadow(standing)), CreatedAt: tx.Now, BackstopAt: s.backstopAt(move.Due, tx.Now, caller),
		})
		if err != nil {
			return fmt.Errorf("record the page to the %s: %w", to.role, err)
		}
	}
	return nil
}

// plan decides whom a call pages.
func (s Service) plan(ctx context.Context, tx *postgres.Tx, standing *Standing, move escalation.Move, holders rota.Holders) (escalation.Plan, error) {
	state := standing.State
	ladder := s.Policy.For(state.Ward).Paging.Ladder(standing.Audience, state.Severity)
	lastLadder := s.Policy.For(state.Ward).Paging.Ladder(standing.Audience, state.Last.Severity)
	isNewConcern := standing.ConcernPageRequest > state.Last.PageRequest
	isNewRequest := state.PageRequest > state.Last.PageRequest

	// reached are the roles that already know all that this call would tell them.
	var reached []escalation.Role
	switch {
	case isNewConcern && s.wardInShadow(standing) && move.Cause != escalation.Escalated:
		// The steps so far called nobody about it, so it starts from the first.
		move.Step = 1
		state.Last = escalation.Call{}
	case isNewRequest && !ladder.Equal(lastLadder):
		// Worse, and so on other steps: all of them so far must hear of it.
	case state.Last.Place != state.Place:
		// Whoever has been paged was sent to the wrong place.
	case move.Cause == escalation.Redelivered:
		// The pages so far may not have been seen.
	default:
		names, err := pagingdb.New(tx).RolesReached(ctx, pagingdb.RolesReachedParams{
			EpisodeID: state.EpisodeID, Answered: state.Answered, Ward: state.Ward, Shadow: s.staysInShadow(standing),
		})
		if err != nil {
			return escalation.Plan{}, fmt.Errorf("read who has been paged: %w", err)
		}
		for _, name := range names {
			reached = append(reached, escalation.Role(name))
		}
	}
	held := func(role escalation.Role) bool { return len(holders[role]) > 0 }
	return ladder.Plan(state, move, reached, held), nil
}

func (s Service) wardInShadow(standing *Standing) bool {
	return s.Policy.For(standing.Ward).Paging.InShadow(standing.Audience)
}

// staysInShadow holds back Vigil's judgement, never a person's call for help.
func (s Service) staysInShadow(standing *Standing) bool {
	return s.wardInShadow(standing) && standing.ConcernPageRequest == 0
}

func recordRotaGaps(ctx context.Context, tx *postgres.Tx, call pagingdb.InsertCallParams, vacant []escalation.Role) error {
	for _, role := range vacant {
		slog.Warn("nobody holds a role, so it was skipped", "role", role, "ward", call.Ward, "episode_id", call.EpisodeID)
		rotaGaps.WithLabelValues(string(role)).Inc()
		gap := pagingdb.InsertRotaGapParams{EpisodeID: call.EpisodeID, Call: call.Number, Role: role, Ward: call.Ward, At: tx.Now}
		if err := pagingdb.New(tx).InsertRotaGap(ctx, gap); err != nil {
			return fmt.Errorf("record that nobody is the %s: %w", role, err)
		}
	}
	return nil
}

// backstopAt counts from when a page fell due, so that a slow workflow and a dead queue do not add up.
func (s Service) backstopAt(due, now time.Time, caller Caller) time.Time {
	if caller == Backstop {
		return now
	}
	return due.Add(s.Policy.Current().Paging.BackstopAfter)
}

func firstStatus(shadow bool) escalation.PageStatus {
	if shadow {
		return escalation.Shadow
	}
	return escalation.Pending
}
