package rotafile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	ics "github.com/arran4/golang-ical"
	"github.com/sosodev/duration"
	"github.com/teambition/rrule-go"
)

// maxSteps bounds the occurrences of a whole calendar, since a series may have begun long ago.
const maxSteps = 500_000

const (
	calendarDate = "20060102"
	calendarTime = "20060102T150405"
)

// timing is when an event first takes place.
type timing struct {
	start    time.Time
	isAllDay bool
	// It lasts so long by the clock, and then so much longer exactly.
	byClock, exactly time.Duration
}

// findZone takes an IANA name, one that ends with an IANA name, or one of Windows's. It is nil for any other.
func findZone(id string) *time.Location {
	if zone := ics.WindowsTimezoneToIANA(id); zone != nil {
		return zone
	}
	const longest = 100
	for found := len(id) < longest; found && id != "" && id != "Local"; _, id, found = strings.Cut(id, "/") {
		if zone, err := time.LoadLocation(id); err == nil {
			return zone
		}
	}
	return nil
}

// timeOf reads one of a property's values. One with no zone is by the calendar's own, or else the ward's.
func (c *calendar) timeOf(property *ics.IANAProperty, value string, wardZone *time.Location) (time.Time, error) {
	value = strings.ToUpper(strings.TrimSpace(value))
	layout, zone := calendarTime, cmp.Or(c.ownZone, wardZone)
	switch id := strings.Trim(parameter(property, "TZID"), `"`); {
	case len(value) == len(calendarDate):
		layout, zone = calendarDate, wardZone
	case strings.HasSuffix(value, "Z"):
		layout, zone = calendarTime+"Z", time.UTC
	case id != "":
		if _, isKnown := c.zones[id]; !isKnown {
			c.zones[id] = findZone(c.meant(id))
		}
		zone = c.zones[id]
		if zone == nil {
			return time.Time{}, fmt.Errorf("the time zone %.60q is not known. Say what it means, as in \"%.60[1]s=Europe/London\"", id)
		}
	}
	parsed, err := time.ParseInLocation(layout, value, zone)
	if err != nil {
		return parsed, fmt.Errorf("its %s, %.40q, is not a date or a time", property.IANAToken, value)
	}
	return parsed, nil
}

// faceOf is what the clocks show, as if that were UTC.
func faceOf(local time.Time) time.Time { return showing(local, time.UTC) }

func showing(face time.Time, zone *time.Location) time.Time {
	return time.Date(face.Year(), face.Month(), face.Day(), face.Hour(), face.Minute(), face.Second(), 0, zone)
}

// timingOf keeps a series' end at its hour when the clocks change, where its exact length would leave an hour uncovered.
func (c *calendar) timingOf(e event, zone *time.Location) (found timing, err error) {
	start := e.GetProperty(ics.ComponentPropertyDtStart)
	if start == nil {
		return found, errors.New("it has no DTSTART")
	}
	found.isAllDay = len(strings.TrimSpace(start.Value)) == len(calendarDate)
	found.start, err = c.timeOf(start, start.Value, zone)
	if err != nil {
		return found, err
	}
	end := e.GetProperty(ics.ComponentPropertyDtEnd)
	switch stated := e.text(ics.ComponentPropertyDuration); {
	case end != nil:
		until, err := c.timeOf(end, end.Value, zone)
		if err != nil {
			return found, err
		}
		found.byClock = faceOf(until.In(found.start.Location())).Sub(faceOf(found.start))
	case stated != "":
		length, err := duration.Parse(strings.TrimPrefix(stated, "+"))
		if err != nil || length.Negative {
			return found, fmt.Errorf("its DURATION, %.40q, is not a length of time", stated)
		}
		found.byClock = time.Duration(7*length.Weeks+length.Days) * day
		found.exactly = length.ToTimeDuration() - found.byClock
	}
	if found.isAllDay {
		found.byClock = max(found.byClock, day)
	}
	return found, nil
}

