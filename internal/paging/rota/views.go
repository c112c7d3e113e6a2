package rota

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/wards"
	"github.com/vigil-health/vigil/internal/problem"
)

// DaysInWeek is how many a week's view has, and how far ahead gaps are looked for.
const DaysInWeek = 7

// Duty is one of the policy's roles, and who holds it.
type Duty struct {
	Role      escalation.Role `json:"role"`
	Person    *Contact        `json:"person,omitempty" doc:"The first of people."`
	People    []Contact       `json:"people,omitempty" doc:"All who are called. Absent when the role is vacant."`
	Elsewhere []WardDuty      `json:"elsewhere,omitempty" doc:"When no ward was asked about: those on which others are called."`
}

// WardDuty is who holds a role on one ward.
type WardDuty struct {
	Ward   string    `json:"ward"`
	People []Contact `json:"people,omitempty" doc:"Absent when the role is vacant there."`
}

// rolesOn are those that a ward's steps name, or without a ward that any do.
func (r Rota) rolesOn(ward string) []escalation.Role {
	if ward == "" {
		return r.Policy.Current().Roles()
	}
	return r.Policy.For(ward).Paging.Roles()
}

// Duties has each of a ward's roles, with whoever holds it at a time.
func (r Rota) Duties(ctx context.Context, db postgres.Querier, ward string, at time.Time) ([]Duty, error) {
	known, err := wards.ReadAll(ctx, db, r.Policy.Current())
	if err != nil {
		return nil, err
	}
	schedule, err := r.Schedule(ctx, db, known, at, at.Add(time.Microsecond))
	if err != nil {
		return nil, err
	}
	ward = known.Name(ward)
	var duties []Duty
	for _, role := range r.rolesOn(ward) {
		duty := Duty{Role: role, People: schedule.HoldersOf(Post{role, ward}, at)}
		if len(duty.People) > 0 {
			duty.Person = &duty.People[0]
		}
		for _, other := range schedule.WardsWithOwn(role) {
			there := schedule.HoldersOf(Post{role, other}, at)
			if ward == "" && !slices.Equal(there, duty.People) {
				duty.Elsewhere = append(duty.Elsewhere, WardDuty{Ward: other, People: there})
			}
		}
		duties = append(duties, duty)
	}
	return duties, nil
}

// Week is who holds each of a ward's roles for seven days.
type Week struct {
	Ward     string    `json:"ward,omitempty"`
	TimeZone string    `json:"time_zone"`
	StartsAt time.Time `json:"starts_at"`
	EndsAt   time.Time `json:"ends_at"`
	Periods  []Period  `json:"periods" doc:"By role, and then in order. They cover all the time."`
	NotOn    []string  `json:"not_on,omitempty" doc:"When no ward was asked about: those that have entries of their own in this week."`
}

// Week starts on a day, or without one today, by the ward's clocks.
func (r Rota) Week(ctx context.Context, db postgres.Querier, ward, firstDay string, now time.Time) (Week, error) {
	known, err := wards.ReadAll(ctx, db, r.Policy.Current())
	if err != nil {
		return Week{}, err
	}
	ward = known.Name(ward)
	zone := r.Policy.For(ward).TimeZone.Location
	day, err := time.Parse(time.DateOnly, cmp.Or(firstDay, now.In(zone).Format(time.DateOnly)))
	if err != nil {
		return Week{}, problem.Invalid("from", "%.20q is not a date such as 2027-03-01", firstDay)
	}
	shown := Week{Ward: ward, TimeZone: zone.String(), StartsAt: atMinute(day, 0, zone), EndsAt: atMinute(day, DaysInWeek*minutesInDay, zone)}
	schedule, err := r.Schedule(ctx, db, known, shown.StartsAt, shown.EndsAt)
	if err != nil {
		return Week{}, err
	}
	for _, role := range r.rolesOn(ward) {
		shown.Periods = append(shown.Periods, schedule.Periods(Post{role, ward})...)
		if ward == "" {
			shown.NotOn = append(shown.NotOn, schedule.WardsWithOwn(role)...)
		}
	}
	slices.Sort(shown.NotOn)
	shown.NotOn = slices.Compact(shown.NotOn)
	return shown, nil
}
