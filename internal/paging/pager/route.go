package pager

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/people"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/problem"
)

// route is the way that a page has yet to go.
type route struct {
	to rota.Contact
	// stages are tried in turn, and the outlets of each together.
	stages [][]Outlet
	// awaited are the messages that an earlier pager sent, whose receipts are still to come.
	awaited map[escalation.Channel]models.PageMessage
	// roomsDeliver is set if a post in a room counts as a delivery.
	roomsDeliver bool
}

func (r route) has(name escalation.Channel) bool {
	return slices.ContainsFunc(slices.Concat(r.stages...), func(outlet Outlet) bool { return outlet.Name == name })
}

func (p *Pager) routeOf(ctx context.Context, tx *postgres.Tx, row models.Page, episode models.Episode) (route, error) {
	to := contactOf(row)
	preferred, err := p.preferredChannels(ctx, tx, row)
	if err != nil {
		return route{}, err
	}
	hospital := p.Paging.Policy.Current()
	reaching := slices.DeleteFunc(slices.Clone(p.Outlets), func(outlet Outlet) bool { return !outlet.Reaches(to) || !outlet.serves(hospital, row) })
	choice := hospital.For(row.Ward).Paging.ChannelsFor(episode.Audience, episode.Severity, row.Step, rolesOf(row), preferred)
	way := route{to: to, stages: inStages(reaching, choice), roomsDeliver: p.roomsDeliver(hospital, row)}
	if row.AttemptedAt == nil {
		return way, nil
	}
	tried, err := pagingdb.New(tx).DeliveriesOf(ctx, []uuid.UUID{row.ID})
	if err != nil {
		return route{}, fmt.Errorf("read the deliveries of page %s: %w", row.ID, err)
	}
	reaching = withoutPostedRooms(reaching, tried)
	way.stages = inStages(reaching, choice)
	if row.Status == escalation.Delivered {
		way.stages = restOfItsStage(way.stages, tried)
	}
	// A page that has failed has waited long enough for its receipts, and is sent afresh.
	if row.Status != escalation.Failed && slices.ContainsFunc(reaching, Outlet.keepsMessages) {
		way.awaited, err = awaitedMessages(ctx, tx, row.ID)
	}
	return way, err
}

// preferredChannels are the recipient's own. With one channel there is nothing to choose, and so no query.
func (p *Pager) preferredChannels(ctx context.Context, tx *postgres.Tx, row models.Page) (escalation.Choice, error) {
	if row.PersonID == nil || len(p.Outlets) < 2 {
		return nil, nil
	}
	person, err := people.Get(ctx, tx, *row.PersonID)
	if problem.Is(err, problem.KindNotFound) {
		return nil, nil
	}
	return person.Channels, err
}

// rolesOf are all those in which a page's recipient is called.
func rolesOf(row models.Page) []escalation.Role {
	return append([]escalation.Role{row.Recipient}, row.AlsoAs...)
}

func (o Outlet) serves(hospital *policy.Policy, row models.Page) bool {
	isItsWard := func(name string) bool {
		known := hospital.Ward(name)
		return clinical.KeyOfWard(name) == clinical.KeyOfWard(row.Ward) || known != nil && known == hospital.Ward(row.Ward)
	}
	servesWard := len(o.Wards) == 0 || slices.ContainsFunc(o.Wards, isItsWard)
	servesRole := len(o.Roles) == 0 || slices.ContainsFunc(rolesOf(row), func(role escalation.Role) bool { return slices.Contains(o.Roles, role) })
	return servesWard && servesRole
}

// AlwaysReaches reports whether some channel reaches the fallback from every ward.
func (p *Pager) AlwaysReaches(fallback rota.Contact) bool {
	hospital, row := p.Paging.Policy.Current(), models.Page{Recipient: escalation.Fallback}
	return slices.ContainsFunc(p.Outlets, func(outlet Outlet) bool {
		delivers := outlet.Reach != ReachesRoom || p.roomsDeliver(hospital, row)
		return delivers && outlet.Reaches(fallback) && outlet.serves(hospital, row)
	})
}

// inStages puts the outlets in the order chosen. Those that were not chosen come last, so that no choice can lose a page.
func inStages(outlets []Outlet, choice escalation.Choice) (stages [][]Outlet) {
	for _, names := range choice.Stages() {
		var stage, rest []Outlet
		for _, outlet := range outlets {
			if slices.Contains(names, outlet.Name) {
				stage = append(stage, outlet)
			} else {
				rest = append(rest, outlet)
			}
		}
		if len(stage) > 0 {
			stages = append(stages, stage)
		}
		outlets = rest
	}
	if len(outlets) > 0 {
		stages = append(stages, outlets)
	}
	return stages
}

// restOfItsStage is all that is left of a delivered page's route: the outlets that were to carry it beside the one that did.
func restOfItsStage(stages [][]Outlet, tried []models.PageDelivery) [][]Outlet {
	carried := func(outlet Outlet) bool {
		return slices.ContainsFunc(tried, func(past models.PageDelivery) bool { return past.Channel == outlet.Name && past.Error == "" })
	}
	for _, stage := range stages {
		if !slices.ContainsFunc(stage, carried) {
			continue
		}
		if rest := slices.DeleteFunc(stage, carried); len(rest) > 0 {
			return [][]Outlet{rest}
		}
		break
	}
	return nil
}

func awaitedMessages(ctx context.Context, tx *postgres.Tx, pageID uuid.UUID) (map[escalation.Channel]models.PageMessage, error) {
	messages, err := pagingdb.New(tx).MessagesOfPage(ctx, &pageID)
	if err != nil {
		return nil, fmt.Errorf("read the messages of page %s: %w", pageID, err)
	}
	awaited := map[escalation.Channel]models.PageMessage{}
	for _, message := range messages {
		if MessageState(message.State) == MessageAccepted {
			awaited[message.Channel] = message
		}
	}
	return awaited, nil
}

// CheckChoices warns, once for each policy, of the channels that it names and this process lacks. It runs until ctx ends.
func (p *Pager) CheckChoices(ctx context.Context) {
	var checked *policy.Policy
	ticker.Every(ctx, "check the policy's channels", time.Second, func(context.Context) error {
		hospital := p.Paging.Policy.Current()
		if hospital == checked {
			return nil
		}
		checked = hospital
		for _, name := range hospital.Channels() {
			if !slices.ContainsFunc(p.Outlets, func(outlet Outlet) bool { return outlet.Name == name }) {
				slog.Warn("the policy chooses a channel that is not set up, so it is passed over", "channel", name)
			}
		}
		return nil
	})
}