// startsOf gives an event's occurrences that reach into the window.
func (c *calendar) startsOf(e event, first timing) ([]time.Time, error) {
	if e.HasProperty(ics.ComponentPropertyExrule) {
		return nil, errors.New("it has an EXRULE, which is not read: list the exceptions as EXDATE")
	}
	added, err := c.timesOf(e, ics.ComponentPropertyRdate, first.start)
	if err != nil {
		return nil, err
	}
	excepted, err := c.timesOf(e, ics.ComponentPropertyExdate, first.start)
	if err != nil {
		return nil, err
	}
	starts := append(added, first.start) //nolint:gocritic // Nothing else has added.
	for _, property := range e.GetProperties(ics.ComponentPropertyRrule) {
		recurring, err := c.recur(property.Value, first.start)
		if err != nil {
			return nil, err
		}
		starts = append(starts, recurring...)
	}
	slices.SortFunc(excepted, time.Time.Compare)
	starts = slices.DeleteFunc(starts, func(start time.Time) bool {
		_, isExcepted := slices.BinarySearchFunc(excepted, start, time.Time.Compare)
		return isExcepted || !start.Before(c.window.To) || !start.Add(first.byClock+first.exactly+time.Hour).After(c.window.From)
	})
	slices.SortFunc(starts, time.Time.Compare)
	return slices.CompactFunc(starts, time.Time.Equal), nil
}

// timesOf takes a day alone for the series' own time on that day.
func (c *calendar) timesOf(e event, name ics.ComponentProperty, first time.Time) (times []time.Time, err error) {
	for _, property := range e.GetProperties(name) {
		for value := range strings.SplitSeq(property.Value, ",") {
			one, err := c.timeOf(property, value, first.Location())
			if err != nil {
				return nil, err
			}
			if len(strings.TrimSpace(value)) == len(calendarDate) {
				one = at(one, first.Hour()*60+first.Minute(), first.Location())
			}
			times = append(times, one.In(first.Location()))
		}
	}
	return times, nil
}

var untilADay = regexp.MustCompile(`(UNTIL=\d{8})(;|$)`)

func (c *calendar) recur(text string, first time.Time) (starts []time.Time, err error) {
	// The library takes a last day for its midnight, which would lose that day's shift.
	text = untilADay.ReplaceAllString(strings.Trim(strings.ToUpper(text), "; "), "${1}T235959$2")
	option, err := rrule.StrToROptionInLocation(text, first.Location())
	if err != nil {
		return nil, fmt.Errorf("its RRULE cannot be read: %.100s", err.Error())
	}
	const farthestApart = 1000
	if option.Freq > rrule.DAILY || len(option.Byminute) > 1 || len(option.Bysecond) > 1 || option.Interval > farthestApart {
		return nil, errors.New("its RRULE recurs by the hour or less, or hardly ever, which no rota does")
	}
	option.Dtstart = first
	rule, err := rrule.NewRRule(*option)
	if err != nil {
		return nil, fmt.Errorf("its RRULE cannot be read: %.100s", err.Error())
	}
	next := rule.Iterator()
	for start, found := next(); found; start, found = next() {
		if !start.Before(c.window.To) {
			c.note("Events that go on recurring were read up to %s. Import the calendar again before then.", c.window.To.Format("2 January 2006"))
			break
		}
		c.steps++
		if c.steps > maxSteps {
			return nil, fmt.Errorf("the calendar has over %d occurrences: export a shorter period", maxSteps)
		}
		starts = append(starts, start)
	}
	return starts, nil
}

// spansOf gives an all-day event the hours that are stated, on each of its days.
func (c *calendar) spansOf(length timing, start time.Time, stated *hours, zone *time.Location) (spans []Span) {
	if !length.isAllDay || stated == nil {
		if length.isAllDay {
			c.note("All-day events run from midnight to midnight. Give the hours if the hand-over is at another time.")
		}
		end := showing(faceOf(start).Add(length.byClock), start.Location()).Add(length.exactly)
		return []Span{{start, end}}
	}
	for days := range min(int(length.byClock/day), calendarAhead) {
		on := start.AddDate(0, 0, days)
		spans = append(spans, Span{at(on, stated.start, zone), at(on, stated.end, zone)})
	}
	return spans
}
