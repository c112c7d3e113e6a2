package rota

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/people"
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
	Person   Contact   `json:"person,omitzero" doc:"Give this or a rotation."`
	Rotation *Rotation `json:"rotation,omitempty"`
	Days     []Day     `json:"days,omitzero" enum:"mon,tue,wed,thu,fri,sat,sun" doc:"The days on which it starts. Left out, every day; an empty list is refused."`
	Start    Clock     `json:"start" example:"08:00" doc:"In the ward's time zone, or without a ward the hospital's."`
	End      Clock     `json:"end" example:"20:00" doc:"A time that is not after the start is on the next day."`
	Version  int       `json:"version,omitempty" doc:"A change must give the one that it was made from."`
}

// Rotation has people take a shift in turn.
type Rotation struct {
	People   []Contact `json:"people" minItems:"2" maxItems:"100" doc:"In order. Someone may have more than one turn."`
	StartsOn string    `json:"starts_on" format:"date" doc:"The first day of the first person's turn. Before it, nobody has the shift."`
	TurnDays int       `json:"turn_days" minimum:"1" maximum:"366" doc:"The calendar days in a turn. A shift is theirs in whose turn it starts."`
}

// Holders are its person, or those who take turns.
func (s Shift) Holders() []Contact {
	if s.Rotation != nil {
		return s.Rotation.People
	}
	return []Contact{s.Person}
}

// AddShift puts a shift on the rota, beside any others for its post.
func (r Rota) AddShift(ctx context.Context, tx *postgres.Tx, by auth.Principal, shift Shift) (Shift, error) {
	row, err := r.shiftRow(ctx, tx, by, shift, models.RotaShift{ID: uuid.Must(uuid.NewV7())})
	if err != nil {
		return Shift{}, err
	}
	if err := pagingdb.New(tx).InsertShift(ctx, pagingdb.InsertShiftParams(row)); err != nil {
		return Shift{}, fmt.Errorf("store a shift: %w", err)
	}
	return r.auditShift(ctx, tx, by, "rota.add_shift", row)
}

// ChangeShift replaces a shift, unless it has changed since the version given.
func (r Rota) ChangeShift(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID, shift Shift) (Shift, error) {
	if shift.Version == anyVersion {
		return Shift{}, errNoVersion
	}
	was, err := pagingdb.New(tx).LockShift(ctx, id)
	if err := checkLocked(err, "shift", id, was.Version, shift.Version); err != nil {
		return Shift{}, err
	}
	row, err := r.shiftRow(ctx, tx, by, shift, was)
	if err != nil {
		return Shift{}, err
	}
	if err := pagingdb.New(tx).UpdateShift(ctx, pagingdb.UpdateShiftParams(row)); err != nil {
		return Shift{}, fmt.Errorf("store shift %s: %w", id, err)
	}
	return r.auditShift(ctx, tx, by, "rota.change_shift", row)
}

// RemoveShift takes a shift off the rota. A version of 0 is any.
func (r Rota) RemoveShift(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID, version int) error {
	was, err := pagingdb.New(tx).LockShift(ctx, id)
	if err := checkLocked(err, "shift", id, was.Version, version); err != nil {
		return err
	}
	if err := pagingdb.New(tx).DeleteShift(ctx, id); err != nil {
		return fmt.Errorf("remove shift %s: %w", id, err)
	}
	_, err = r.auditShift(ctx, tx, by, "rota.remove_shift", was)
	return err
}

func (r Rota) auditShift(ctx context.Context, tx *postgres.Tx, by auth.Principal, action postgres.Action, row models.RotaShift) (Shift, error) {
	shown, err := r.describeShifts(ctx, tx, []models.RotaShift{row})
	if err != nil {
		return Shift{}, err
	}
	shift := shown[0]
	tx.Audit(ctx, postgres.Entry{By: by, Action: action, Detail: describe(shift.ID, shift.Post, shift.Holders()...)})
	return shift, nil
}

// shiftRow checks a shift, and gives the row that follows one.
func (r Rota) shiftRow(ctx context.Context, tx *postgres.Tx, by auth.Principal, shift Shift, was models.RotaShift) (models.RotaShift, error) {
	row := models.RotaShift{ID: was.ID, Version: was.Version + 1}
	post, err := r.check(ctx, tx, shift.Post, was.Ward)
	if err != nil {
		return row, err
	}
	row.Role = post.Role
	row.Ward = post.Ward
	if shift.Start == "24:00" {
		return row, problem.Invalid("start", "24:00 ends a day: start at 00:00 on the next")
	}
	row.StartMinute, err = shift.Start.minute("start")
	if err != nil {
		return row, err
	}
	row.EndMinute, err = shift.End.minute("end")
	if err != nil {
		return row, err
	}
	row.Weekdays, err = weekdaysOf(shift.Days)
	if err != nil {
		return row, err
	}
	if shift.Rotation != nil {
		firstDay, err := shift.firstDay()
		if err != nil {
			return row, err
		}
		row.FirstDay = &firstDay
		row.TurnDays = shift.Rotation.TurnDays
	}
	row.Holders, err = shift.storeHolders(ctx, tx, by)
	return row, err
}

func weekdaysOf(days []Day) ([]int, error) {
	if days != nil && len(days) == 0 {
		return nil, problem.Invalid("days", "choose at least one day")
	}
	for _, day := range days {
		if !slices.Contains(week, day) {
			return nil, problem.Invalid("days", "%.20q is not one of %v", day, week)
		}
	}
	var weekdays []int
	for weekday, day := range week {
		if days == nil || slices.Contains(days, day) {
			weekdays = append(weekdays, weekday)
		}
	}
	return weekdays, nil
}

// firstDay checks a shift's rotation.
func (s Shift) firstDay() (time.Time, error) {
	day, err := time.Parse(time.DateOnly, s.Rotation.StartsOn)
	switch {
	case s.Person != Contact{}:
		return day, problem.Invalid("rotation", "give a person or a rotation, not both")
	case err != nil:
		return day, problem.Invalid("rotation.starts_on", "%.20q is not a date such as 2027-03-01", s.Rotation.StartsOn)
	case len(s.Rotation.People) < 2:
		return day, problem.Invalid("rotation.people", "it takes at least two to take turns")
	case s.Rotation.TurnDays < 1:
		return day, problem.Invalid("rotation.turn_days", "must be at least 1")
	default:
		return day, nil
	}
}

func (s Shift) storeHolders(ctx context.Context, tx *postgres.Tx, by auth.Principal) ([]byte, error) {
	everyone, err := people.OpenDirectory(ctx, tx)
	if err != nil {
		return nil, err
	}
	var holders []Holder
	for i, contact := range s.Holders() {
		field := "person"
		if s.Rotation != nil {
			field = fmt.Sprintf("rotation.people[%d]", i)
		}
		holder, err := resolve(ctx, tx, by, everyone, contact)
		if err != nil {
			return nil, problem.Within(field, err)
		}
		holders = append(holders, holder)
	}
	return json.Marshal(holders)
}

// AddStandIns gives each role that has no shift a holder at all hours, synthetic unless one is named, for trials and tests.
func (r Rota) AddStandIns(ctx context.Context, tx *postgres.Tx, named map[escalation.Role]Contact) error {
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
