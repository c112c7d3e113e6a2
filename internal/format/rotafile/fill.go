package rotafile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// filling turns the cells of a sheet's grids into shifts.
type filling struct {
	*reader
	defaults label
	// section is the last heading that came between the lanes, as "Registrars" does above their names.
	section label
	// posts are all that the sheet names, between its first day and its last.
	posts       map[Post]bool
	first, last time.Time
}

// crossing is where a lane meets a step.
type crossing struct {
	*grid
	step
	// entries describe the shift, the innermost last.
	entries []entry
	// names is the cell of people, and source the one that made the shift.
	names, source cell
	isWeekly      bool
	lastDays      lastDays
	// needsName is set for a code, which is somebody's.
	needsName bool
}

func (f *filling) fill(ctx context.Context, g *grid) error {
	isWeekly := g.isWeekly()
	if isWeekly {
		g.startWeeks()
	}
	lastDays := g.lastDays()
	for _, one := range g.steps {
		f.extendTo(one.start.on)
		if isWeekly {
			f.extendTo(one.start.on.AddDate(0, 0, 6))
		}
	}
	lanes := g.lanes
	if g.isList {
		lanes = []lane{{index: -1}}
	}
	byName := !g.isList && f.isByName(g)
	for _, line := range lanes {
		if !g.isList && !g.hasBody(line.index) {
			f.takeEmptyLane(g, line, byName)
			continue
		}
		for _, one := range g.steps {
			body := g.at(one.index, line.index)
			at := crossing{grid: g, step: one, entries: slices.Concat(line.heads, g.entriesFor(line, one)), names: body, source: body, isWeekly: isWeekly, lastDays: lastDays}
			switch {
			case g.isList:
				at.names = nameIn(one.entries)
				at.source = at.names
			case byName && isBlankCode(body.text):
				at.names, at.entries = cell{}, f.withoutName(at.entries)
			case byName:
				at.needsName = true
				at.names, at.entries = f.nameOfLane(line), append(f.withoutName(at.entries), entry{body, shiftField})
			}
			f.take(at)
			if err := f.checkSize(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func isBlankCode(text string) bool { return keyOf(text) == "" || text == "0" }

func (f *filling) extendTo(on time.Time) {
	if f.first.IsZero() || on.Before(f.first) {
		f.first = on
	}
	if on.After(f.last) {
		f.last = on
	}
}

// isByName tells a grid of people's shift codes from one of posts' people.
func (f *filling) isByName(g *grid) bool {
	var headedByName, headedByPost, codes, names int
	for _, line := range g.lanes {
		if nameIn(line.heads).text != "" {
			return true
		}
		if !g.hasBody(line.index) {
			continue
		}
		if own, _ := f.labelOf(line.heads); own.isIgnored {
			continue
		}
		if f.nameOfLane(line).text == "" {
			headedByPost++
			continue
		}
		headedByName++
		for _, one := range g.steps {
			const longestCode = 3
			switch text := g.at(one.index, line.index).text; {
			case isBlankCode(text):
			case f.words.describe(text).isUnderstood(), clockRange.MatchString(text), len(text) <= longestCode && text == strings.ToUpper(text):
				codes++
			default:
				names++
			}
		}
	}
	return headedByName > headedByPost && codes > names
}

func nameIn(entries []entry) cell {
	if whole := cellOf(entries, personField); whole.text != "" {
		return whole
	}
	surname := cellOf(entries, surnameField)
	if surname.text != "" {
		surname.text = strings.TrimSpace(cellOf(entries, firstNameField).text + " " + surname.text)
	}
	return surname
}

// nameOfLane is the heading that is said to be a name, or else the first that is not a post or a shift.
func (f *filling) nameOfLane(line lane) cell {
	if name := nameIn(line.heads); name.text != "" {
		return name
	}
	for _, head := range line.heads {
		described := f.words.describe(head.text)
		isName := described.fault != nil && described.role == "" && !clockRange.MatchString(head.text)
		if head.field == unheaded && (isName || f.hospital.HasPerson(head.text)) {
			return head.cell
		}
	}
	return cell{}
}

func (f *filling) withoutName(entries []entry) []entry {
	name := f.nameOfLane(lane{heads: entries})
	return slices.DeleteFunc(entries, func(one entry) bool { return one.field == unheaded && one.isSameAs(name) })
}

// takeEmptyLane finds a post that nobody has, or a heading for the lanes that follow.
func (f *filling) takeEmptyLane(g *grid, line lane, byName bool) {
	if len(line.heads) == 0 {
		return
	}
	own, _ := f.labelOf(line.heads)
	if post := own.under(f.section).under(f.defaults); own.isUnderstood() && !post.isOff && post.wardDoubt == nil && post.role != "" && (own.role != "" || own.hours != nil) {
		f.posts[post.post()] = true
	}
	if len(line.heads) > 1 || !g.isAcross {
		return
	}
	head := line.heads[0]
	described := f.words.describe(head.text)
	isOneThing := (described.role != "") != described.hasWard && described.hours == nil && described.shift == ""
	switch {
	case described.isUnderstood() && (byName || isOneThing):
		f.section.isOff = false
		f.section.isIgnored = false
		f.section = described.under(f.section)
	case described.fault == nil, f.hospital.HasPerson(head.text), f.monthIn([]string{head.text}) != time.Time{}:
	case titledWard.MatchString(head.text):
		f.section = f.words.title(head.text).under(f.section)
	case byName && f.section.role != "" && f.hasLanesAfter(g, line):
		f.refuse(g.place(head.cell), fmt.Errorf("%.40q could head the rows below it, or be someone with no shifts. Say what it means: a role, \"%.40[1]s=ignore\" to leave out those rows, or \"%.40[1]s=\" for a person", head.text))
	default:
		f.note("%s, %.60q, has no shifts.", g.place(head.cell), head.text)
	}
}

func (*filling) hasLanesAfter(g *grid, line lane) bool {
	return line.index+1 < g.endLane && g.hasBody(line.index+1)
}

// labelOf gives what some cells say together, and the first that could not be understood.
func (f *filling) labelOf(entries []entry) (found label, culprit cell) {
	hasTimes := cellOf(entries, startField).text != "" && cellOf(entries, endField).text != ""
	for _, one := range entries {
		var own label
		switch one.field {
		case unheaded, roleField, wardField, shiftField:
			own = f.words.describe(one.text)
		case statusField:
			own.isIgnored = cancellations[keyOf(one.text)] || f.words.describe(one.text).isLeave()
		case unreadField:
			own.isIgnored = keyOf(f.meant(one.text)) == "ignore"
		default:
		}
		switch {
		case one.field == shiftField && hasTimes:
			own.fault = nil // it is only the name of the hours
		case one.field == wardField && !own.isOff && (own.fault != nil || !own.hasWard) && !isBlankCode(f.meant(one.text)):
			own.fault = noSuchWard(one.text)
		case (one.field == roleField || one.field == shiftField) && own.fault == nil && !own.saysAnything() && wholeNumber.MatchString(one.text):
			own.fault = f.words.unknownWords(one.text, one.text)
		}
		if own.fault != nil {
			culprit = one.cell
		}
		found = own.under(found)
	}
	return found, culprit
}

var cancellations = setOf("cancelled canceled deleted removed declined sick leave unfilled vacant")

func (f *filling) take(at crossing) {
	described, culprit := f.labelOf(at.entries)
	described = described.under(f.section).under(at.section).withDefaults(f.defaults)
	if described.role != "" && described.fault == nil && described.wardDoubt == nil {
		f.posts[described.post()] = true
	}
	if described.isIgnored || described.isOff && described.fault == nil {
		return
	}
	email := cellOf(at.entries, emailField).text
	people, err := f.peopleIn(at.names.text, strings.Count(email, "@") == 1)
	doubted, doubt := f.doubtAbout(at)
	switch {
	case at.needsName && at.names.text == "":
		f.refuse(at.place(at.source), errors.New("this shift has no name beside it"))
	case err != nil && described.fault == nil:
		f.refuse(at.place(at.names), err)
	case err == nil && len(people) == 0:
	case doubt != nil:
		f.refuse(at.place(doubted), doubt)
	case described.fault != nil:
		f.refuse(at.place(culprit), described.fault)
	case len(people) > 1 && email != "":
		f.refuse(at.place(at.names), errors.New("several people share one e-mail address: give each a row"))
	default:
		if !described.hasWard {
			f.note("Shifts that name no ward are for every ward.")
		}
		for _, one := range people {
			one.Email = cmp.Or(one.Email, email)
			one.Phone = cmp.Or(one.Phone, cellOf(at.entries, phoneField).text, described.phone)
			if err := f.addShifts(at, described, one); err != nil {
				f.refuse(at.place(at.source), err)
			}
		}
	}
}

func (f *filling) addShifts(c crossing, described label, one named) error {
	times, err := c.ownHours()
	if err != nil {
		return err
	}
	described.hours = cmp.Or(times, described.hours)
	if err := f.complete(described, one.hours != nil); err != nil {
		return err
	}
	described.hours = cmp.Or(one.hours.within(described.hours), described.hours)
	zone := f.hospital.Zone(described.ward)
	shift := Shift{Post: described.post(), Person: one.Person, Place: c.place(c.source)}
	if times != nil && one.hours == nil && c.end != nil && c.end.on.After(c.start.on) {
		// Both ends have a day and a time, so it is one stretch.
		shift.From = at(c.start.on, times.start, cmp.Or(c.start.zone, zone))
		shift.To = at(c.end.on, (times.end-1)%minutesInDay+1, cmp.Or(c.end.zone, zone))
		if times.end%minutesInDay == 0 && c.endsAtStartOfDay() {
			shift.To = at(c.end.on, 0, cmp.Or(c.end.zone, zone))
		}
		if shift.To.Sub(shift.From) > day+time.Hour {
			f.note("A row that starts on one day and ends days later is taken to run without a break.")
		}
		f.add(shift)
		return nil
	}
	days, err := c.days(described)
	for _, on := range days {
		f.extendTo(on)
		shift.From = at(on, described.hours.start, cmp.Or(c.start.zone, zone))
		shift.To = at(on, described.hours.end, cmp.Or(c.start.zone, zone))
		f.add(shift)
	}
	return err
}

// ownHours are those of a row's start and end, each in a cell of its own or with its date. They are nil if it has neither.
func (c crossing) ownHours() (*hours, error) {
	start := clockCell(c.start, cellOf(c.entries, startField))
	end := clockCell(c.end, cellOf(c.entries, endField))
	// A workbook stores midnight as the day alone.
	if c.end != nil && c.end.minute != nil && start.text == "" {
		start.text = "00:00"
	}
	if c.end != nil && c.start.minute != nil && end.text == "" {
		end.text = "00:00"
	}
	switch {
	case start.text == "" && end.text == "", start.text == "00:00" && end.text == "" && c.start.minute != nil:
		return nil, nil
	case start.text == "" || end.text == "":
		return nil, errors.New("the shift has only one of its start and its end")
	case c.end != nil && c.end.on.Before(c.start.on):
		return nil, errors.New("the shift ends before it starts")
	default:
		return hoursOfCells(start, end)
	}
}

func clockCell(of *date, own cell) cell {
	if own.text == "" && of != nil && of.minute != nil {
		own.text = fmt.Sprintf("%02d:%02d", *of.minute/60, *of.minute%60)
	}
	return own
}

// endsAtStartOfDay tells 00:00 on the last day from 24:00 and 23:59.
func (c crossing) endsAtStartOfDay() bool {
	minute, err := clockOf(clockCell(c.end, cellOf(c.entries, endField)))
	return err != nil || minute == 0
}

// days are those on which a cell's shift starts.
func (c crossing) days(described label) (days []time.Time, err error) {
	last := c.start.on
	only := described.weekdays
	switch {
	case c.end != nil && c.end.on.After(last) && c.lastDays.areMornings(*described.hours):
		last = c.end.on.AddDate(0, 0, -1)
	case c.end != nil:
		last = c.end.on
	case c.isWeekly:
		last = last.AddDate(0, 0, 6)
		only = cmp.Or(only, partOfWeek(c.entries))
	default:
		only = 0 // a name against one date is on that day, as a weekend's may be on a public holiday
	}
	if last.Before(c.start.on) || last.Sub(c.start.on) > 366*day {
		return nil, errors.New("the last day is before the first, or over a year after it")
	}
	for on := c.start.on; !on.After(last); on = on.AddDate(0, 0, 1) {
		if only.has(on.Weekday()) {
			days = append(days, on)
		}
	}
	return days, nil
}
