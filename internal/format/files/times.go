package files

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/format/notation"
)

// DateOrder says how to read 03/04/2025.
type DateOrder string

// The orders.
const (
	DayFirst   DateOrder = "day-first"
	MonthFirst DateOrder = "month-first"
)

const clockPattern = `(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)? *([AP]M)? *(Z|UTC|GMT|(?:UTC|GMT)?[-+]\d\d(?::?\d\d)?)?$`

var (
	dateAndClock = regexp.MustCompile(`^(.*?\d)[T ,_]+` + clockPattern)
	clockAlone   = regexp.MustCompile(`^()` + clockPattern)
	// As HL7 and ISO 8601's basic form write it.
	compactTime  = regexp.MustCompile(`^((?:19|2[0-2])\d\d)(\d\d)(\d\d)(?:T?(\d\d)(\d\d)(\d\d)?(Z|[-+]\d{4})?)?$`)
	compactClock = regexp.MustCompile(`^(\d{1,2})[.H]?(\d\d)$`)
	unixTime     = regexp.MustCompile(`^1\d{9}(\d{3})?$`)
	serial       = regexp.MustCompile(`^\d{1,6}([.,]\d+)?$`)
	dayFraction  = regexp.MustCompile(`^0([.,]\d+)?$`)
	offset       = regexp.MustCompile(`^([-+])(0\d|1[0-4])(?::?([0-5]\d))?$`)

	yearFirst = regexp.MustCompile(`^(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})$`)
	yearLast  = regexp.MustCompile(`^(\d{1,2})([-/.]) ?(\d{1,2})[-/.] ?(\d{4}|\d\d)$`)
	dayMonth  = regexp.MustCompile(`^(?:[A-Z]{3,9},? )?(\d{1,2})(?:ST|ND|RD|TH)?[-/. ]*([A-Z]{3,9})[-/., ]*(\d{4}|\d\d)$`)
	monthDay  = regexp.MustCompile(`^(?:[A-Z]{3,9},? )?([A-Z]{3,9})\.? (\d{1,2})(?:ST|ND|RD|TH)?,? (\d{4})$`)
)

// Smaller numbers are more likely counts or years than a spreadsheet's dates.
const (
	firstReadingSerial = 25569 // 1970
	firstBirthSerial   = 3000  // 1908
)

var errNotATime = errors.New("is not a date and time that Vigil can read, such as 2025-03-04 08:00")

// timeStyle is how one table writes times.
type timeStyle struct {
	stated           DateOrder
	zone             *time.Location
	from1904         bool
	sawDayFirst      bool
	sawMonthFirst    bool
	sawSerialWithDot bool
	// ambiguous is the first date that could be read both ways, which stands for them all.
	ambiguous string
	// note is told of each assumption.
	note func(string)
}

// moment is a time as a table gave it.
type moment struct {
	at      time.Time
	dayOnly bool
	// again is set if the clocks showed this time twice.
	again time.Time
}

func atoi(digits string) int {
	number, _ := strconv.Atoi(digits) // the patterns admit only digits, or nothing
	return number
}

func parseFloat(digits string) float64 {
	number, _ := strconv.ParseFloat(strings.Replace(digits, ",", ".", 1), 64) // the patterns admit only numbers
	return number
}

// cutClock gives a cell's date and, if it has a time of day, the groups of clockPattern.
func cutClock(cell string) (date string, clock []string) {
	cell = strings.ToUpper(notation.Plain(cell))
	if p := compactTime.FindStringSubmatch(cell); p != nil {
		date = p[1] + "-" + p[2] + "-" + p[3]
		if p[4] != "" {
			clock = []string{p[4], p[5], p[6], "", "", p[7]}
		}
		return date, clock
	}
	for _, pattern := range []*regexp.Regexp{clockAlone, dateAndClock} {
		if parts := pattern.FindStringSubmatch(cell); parts != nil {
			return parts[1], parts[2:]
		}
	}
	return cell, nil
}

// observe learns from a date that can be read in only one way.
func (s *timeStyle) observe(cell string) {
	if cell == "" || len(cell) > len("2006-") && cell[4] == '-' && isDigits(cell[:4]) {
		return
	}
	date, _ := cutClock(cell)
	if parts := yearLast.FindStringSubmatch(date); parts != nil && !mayBeYearFirst(parts) {
		s.sawDayFirst = s.sawDayFirst || atoi(parts[1]) > 12
		s.sawMonthFirst = s.sawMonthFirst || atoi(parts[3]) > 12
	}
	s.sawSerialWithDot = s.sawSerialWithDot || serial.MatchString(date) && !isDigits(date) && parseFloat(date) >= firstReadingSerial
}

// mayBeYearFirst is true of 25-03-04.
func mayBeYearFirst(parts []string) bool { return parts[2] == "-" && len(parts[4]) == 2 }

