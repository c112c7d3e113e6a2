package board

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/ops/health"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/postgresdb"
	"github.com/vigil-health/vigil/internal/platform/wards"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
)

// Operations is what the operator's pages need besides Postgres.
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
	Cases   []recovery.RecordCount
	// Unknown are the wards with patients that the policy does not name, or whose site it does not.
	Unknown []wards.Summary
}

func (b *Board) operationsRoutes() {
	page(b, "GET /operations", web.Operators, "operations", b.loadHealth)
	page(b, "GET /operations/cases", web.Operators, "cases", b.loadCases)
	page(b, "GET /operations/cases/{id}", web.Operators, "case", b.loadCase)
	page(b, "GET /operations/feeds", web.Operators, "feeds", b.loadFeeds)
	page(b, "GET /operations/mappings", web.Operators, "mappings", b.loadMappings)
	page(b, "GET /operations/audit", web.Operators, "audit", b.loadAudit)
	page(b, "GET /messages/{id}", web.Staff, "message", b.loadMessage)
}

func (b *Board) loadHealth(r *http.Request) (healthPage, error) {
	ctx := r.Context()
	shown := healthPage{Health: b.Operations.Health(ctx)}
	if b.Operations.Lag != nil {
		// The page is most needed when Kafka is down, and says so itself.
		briefly, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		shown.Lags, _ = b.Operations.Lag(briefly)
	}
	var err error
	shown.Outbox, err = postgresdb.New(b.DB).OutboxBacklog(ctx, postgres.Now())
	if err != nil {
		return shown, fmt.Errorf("measure the outbox: %w", err)
	}
	shown.Notices, err = b.reader().loadNotices(ctx, area{})
	if err != nil {
		return shown, err
	}
	all, err := wards.List(ctx, b.DB, b.Policy.Current())
	if err != nil {
		return shown, err
	}
	shown.Unknown = slices.DeleteFunc(all, func(ward wards.Summary) bool { return ward.Patients == 0 || ward.Known && ward.UnknownSite == "" })
	shown.Cases, err = b.Cases.CountRecords(ctx)
	return shown, err
}

func (b *Board) loadMessage(r *http.Request) (api.InboundContent, error) {
	id, err := pathID(r, "message")
	if err != nil {
		return api.InboundContent{}, err
	}
	return api.ReadMessage(r.Context(), b.DB, web.Principal(r.Context()), id)
}

func (b *Board) loadAudit(r *http.Request) (web.List[api.AuditEntry], error) {
	query := api.AuditQuery{ListParams: listParams(r, longList), Actor: r.URL.Query().Get("actor")}
	if typed := strings.TrimSpace(r.URL.Query().Get("encounter_id")); typed != "" {
		id, err := uuid.Parse(typed)
		if err != nil {
			return web.List[api.AuditEntry]{}, problem.Invalid("encounter_id", "%.40q is not an encounter's id", typed)
		}
		query.EncounterID = id
	}
	return api.ListAudit(r.Context(), b.DB, web.Principal(r.Context()), query)
}
