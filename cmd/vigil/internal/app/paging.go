package app

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/web"

	activities "github.com/vigil-health/vigil/activities/paging"
	"github.com/vigil-health/vigil/internal/ops/backstop"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/channels"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/web/pagelink"
	"github.com/vigil-health/vigil/worker"
)

// PagingSettings say how pages are delivered.
type PagingSettings struct {
	PageChannel       []string     `sep:"none" placeholder:"URL" help:"A way to send pages, such as slack://... or pagerduty://... Repeat it for more, or separate them with spaces."`
	PageWebhook       string       `placeholder:"URL" help:"Where pages are posted."`
	PageSecret        pager.Secret `placeholder:"SECRET" help:"Key that signs each page, and the link in it."`
	PageSMTP          string       `name:"page-smtp" placeholder:"URL" help:"Mail server for pages, as smtp://USER:PASSWORD@HOST (STARTTLS), smtps://... or smtp+plain://..."`
	PageFrom          string       `placeholder:"ADDRESS" help:"Sender of e-mailed pages."`
	PageFallback      string       `placeholder:"NAME" help:"Who is paged when the rota has nobody, such as the hospital's switchboard."`
	PageFallbackEmail string       `placeholder:"ADDRESS" help:"The fallback's e-mail address."`
	PageFallbackPhone string       `placeholder:"NUMBER" help:"The fallback's telephone number."`
}

// pagingActivities are those of paging's task queue, which the canary shares in order to test it.
type pagingActivities struct {
	*activities.Activities
	*canaryActivities
}

func newPaging(e *env) (part, error) {
	fallback, fallbackErr := newFallback(e)
	service := paging.Service{Policy: e.policy, Fallback: fallback}
	delivery, pagerErr := newPager(e, service)

	// Even with the canary off here, another process may send one.
	token := newCanary(e)
	delivery.SeeCanary = token.PassPager
	calls := &activities.Activities{DB: e.pools.get(pagingPool), Paging: service, Publish: e.rabbitMQ.Publish, Now: postgres.Now}

	p := routes(func(router *web.Router) {
		pagelink.Register(router, service, e.PageSecret)
		callbacks := pager.Callbacks(router.Answers, service, delivery.Outlets)
		for _, pattern := range pager.CallbackRoutes {
			router.Public(pattern, callbacks)
		}
	})
	p.tasks = []task{
		e.taskQueue(worker.Paging, &pagingActivities{calls, &canaryActivities{Canary: token}}),
		background(Pager, delivery.Run),
		background(Pager, delivery.RunDeadLetters),
		background(Pager, delivery.RunFollowUps),
		background(Pager, delivery.CheckChoices),
		background(Pager, backstop.New(delivery).Run),
		background(Worker, func(ctx context.Context) { service.WatchRota(ctx, e.pools.get(pagingPool)) }),
	}
	p.pager = delivery
	p.caseHandlers = []consume.Group{e.caseHandler(pager.CaseGroup, delivery.Retry)}
	if err := errors.Join(e.checkPaging(), fallbackErr, pagerErr); err != nil {
		return p, err
	}
	return p, e.need(delivery.AlwaysReaches(fallback),
		"page-fallback-email, --page-fallback-phone or another channel, so that the fallback can be reached from every ward", Worker, Pager)
}

// checkPaging asks the same of the worker as of the pager, because the worker retries pages that have become cases.
func (s Settings) checkPaging() error {
	hasChannel := s.PageWebhook != "" || s.PageSMTP != "" || len(channels.Split(s.PageChannel)) > 0
	return errors.Join(
		s.need(s.PageFallback != "", "page-fallback: someone to page when the rota has nobody", Worker, Pager),
		s.need(hasChannel, "page-webhook, --page-smtp or --page-channel", Worker, Pager),
		s.need(s.PageSecret != "" || s.PageWebhook == "", "page-secret", Worker, Pager),
		s.need(s.PageSecret != "" || s.PublicURL == "", "page-secret to sign links", API, Worker, Pager),
	)
}

func newFallback(e *env) (rota.Contact, error) {
	if e.PageFallback == "" {
		return rota.Contact{}, nil
	}
	person, err := rota.Contact{Name: e.PageFallback, Email: e.PageFallbackEmail, Phone: e.PageFallbackPhone}.Checked()
	return person, inFlags("--page-fallback", err)
}

// newPager gives the pager each channel that is set up.
func newPager(e *env, service paging.Service) (*pager.Pager, error) {
	delivery := &pager.Pager{DB: e.pools.get(pagerPool), Queue: e.rabbitMQ, Paging: service, Cases: e.cases(parkingPool)}
	var mistakes []error
	add := func(flags string, outlet pager.Outlet, err error) {
		if err == nil && slices.ContainsFunc(delivery.Outlets, func(other pager.Outlet) bool { return other.Name == outlet.Name }) {
			err = fmt.Errorf("two channels are named %s; give one the option name=", outlet.Name)
		}
		if err != nil {
			mistakes = append(mistakes, inFlags(flags, err))
			return
		}
		delivery.Outlets = append(delivery.Outlets, outlet)
	}
	if e.PageWebhook != "" {
		webhook, err := channels.Webhook(e.PageWebhook, e.PageSecret)
		add("--page-webhook", webhook, err)
	}
	if e.PageSMTP != "" {
		email, err := channels.Email(e.PageSMTP, e.PageFrom)
		add("--page-smtp and --page-from", email, err)
	}
	needs := channels.Env{DB: delivery.DB, PublicURL: e.PublicURL, Secret: e.PageSecret, From: e.PageFrom}
	for i, address := range channels.Split(e.PageChannel) {
		outlet, err := channels.Open(address, needs)
		add(fmt.Sprintf("--page-channel, number %d", i+1), outlet, err)
	}
	if e.PublicURL != "" {
		links, err := pager.NewLinks(e.PublicURL, e.PageSecret)
		mistakes = append(mistakes, inFlags("--public-url", err))
		delivery.Links = links
	}
	return delivery, errors.Join(mistakes...)
}