// parse reads a row's time from its date cell, its time cell, or both.
func (s *timeStyle) parse(dateCell, timeCell string) (moment, error) {
	if face, isPlain := parsePlain(timeCell); isPlain && dateCell == "" {
		return s.inZone(face), nil
	}
	if at, err := time.Parse(time.RFC3339, timeCell); err == nil {
		return moment{at: at}, nil
	}
	written := strings.TrimSpace(dateCell + " " + timeCell)
	if written == "" {
		return moment{}, errors.New("the row has no time")
	}
	when, err := s.combine(dateCell, timeCell)
	if errors.Is(err, errNotATime) {
		err = fmt.Errorf("%.60q %w", written, err)
	}
	return when, err
}

// parsePlain reads the commonest times without an offset, as combine would but many times faster.
func parsePlain(cell string) (face time.Time, isPlain bool) {
	for _, layout := range []string{"2006-01-02 15:04:05", "2006-01-02 15:04", "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		const separator = len(time.DateOnly)
		if len(cell) == len(layout) && cell[separator] == layout[separator] {
			face, err := time.Parse(layout, cell)
			return face, err == nil
		}
	}
	return face, false
}

func (s *timeStyle) combine(dateCell, timeCell string) (moment, error) {
	if unixTime.MatchString(timeCell) {
		return moment{at: time.UnixMilli(int64(atoi((timeCell + "000")[:13])))}, nil
	}
	date, clock := cutClock(cmp.Or(timeCell, dateCell))
	if dateCell != "" && timeCell != "" {
		if own := timeOfDay(date, clock); own != nil {
			date, _ = cutClock(dateCell)
			clock = own
		}
	}
	day, err := s.parseDate(date, firstReadingSerial)
	if err != nil {
		return moment{}, err
	}
	// A spreadsheet's midnight is a whole number, which is a day alone only if no time in the table has a fraction.
	if clock == nil && serial.MatchString(date) && s.sawSerialWithDot {
		_, fraction := math.Modf(parseFloat(date))
		clock = clockOf(fraction)
	}
	if clock == nil {
		return moment{at: day, dayOnly: true}, nil
	}
	return s.place(day, clock)
}

// timeOfDay reads a time cell that has no date of its own. It gives nil for any other.
func timeOfDay(rest string, clock []string) []string {
	switch parts := compactClock.FindStringSubmatch(rest); {
	case rest == "", clock != nil && strings.HasPrefix(rest, "1899-12-3"): // a spreadsheet's day zero
		return clock
	case clock == nil && dayFraction.MatchString(rest):
		return clockOf(parseFloat(rest))
	case clock == nil && parts != nil:
		return []string{parts[1], parts[2], "", "", "", ""}
	default:
		return nil
	}
}

func clockOf(fractionOfDay float64) []string {
	seconds := int(math.Round(fractionOfDay * 24 * 60 * 60))
	return []string{strconv.Itoa(seconds / 3600), strconv.Itoa(seconds / 60 % 60), strconv.Itoa(seconds % 60), "", "", ""}
}

func (s *timeStyle) parseDate(text string, firstSerial float64) (time.Time, error) {
	var year, month, day string
	if parts := yearFirst.FindStringSubmatch(text); parts != nil {
		year = parts[1]
		month = parts[2]
		day = parts[3]
	} else if parts := yearLast.FindStringSubmatch(text); parts != nil {
		order, err := s.orderOf(parts)
		if err != nil {
			return time.Time{}, err
		}
		year = parts[4]
		month = parts[3]
		day = parts[1]
		if order == MonthFirst {
			month, day = day, month
		}
	} else if parts := dayMonth.FindStringSubmatch(text); parts != nil {
		year = parts[3]
		month = monthNumber(parts[2])
		day = parts[1]
	} else if parts := monthDay.FindStringSubmatch(text); parts != nil {
		year = parts[3]
		month = monthNumber(parts[1])
		day = parts[2]
	} else if serial.MatchString(text) && parseFloat(text) >= firstSerial {
		if s.from1904 {
			return time.Date(1904, time.January, 1+int(parseFloat(text)), 0, 0, 0, 0, time.UTC), nil
		}
		return time.Date(1899, time.December, 30+int(parseFloat(text)), 0, 0, 0, 0, time.UTC), nil
	}
	if len(year) == 2 {
		// Neither a reading nor a birth lies ahead.
		year = "20" + year
		if atoi(year) > time.Now().Year()+1 {
			year = "19" + year[2:]
		}
	}
	date, err := time.Parse("2006-1-2", year+"-"+month+"-"+day)
	if err != nil {
		return date, errNotATime
	}
	return date, nil
}

func monthNumber(name string) string {
	for month := time.January; month <= time.December; month++ {
		if strings.HasPrefix(strings.ToUpper(month.String()), name) {
			return strconv.Itoa(int(month))
		}
	}
	return ""
}

