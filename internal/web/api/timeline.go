package api

import (
	"context"
	"fmt"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/projection/timeline"
	"github.com/vigil-health/vigil/internal/web"
)

// TimelineEntry is one thing that happened in a stay.
type TimelineEntry timeline.Entry

func (r routes) timeline(router *web.Router) {
	web.Route(router, web.Operation{
		Route: "GET /encounters/{id}/timeline", Summary: "Read a stay's alerts, answers, pages and events, oldest first", Roles: web.Clinical,
	}, r.listTimeline)
}

func (r routes) listTimeline(ctx context.Context, by auth.Principal, in *OfStay) (*web.Reply[web.List[TimelineEntry]], error) {
	view := func(entry timeline.Entry) TimelineEntry { return TimelineEntry(entry) }
	position := func(entry timeline.Entry) timeline.Position { return entry.Position }
	query := func(tx *postgres.Tx, after timeline.Position) ([]timeline.Entry, error) {
		stay, err := chartdb.New(tx).GetEncounter(ctx, in.ID)
		if err != nil {
			return nil, fmt.Errorf("read encounter %s: %w", in.ID, err)
		}
		zone := r.policy.For(stay.Encounter.Ward).TimeZone.Location
		return timeline.Read(ctx, tx, zone, timeline.Query{EncounterID: in.ID, After: after, Limit: in.Fetch()})
	}
	return listOfStay(ctx, r.db, by, "timeline.read", *in, view, position, query)
}
