package api

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/platform/wards"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
)

// Page is the record of one call to one recipient.
type Page struct {
	ID             uuid.UUID             `json:"id"`
	Kind           escalation.PageKind   `json:"kind" enum:"alarm,correction"`
	EpisodeID      uuid.UUID             `json:"episode_id"`
	EncounterID    *uuid.UUID            `json:"encounter_id"`
	Ward           string                `json:"ward"`
	Step           int                   `json:"step"`
	Recipient      string                `json:"recipient" doc:"The role."`
	Person         string                `json:"person" doc:"Who held the role."`
	Status         escalation.PageStatus `json:"status" enum:"pending,delivered,failed,withdrawn,shadow"`
	CreatedAt      time.Time             `json:"created_at"`
	DeliveredAt    *time.Time            `json:"delivered_at"`
	DeclinedAt     *time.Time            `json:"declined_at,omitempty"`
	DeclinedBy     string                `json:"declined_by,omitempty"`
	AcknowledgedAt *time.Time            `json:"acknowledged_at,omitempty" doc:"When this page itself was answered, which covers what it showed."`
	AcknowledgedBy string                `json:"acknowledged_by,omitempty"`
	Deliveries     []PageDelivery        `json:"deliveries" doc:"Every attempt, oldest first."`
}

// PageDelivery is one attempt to send a page on one channel.
type PageDelivery struct {
	Channel escalation.Channel `json:"channel" doc:"The channel's name, such as webhook or email."`
	At      time.Time          `json:"at"`
	Error   string             `json:"error,omitempty" doc:"Absent when it succeeded."`
}

// Episode is where one thread of paging stands.
type Episode struct {
	ID uuid.UUID `json:"id"`
	flow.PagingStatus
	Severity   clinical.Severity `json:"severity" enum:"warning,urgent,critical"`
	OpenedAt   time.Time         `json:"opened_at"`
	AnsweredAt *time.Time        `json:"answered_at,omitempty" doc:"Of the latest answer."`
	AnsweredBy string            `json:"answered_by,omitempty"`
	ClosedAt   *time.Time        `json:"closed_at,omitempty"`
	Unanswered []Page            `json:"unanswered" doc:"The latest page to each role, while nobody has answered."`
}

// Decline may say why a page cannot be taken.
type Decline struct {
	Reason string `json:"reason,omitempty" maxLength:"1000"`
}

// Escalation may say why the next step is wanted now.
type Escalation struct {
	Reason string `json:"reason,omitempty" maxLength:"1000"`
}

// PageAcknowledgement may carry a note. A gateway's own fields are ignored, since to refuse them would leave the page unanswered.
type PageAcknowledgement struct {
	_    struct{} `additionalProperties:"true"`
	Note string   `json:"note,omitempty" maxLength:"1000" doc:"It is kept even if someone else has answered."`
}

type pageQuery struct {
	web.ListParams
	EncounterID uuid.UUID `query:"encounter_id"`
	EpisodeID   uuid.UUID `query:"episode_id"`
	Ward        string    `query:"ward"`
	Status      string    `query:"status" enum:"pending,delivered,failed,withdrawn,shadow"`
}

// describePages returns the function that turns any of the rows into its view.
func describePages(ctx context.Context, tx *postgres.Tx, rows ...models.Page) (func(models.Page) Page, error) {
	ids := make([]uuid.UUID, len(rows))
	for i, row := range rows {
		ids[i] = row.ID
	}
	attempts, err := pagingdb.New(tx).DeliveriesOf(ctx, ids)
	if err != nil {
		return nil, fmt.Errorf("read the deliveries: %w", err)
	}
	deliveries := map[uuid.UUID][]PageDelivery{}
	for _, attempt := range attempts {
		deliveries[attempt.PageID] = append(deliveries[attempt.PageID], PageDelivery{Channel: attempt.Channel, At: attempt.At, Error: attempt.Error})
	}
	return func(row models.Page) Page {
		return Page{
			ID: row.ID, Kind: row.Kind, EpisodeID: row.EpisodeID, EncounterID: row.EncounterID, Ward: row.Ward, Step: row.Step,
			Recipient: string(row.Recipient), Person: row.Person, Status: row.Status, CreatedAt: row.CreatedAt, DeliveredAt: row.DeliveredAt,
			DeclinedAt: row.DeclinedAt, DeclinedBy: row.DeclinedBy, AcknowledgedAt: row.AcknowledgedAt, AcknowledgedBy: row.AcknowledgedBy,
			Deliveries: append([]PageDelivery{}, deliveries[row.ID]...),
		}
	}, nil
}

func (r routes) pages(router *web.Router) {
	web.Route(router, web.Operation{Route: "GET /pages", Summary: "List pages, oldest first", Roles: web.Staff}, r.listPages)
	web.Route(router, web.Operation{Route: "GET /pages/{id}", Summary: "Read a page and its deliveries", Roles: web.Staff}, r.getPage)
	web.Route(router, web.Operation{Route: "POST /pages/{id}/acknowledge", Summary: "Answer what a page showed", Roles: web.Staff}, r.acknowledgePage)
	web.Route(router, web.Operation{
		Route: "POST /pages/{id}/decline", Summary: "Decline a page, which calls the next step now", Roles: web.Staff,
	}, r.declinePage)
	web.Route(router, web.Operation{
		Route: "POST /episodes/{id}/escalate", Summary: "Call an episode's next step now", Roles: web.Clinical,
	}, r.escalateEpisode)
	web.Route(router, web.Operation{Route: "GET /episodes/{id}", Summary: "See who is being paged for an episode", Roles: web.Staff}, r.getEpisode)
}