func (s *timeStyle) orderOf(parts []string) (DateOrder, error) {
	first := atoi(parts[1])
	second := atoi(parts[3])
	switch {
	case s.stated != "":
		return s.stated, nil
	case mayBeYearFirst(parts):
	case first > 12, first == second:
		return DayFirst, nil
	case second > 12:
		return MonthFirst, nil
	case s.sawDayFirst != s.sawMonthFirst:
		order := DayFirst
		if s.sawMonthFirst {
			order = MonthFirst
		}
		s.note(fmt.Sprintf("the date is read %s, as others in the file must be; --date-order overrides this", order))
		return order, nil
	}
	s.ambiguous = cmp.Or(s.ambiguous, parts[0])
	return "", fmt.Errorf(
		"a date such as %q could be day-first or month-first: give --date-order=%s or --date-order=%s", s.ambiguous,
		DayFirst, MonthFirst,
	)
}

// place puts a time of day on a date, in its own offset or else the table's zone.
func (s *timeStyle) place(day time.Time, clock []string) (moment, error) {
	hour := atoi(clock[0])
	minute := atoi(clock[1])
	second := atoi(clock[2])
	nanosecond := atoi((clock[3] + "000000000")[:9])
	half := clock[4]
	written := clock[5]
	if minute > 59 || second > 59 || hour > 24 || hour == 24 && minute+second > 0 || half != "" && hour > 12 {
		return moment{}, errNotATime
	}
	switch half {
	case "AM":
		hour %= 12
	case "PM":
		hour = hour%12 + 12
	}
	in := func(zone *time.Location) time.Time {
		return time.Date(day.Year(), day.Month(), day.Day(), hour, minute, second, nanosecond, zone)
	}
	if written == "" {
		return s.inZone(in(time.UTC)), nil
	}
	zone, err := parseOffset(cmp.Or(strings.TrimLeft(written, "ZUTCGM"), "+00"))
	if err != nil {
		return moment{}, err
	}
	return moment{at: in(zone)}, nil
}

// inZone reads a clock's face in the table's zone, or else as UTC.
func (s *timeStyle) inZone(face time.Time) moment {
	if s.zone == nil {
		s.note(takenAsUTC)
		return moment{at: face}
	}
	return s.local(face)
}

// local reads a clock's face in the table's zone. A time that the clocks skipped moves forward.
func (s *timeStyle) local(face time.Time) moment {
	under := func(days int) (at time.Time, exists bool) {
		_, assumed := face.AddDate(0, 0, days).In(s.zone).Zone()
		at = face.Add(-time.Duration(assumed) * time.Second)
		_, actual := at.In(s.zone).Zone()
		return at, actual == assumed
	}
	before, existsBefore := under(-1)
	after, existsAfter := under(1)
	switch {
	case before.Equal(after), existsBefore && !existsAfter:
		return moment{at: before}
	case existsAfter && !existsBefore:
		return moment{at: after}
	}
	s.note(fmt.Sprintf("the clocks changed at about this time in %s, so it may be an hour out", s.zone))
	if existsAfter {
		return moment{at: before, again: after}
	}
	return moment{at: before}
}

const takenAsUTC = "a time without an offset is taken as UTC; --time-zone names another zone"

func parseOffset(text string) (*time.Location, error) {
	parts := offset.FindStringSubmatch(text)
	if parts == nil {
		return nil, errNotATime
	}
	seconds := atoi(parts[2])*3600 + atoi(parts[3])*60
	if parts[1] == "-" {
		seconds = -seconds
	}
	return time.FixedZone(text, seconds), nil
}

// elapsed is a span as a clock would show it, with any number of hours.
var elapsed = regexp.MustCompile(`^([-+]?)(\d{1,6}):([0-5]\d)(?::([0-5]\d))?$`)

// thousands could as well have a decimal comma.
var thousands = regexp.MustCompile(`^[-+]?[1-9]\d{0,2},\d{3}$`)

// offsetFrom reads a time that is a number of units, or HH:MM, after an anchor.
func offsetFrom(anchor time.Time, unit time.Duration, cell string) (moment, error) {
	const longest = 1e6 * time.Hour
	cell = notation.Plain(cell)
	if thousands.MatchString(cell) {
		return moment{}, fmt.Errorf("the offset %q can be read in two ways: write it with no comma", cell)
	}
	count, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
	if err == nil && math.Abs(count) <= float64(longest/unit) {
		return moment{at: anchor.Add(time.Duration(count * float64(unit)).Round(time.Millisecond))}, nil
	}
	parts := elapsed.FindStringSubmatch(cell)
	if parts == nil {
		return moment{}, fmt.Errorf("%.40q is not a number of hours or minutes, nor HH:MM", cell)
	}
	span := time.Duration(atoi(parts[2])*3600+atoi(parts[3])*60+atoi(parts[4])) * time.Second
	if parts[1] == "-" {
		span = -span
	}
	return moment{at: anchor.Add(span)}, nil
}
