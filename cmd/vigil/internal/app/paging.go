package app

import (
	"context"

	activities "github.com/vigil-health/vigil/activities/paging"
	"github.com/vigil-health/vigil/consumers/notification"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/web/pagelink"
	"github.com/vigil-health/vigil/worker"
)

// PagingSettings say how pages are delivered.
type PagingSettings struct {
	PageWebhook       string       `placeholder:"URL" help:"Where pages are posted."`
	PageSecret        pager.Secret `placeholder:"SECRET" help:"Key that signs each page, and the link in it."`
	PageSMTP          string       `name:"page-smtp" placeholder:"URL" help:"Mail server for pages, as smtp://USER:PASSWORD@HOST (STARTTLS), smtps://... or smtp+plain://..."`
	PageFrom          string       `placeholder:"ADDRESS" help:"Sender of e-mailed pages."`
	PageFallback      string       `placeholder:"NAME" help:"Who is paged when the rota has nobody, such as the hospital's switchboard."`
	PageFallbackEmail string       `placeholder:"ADDRESS" help:"The fallback's e-mail address."`
	PageFallbackPhone string       `placeholder:"NUMBER" help:"The fallback's telephone number."`
}

func (a *App) wirePaging() {
	database, temporal := a.pool("paging", 6, postgres.ByKey...), a.temporal()
	board := paging.Service{Policy: a.Policy, Fallback: a.fallback()}
	pagelink.Register(a.Router, board, a.PageSecret)
	a.groups = append(a.groups, notification.Group(database, temporal, a.notifiers...))
	tasks := worker.Paging(&activities.Activities{DB: database, Switchboard: board, Publish: a.queue().Publish, Now: postgres.Now})
	a.task(Worker, func(ctx context.Context) { tasks.Run(ctx, temporal) })

	delivery := &pager.Pager{DB: a.pool("pager", 4, postgres.ByKey...), Queue: a.queue(), Paging: board, Cases: a.cases()}
	a.addChannels(delivery)
	a.task(Pager, delivery.Run)
	a.task(Pager, delivery.RunDeadLetters)
	a.task(Pager, delivery.RunBackstop)
	a.retryCases(pager.CaseGroup, delivery.Retry)
}

func (a *App) fallback() rota.Contact {
	a.need(a.PageFallback != "", "page-fallback: someone to page when the rota has nobody", Worker, Pager)
	a.need(a.PageWebhook != "" || a.PageSMTP == "" || a.PageFallbackEmail != "", "page-fallback-email when pages go by e-mail alone", Worker, Pager)
	if a.PageFallback == "" {
		return rota.Contact{}
	}
	person, err := rota.Contact{Name: a.PageFallback, Email: a.PageFallbackEmail, Phone: a.PageFallbackPhone}.Checked()
	a.refuse("--page-fallback", err)
	return person
}

// addChannels asks the same of the worker as of the pager, because the worker retries pages that have become cases.
func (a *App) addChannels(delivery *pager.Pager) {
	a.need(a.PageWebhook != "" || a.PageSMTP != "", "page-webhook or --page-smtp", Worker, Pager)
	a.need(a.PageSecret != "" || a.PageWebhook == "", "page-secret", Worker, Pager)
	a.need(a.PageSecret != "" || a.PublicURL == "", "page-secret to sign links", API, Worker, Pager)
	if a.PageWebhook != "" {
		webhook, err := pager.NewWebhook(a.PageWebhook, a.PageSecret)
		a.refuse("--page-webhook", err)
		delivery.Channels = append(delivery.Channels, webhook)
	}
	if a.PageSMTP != "" {
		email, err := pager.NewEmail(a.PageSMTP, a.PageFrom)
		a.refuse("--page-smtp and --page-from", err)
		delivery.Channels = append(delivery.Channels, email)
	}
	if a.PublicURL != "" {
		links, err := pager.NewLinks(a.PublicURL, a.PageSecret)
		a.refuse("--public-url", err)
		delivery.Links = links
	}
}