func (r routes) paging() paging.Service { return paging.Service{Policy: r.policy} }

func (r routes) getPage(ctx context.Context, by auth.Principal, in *ByID) (*web.Reply[Page], error) {
	return web.ReplyWith(web.Transact(ctx, r.db, func(tx *postgres.Tx) (Page, error) { return readPage(ctx, tx, by, in.ID) }))
}

func (r routes) acknowledgePage(ctx context.Context, by auth.Principal, in *actionRequest[*PageAcknowledgement]) (*web.Reply[Page], error) {
	note := cmp.Or(in.Body, &PageAcknowledgement{}).Note
	return actOnce(ctx, r.answers, by, "acknowledge page", in, func(tx *postgres.Tx) (Page, error) {
		if err := r.paging().Acknowledge(ctx, tx, by, in.ID, note); err != nil {
			return Page{}, err
		}
		return readPage(ctx, tx, by, in.ID)
	})
}

func (r routes) declinePage(ctx context.Context, by auth.Principal, in *actionRequest[*Decline]) (*web.Reply[Page], error) {
	reason := cmp.Or(in.Body, &Decline{}).Reason
	return actOnce(ctx, r.answers, by, "decline", in, func(tx *postgres.Tx) (Page, error) {
		if err := r.paging().Decline(ctx, tx, by, in.ID, reason); err != nil {
			return Page{}, err
		}
		return readPage(ctx, tx, by, in.ID)
	})
}

func (r routes) escalateEpisode(ctx context.Context, by auth.Principal, in *actionRequest[*Escalation]) (*web.Reply[Episode], error) {
	reason := cmp.Or(in.Body, &Escalation{}).Reason
	return actOnce(ctx, r.answers, by, "escalate", in, func(tx *postgres.Tx) (Episode, error) {
		if err := r.paging().Escalate(ctx, tx, by, in.ID, reason); err != nil {
			return Episode{}, err
		}
		return r.readEpisode(ctx, tx, by, in.ID)
	})
}

func (r routes) getEpisode(ctx context.Context, by auth.Principal, in *ByID) (*web.Reply[Episode], error) {
	return web.ReplyWith(web.Transact(ctx, r.db, func(tx *postgres.Tx) (Episode, error) { return r.readEpisode(ctx, tx, by, in.ID) }))
}

func readPage(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID) (Page, error) {
	row, _, err := paging.ReadPage(ctx, tx, id)
	if err != nil {
		return Page{}, err
	}
	tx.Audit(ctx, postgres.Entry{By: by, Action: "page.read", EncounterID: row.EncounterID})
	view, err := describePages(ctx, tx, row)
	if err != nil {
		return Page{}, err
	}
	return view(row), nil
}

func (r routes) readEpisode(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID) (Episode, error) {
	standings, err := r.paging().Standings(ctx, tx, tx.Now, id)
	if err != nil {
		return Episode{}, err
	}
	standing := standings[id]
	if standing == nil {
		return Episode{}, problem.NotFound("there is no episode %s", id)
	}
	row := standing.Episode
	tx.Audit(ctx, postgres.Entry{By: by, Action: "episode.read", EncounterID: row.EncounterID})
	episode := Episode{
		ID: id, PagingStatus: standing.Status(), Severity: row.Severity, OpenedAt: row.OpenedAt,
		AnsweredAt: row.AnsweredAt, AnsweredBy: row.AnsweredBy, ClosedAt: row.ClosedAt, Unanswered: []Page{},
	}
	view, err := describePages(ctx, tx, standing.Unanswered...)
	if err != nil {
		return Episode{}, err
	}
	for _, page := range standing.Unanswered {
		episode.Unanswered = append(episode.Unanswered, view(page))
	}
	return episode, nil
}

func (r routes) listPages(ctx context.Context, by auth.Principal, in *pageQuery) (*web.Reply[web.List[Page]], error) {
	after, err := web.After(in.ListParams, timedID{})
	if err != nil {
		return nil, err
	}
	ward, err := wards.Find(ctx, r.db, r.policy.Current(), in.Ward)
	if err != nil {
		return nil, err
	}
	reach := access.ReachOf(ctx)
	return web.ReplyWith(web.Transact(ctx, r.db, func(tx *postgres.Tx) (list web.List[Page], err error) {
		rows, err := pagingdb.New(postgres.ByValue(tx)).ListPages(ctx, pagingdb.ListPagesParams{
			AfterTime: after.At, AfterID: after.ID, EncounterID: optional(in.EncounterID), EpisodeID: optional(in.EpisodeID),
			Ward: ward.Name, Formerly: ward.Formerly, Status: in.Status, Wards: reach.Wards(), Also: reach.Also(), RowLimit: in.Fetch(),
		})
		if err != nil {
			return list, err
		}
		view, err := describePages(ctx, tx, rows...)
		if err != nil {
			return list, err
		}
		list, err = web.Paginate(in.ListParams, rows, view, func(row models.Page) timedID { return timedID{row.CreatedAt, row.ID} })
		AuditReads(ctx, tx, by, "page.read", list.Items, func(page Page) *uuid.UUID { return page.EncounterID })
		return list, err
	}))
}
