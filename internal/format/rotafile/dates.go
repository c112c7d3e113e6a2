package rotafile

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/format/files"
	"github.com/vigil-health/vigil/internal/format/notation"
)

var (
	serialDate   = regexp.MustCompile(`^([45]\d{4})(?:[.,](\d+))?$`)
	dateAndClock = regexp.MustCompile(`^(.*[\da-z])(?:,? +|t)(\d{1,2}:\d\d(?::\d\d)? ?(?:[ap]m)?)$`)
	withWeekday  = regexp.MustCompile(`^([a-z]{2,9})[.,]* *(\d.*|[a-z]{3,9}\.? \d.*)$|^(.*?)[ ,(]+([a-z]{2,9})\)?$`)
	ordinal      = regexp.MustCompile(`(\d)(?:st|nd|rd|th)\b`)

	yearFirst  = regexp.MustCompile(`^(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})$`)
	eitherWay  = regexp.MustCompile(`^(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4}|\d\d)$|^(\d{1,2})/(\d{1,2})$`)
	dayMonth   = regexp.MustCompile(`^(\d{1,2})[-/. ]*([a-z]{3,9})(?:[-/., ]+(\d{4}|\d\d))?$`)
	monthDay   = regexp.MustCompile(`^([a-z]{3,9})\.? (\d{1,2})(?:,? (\d{4}))?$`)
	dayAlone   = regexp.MustCompile(`^\d{1,2}$`)
	titleMonth = regexp.MustCompile(`(?i)\b([a-z]{3,9})(?:[-., ]+(20\d\d)\b|-(\d\d)\b|\b)`)
)

// date is a cell's, as far as it was written. A year or a month of 0 was left out.
type date struct {
	cell
	year, month, day int
	// isEitherWay is true of 03/04, which is held here day first.
	isEitherWay bool
	weekday     *time.Weekday
	// minute is nil if there was no time of day, and zone if there was no offset.
	minute *int
	zone   *time.Location

	// on is the day, as midnight in UTC, once the sheet's dates have been settled together.
	on time.Time
}

func weekdayOf(word string) (time.Weekday, bool) {
	for weekday := time.Sunday; weekday <= time.Saturday; weekday++ {
		name := strings.ToLower(weekday.String())
		if len(word) >= 3 && strings.HasPrefix(name, word) || word == "weds" && weekday == time.Wednesday {
			return weekday, true
		}
	}
	return 0, false
}

func monthOf(word string) int {
	for month := time.January; month <= time.December; month++ {
		if len(word) >= 3 && strings.HasPrefix(strings.ToLower(month.String()), strings.ToLower(word)) {
			return int(month)
		}
	}
	return 0
}

// dateIn gives nil for a cell that does not look like a date. A day's number alone does not.
func (s *sheet) dateIn(c cell) *date {
	const longest = 50
	if len(c.text) > longest || !strings.ContainsAny(c.text, "0123456789") {
		return nil
	}
	text := strings.Join(strings.Fields(notation.Plain(c.text)), " ")
	if parts := serialDate.FindStringSubmatch(text); parts != nil {
		return s.serialDate(c, parts[1], parts[2])
	}
	if exact, err := time.Parse(time.RFC3339, strings.Replace(text, " ", "T", 1)); err == nil {
		_, offset := exact.Zone()
		minute := exact.Hour()*60 + exact.Minute()
		return &date{cell: c, year: exact.Year(), month: int(exact.Month()), day: exact.Day(), minute: &minute, zone: time.FixedZone("", offset)}
	}
	found := &date{cell: c}
	text = strings.TrimPrefix(ordinal.ReplaceAllString(strings.ToLower(text), "$1"), "w/c ")
	if parts := dateAndClock.FindStringSubmatch(text); parts != nil {
		minute, err := clockOf(cell{text: parts[2]})
		if err != nil {
			return nil
		}
		found.minute = &minute
		text = parts[1]
	}
	if parts := withWeekday.FindStringSubmatch(text); parts != nil {
		if weekday, isWeekday := weekdayOf(parts[1] + parts[4]); isWeekday {
			found.weekday = &weekday
			text = parts[2] + parts[3]
		}
	}
	if !found.parse(text) {
		return nil
	}
	return found
}

