package rota

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// Day is a day of the week.
type Day string

// week is in the order of time.Weekday.
var week = []Day{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}

// Clock is a time of day, such as "08:00".
type Clock string

const minutesInDay = 24 * 60

func (c Clock) minute(field string) (int, error) {
	if c == "24:00" {
		return 0, nil
	}
	at, err := time.Parse("15:04", string(c))
	if err != nil {
		return 0, problem.Invalid(field, "%.20q is not a time of day such as 08:00 or 20:30", c)
	}
	return at.Hour()*60 + at.Minute(), nil
}

func clockAt(minute int) Clock { return Clock(fmt.Sprintf("%02d:%02d", minute/60, minute%60)) }

// Shift is a duty that recurs every week.
type Shift struct {
	ID uuid.UUID `json:"id,omitzero" readOnly:"true"`
	Post
	Person Contact `json:"person"`
	Days   []Day   `json:"days,omitempty" enum:"mon,tue,wed,thu,fri,sat,sun" doc:"The days on which it starts. Defaults to every day."`
	Start  Clock   `json:"start" example:"08:00" doc:"In the ward's time zone, or without a ward the hospital's."`
	End    Clock   `json:"end" example:"20:00" doc:"A time that is not after the start is on the next day."`
}

// ShiftOf describes a stored shift.
func ShiftOf(row models.RotaShift) Shift {
	shift := Shift{
		ID: row.ID, Post: Post{row.Role, row.Ward}, Person: Contact{row.Person, row.Email, row.Phone},
		Start: clockAt(row.StartMinute), End: clockAt(row.EndMinute),
	}
	for _, weekday := range row.Weekdays {
		shift.Days = append(shift.Days, week[weekday])
	}
	return shift
}

// covers goes by the wall clock, so that shifts which meet still do when the clocks change.
func covers(shift models.RotaShift, local time.Time) bool {
	minute := local.Hour()*60 + local.Minute()
	today := int(local.Weekday())
	end := shift.EndMinute
	if end <= shift.StartMinute {
		end += minutesInDay
	}
	beganToday := slices.Contains(shift.Weekdays, today) && shift.StartMinute <= minute && minute < end
	beganYesterday := slices.Contains(shift.Weekdays, (today+6)%7) && minute+minutesInDay < end
	return beganToday || beganYesterday
}

// AddShift puts a shift on the rota.
func (r Rota) AddShift(ctx context.Context, tx *postgres.Tx, by auth.Principal, shift Shift) (Shift, error) {
	post, err := r.check(ctx, tx, shift.Post)
	if err != nil {
		return Shift{}, err
	}
	person, err := shift.Person.Checked()
	if err != nil {
		return Shift{}, problem.Within("person", err)
	}
	if shift.Start == "24:00" {
		return Shift{}, problem.Invalid("start", "24:00 ends a day: start at 00:00 on the next")
	}
	start, err := shift.Start.minute("start")
	if err != nil {
		return Shift{}, err
	}
	end, err := shift.End.minute("end")
	if err != nil {
		return Shift{}, err
	}
	row := models.RotaShift{
		ID: uuid.Must(uuid.NewV7()), Role: post.Role, Ward: post.Ward, Person: person.Name, Email: person.Email, Phone: person.Phone,
		StartMinute: start, EndMinute: end,
	}
	for _, day := range shift.Days {
		if !slices.Contains(week, day) {
			return Shift{}, problem.Invalid("days", "%.20q is not one of %v", day, week)
		}
	}
	for weekday, day := range week {
		if len(shift.Days) == 0 || slices.Contains(shift.Days, day) {
			row.Weekdays = append(row.Weekdays, weekday)
		}
	}
	tx.Audit(ctx, postgres.Entry{By: by, Action: "rota.add_shift", Detail: describe(row.ID, post, person)})
	return ShiftOf(row), pagingdb.New(tx).InsertShift(ctx, pagingdb.InsertShiftParams(row))
}

// RemoveShift takes a shift off the rota.
func (Rota) RemoveShift(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID) error {
	return remove(ctx, tx, by, "shift", id, pagingdb.New(tx).DeleteShift)
}

// AddStandIns gives each role that has no shift a holder at all hours, synthetic unless one is named, for trials and tests.
func (r Rota) AddStandIns(ctx context.Context, tx *postgres.Tx, named Holders) error {
	filled, err := pagingdb.New(tx).RolesWithShifts(ctx)
	if err != nil {
		return fmt.Errorf("read the rota: %w", err)
	}
	for _, role := range r.Policy.Current().Roles() {
		if slices.Contains(filled, role) {
			continue
		}
		person := cmp.Or(named[role], Contact{Name: "Synthetic " + strings.ToLower(string(role))})
		standIn := Shift{Post: Post{Role: role}, Person: person, Start: "00:00", End: "24:00"}
		if _, err := r.AddShift(ctx, tx, auth.Vigil, standIn); err != nil {
			return err
		}
	}
	return nil
}
