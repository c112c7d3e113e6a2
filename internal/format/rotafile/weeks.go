package rotafile

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// weekdays has a bit for each time.Weekday. With none, it is every day.
type weekdays uint8

func (w weekdays) has(weekday time.Weekday) bool { return w == 0 || w&(1<<weekday) != 0 }

func daysBetween(first, last time.Weekday) weekdays {
	days := weekdays(1) << last
	for weekday := first; weekday != last; weekday = (weekday + 1) % 7 {
		days |= 1 << weekday
	}
	return days
}

var weekdayRange = regexp.MustCompile(`(?i)\b((?:mon|tue|wed|thu|fri|sat|sun)[a-z]*) *(?:-|to) *([a-z]{3,9})\b`)

// cutWeekdays takes a range such as Mon-Thu out of a text.
func cutWeekdays(text string) (days weekdays, rest string) {
	parts := weekdayRange.FindStringSubmatch(text)
	if parts == nil {
		return 0, text
	}
	first, hasFirst := weekdayOf(strings.ToLower(parts[1]))
	last, hasLast := weekdayOf(strings.ToLower(parts[2]))
	if !hasFirst || !hasLast {
		return 0, text
	}
	return daysBetween(first, last), strings.Replace(text, parts[0], " ", 1)
}

// partOfWeek reads the headings as they were written, since the caller may have given "weekend" its hours.
func partOfWeek(entries []entry) weekdays {
	for _, one := range entries {
		if one.field != unheaded && one.field != shiftField {
			continue
		}
		switch text := strings.ToLower(one.text); {
		case strings.Contains(text, "weekend"):
			return daysBetween(time.Saturday, time.Sunday)
		case strings.Contains(text, "weekday"):
			return daysBetween(time.Monday, time.Friday)
		}
	}
	return 0
}

// isWeekly is true of a table whose dates each stand for a week.
func (g *grid) isWeekly() bool {
	for _, one := range g.steps {
		if one.end != nil || one.start.on.Weekday() != g.steps[0].start.on.Weekday() {
			return false
		}
	}
	isWeekday := func(line lane) bool {
		heading := g.heading(line.index).text
		_, found := weekdayOf(keyOf(heading))
		days, _ := cutWeekdays(heading)
		return found || days != 0
	}
	saysSo := len(g.steps) > 0 && strings.HasPrefix(strings.ToLower(g.steps[0].start.text), "w/c")
	return saysSo || isWeekHeading(g.heading(g.dateLane)) && (!g.isAcross || len(g.steps) > 1) || slices.ContainsFunc(g.lanes, isWeekday)
}

// startWeeks gives each week its first day, if the table has its last.
func (g *grid) startWeeks() {
	if key := keyOf(g.heading(g.dateLane).text); key != "weekending" && key != "we" {
		return
	}
	for i := range g.steps {
		first := *g.steps[i].start
		first.on = first.on.AddDate(0, 0, -6)
		g.steps[i].start = &first
	}
}

// lastDays are what a table's rows show of the day that each gives as its last.
type lastDays struct {
	// areNextRowsFirst is set if each row ends on the day on which the next starts.
	areNextRowsFirst bool
	// areWithinADay is set if no row ends later than the day after it starts.
	areWithinADay bool
}

func (g *grid) lastDays() lastDays {
	found := lastDays{areNextRowsFirst: len(g.steps) > 1, areWithinADay: true}
	for i, one := range g.steps {
		if one.end == nil {
			found.areNextRowsFirst = false
			continue
		}
		found.areWithinADay = found.areWithinADay && one.end.on.Sub(one.start.on) <= day
		found.areNextRowsFirst = found.areNextRowsFirst && (i+1 == len(g.steps) || one.end.on.Equal(g.steps[i+1].start.on))
	}
	return found
}

// areMornings is true if a shift of these hours ends on the last day, and does not start on it.
func (l lastDays) areMornings(of hours) bool {
	isNight := of.end-of.start < minutesInDay
	return of.end > minutesInDay && (l.areNextRowsFirst || isNight && l.areWithinADay)
}
