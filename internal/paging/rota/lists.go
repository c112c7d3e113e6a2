package rota

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/platform/wards"
)

// overrideOutlook is how far into an override the wards are found that it does not reach.
const overrideOutlook = 31 * 24 * time.Hour

// Shifts have today's names for their wards and people.
func (r Rota) Shifts(ctx context.Context, db postgres.Querier, query pagingdb.ListShiftsParams) ([]Shift, error) {
	rows, err := pagingdb.New(db).ListShifts(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("read the rota's shifts: %w", err)
	}
	return r.describeShifts(ctx, db, rows)
}

func (r Rota) describeShifts(ctx context.Context, db postgres.Querier, rows []models.RotaShift) ([]Shift, error) {
	known, err := wards.ReadAll(ctx, db, r.Policy.Current())
	if err != nil {
		return nil, err
	}
	var named roll
	holders := make([][]Holder, len(rows))
	for i, row := range rows {
		holders[i], err = named.note(row.Holders)
		if err != nil {
			return nil, err
		}
	}
	if err := named.read(ctx, db); err != nil {
		return nil, err
	}
	shifts := make([]Shift, len(rows))
	for i, row := range rows {
		shift := Shift{
			ID: row.ID, Post: Post{row.Role, known.Name(row.Ward)}, Start: clockAt(row.StartMinute), End: clockAt(row.EndMinute), Version: row.Version,
		}
		for _, weekday := range row.Weekdays {
			shift.Days = append(shift.Days, week[weekday])
		}
		contacts := named.contacts(holders[i])
		if row.FirstDay != nil {
			shift.Rotation = &Rotation{People: contacts, StartsOn: row.FirstDay.Format(time.DateOnly), TurnDays: row.TurnDays}
		} else if len(contacts) > 0 {
			shift.Person = contacts[0]
		}
		shifts[i] = shift
	}
	return shifts, nil
}

// Overrides have today's names for their wards and people.
func (r Rota) Overrides(ctx context.Context, db postgres.Querier, query pagingdb.ListOverridesParams) ([]Override, error) {
	rows, err := pagingdb.New(db).ListOverrides(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("read the rota's overrides: %w", err)
	}
	return r.describeOverrides(ctx, db, rows, query.Now)
}

func (r Rota) describeOverrides(ctx context.Context, db postgres.Querier, rows []models.RotaOverride, now time.Time) ([]Override, error) {
	known, err := wards.ReadAll(ctx, db, r.Policy.Current())
	if err != nil {
		return nil, err
	}
	var named roll
	holders := make([][]Holder, len(rows))
	for i, row := range rows {
		holders[i], err = named.noteOverride(row)
		if err != nil {
			return nil, err
		}
	}
	if err := named.read(ctx, db); err != nil {
		return nil, err
	}
	overrides := make([]Override, len(rows))
	for i, row := range rows {
		override := Override{
			ID: row.ID, Post: Post{row.Role, known.Name(row.Ward)}, Extra: row.Extra, StartsAt: row.StartsAt, EndsAt: row.EndsAt, Version: row.Version,
		}
		if len(holders[i]) > 0 {
			override.Person = new(named.contact(holders[i][0]))
		}
		if row.InsteadOf != nil {
			override.InsteadOf = new(named.contact(Holder{ID: *row.InsteadOf}))
		}
		override.NotOn, err = r.wardsPassedOver(ctx, db, known, row, now)
		if err != nil {
			return nil, err
		}
		overrides[i] = override
	}
	return overrides, nil
}

func (r *roll) noteOverride(row models.RotaOverride) ([]Holder, error) {
	if row.InsteadOf != nil {
		r.ids = append(r.ids, *row.InsteadOf)
	}
	return r.note(row.Holders)
}

// wardsPassedOver have entries of their own that come before an override on every ward.
func (r Rota) wardsPassedOver(ctx context.Context, db postgres.Querier, known wards.Directory, row models.RotaOverride, now time.Time) ([]string, error) {
	if row.Ward != "" || row.InsteadOf != nil || !row.EndsAt.After(now) {
		return nil, nil
	}
	from := later(row.StartsAt, now)
	schedule, err := r.readSchedule(ctx, db, everyWard(known), from, sooner(row.EndsAt, from.Add(overrideOutlook)))
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(schedule.WardsWithOwn(row.Role), func(ward string) bool {
		return !slices.ContainsFunc(schedule.spans[Post{row.Role, ward}], func(own span) bool { return own.effect == holds || own.effect == replaces })
	}), nil
}
