package board

import (
	"context"
	"fmt"
	"slices"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/web/board/boarddb"
)

// mostOnOneBoard bounds the board of all wards; a larger hospital picks a ward.
const mostOnOneBoard = 1000

// census is who is on the boards at one look, with stamps that tell what has changed since another.
type census struct {
	hospital     *policy.Policy
	wards        []boarddb.BoardWardsRow
	stays        []boarddb.BoardStampsRow
	noticesStamp int64
	// onCall is by ward. It is read only if someone's own patients are watched.
	onCall map[string]rota.Holders
}

// duties are a person's roles, with the wards on which they hold each.
type duties map[escalation.Role][]string

func (r reader) takeCensus(ctx context.Context, scopes []scope) (*census, error) {
	queries := boarddb.New(r.db)
	found := &census{hospital: r.policy.Current()}
	var err error
	found.wards, err = queries.BoardWards(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the wards: %w", err)
	}
	var wanted boarddb.BoardStampsParams
	for _, watched := range scopes {
		switch watched.kind {
		case wardBoard, wallBoard:
			wanted.Wards = append(wanted.Wards, found.wardsOf(watched)...)
		case myBoard:
			wanted.WithEpisodes = true
		case oneStay:
			wanted.Stays = append(wanted.Stays, watched.stay)
		}
	}
	found.stays, err = queries.BoardStamps(ctx, wanted)
	if err != nil {
		return nil, fmt.Errorf("read which stays have changed: %w", err)
	}
	found.noticesStamp, err = queries.NoticesStamp(ctx)
	if err != nil {
		return nil, fmt.Errorf("read whether the notices have changed: %w", err)
	}
	return found, nil
}

// readOnCall reads the rota of each ward that is not yet known.
func (r reader) readOnCall(ctx context.Context, found *census, known map[string]rota.Holders) error {
	var wards []string
	for _, row := range found.wards {
		wards = append(wards, row.Ward)
	}
	// A result after discharge can page about a ward that has no patients.
	for _, stay := range found.stays {
		if stay.HasEpisode {
			wards = append(wards, stay.Ward)
		}
	}
	found.onCall = map[string]rota.Holders{}
	for _, ward := range wards {
		if known[ward] == nil {
			holders, err := rota.Rota{Policy: r.policy}.OnCall(ctx, r.db, ward, postgres.Now())
			if err != nil {
				return err
			}
			known[ward] = holders
		}
		found.onCall[ward] = known[ward]
	}
	return nil
}

func (c *census) tooMany(watched scope) bool {
	if watched.kind == myBoard || watched.ward != "" {
		return false
	}
	var patients int64
	for _, row := range c.wardsWithin(watched) {
		patients += row.Patients
	}
	return patients > mostOnOneBoard
}

func (c *census) wardsWithin(watched scope) []boarddb.BoardWardsRow {
	return slices.DeleteFunc(slices.Clone(c.wards), func(row boarddb.BoardWardsRow) bool { return !watched.within.has(row.Ward) })
}

// isOn holds for a screen that was opened before the policy renamed its ward.
func (c *census) isOn(watched scope, ward string) bool {
	return watched.within.has(ward) && (watched.ward == "" || c.hospital.IsSameWard(watched.ward, ward))
}

func (c *census) wardsOf(watched scope) (wards []string) {
	if c.tooMany(watched) {
		return nil
	}
	for _, row := range c.wards {
		if c.isOn(watched, row.Ward) {
			wards = append(wards, row.Ward)
		}
	}
	return wards
}

// dutiesOf goes by the rota as it stands, so a person's patients pass on with the shift.
func (c *census) dutiesOf(person watchingPerson) duties {
	held := duties{}
	for ward, holders := range c.onCall {
		for role, contacts := range holders {
			if slices.ContainsFunc(contacts, person.is) {
				held[role] = append(held[role], ward)
			}
		}
	}
	for _, wards := range held {
		slices.Sort(wards)
	}
	return held
}

// staysOf are those that have a row on a board.
func (c *census) staysOf(watched scope) (stays []boarddb.BoardStampsRow) {
	switch {
	case watched.kind == oneStay:
		return nil
	case watched.kind == myBoard:
		return c.staysPaging(watched)
	case c.tooMany(watched):
		return nil
	}
	for _, stay := range c.stays {
		if stay.Live && c.isOn(watched, stay.Ward) {
			stays = append(stays, stay)
		}
	}
	return stays
}

// staysPaging have an open episode, on one of a person's wards or that has paged them.
func (c *census) staysPaging(watched scope) (stays []boarddb.BoardStampsRow) {
	var wards []string
	for _, held := range c.dutiesOf(watched.person) {
		wards = append(wards, held...)
	}
	wards = slices.DeleteFunc(wards, func(ward string) bool { return !watched.within.has(ward) })
	for _, stay := range c.stays {
		if stay.HasEpisode && (slices.Contains(wards, stay.Ward) || slices.ContainsFunc(stay.Paged, watched.person.isPaged)) {
			stays = append(stays, stay)
		}
	}
	return stays
}

// stampOf changes whenever a stay's own page should be fetched again.
func (c *census) stampOf(watched scope) string {
	var stamp int64
	for _, stay := range c.stays {
		if stay.ID == watched.stay {
			stamp = stay.Stamp
		}
	}
	return fmt.Sprint(stamp, c.noticesStamp)
}
