package rotafile

import (
	"errors"
	"slices"
	"strings"
)

// field is what a heading says that its cells are.
type field int

const (
	unheaded field = iota
	dateField
	startField
	endField
	shiftField
	roleField
	wardField
	personField
	firstNameField
	surnameField
	emailField
	phoneField
	statusField
	weekdayField
	unreadField
)

var fields = func() map[string]field {
	byKey := map[string]field{}
	for meant, keys := range map[field]string{
		dateField:      "date dates shiftdate dutydate rotadate weekcommencing weekbeginning weekstarting weekof wc",
		startField:     "start starts from begin begins starttime startdate startdatetime startsat shiftstart timefrom fromtime datefrom fromdate",
		endField:       "end ends to until finish endtime enddate enddatetime endsat shiftend finishtime timeto totime dateto todate",
		shiftField:     "shift shifts time times hours shifttime shifttimes shifttype shiftname shiftcode dutytype code session period",
		roleField:      "role roles post position grade job jobtitle designation oncallrole",
		wardField:      "ward wards unit location area department dept",
		personField:    "name names person people who staff staffname staffmember fullname employee employeename doctor doctorname clinician",
		firstNameField: "firstname forename givenname",
		surnameField:   "surname lastname familyname",
		emailField:     "email emailaddress mail",
		phoneField:     "phone phonenumber telephone tel mobile mobilenumber bleep bleepno bleepnumber pager ext extension contact contactnumber",
		statusField:    "status",
		unreadField:    "note notes comment comments remarks total totals totalhours week wk weekno no # month year band wte",
	} {
		for key := range setOf(keys) {
			byKey[key] = meant
		}
	}
	return byKey
}()

func fieldOf(c cell) field { return fields[keyOf(c.text)] }

// table is a block of a sheet, turned so that its dates run one way. A step is a row or a column that has a date, and a lane crosses the steps.
type table struct {
	*sheet
	isAcross bool
	// The steps before firstStep, from firstHead, have the lanes' headings.
	firstHead, firstStep int
	firstLane, endLane   int
	dateLane             int
	// hasDayNumbers is set if its dates are only numbers within a month.
	hasDayNumbers bool
}

func (t table) at(step, lane int) cell {
	if t.isAcross {
		return t.sheet.at(lane, step)
	}
	return t.sheet.at(step, lane)
}

func (t table) endStep() int {
	if t.isAcross {
		return t.width
	}
	return len(t.rows)
}

func (t table) dateAt(step int) *date {
	c := t.at(step, t.dateLane)
	if t.hasDayNumbers && dayAlone.MatchString(c.text) {
		return &date{cell: c, day: number(c.text)}
	}
	return t.dateIn(c)
}

// datedLane is a row or a column that has dates.
type datedLane struct{ lane, firstStep, count int }

// aFewDates are more than a list has in one row.
const aFewDates = 4

// datedLanes counts the dates of each row and each column. A merged cell counts once.
func (s *sheet) datedLanes() (rows, columns []datedLane) {
	columns = make([]datedLane, s.width)
	for row, cells := range s.rows {
		across := datedLane{lane: row}
		for column, value := range cells {
			if value.row != row || value.column != column || s.dateIn(value) == nil {
				continue
			}
			if across.count == 0 {
				across.firstStep = column
			}
			across.count++
			if columns[column].count == 0 {
				columns[column] = datedLane{lane: column, firstStep: row}
			}
			columns[column].count++
		}
		if across.count > 1 {
			rows = append(rows, across)
		}
	}
	return rows, slices.DeleteFunc(columns, func(column datedLane) bool { return column.count == 0 })
}

// numberedLanes are those that count the days of a week or more, as 30, 31, 1, 2.
func (t table) numberedLanes() (found []datedLane) {
	const week = 7
	for lane := t.firstLane; lane < t.endLane; lane++ {
		run := datedLane{lane: lane}
		previous := 0
		for step := 0; step < t.endStep() && run.count < week; step++ {
			text := t.at(step, lane).text
			if text == "" || number(text) == previous && previous > 0 {
				continue
			}
			follows := run.count > 0 && (number(text) == previous+1 || number(text) == 1 && previous >= 28)
			previous = number(text)
			switch {
			case !dayAlone.MatchString(text):
				run.count = 0
			case follows:
				run.count++
			default:
				run = datedLane{lane: lane, firstStep: step, count: 1}
			}
		}
		if run.count == week {
			found = append(found, run)
		}
	}
	return found
}

func mostDates(lanes []datedLane) (most int) {
	for _, lane := range lanes {
		most = max(most, lane.count)
	}
	return most
}

// tables finds a sheet's dates, down a column or along rows.
func (r *reader) tables(s *sheet) []table {
	across := table{sheet: s, isAcross: true, endLane: len(s.rows)}
	down := table{sheet: s, endLane: s.width}
	rows, columns := s.datedLanes()
	if max(mostDates(rows), mostDates(columns)) < aFewDates {
		if numbered := across.numberedLanes(); len(numbered) > 0 {
			across.hasDayNumbers = true
			return across.blocks(numbered)
		}
		if numbered := down.numberedLanes(); len(numbered) > 0 {
			down.hasDayNumbers = true
			return r.withHeadings(down, numbered)
		}
	}
	// A list's row may have a date, a start and an end, under headings that say so.
	rows = slices.DeleteFunc(rows, func(row datedLane) bool {
		isUnderHeading := slices.Contains([]field{dateField, startField}, fieldOf(s.at(row.lane-1, row.firstStep)))
		return row.count < aFewDates && isUnderHeading
	})
	switch {
	case mostDates(rows) >= aFewDates, len(rows) > 0 && mostDates(columns) == 1:
		return across.blocks(rows)
	case len(columns) > 0:
		return r.withHeadings(down, columns)
	default:
		return nil
	}
}

