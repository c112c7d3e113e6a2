package rota

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/platform/wards"
)

// effect is what an entry does to its post.
type effect int

const (
	holds effect = iota
	replaces
	adds
	swaps
)

// span is one entry's stretch of time.
type span struct {
	effect   effect
	from, to time.Time
	// holders has one, or none for an override that leaves a vacancy.
	holders   []Holder
	insteadOf uuid.UUID
}

func (s span) covers(at time.Time) bool { return !at.Before(s.from) && at.Before(s.to) }

// Schedule is the rota between two times. Paging, the week's view and the search for gaps all ask it, and so agree.
type Schedule struct {
	from, to time.Time
	spans    map[Post][]span
	named    roll
}

// extent is the wards whose own entries are read, beside those for every ward.
type extent struct {
	isAll     bool
	spellings []string
	name      func(stored string) string
}

func everyWard(known wards.Directory) extent { return extent{isAll: true, name: known.Name} }

func oneWard(ward wards.Filter) extent {
	return extent{spellings: ward.Spellings(), name: func(stored string) string {
		if stored == "" {
			return ""
		}
		return ward.Name
	}}
}

// Schedule reads every ward's entries.
func (r Rota) Schedule(ctx context.Context, db postgres.Querier, known wards.Directory, from, to time.Time) (*Schedule, error) {
	return r.readSchedule(ctx, db, everyWard(known), from, to)
}

func (r Rota) readSchedule(ctx context.Context, db postgres.Querier, of extent, from, to time.Time) (*Schedule, error) {
	queries := pagingdb.New(db)
	shifts, err := queries.ShiftsCovering(ctx, pagingdb.ShiftsCoveringParams{EveryWard: of.isAll, Spellings: of.spellings})
	if err != nil {
		return nil, fmt.Errorf("read the rota's shifts: %w", err)
	}
	during := pagingdb.OverridesCoveringParams{EveryWard: of.isAll, Spellings: of.spellings, Since: from, Until: to}
	imported, err := queries.ImportedShiftsCovering(ctx, pagingdb.ImportedShiftsCoveringParams(during))
	if err != nil {
		return nil, fmt.Errorf("read the rota's imported shifts: %w", err)
	}
	overrides, err := queries.OverridesCovering(ctx, during)
	if err != nil {
		return nil, fmt.Errorf("read the rota's overrides: %w", err)
	}
	s := &Schedule{from: from, to: to, spans: map[Post][]span{}}
	for _, row := range shifts {
		post := Post{row.Role, of.name(row.Ward)}
		if err := s.addWeekly(post, row, r.Policy.For(post.Ward).TimeZone.Location); err != nil {
			return nil, err
		}
	}
	for _, row := range imported {
		s.named.ids = append(s.named.ids, row.PersonID)
		holder := Holder{ID: row.PersonID, Email: row.Email, Phone: row.Phone}
		s.add(Post{row.Role, of.name(row.Ward)}, span{from: row.StartsAt, to: row.EndsAt, holders: []Holder{holder}})
	}
	for _, row := range overrides {
		if err := s.addOverride(Post{row.Role, of.name(row.Ward)}, row); err != nil {
			return nil, err
		}
	}
	return s, s.named.read(ctx, db)
}

func (s *Schedule) add(post Post, one span) {
	if one.from.Before(s.to) && one.to.After(s.from) {
		s.spans[post] = append(s.spans[post], one)
	}
}

// addWeekly goes by the wall clock, so that shifts which meet still do when the clocks change.
func (s *Schedule) addWeekly(post Post, row models.RotaShift, zone *time.Location) error {
	holders, err := s.named.note(row.Holders)
	if err != nil || len(holders) == 0 {
		return err
	}
	end := row.EndMinute
	if end <= row.StartMinute {
		end += minutesInDay
	}
	last := dateOf(s.to.In(zone)).AddDate(0, 0, 1)
	for day := dateOf(s.from.In(zone)).AddDate(0, 0, -1); !day.After(last); day = day.AddDate(0, 0, 1) {
		hasBegun := row.FirstDay == nil || !day.Before(*row.FirstDay)
		if !hasBegun || !slices.Contains(row.Weekdays, int(day.Weekday())) {
			continue
		}
		turn := 0
		if row.FirstDay != nil {
			days := int((day.Unix() - row.FirstDay.Unix()) / (minutesInDay * 60))
			turn = days / row.TurnDays % len(holders)
		}
		s.add(post, span{from: atMinute(day, row.StartMinute, zone), to: atMinute(day, end, zone), holders: holders[turn : turn+1]})
	}
	return nil
}