func (s *sheet) serialDate(c cell, days, fraction string) *date {
	part, _ := strconv.ParseFloat("0."+fraction+"0", 64) // the pattern admits only digits
	minute := int(math.Round(part * minutesInDay))
	epoch := time.Date(1899, time.December, 30, 0, minute, 0, 0, time.UTC)
	if s.from1904 {
		epoch = time.Date(1904, time.January, 1, 0, minute, 0, 0, time.UTC)
	}
	face := epoch.AddDate(0, 0, number(days))
	found := &date{cell: c, year: face.Year(), month: int(face.Month()), day: face.Day()}
	if fraction != "" {
		found.minute = new(minute % minutesInDay)
	}
	return found
}

func (d *date) parse(text string) bool {
	var year string
	if parts := yearFirst.FindStringSubmatch(text); parts != nil {
		year, d.month, d.day = parts[1], number(parts[2]), number(parts[3])
	} else if parts := eitherWay.FindStringSubmatch(text); parts != nil {
		year, d.month, d.day = parts[3], number(parts[2]+parts[5]), number(parts[1]+parts[4])
		d.isEitherWay = true
	} else if parts := dayMonth.FindStringSubmatch(text); parts != nil {
		year, d.month, d.day = parts[3], monthOf(parts[2]), number(parts[1])
	} else if parts := monthDay.FindStringSubmatch(text); parts != nil {
		year, d.month, d.day = parts[3], monthOf(parts[1]), number(parts[2])
	} else if d.weekday != nil && dayAlone.MatchString(text) {
		d.day = number(text)
		return true
	}
	if len(year) == 2 {
		year = "20" + year
	}
	d.year = number(year)
	return d.month != 0
}

// monthIn finds the first month that some titles name. One with no year is the nearest.
func (r *reader) monthIn(titles []string) time.Time {
	var nearest time.Time
	for _, title := range titles {
		if parts := serialDate.FindStringSubmatch(title); parts != nil {
			// A month that is typed into a cell is stored as its first day.
			if first := (&sheet{}).serialDate(cell{}, parts[1], ""); first.day == 1 {
				return dateOf(first.year, first.month, 1)
			}
		}
		for _, parts := range titleMonth.FindAllStringSubmatch(title, -1) {
			month := monthOf(parts[1])
			switch {
			case month == 0:
			case parts[2] != "":
				return dateOf(number(parts[2]), month, 1)
			case parts[3] != "":
				return dateOf(2000+number(parts[3]), month, 1)
			case nearest.IsZero():
				nearest = dateOf(nearestYear(month, r.hospital.Now), month, 1)
			}
		}
	}
	return nearest
}

func dateOf(year, month, day int) time.Time {
	return time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
}

func nearestYear(month int, to time.Time) int {
	const halfAYear = 6
	switch ahead := month - int(to.Month()); {
	case ahead > halfAYear:
		return to.Year() - 1
	case ahead < -halfAYear:
		return to.Year() + 1
	default:
		return to.Year()
	}
}

// reading is one way to take all of a sheet's dates.
type reading struct {
	days []time.Time
	// fault is about the first that cannot be taken that way, of so many.
	fault  error
	cell   cell
	faults int
}