// blocks has a table for each row of dates, as when weeks are set one under another.
func (t table) blocks(rows []datedLane) (tables []table) {
	// A title may have a first and a last day.
	for len(rows) > 1 && rows[0].count < aFewDates && mostDates(rows) >= aFewDates && rows[0].count == 2 && !t.hasRowsUnder(rows[0], rows[1]) {
		rows = rows[1:]
	}
	for _, row := range rows {
		block := t
		block.dateLane = row.lane
		block.firstStep = row.firstStep
		block.firstLane = row.lane
		if block.hasWeekdays(row.lane - 1) {
			block.firstLane--
		}
		if len(tables) > 0 {
			tables[len(tables)-1].endLane = block.firstLane
		}
		tables = append(tables, block)
	}
	return tables
}

// hasRowsUnder tells a short first week from a title.
func (t table) hasRowsUnder(row, next datedLane) bool {
	return next.lane > row.lane+2 && t.sheet.at(row.lane+1, row.firstStep).text != ""
}

// hasWeekdays is true of a lane that has only the days of the week, or their first letters.
func (t table) hasWeekdays(lane int) bool {
	seen := map[string]bool{}
	for step := t.firstStep; step < t.endStep(); step++ {
		key := keyOf(t.at(step, lane).text)
		if key == "" || t.dateAt(step) == nil {
			continue
		}
		if _, isWeekday := weekdayOf(key); !isWeekday && !shortWeekdays[key] {
			return false
		}
		seen[key] = true
	}
	// M and T alone may be someone's shifts, and Sat or Sun a name.
	for key := range seen {
		if len(key) > 2 {
			return true
		}
	}
	return len(seen) >= aFewDates
}

var shortWeekdays = setOf("m t w f s mo tu we th fr sa su")

// withHeadings takes the column that is headed as a date, else a start, else the first that has plenty.
func (r *reader) withHeadings(t table, columns []datedLane) []table {
	most := mostDates(columns)
	rank := func(column datedLane) int {
		heading := t.at(column.firstStep-1, column.lane)
		switch {
		case fieldOf(heading) == dateField && !isWeekHeading(heading):
			return 3
		case fieldOf(heading) == startField:
			return 2
		case 2*column.count >= most && fieldOf(heading) <= dateField:
			return 1
		default:
			return 0
		}
	}
	chosen := slices.MaxFunc(columns, func(a, b datedLane) int { return rank(a) - rank(b) })
	t.dateLane = chosen.lane
	t.firstStep = chosen.firstStep
	// A title may be a date, or have one beside it.
	for t.firstStep < t.endStep() && (t.dateAt(t.firstStep) == nil || t.headingsAbove() < 0) {
		t.firstStep++
	}
	if t.firstStep == t.endStep() {
		r.refuse(t.place(t.at(chosen.firstStep, chosen.lane)), errors.New("there is no row of headings above the dates, such as Date, Start, End, Role, Name"))
		return nil
	}
	t.firstHead = t.headingsAbove()
	for t.firstHead > 0 && r.isUpperHeading(t, t.firstHead-1) {
		t.firstHead--
	}
	return []table{t}
}

func isWeekHeading(c cell) bool {
	return strings.HasPrefix(keyOf(c.text), "week") || keyOf(c.text) == "wc" || keyOf(c.text) == "we"
}

// headingsAbove is the nearest row above the first date that has a cell beside the date's column, or -1.
func (t table) headingsAbove() int {
	const farthest = 3
	for row := t.firstStep - 1; row >= max(t.firstStep-farthest, 0); row-- {
		own := t.sheet.at(row, t.dateLane)
		isHeading := func(c cell) bool { return c.text != "" && c.column > 0 && !c.isSameAs(own) }
		hasFirstOnly := t.dateLane > 0 && own.text != "" && t.sheet.at(row, 0).text != ""
		if t.dateIn(own) == nil && (hasFirstOnly || slices.ContainsFunc(t.rows[row], isHeading)) {
			return row
		}
	}
	return -1
}

// isUpperHeading is true of a row such as one of wards, over one of roles.
func (r *reader) isUpperHeading(t table, row int) bool {
	return slices.ContainsFunc(t.rows[row], func(c cell) bool {
		return c.text != "" && c.column > t.dateLane && (c.row == row && r.words.describe(c.text).isUnderstood() || t.sheet.at(row+1, c.column).isSameAs(c))
	})
}

// titleCells are the texts above a table.
func (t table) titleCells() (texts []string) {
	top := t.firstHead
	if t.isAcross {
		top = t.firstLane
	}
	for _, cells := range t.rows[:top] {
		for _, c := range cells {
			if c.text != "" {
				texts = append(texts, c.text)
			}
		}
	}
	return slices.Compact(texts)
}

// corner has the texts where the headings meet the dates' lane, which may be a block's own title.
func (t table) corner() (texts []string) {
	for step := t.firstHead; step < t.firstStep; step++ {
		if c := t.at(step, t.dateLane); c.text != "" && fieldOf(c) == unheaded {
			texts = append(texts, c.text)
		}
	}
	return texts
}
