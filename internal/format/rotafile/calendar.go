package rotafile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	ics "github.com/arran4/golang-ical"

	"github.com/vigil-health/vigil/internal/problem"
)

const (
	// A calendar may recur for ever, so it is read from so long ago to so far ahead.
	calendarBehind, calendarAhead = 31, 366
	occurrenceMark                = "\n"
)

var calendarStart = regexp.MustCompile(`(?i)^\s*BEGIN:VCALENDAR`)

// cancelledTitle is how Outlook marks a meeting that stays in the calendar.
var cancelledTitle = regexp.MustCompile(`(?i)^cancell?ed:`)

// event is a VEVENT.
type event struct{ *ics.VEvent }

func (e event) text(name ics.ComponentProperty) string {
	if property := e.GetProperty(name); property != nil {
		return plain(property.Value)
	}
	return ""
}

func (e event) place() string {
	return fmt.Sprintf("The event %.60q of %.8s", e.text(ics.ComponentPropertySummary), e.text(ics.ComponentPropertyDtStart))
}

func (e event) uid() string {
	return strings.ReplaceAll(e.text(ics.ComponentPropertyUniqueId), occurrenceMark, " ")
}

func parameter(property *ics.IANAProperty, name string) string {
	if values := property.ICalParameters[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// calendar is one that is being read.
type calendar struct {
	*reader
	defaults label
	// zones are by TZID, and ownZone is that of times which have none.
	zones   map[string]*time.Location
	ownZone *time.Location
	// isCancellation is set for a message that calls off its events.
	isCancellation bool
	// moved has the occurrences for which an event of their own stands.
	moved map[string]bool
	// steps counts the occurrences that have been gone through, within the window or before it.
	steps       int
	posts       map[Post]bool
	first, last time.Time
}

func (r *reader) readCalendar(ctx context.Context, text []byte) error {
	if !bytes.EqualFold(text[max(len(text)-len("END:VCALENDAR"), 0):], []byte("END:VCALENDAR")) {
		return problem.Invalid("file", "the calendar is cut short: it does not end with END:VCALENDAR")
	}
	parsed, err := ics.ParseCalendar(bytes.NewReader(text))
	if err != nil {
		return problem.Invalid("file", "the calendar cannot be read: %.200s", err.Error())
	}
	stated := map[string]string{}
	for _, property := range parsed.CalendarProperties {
		stated[strings.ToUpper(property.IANAToken)] = property.Value
	}
	method := strings.ToUpper(stated["METHOD"])
	c := &calendar{
		reader: r, defaults: r.given.under(r.words.title(stated["X-WR-CALNAME"])), isCancellation: method == "CANCEL",
		zones: map[string]*time.Location{}, ownZone: findZone(stated["X-WR-TIMEZONE"]), moved: map[string]bool{}, posts: map[Post]bool{},
	}
	today := r.hospital.Now.Truncate(day)
	r.window = r.stretched("", Span{today.AddDate(0, 0, -calendarBehind), today.AddDate(0, 0, calendarAhead)})
	r.events = map[string]bool{}
	events := latestOfEach(parsed.Events())
	if len(events) == 0 {
		return problem.Invalid("file", "the calendar has no events")
	}
	for _, one := range events {
		if err := c.take(one); err != nil {
			r.refuse(one.place(), err)
		}
		if err := r.checkSize(ctx); err != nil {
			return err
		}
	}
	// An invitation or a cancellation says nothing of the other events on its days.
	if isWhole := method == "" || method == "PUBLISH"; isWhole && !c.first.IsZero() {
		for post := range c.posts {
			zone := r.hospital.Zone(post.Ward)
			r.cover(post, c.first.In(zone), c.last.In(zone))
		}
	}
	return nil
}

// latestOfEach keeps an event's highest sequence, and puts single occurrences before the series that they change.
func latestOfEach(all []*ics.VEvent) (events []event) {
	places := map[[2]string]int{}
	for _, parsed := range all {
		one := event{parsed}
		key := [2]string{one.uid(), one.text(ics.ComponentPropertyRecurrenceId)}
		place, isRepeat := places[key]
		switch {
		case !isRepeat || key[0] == "":
			places[key] = len(events)
			events = append(events, one)
		case number(one.text(ics.ComponentPropertySequence)) >= number(events[place].text(ics.ComponentPropertySequence)):
			events[place] = one
		}
	}
	slices.SortStableFunc(events, func(a, b event) int {
		return len(b.GetProperties(ics.ComponentPropertyRecurrenceId)) - len(a.GetProperties(ics.ComponentPropertyRecurrenceId))
	})
	return events
}

func occurrence(uid string, start time.Time) string {
	if uid == "" {
		return ""
	}
	return uid + occurrenceMark + start.UTC().Format(time.RFC3339)
}

func (c *calendar) take(e event) error {
	// Who it is matters only if it takes place within the window.
	described, people, whoErr := c.whoIs(e)
	zone := c.hospital.Zone(described.ward)
	isCalledOff := c.isCancellation || strings.EqualFold(e.text(ics.ComponentPropertyStatus), "CANCELLED") ||
		cancelledTitle.MatchString(e.text(ics.ComponentPropertySummary))
	own, err := c.noteRestated(e, zone)
	if err != nil || isCalledOff && e.GetProperty(ics.ComponentPropertyDtStart) == nil {
		return err
	}
	timing, err := c.timingOf(e, zone)
	if err != nil {
		return err
	}
	starts, err := c.startsOf(e, timing)
	if err != nil {
		return err
	}
	for _, start := range starts {
		name := cmp.Or(own, occurrence(e.uid(), start))
		if isCalledOff || described.isIgnored || own == "" && c.moved[name] {
			continue
		}
		if described.isOff {
			c.note("%s was taken for leave.", e.place())
			continue
		}
		if err := cmp.Or(whoErr, c.complete(described, true)); err != nil {
			return err
		}
		if len(people) == 0 {
			c.note("%s names nobody.", e.place())
		}
		c.posts[described.post()] = true
		for _, span := range c.spansOf(timing, start, described.hours, zone) {
			c.extendTo(span.From)
			for _, one := range people {
				c.add(Shift{Post: described.post(), Person: one, From: span.From, To: span.To, Place: e.place(), Event: name})
			}
		}
	}
	return nil
}

// noteRestated records what an event has the last word on. It names the occurrence, if that is all that the event is.
func (c *calendar) noteRestated(e event, zone *time.Location) (string, error) {
	property := e.GetProperty(ics.ComponentPropertyRecurrenceId)
	if property == nil {
		c.events[e.uid()] = true
		return "", nil
	}
	if parameter(property, "RANGE") != "" {
		return "", errors.New("it changes all later occurrences with RANGE, which is not read: split the series in two")
	}
	original, err := c.timeOf(property, property.Value, zone)
	if err != nil {
		return "", err
	}
	name := occurrence(e.uid(), original)
	c.moved[name] = true
	c.events[name] = true
	return name, nil
}

func (c *calendar) extendTo(start time.Time) {
	if c.first.IsZero() || start.Before(c.first) {
		c.first = start
	}
	if start.After(c.last) {
		c.last = start
	}
}

var summaryBreak = regexp.MustCompile(`:\s|:$|\s-\s|[|\[\]]|\(([^()]*)\)`)

// whoIs reads the post and the people from an event's title, place, categories and attendees.
func (c *calendar) whoIs(e event) (label, []Person, error) {
	summary := e.text(ics.ComponentPropertySummary)
	described, rest := c.cutLabels(summary)
	for category := range strings.SplitSeq(e.text(ics.ComponentPropertyCategories), ",") {
		if found := c.words.describe(category); found.isUnderstood() {
			described = described.under(found)
		}
	}
	if location := e.text(ics.ComponentPropertyLocation); !isBlankCode(c.meant(location)) {
		found := c.words.describe(location)
		switch {
		case found.isUnderstood():
			described = described.under(found)
		case !described.hasWard && !c.given.hasWard:
			described.fault = fmt.Errorf("its place is no ward: %w. Or give the ward", noSuchWard(location))
		}
	}
	described = described.withDefaults(c.defaults)
	attendees := attendeesOf(e)
	if len(rest) > 1 {
		return described, nil, c.words.unknownWords(rest[0], rest[0])
	}
	if len(rest) == 0 {
		invited, err := c.invited(e, attendees)
		return described, invited, err
	}
	found, err := c.peopleIn(rest[0], false)
	var people []Person
	for _, one := range found {
		same := slices.IndexFunc(attendees, func(other Person) bool { return keyOf(other.Name) == keyOf(one.Name) })
		if len(found) == 1 && len(attendees) == 1 && attendees[0].Name == attendees[0].Email {
			same = 0
		}
		if same >= 0 {
			one.Email = cmp.Or(one.Email, attendees[same].Email)
		}
		people = append(people, one.Person)
	}
	return described, people, err
}

// cutLabels splits a title such as "Registrar (4B): Ana Lee" into what it says of the post, and the parts that are left.
func (c *calendar) cutLabels(summary string) (described label, rest []string) {
	broken := summaryBreak.ReplaceAllStringFunc(c.meant(summary), func(mark string) string {
		if inner := strings.Trim(mark, "()"); mark[0] == '(' {
			if c.words.describe(inner).fault != nil {
				return mark // a bleep, or a remark
			}
			return "\x00" + inner + "\x00"
		}
		return "\x00"
	})
	for part := range strings.SplitSeq(broken, "\x00") {
		part = strings.TrimSpace(part)
		found := c.words.describe(part)
		switch {
		case found.fault == nil && !c.hospital.HasPerson(part):
			described = described.under(found)
		case found.role != "":
			edge, name := c.cutEdges(part)
			described = described.under(edge)
			rest = append(rest, name)
		default:
			rest = append(rest, part)
		}
	}
	return described, rest
}

// cutEdges reads "Night registrar Ana Lee" and "Ana Lee registrar on call": a post at one end, and a name at the other.
func (c *calendar) cutEdges(text string) (label, string) {
	words := strings.Fields(text)
	for _, isPostFirst := range []bool{true, false} {
		for taken := min(len(words)-1, 2*longestPhrase); taken > 0; taken-- {
			post, name := words[:taken], words[taken:]
			if !isPostFirst {
				name, post = words[:len(words)-taken], words[len(words)-taken:]
			}
			// One word beside a role is as likely a speciality as a name, and Day or Ward may be a surname.
			isName := len(name) > 1 || c.hospital.HasPerson(name[0])
			if found := c.words.describe(strings.Join(post, " ")); found.fault == nil && found.role != "" && isName {
				return found, strings.Join(name, " ")
			}
		}
	}
	return label{fault: c.words.describe(text).fault}, text
}

// invited does not guess about the organiser, whom Google lists among the guests whether or not they are on.
func (c *calendar) invited(e event, attendees []Person) ([]Person, error) {
	attendees = slices.DeleteFunc(attendees, func(one Person) bool { return isVacancy(c.meant(one.Name)) })
	organiser := emailAddress.FindStringSubmatch(e.text(ics.ComponentPropertyOrganizer))
	for _, one := range attendees {
		if len(attendees) > 1 && organiser != nil && strings.EqualFold(one.Email, organiser[1]) && !c.isSaidToBeAName(one.Name) {
			return nil, fmt.Errorf("%.60q made the event, and may not be on. Say \"%.60[1]s=ignore\" to leave them out, or \"%.60[1]s=%.60[1]s\" to keep them", one.Name)
		}
	}
	return attendees, nil
}

func attendeesOf(e event) (people []Person) {
	for _, attendee := range e.GetProperties(ics.ComponentPropertyAttendee) {
		isPerson := strings.EqualFold(cmp.Or(parameter(attendee, "CUTYPE"), "INDIVIDUAL"), "INDIVIDUAL")
		isAway := strings.EqualFold(parameter(attendee, "PARTSTAT"), "DECLINED") || strings.EqualFold(parameter(attendee, "ROLE"), "NON-PARTICIPANT")
		if address := emailAddress.FindStringSubmatch(attendee.Value); address != nil && isPerson && !isAway {
			people = append(people, Person{Name: cmp.Or(parameter(attendee, "CN"), address[1]), Email: address[1]})
		}
	}
	return people
}
