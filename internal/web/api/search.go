package api

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/projection/analytics"
	"github.com/vigil-health/vigil/internal/projection/search"
	"github.com/vigil-health/vigil/internal/web"
)

// SearchResults are a page of what was found, best match first and then newest first.
type SearchResults struct {
	web.List[search.Document]
	Total  int64                                `json:"total" doc:"On every page together."`
	Facets map[search.Facet][]search.FacetCount `json:"facets" doc:"The commonest values of each facet that was asked for."`
}

type searchQuery struct {
	web.ListParams
	Text        string              `query:"q" doc:"A name or an MRN, or part of one; a measure; or words of an alert. It is text, never query syntax."`
	Kinds       []search.Kind       `query:"kind" enum:"patient,reading,alert,bundle,gcs"`
	Ward        string              `query:"ward" maxLength:"100"`
	EncounterID uuid.UUID           `query:"encounter_id"`
	From        time.Time           `query:"from" doc:"Clinical time, inclusive."`
	To          time.Time           `query:"to" doc:"Clinical time, exclusive."`
	Statuses    []search.Status     `query:"status" enum:"active,discharged,cancelled,current,amended,withdrawn,open,acknowledged,resolved,retracted,historical,compliant,late,ruled_out" doc:"Without it, amended and withdrawn readings are left out."`
	Severities  []clinical.Severity `query:"severity" enum:"warning,urgent,critical"`
	Rules       []clinical.Rule     `query:"rule" maxItems:"100"`
	Measures    []string            `query:"measure" maxItems:"100"`
	Min         string              `query:"min" doc:"Inclusive, in the measure's canonical unit."`
	Max         string              `query:"max" doc:"Inclusive, in the measure's canonical unit."`
	Facets      []search.Facet      `query:"facets" enum:"kind,ward,status,severity,rule,measure,protocol"`
}

type analyticsQuery struct {
	From time.Time `query:"from" doc:"Defaults to a week before to."`
	To   time.Time `query:"to" doc:"Defaults to now."`
	Ward string    `query:"ward"`
}

// RegisterSearch adds search, and the ward analytics, which read a database of their own budget.
func RegisterSearch(router *web.Router, finder search.Finder, measured *postgres.DB) {
	web.Route(router, web.Operation{Route: "GET /search", Summary: "Find patients, readings, alerts and bundles", Roles: web.Clinical},
		func(ctx context.Context, by auth.Principal, in *searchQuery) (*web.Reply[SearchResults], error) {
			query, err := in.parse()
			if err != nil {
				return nil, err
			}
			return web.ReplyWith(Search(ctx, finder, by, query, in.ListParams))
		})
	web.Route(router, web.Operation{
		Route: "GET /analytics/wards", Summary: "Measure each ward's alerts, observations and bundles", Roles: web.Staff,
	},
		func(ctx context.Context, _ auth.Principal, in *analyticsQuery) (*web.Reply[analytics.Figures], error) {
			return web.ReplyWith(analytics.Wards(ctx, measured, finder.Policy.Current(), analytics.Scope(*in)))
		})
}

// Search gives one page of what a query finds. The finder audits it.
func Search(ctx context.Context, finder search.Finder, by auth.Principal, query search.Query, params web.ListParams) (SearchResults, error) {
	after, err := web.After[*search.Position](params, nil)
	if err != nil {
		return SearchResults{}, err
	}
	query.After = after
	query.Size = int(params.Limit)
	found, err := finder.Find(ctx, by, query)
	if err != nil {
		return SearchResults{}, err
	}
	results := SearchResults{Total: found.Total, Facets: found.Facets}
	results.Items = found.Documents
	if found.Next == nil {
		return results, nil
	}
	results.Next, err = web.Cursor(found.Next)
	return results, err
}

func (in *searchQuery) parse() (search.Query, error) {
	query := search.Query{
		Text: in.Text, Kinds: in.Kinds, Ward: in.Ward, EncounterID: in.EncounterID, From: in.From, To: in.To,
		Statuses: in.Statuses, Severities: in.Severities, Rules: in.Rules, Facets: in.Facets,
	}
	for _, name := range in.Measures {
		measure, err := clinical.ParseMeasure(name)
		if err != nil {
			return query, err
		}
		query.Measures = append(query.Measures, measure)
	}
	var err error
	query.Min, err = parseLimit("min", in.Min)
	if err != nil {
		return query, err
	}
	query.Max, err = parseLimit("max", in.Max)
	return query, err
}

func parseLimit(field, text string) (*float64, error) {
	if text == "" {
		return nil, nil
	}
	number, err := clinical.ParseNumber(text)
	if err != nil {
		return nil, problem.Invalid(field, "%.40q is not a number", text)
	}
	return new(number.InexactFloat64()), nil
}