// settle gives each date its day, and reports whether it could. All of a sheet's are in one order.
func (r *reader) settle(s *sheet, dates []*date, month time.Time) bool {
	chosen := r.readDates(dates, cmp.Or(r.dateOrder, files.DayFirst), month)
	first := slices.IndexFunc(dates, func(d *date) bool { return d.isEitherWay && d.day != d.month })
	if first >= 0 && r.dateOrder == "" {
		other := r.readDates(dates, files.MonthFirst, month)
		order := files.DayFirst
		if cmp.Or(chosen.faults-other.faults, other.likelihood(month)-chosen.likelihood(month)) > 0 {
			chosen, other, order = other, chosen, files.MonthFirst
		}
		if other.faults == 0 && other.likelihood(month) == chosen.likelihood(month) {
			r.refuse(s.place(dates[first].cell), fmt.Errorf("%q could be day-first or month-first: give the date order, %s or %s",
				dates[first].text, files.DayFirst, files.MonthFirst))
			return false
		}
		r.note("Dates such as %q were read %s.", dates[first].text, order)
	}
	if chosen.fault != nil {
		r.refuse(s.place(chosen.cell), chosen.fault)
		return false
	}
	for i, d := range dates {
		d.on = chosen.days[i]
	}
	if dates[0].year == 0 {
		r.note("%q was read as %s.", dates[0].text, dates[0].on.Format("Monday 2 January 2006"))
	}
	return true
}

// likelihood counts what speaks for a reading: three days that follow one another, and all being in the title's month.
func (g reading) likelihood(month time.Time) (signs int) {
	days := slices.Compact(slices.SortedFunc(slices.Values(g.days), time.Time.Compare))
	for i := 2; i < len(days); i++ {
		if days[i].Sub(days[i-2]) == 2*day {
			signs++
			break
		}
	}
	if !month.IsZero() && !slices.ContainsFunc(days, func(on time.Time) bool { return on.Month() != month.Month() }) {
		signs++
	}
	return signs
}

func (r *reader) readDates(dates []*date, order files.DateOrder, month time.Time) (g reading) {
	previous := month
	if !month.IsZero() && startsInMonthBefore(dates) {
		previous = month.AddDate(0, -1, 0)
	}
	for _, d := range dates {
		on, err := d.after(previous, order, r.hospital.Now)
		g.days = append(g.days, on)
		if err == nil {
			previous = on
			continue
		}
		if g.faults == 0 {
			g.fault, g.cell = err, d.cell
		}
		g.faults++
	}
	return g
}

// startsInMonthBefore is true of a month that is shown in whole weeks, as 29, 30, 1, 2 and on to its end.
func startsInMonthBefore(dates []*date) bool {
	turn := slices.IndexFunc(dates, func(d *date) bool { return d.day < dates[0].day })
	return dates[0].month == 0 && dates[0].day > 22 && turn > 0 && slices.ContainsFunc(dates[turn:], func(d *date) bool { return d.day > 22 })
}

// after fills in a missing month or year from the date before.
func (d *date) after(previous time.Time, order files.DateOrder, now time.Time) (time.Time, error) {
	year, month, dayOfMonth := d.year, d.month, d.day
	if d.isEitherWay && order == files.MonthFirst {
		month, dayOfMonth = dayOfMonth, month
	}
	if month == 0 && !d.isEitherWay {
		if previous.IsZero() {
			return previous, fmt.Errorf("%q has no month: give the month, as in %s", d.text, now.Format("2006-01"))
		}
		first := dateOf(previous.Year(), int(previous.Month()), 1)
		if dayOfMonth < previous.Day() && dayOfMonth == 1 {
			first = first.AddDate(0, 1, 0)
		}
		year, month = first.Year(), int(first.Month())
	}
	if year == 0 {
		year = nearestYear(month, cmp.Or(previous, now))
	}
	on := dateOf(year, month, dayOfMonth)
	const farthest = 5
	switch {
	case on.Day() != dayOfMonth || int(on.Month()) != month:
		return on, fmt.Errorf("%q is no date, read as day %d of month %d", d.text, dayOfMonth, month)
	case year < now.Year()-farthest || year > now.Year()+farthest:
		return on, fmt.Errorf("%q is in %d, which is over %d years away", d.text, year, farthest)
	case d.weekday != nil && *d.weekday != on.Weekday():
		return on, fmt.Errorf("%q is given as a %s, but %s is a %s", d.text, *d.weekday, on.Format("2 January 2006"), on.Weekday())
	default:
		return on, nil
	}
}