func (s *Schedule) addOverride(post Post, row models.RotaOverride) error {
	holders, err := s.named.noteOverride(row)
	if err != nil {
		return err
	}
	override := span{effect: replaces, from: row.StartsAt, to: row.EndsAt, holders: holders}
	if row.Extra {
		override.effect = adds
	}
	if row.InsteadOf != nil {
		override.effect = swaps
		override.insteadOf = *row.InsteadOf
	}
	s.add(post, override)
	return nil
}

// levels are the entries for every ward, and then the ward's own.
func (s *Schedule) levels(post Post) [][]span {
	levels := [][]span{s.spans[Post{Role: post.Role}]}
	if post.Ward != "" {
		levels = append(levels, s.spans[post])
	}
	return levels
}

// HoldersOf lays a ward's entries over the hospital's, and overrides over shifts. Entries of the same standing all hold.
func (s *Schedule) HoldersOf(post Post, at time.Time) []Contact {
	var holders []Holder
	var swapped []span
	for _, level := range s.levels(post) {
		byEffect := map[effect][]Holder{}
		for _, one := range level {
			if !one.covers(at) {
				continue
			}
			byEffect[one.effect] = append(byEffect[one.effect], one.holders...)
			if one.effect == swaps {
				swapped = append(swapped, one)
			}
		}
		for _, stronger := range []effect{holds, replaces} {
			if instead, isInForce := byEffect[stronger]; isInForce {
				holders = instead
			}
		}
		holders = append(holders, byEffect[adds]...)
	}
	contacts := s.swap(s.named.contacts(holders), swapped)
	slices.SortFunc(contacts, func(a, b Contact) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), slices.Compare(a.ID[:], b.ID[:]), cmp.Compare(a.Email, b.Email), cmp.Compare(a.Phone, b.Phone))
	})
	return slices.Compact(contacts)
}

// swap takes the overrides in the order in which they were made, so that someone who covers can be covered for.
func (s *Schedule) swap(contacts []Contact, overrides []span) []Contact {
	var wereOn []uuid.UUID
	for _, override := range overrides {
		for _, contact := range contacts {
			wereOn = append(wereOn, contact.ID)
		}
		away := s.named.people[override.insteadOf].ID
		if slices.Contains(wereOn, away) {
			contacts = slices.DeleteFunc(contacts, func(contact Contact) bool { return contact.ID == away })
			contacts = append(contacts, s.named.contacts(override.holders)...)
		}
	}
	return contacts
}

// WardsWithOwn are those that have an entry of their own for a role, in order.
func (s *Schedule) WardsWithOwn(role escalation.Role) (names []string) {
	for post := range s.spans {
		if post.Role == role && post.Ward != "" {
			names = append(names, post.Ward)
		}
	}
	slices.Sort(names)
	return names
}

// Period is a stretch of time in which the same people hold a role.
type Period struct {
	Role     escalation.Role `json:"role"`
	StartsAt time.Time       `json:"starts_at"`
	EndsAt   time.Time       `json:"ends_at"`
	People   []Contact       `json:"people,omitempty" doc:"Absent when the role is vacant."`
}

// Periods divide the whole schedule, in order.
func (s *Schedule) Periods(post Post) (periods []Period) {
	edges := []time.Time{s.from, s.to}
	for _, one := range slices.Concat(s.levels(post)...) {
		edges = append(edges, later(one.from, s.from), sooner(one.to, s.to))
	}
	slices.SortFunc(edges, time.Time.Compare)
	edges = slices.CompactFunc(edges, time.Time.Equal)
	for i, from := range edges[:len(edges)-1] {
		holders := s.HoldersOf(post, from)
		if i == 0 || !slices.Equal(holders, periods[len(periods)-1].People) {
			periods = append(periods, Period{Role: post.Role, StartsAt: from.UTC(), People: holders})
		}
		periods[len(periods)-1].EndsAt = edges[i+1].UTC()
	}
	return periods
}

// dateOf is the day on a time's own clocks, as midnight in UTC.
func dateOf(local time.Time) time.Time {
	return time.Date(local.Year(), local.Month(), local.Day(), 0, 0, 0, 0, time.UTC)
}

func atMinute(day time.Time, minute int, zone *time.Location) time.Time {
	return time.Date(day.Year(), day.Month(), day.Day(), 0, minute, 0, 0, zone)
}

func later(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

func sooner(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }
