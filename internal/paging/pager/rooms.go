package pager

import (
	"errors"
	"slices"

	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/policy"
)

// errOnlyPosted is stored as the attempt's outcome, and known again by its words.
var errOnlyPosted = errors.New("posted in a shared room, which is not delivery to the person")

// roomsDeliver is true where a page has nothing but rooms. Elsewhere a post would hide that the person was not reached.
func (p *Pager) roomsDeliver(hospital *policy.Policy, row models.Page) bool {
	return !slices.ContainsFunc(p.Outlets, func(outlet Outlet) bool { return outlet.Reach != ReachesRoom && outlet.serves(hospital, row) })
}

// withoutPostedRooms keeps a page that is retried or taken over from being posted twice.
func withoutPostedRooms(outlets []Outlet, tried []models.PageDelivery) []Outlet {
	return slices.DeleteFunc(outlets, func(outlet Outlet) bool {
		return slices.ContainsFunc(tried, func(past models.PageDelivery) bool {
			return past.Channel == outlet.Name && past.Error == errOnlyPosted.Error()
		})
	})
}
