// Package paging holds the side effects of the paging workflow.
package paging

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/temporal"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/platform/rabbitmq"
	"github.com/vigil-health/vigil/internal/problem"
)

// Activities are safe to repeat.
type Activities struct {
	DB      *postgres.DB
	Paging  paging.Service
	Publish func(ctx context.Context, name rabbitmq.Name, id string, body []byte) error
	Now     func() time.Time
}

// Decision is what the workflow needs to know, and nothing about the patient. Its times are in the ward's zone.
type Decision struct {
	Status flow.PagingStatus `json:"status"`
	Last   LastCall          `json:"last_call,omitzero"`
	// Unsent are the pages that no pager has yet taken.
	Unsent []Call `json:"unsent,omitempty"`
	// Correcting is true while a correction waits for the scorers.
	Correcting bool `json:"correcting,omitempty"`
}

// LastCall is an episode's latest round of pages.
type LastCall struct {
	Number     int       `json:"number"`
	Step       int       `json:"step"`
	MadeAt     time.Time `json:"made_at"`
	Final      bool      `json:"final,omitempty"`
	ByBackstop bool      `json:"by_backstop,omitempty"`
	InShadow   bool      `json:"in_shadow,omitempty"`
}

// Call is pages that are sent together: those of one call, or an episode's corrections.
type Call struct {
	Kind   escalation.PageKind `json:"kind"`
	Number int                 `json:"number"`
	Step   int                 `json:"step"`
	Cause  escalation.Cause    `json:"cause"`
	Reason triage.Reason       `json:"reason"`
	Roles  []escalation.Role   `json:"roles"`
	Pages  []uuid.UUID         `json:"pages"`
}

// Decide records whatever call is due.
func (a *Activities) Decide(ctx context.Context, episodeID uuid.UUID) (decision Decision, err error) {
	err = a.DB.InTx(ctx, func(tx *postgres.Tx) error {
		tx.Now = a.Now()
		standing, err := a.Paging.Advance(ctx, tx, episodeID, paging.Workflow)
		if err != nil {
			return err
		}
		unsent, err := pagingdb.New(tx).UnsentPages(ctx, episodeID)
		decision = a.decisionOf(standing, unsent)
		return err
	})
	if problem.Is(err, problem.KindNotFound) {
		return decision, temporal.NewNonRetryableApplicationError(err.Error(), "NoEpisode", nil)
	}
	return decision, err
}

func (a *Activities) decisionOf(standing *paging.Standing, unsent []pagingdb.UnsentPagesRow) Decision {
	zone := a.Paging.Policy.For(standing.Ward).TimeZone.Location
	decision := Decision{Status: standing.Status(), Correcting: standing.Corrected}
	if !decision.Status.NextAt.IsZero() {
		decision.Status.NextAt = decision.Status.NextAt.In(zone)
	}
	if last := standing.Last; last.Number > 0 {
		isShadow := func(page models.Page) bool { return page.Call == last.Number && page.Status == escalation.Shadow }
		decision.Last = LastCall{
			Number: last.Number, Step: last.Step, MadeAt: last.MadeAt.In(zone), Final: last.Final, ByBackstop: last.ByBackstop,
			InShadow: slices.ContainsFunc(standing.Unanswered, isShadow),
		}
	}
	var call *Call
	for _, page := range unsent {
		joins := call != nil && call.Kind == page.Kind && (call.Number == page.Call || page.Kind == escalation.Correction)
		if !joins {
			decision.Unsent = append(decision.Unsent, Call{Kind: page.Kind, Number: page.Call, Step: page.Step, Cause: page.Cause, Reason: page.Reason})
			call = &decision.Unsent[len(decision.Unsent)-1]
		}
		if !slices.Contains(call.Roles, page.Recipient) {
			call.Roles = append(call.Roles, page.Recipient)
		}
		call.Pages = append(call.Pages, page.ID)
	}
	return decision
}

// SendPages hands a call's pages to the pager role.
func (a *Activities) SendPages(ctx context.Context, pages []uuid.UUID) error {
	for _, id := range pages {
		if err := a.Publish(ctx, pager.Queue, id.String(), []byte(id.String())); err != nil {
			return fmt.Errorf("queue page %s: %w", id, err)
		}
	}
	return nil
}
