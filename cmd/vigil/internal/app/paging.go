package app

import (
	"context"

	activities "github.com/vigil-health/vigil/activities/paging"
	"github.com/vigil-health/vigil/consumers/notification"
	"github.com/vigil-health/vigil/internal/pager"
	"github.com/vigil-health/vigil/worker"
)

// PagingSettings say how pages are delivered.
type PagingSettings struct {
	PageWebhook string `placeholder:"URL" help:"Where pages are posted."`
	PageSecret  string `placeholder:"SECRET" help:"Key that signs each page."`
}

func (a *App) wirePaging() {
	a.need(a.PageWebhook != "", "page-webhook", Pager)
	a.need(a.PageSecret != "", "page-secret", Pager)
	database, temporal := a.pool("paging", 6), a.temporal()
	a.groups = append(a.groups, notification.Group(database, temporal, a.notifiers...))
	tasks := worker.Paging(&activities.Activities{DB: database, Policy: a.Policy, Queue: a.queue()})
	a.task(Worker, func(ctx context.Context) { tasks.Run(ctx, temporal) })
	delivery := &pager.Pager{DB: database, Queue: a.queue(), Webhook: pager.Webhook{URL: a.PageWebhook, Secret: pager.Secret(a.PageSecret)}}
	a.task(Pager, delivery.Run)
}
