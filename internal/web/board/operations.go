package board

import (
	"context"
	"net/url"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/ops/health"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/postgresdb"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
)

// Operations is what the operator's pages need besides the API.
type Operations struct {
	Health func(context.Context) health.Readiness
	// Lag is nil in a process that is not set up to reach Kafka.
	Lag func(context.Context) ([]health.GroupLag, error)
	// Workflows is the address of the namespace's workflows in the Temporal Web UI, if that is known.
	Workflows string
}

// WorkflowLink is empty if there is no Web UI to link to.
func (o Operations) WorkflowLink(id string) string {
	if o.Workflows == "" {
		return ""
	}
	return strings.TrimRight(o.Workflows, "/") + "/" + url.PathEscape(id)
}

type healthPage struct {
	Health health.Readiness
	Outbox postgresdb.OutboxBacklogRow
	// Lags is empty when it cannot be measured.
	Lags    []health.GroupLag
	Notices notices
	Cases   []recovery.CaseCount
}

type casesPage struct {
	Operations
	web.List[recovery.Case]
	Kinds []recovery.CaseCount
}

type casePage struct {
	Operations
	recovery.CaseFile
}

type feedsPage struct {
	Codes         web.List[api.SenderCode]
	Held, Refused []api.InboundMessage
}

func (b *Board) operationsRoutes() {
	apiPage(b, "GET /operations", web.Operators, "operations", b.loadHealth)
	apiPage(b, "GET /operations/cases", web.Operators, "cases", func(f *fetcher) casesPage {
		return casesPage{
			b.Operations, fetch[web.List[recovery.Case]](f, "/dead-letters?status=open&limit=50", "status", "group", "cause_code", "cursor"),
			fetch[web.List[recovery.CaseCount]](f, "/dead-letters/summary").Items,
		}
	})
	apiPage(b, "GET /operations/cases/{id}", web.Operators, "case", func(f *fetcher) casePage {
		return casePage{b.Operations, fetch[recovery.CaseFile](f, "/dead-letters/"+url.PathEscape(f.request.PathValue("id")))}
	})
	apiPage(b, "GET /operations/feeds", web.Operators, "feeds", func(f *fetcher) feedsPage {
		messages := func(status string) []api.InboundMessage {
			return fetch[web.List[api.InboundMessage]](f, "/inbound-messages?limit=20&status="+status).Items
		}
		return feedsPage{fetch[web.List[api.SenderCode]](f, "/codes?unmapped=true", "cursor"), messages("held"), messages("refused")}
	})
	apiPage(b, "GET /messages/{id}", web.Staff, "message", func(f *fetcher) api.InboundContent {
		return fetch[api.InboundContent](f, "/inbound-messages/"+url.PathEscape(f.request.PathValue("id")))
	})
	apiPage(b, "GET /operations/audit", web.Operators, "audit", func(f *fetcher) web.List[api.AuditEntry] {
		return fetch[web.List[api.AuditEntry]](f, "/audit", "actor", "encounter_id", "cursor")
	})
}

func (b *Board) loadHealth(f *fetcher) (shown healthPage) {
	ctx := f.request.Context()
	shown.Health = b.Operations.Health(ctx)
	if b.Operations.Lag != nil {
		// The page is most needed when Kafka is down, and says so itself.
		briefly, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		shown.Lags, _ = b.Operations.Lag(briefly)
	}
	if shown.Outbox, f.err = postgresdb.New(b.DB).OutboxBacklog(ctx, postgres.Now()); f.err == nil {
		shown.Notices, f.err = b.loadNotices(ctx, "")
	}
	shown.Cases = fetch[web.List[recovery.CaseCount]](f, "/dead-letters/summary").Items
	return shown
}
