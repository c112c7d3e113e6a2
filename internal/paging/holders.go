package paging

import (
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// addressee is one page of a call.
type addressee struct {
	rota.Contact
	role escalation.Role
	// place counts the role's holders from 0.
	place  int
	alsoAs []string
}

// addressees has each holder of each role. Someone who holds several is paged once, unless the roles have different numbers
// or there is none at all: a gateway can then only go by the role.
func addressees(roles []escalation.Role, holders rota.Holders) []addressee {
	var all []addressee
	for _, role := range roles {
		for place, holder := range holders[role] {
			earlier := slices.IndexFunc(all, func(other addressee) bool { return other.Contact == holder })
			hasAddress := holder.Email != "" || holder.Phone != ""
			if earlier >= 0 && hasAddress {
				all[earlier].alsoAs = append(all[earlier].alsoAs, string(role))
				continue
			}
			all = append(all, addressee{Contact: holder, role: role, place: place})
		}
	}
	return all
}

// pageID is the same whoever makes the call, and for a role's first holder the same as in every release.
func (a addressee) pageID(episode uuid.UUID, call int) uuid.UUID {
	id := uuid.NewSHA1(episode, fmt.Appendf(nil, "%d/%s", call, a.role))
	if a.place == 0 {
		return id
	}
	return uuid.NewSHA1(id, fmt.Appendf(nil, "holder/%d", a.place))
}

func (a addressee) personID() *uuid.UUID {
	if a.ID == uuid.Nil {
		return nil
	}
	return &a.ID
}

func rolesOf(page models.Page) []escalation.Role {
	return append([]escalation.Role{page.Recipient}, page.AlsoAs...)
}

// latestTo are the pages of the last call that had a role. They must be in order of call.
func latestTo(role escalation.Role, pages []models.Page) (latest []models.Page) {
	for _, page := range pages {
		if !slices.Contains(rolesOf(page), role) {
			continue
		}
		if len(latest) > 0 && latest[0].Call < page.Call {
			latest = nil
		}
		latest = append(latest, page)
	}
	return latest
}

// latestToEachRole leaves out the pages that a later call has taken over from.
func latestToEachRole(pages []models.Page) []models.Page {
	return slices.DeleteFunc(slices.Clone(pages), func(page models.Page) bool { return latestTo(page.Recipient, pages)[0].Call > page.Call })
}

// firstRoleLost says when one of a step's roles had nobody left who might answer: with a decline, or by failed deliveries alone.
func firstRoleLost(last escalation.Call, unanswered []models.Page) (declinedAt, failedAt time.Time) {
	ofStep := slices.DeleteFunc(slices.Clone(unanswered), func(page models.Page) bool { return page.Step != last.Step || page.Ward != last.Place.Ward })
	for _, page := range ofStep {
		for _, role := range rolesOf(page) {
			at, wasDeclined := roleLost(role, ofStep)
			if wasDeclined {
				declinedAt = earlier(declinedAt, at)
			} else {
				failedAt = earlier(failedAt, at)
			}
		}
	}
	return declinedAt, failedAt
}

// roleLost is the zero time while any holder still has the page.
func roleLost(role escalation.Role, ofStep []models.Page) (at time.Time, wasDeclined bool) {
	for _, holder := range latestTo(role, ofStep) {
		var lostAt time.Time
		for _, page := range ofStep {
			switch {
			case !slices.Contains(rolesOf(page), role) || !isToSamePerson(page, holder):
			case page.DeclinedAt != nil:
				lostAt = earlier(lostAt, *page.DeclinedAt)
				wasDeclined = true
			case page.Status == escalation.Failed && page.FailedAt != nil:
				lostAt = earlier(lostAt, *page.FailedAt)
			}
		}
		if lostAt.IsZero() {
			return time.Time{}, false
		}
		if lostAt.After(at) {
			at = lostAt
		}
	}
	return at, wasDeclined
}

func isToSamePerson(a, b models.Page) bool {
	areTwoPeople := a.PersonID != nil && b.PersonID != nil && *a.PersonID != *b.PersonID
	return !areTwoPeople && a.Person == b.Person && a.Email == b.Email && a.Phone == b.Phone
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
