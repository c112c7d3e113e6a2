package rotafile

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/format/notation"
)

const (
	minutesInDay = 24 * 60
	clockPattern = `(\d{1,2})(?:[:.h]?(\d\d))?(?::00|:59)?(?: ?(?:hrs|h))? ?(?:([ap])\.?m)?`
)

var (
	clockAlone  = regexp.MustCompile(`(?i)^` + clockPattern + `\.?$`)
	clockRange  = regexp.MustCompile(`(?i)\b` + clockPattern + ` *(?:-|to) *` + clockPattern + `\b`)
	dayFraction = regexp.MustCompile(`^(?:0[.,]\d{3,}|\d[.,]\d+E-\d+)$`)
	wholeNumber = regexp.MustCompile(`^[1-9]\d*$`)
)

// hours are minutes from the midnight that begins a shift's day.
type hours struct{ start, end int }

// hoursBetween puts an end that is not after the start on the next day. One such as 19:59 means up to the hour.
func hoursBetween(start, end int) *hours {
	if end%30 == 29 {
		end++
	}
	if end <= start {
		end += minutesInDay
	}
	return &hours{start, end}
}

func (h hours) isByDay() bool { return h.start >= 6*60 && h.start <= 12*60 && h.end <= minutesInDay }

// within puts someone's own hours after midnight, if that is where they fall in their post's.
func (h *hours) within(post *hours) *hours {
	if h == nil || post == nil || h.end+minutesInDay > post.end {
		return h
	}
	return &hours{h.start + minutesInDay, h.end + minutesInDay}
}

// at goes by the wall clock, so a night ends at the same hour when the clocks change.
func at(date time.Time, minute int, zone *time.Location) time.Time {
	return time.Date(date.Year(), date.Month(), date.Day(), 0, minute, 0, 0, zone)
}

// clock is a time of day as it was written.
type clock struct{ hour, minute, half string }

func (c clock) minutes() (int, bool) {
	hour := number(c.hour)
	minute := number(c.minute)
	if c.half != "" {
		if hour < 1 || hour > 12 {
			return 0, false
		}
		hour %= 12
		if strings.EqualFold(c.half, "p") {
			hour += 12
		}
	}
	return hour*60 + minute, minute < 60 && hour*60+minute <= minutesInDay
}

// mayBeAfternoon is true of 5 and 5:30, but not of 05:30, 17:30 or 5am.
func (c clock) mayBeAfternoon() bool { return c.half == "" && c.hour[0] != '0' && number(c.hour) <= 12 }

func number(digits string) int {
	value, _ := strconv.Atoi(digits) // the patterns admit only digits, or nothing
	return value
}

// clockOf reads a cell that has a time alone. A workbook stores one as a fraction of a day, and 24:00 as 1.
func clockOf(c cell) (int, error) {
	text := notation.Plain(c.text)
	if c.isNumber || dayFraction.MatchString(text) {
		fraction, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
		if err == nil && fraction >= 0 && fraction <= 1 {
			return int(math.Round(fraction * minutesInDay)), nil
		}
	}
	if strings.EqualFold(text, "midnight") {
		return 0, nil
	}
	if parts := clockAlone.FindStringSubmatch(text); parts != nil {
		if minute, isValid := (clock{parts[1], parts[2], parts[3]}).minutes(); isValid {
			return minute, nil
		}
	}
	return 0, fmt.Errorf("%.40q is not a time of day such as 08:00 or 20:30", c.text)
}

// hoursOfCells reads a start and an end that have a cell each.
func hoursOfCells(start, end cell) (*hours, error) {
	from, err := clockOf(start)
	if err != nil {
		return nil, err
	}
	to, err := clockOf(end)
	if err != nil {
		return nil, err
	}
	// Excel saves a day and a night on call as 8:00 and 8:00.
	isRoundTheClock := from == to && strings.Contains(end.text, ":")
	if parts := clockAlone.FindStringSubmatch(end.text); parts != nil && to != minutesInDay && !isRoundTheClock {
		if to <= from && from <= 12*60 && (clock{parts[1], parts[2], parts[3]}).mayBeAfternoon() {
			return nil, twelveHour(start.text + " to " + end.text)
		}
	}
	return hoursBetween(from, to), nil
}

// cutHours takes a range such as 20:00-08:00 or 8am to 8pm out of a text.
func cutHours(text string) (found *hours, rest string, err error) {
	parts := clockRange.FindStringSubmatch(text)
	if parts == nil {
		return nil, text, nil
	}
	rest = strings.Replace(text, parts[0], " ", 1)
	start := clock{parts[1], parts[2], parts[3]}
	end := clock{parts[4], parts[5], parts[6]}
	from, isFromValid := start.minutes()
	to, isToValid := end.minutes()
	const earliestStart = 7 * 60
	switch {
	case !isFromValid || !isToValid:
		return nil, rest, fmt.Errorf("%.40q is not a start and an end such as 20:00-08:00", parts[0])
	case to <= from && from <= 12*60 && end.mayBeAfternoon(), from < earliestStart && start.mayBeAfternoon():
		return nil, rest, twelveHour(parts[0])
	case start.mayBeAfternoon() && strings.EqualFold(end.half, "a") && to <= from:
		return nil, rest, twelveHour(parts[0])
	default:
		return hoursBetween(from, to), rest, nil
	}
}

func twelveHour(written string) error {
	return fmt.Errorf("%.40q could be morning or evening: write it on the 24-hour clock, as in 08:00-20:00", written)
}
