package board

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/people"
	"github.com/vigil-health/vigil/internal/platform/people/peopledb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/platform/wards"
)

const (
	skipsShown      = 10
	comingGapsShown = 12
)

type rotaPage struct {
	// Ward is empty for the entries on every ward.
	Ward  string
	Wards []string
	Roles []escalation.Role

	OnCall []rota.Duty
	Week   []rotaDay
	// Before and After are the first days of the weeks on either side, and NotOn the wards for which this one does not speak.
	Before, After string
	NotOn         []string

	ComingGaps, LaterGaps []rota.ComingGap
	Shifts                []rota.Shift
	Overrides             []rota.Override
	People                []people.Person
	Skips                 []models.RotaGap
}

type rotaDay struct {
	Title string
	Roles []rotaDayRole
}

type rotaDayRole struct {
	Role  escalation.Role
	Turns []rotaTurn
}

// rotaTurn is as much of a period as falls on one day.
type rotaTurn struct {
	Hours  string
	People []rota.Contact
}

func (p rotaPage) wardShown() string { return p.Ward }

func (rotaPage) Days() []rota.Day { return []rota.Day{"mon", "tue", "wed", "thu", "fri", "sat", "sun"} }

// JSON is an entry as it is stored, for the form that changes it.
func (rotaPage) JSON(entry any) (string, error) {
	encoded, err := json.Marshal(entry)
	return string(encoded), err
}

func (b *Board) loadRota(r *http.Request) (shown rotaPage, err error) {
	ctx := r.Context()
	now := postgres.Now()
	onCall := rota.Rota{Policy: b.Policy}
	week, err := onCall.Week(ctx, b.DB, r.URL.Query().Get("ward"), r.URL.Query().Get("from"), now)
	if err != nil {
		return shown, err
	}
	shown = rotaPage{
		Ward: week.Ward, Roles: b.Policy.Current().Roles(), Week: daysOf(week), NotOn: week.NotOn,
		Before: week.StartsAt.AddDate(0, 0, -rota.DaysInWeek).Format(time.DateOnly), After: week.EndsAt.Format(time.DateOnly),
	}
	shown.OnCall, err = onCall.Duties(ctx, b.DB, week.Ward, now)
	if err != nil {
		return shown, err
	}
	gaps, err := onCall.ComingGaps(ctx, b.DB, now)
	if err != nil {
		return shown, err
	}
	gaps = slices.DeleteFunc(gaps, func(gap rota.ComingGap) bool { return !shown.isAbout(gap.Wards...) })
	shown.ComingGaps = gaps[:min(len(gaps), comingGapsShown)]
	shown.LaterGaps = gaps[len(shown.ComingGaps):]
	if err := b.loadRotaEntries(r, &shown, now); err != nil {
		return shown, err
	}
	return shown, b.loadRotaChoices(r, &shown)
}

// isAbout is true of what is on the page's ward, or on every ward.
func (p rotaPage) isAbout(names ...string) bool {
	return p.Ward == "" || len(names) == 0 || names[0] == "" || slices.Contains(names, p.Ward)
}

func (b *Board) loadRotaEntries(r *http.Request, shown *rotaPage, now time.Time) error {
	onCall := rota.Rota{Policy: b.Policy}
	shifts, err := onCall.Shifts(r.Context(), b.DB, pagingdb.ListShiftsParams{RowLimit: wholeList})
	if err != nil {
		return err
	}
	shown.Shifts = slices.DeleteFunc(shifts, func(shift rota.Shift) bool { return !shown.isAbout(shift.Ward) })
	overrides, err := onCall.Overrides(r.Context(), b.DB, pagingdb.ListOverridesParams{Now: now, RowLimit: wholeList})
	if err != nil {
		return err
	}
	shown.Overrides = slices.DeleteFunc(overrides, func(override rota.Override) bool { return !shown.isAbout(override.Ward) })
	shown.Skips, err = pagingdb.New(b.DB).ListRotaGaps(r.Context(), pagingdb.ListRotaGapsParams{Before: math.MaxInt64, RowLimit: skipsShown})
	if err != nil {
		return fmt.Errorf("read the calls that skipped a role: %w", err)
	}
	return nil
}

func (b *Board) loadRotaChoices(r *http.Request, shown *rotaPage) error {
	listed, err := wards.List(r.Context(), b.DB, b.Policy.Current())
	if err != nil {
		return err
	}
	for _, ward := range listed {
		shown.Wards = append(shown.Wards, ward.Name)
	}
	rows, err := peopledb.New(b.DB).AllPeople(r.Context())
	if err != nil {
		return fmt.Errorf("read people: %w", err)
	}
	for _, row := range rows {
		shown.People = append(shown.People, people.View(row))
	}
	slices.SortFunc(shown.People, func(a, b people.Person) int { return cmp.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)) })
	return nil
}

// daysOf cuts a week's periods at each midnight.
func daysOf(week rota.Week) (days []rotaDay) {
	for number := range rota.DaysInWeek {
		from := week.StartsAt.AddDate(0, 0, number)
		to := week.StartsAt.AddDate(0, 0, number+1)
		day := rotaDay{Title: from.Format("Mon 2 Jan")}
		for _, period := range week.Periods {
			if !period.StartsAt.Before(to) || !period.EndsAt.After(from) {
				continue
			}
			if len(day.Roles) == 0 || day.Roles[len(day.Roles)-1].Role != period.Role {
				day.Roles = append(day.Roles, rotaDayRole{Role: period.Role})
			}
			role := &day.Roles[len(day.Roles)-1]
			role.Turns = append(role.Turns, rotaTurn{Hours: hoursWithin(period, from, to), People: period.People})
		}
		days = append(days, day)
	}
	return days
}

func hoursWithin(period rota.Period, from, to time.Time) string {
	start := period.StartsAt.In(from.Location()).Format("15:04")
	end := period.EndsAt.In(from.Location()).Format("15:04")
	switch startsToday, endsToday := period.StartsAt.After(from), period.EndsAt.Before(to); {
	case startsToday && endsToday:
		return start + "–" + end
	case startsToday:
		return "from " + start
	case endsToday:
		return "until " + end
	default:
		return "all day"
	}
}
