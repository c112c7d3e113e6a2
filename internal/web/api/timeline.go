package api

import (
	"context"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/projection/timeline"
	"github.com/vigil-health/vigil/internal/web"
)

// TimelineEntry is one thing that happened in a stay.
type TimelineEntry timeline.Entry

type timelineQuery struct {
	ByID
	web.ListParams
}

func (r routes) timeline(router *web.Router) {
	operation := web.Operation{Route: "GET /encounters/{id}/timeline", Summary: "Read a stay's alerts, answers, pages and events, oldest first", Roles: web.Clinical}
	web.Route(router, operation, func(ctx context.Context, by auth.Principal, in *timelineQuery) (*web.Reply[web.List[TimelineEntry]], error) {
		view := func(entry timeline.Entry) TimelineEntry { return TimelineEntry(entry) }
		position := func(entry timeline.Entry) timeline.Position { return entry.Position }
		return web.Page(in.ListParams, timeline.Position{}, view, position, func(after timeline.Position) ([]timeline.Entry, error) {
			return web.Transact(ctx, r.db, func(tx *postgres.Tx) ([]timeline.Entry, error) {
				if _, err := ReadEncounter(ctx, tx, by, in.ID, "timeline.read"); err != nil {
					return nil, err
				}
				return timeline.Read(ctx, tx, r.policy.TimeZone.Location, timeline.Query{EncounterID: in.ID, After: after, Limit: in.Fetch()})
			})
		})
	})
}
