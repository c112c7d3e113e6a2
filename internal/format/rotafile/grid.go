package rotafile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/vigil-health/vigil/internal/problem"
)

// entry is a cell, under the field that its heading gives it.
type entry struct {
	cell
	field field
}

// lane is one that has names or codes, with its headings.
type lane struct {
	index int
	heads []entry
}

// step is a day's row or column, with what the lanes that describe it say.
type step struct {
	index      int
	start, end *date
	entries    []entry
	// section is the last heading that came between the dates.
	section label
}

// grid is a table whose lanes and steps are known. A list is a grid with one lane, of people.
type grid struct {
	table
	described map[int]field
	lanes     []lane
	steps     []step
	isList    bool
}

func (r *reader) readSheets(ctx context.Context, sheets []*sheet) error {
	inFile := map[string]string{}
	for _, s := range sheets {
		if len(s.rows)*s.width > 4*maxCells {
			return errTooManyCells
		}
		s.takeKey()
		maps.Copy(inFile, s.key)
		r.hasSheetsByWard = r.hasSheetsByWard || r.words.title(s.name).ward != ""
	}
	hasTable := false
	for _, s := range sheets {
		key := maps.Clone(inFile)
		maps.Copy(key, s.key)
		r.words.useKey(key)
		tables := r.tables(s)
		if len(tables) == 0 {
			if len(s.key) == 0 && len(s.rows) > 0 {
				r.note("The sheet %q has no dates, and was not read.", s.name)
			}
			continue
		}
		hasTable = true
		if err := r.readTables(ctx, tables); err != nil {
			return err
		}
	}
	switch {
	case len(r.problems) > 0, len(r.Shifts) > 0:
		return nil
	case hasTable:
		// It would take every shift of its posts off the rota.
		return problem.Invalid("file", "it puts nobody on any shift. If it is a list, head its column of people Name; and check from and to")
	default:
		return problem.Invalid("file", "no column or row of dates was found. Write them as in 2027-03-01, 01/03/2027 or Mon 1 Mar")
	}
}

// readTables reads those of one sheet, which share its titles and the order of its dates.
func (r *reader) readTables(ctx context.Context, tables []table) error {
	s := tables[0].sheet
	var grids []*grid
	var dates []*date
	for _, t := range tables {
		g := r.gridOf(t)
		grids = append(grids, g)
		for _, one := range g.steps {
			dates = append(dates, one.start, one.end)
		}
	}
	dates = slices.DeleteFunc(dates, func(d *date) bool { return d == nil })
	titles := append([]string{s.name}, tables[0].titleCells()...)
	month := cmp.Or(r.month, r.monthIn(slices.Concat(titles, tables[0].corner())))
	if len(dates) == 0 || !r.settle(s, dates, month) {
		return nil
	}
	titled := r.words.titles(titles...)
	if !titled.hasWard && r.hasSheetsByWard {
		titled.hasWard = true
		titled.wardDoubt = fmt.Errorf("other sheets are named after wards, and %q is not: name its ward, or \"all wards\", in a heading or by the ward option", s.name)
	}
	filling := filling{reader: r, posts: map[Post]bool{}}
	for _, g := range grids {
		corner := r.words.titles(g.corner()...)
		filling.defaults = r.given.under(corner.under(titled))
		if len(grids) > 1 {
			filling.defaults = corner.under(filling.defaults)
		}
		if err := filling.fill(ctx, g); err != nil {
			return err
		}
	}
	for post := range filling.posts {
		r.cover(post, filling.first, filling.last)
	}
	return nil
}

func (r *reader) gridOf(t table) *grid {
	g := &grid{table: t, described: map[int]field{}}
	var others []int
	for index := t.firstLane; index < t.endLane; index++ {
		meant := r.fieldOfLane(t, index)
		switch {
		case index == t.dateLane:
		case meant == unheaded:
			others = append(others, index)
		case meant == personField && slices.Contains(slices.Collect(maps.Values(g.described)), personField):
			r.refuse(t.place(t.heading(index)), errors.New("this is a second column of names: head each with its role, or give each person a row"))
		default:
			g.described[index] = meant
			g.isList = g.isList || meant == personField || meant == surnameField
		}
	}
	if g.isList {
		r.describeOthers(g, others)
	}
	r.findSteps(g)
	if !g.isList {
		g.findLanes(others)
		return g
	}
	for _, index := range others {
		if heading := g.heading(index); heading.text != "" && g.described[index] == unreadField && g.hasBody(index) {
			r.note("%s, %q, was not read.", g.place(heading), heading.text)
		}
	}
	return g
}

// describeOthers takes a list's columns whose headings are not known for notes, or for its wards if they name any.
func (r *reader) describeOthers(g *grid, others []int) {
	hasWards := slices.Contains(slices.Collect(maps.Values(g.described)), wardField)
	for _, index := range others {
		g.described[index] = unreadField
		for step := g.firstStep; step < g.endStep() && !hasWards; step++ {
			if found := r.words.describe(g.at(step, index).text); found.fault == nil && found.ward != "" && !wholeNumber.MatchString(found.ward) {
				g.described[index] = wardField
				hasWards = true
			}
		}
	}
}

// entriesFor leaves out other lanes' numbers and addresses. Each is for the lane of names before it.
func (g *grid) entriesFor(line lane, one step) []entry {
	isAnothers := func(found entry) bool {
		if g.isList || found.field != phoneField && found.field != emailField {
			return false
		}
		next, _ := slices.BinarySearchFunc(g.lanes, found.column, func(other lane, column int) int { return other.index - column })
		return g.lanes[max(next-1, 0)].index != line.index
	}
	return slices.DeleteFunc(slices.Clone(one.entries), isAnothers)
}

// heading is a lane's innermost.
func (t table) heading(lane int) cell {
	for step := t.firstStep - 1; step >= t.firstHead; step-- {
		if c := t.at(step, lane); c.text != "" {
			return c
		}
	}
	return t.at(t.firstHead, lane)
}

// fieldOfLane is unheaded for a lane of names or codes.
func (r *reader) fieldOfLane(t table, lane int) field {
	heading := t.heading(lane)
	isNextToDates := lane == t.dateLane-1 || lane == t.dateLane+1
	hasUpperHeading := t.at(heading.row-1, lane).text != "" && heading.row > t.firstHead && !t.at(heading.row-1, lane).isSameAs(heading)
	isRoleOrWard := r.words.describe(heading.text).isUnderstood()
	first := r.words.describe(t.at(t.firstStep, lane).text)
	startsWithShift := first.fault == nil && (first.shift != "" || first.hours != nil)
	switch meant := fieldOf(heading); {
	case (isNextToDates || !t.isAcross) && t.hasWeekdays(lane):
		return weekdayField
	case t.isAcross && isNextToDates && (meant != unheaded || heading.text == "") && startsWithShift:
		return shiftField // day and night under each date
	case t.isAcross && isNextToDates && meant != unheaded && t.at(t.firstStep, lane).text == "":
		return unreadField // only the headings of the first columns
	case t.isAcross && meant != unreadField, isRoleOrWard, !t.isAcross && hasUpperHeading && meant == personField:
		return unheaded
	default:
		return meant
	}
}

func (g *grid) hasBody(lane int) bool {
	heading := g.heading(lane)
	return slices.ContainsFunc(g.steps, func(one step) bool {
		c := g.at(one.index, lane)
		return c.text != "" && !c.isSameAs(heading)
	})
}

// filledCells are those of a step, with a merged one given once.
func (t table) filledCells(step int) (cells []cell) {
	for lane := t.firstLane; lane < t.endLane; lane++ {
		if c := t.at(step, lane); c.text != "" {
			cells = append(cells, c)
		}
	}
	return slices.CompactFunc(cells, cell.isSameAs)
}

func (r *reader) findSteps(g *grid) {
	var section label
	// unknown is a heading that meant nothing. It matters if the dates start again under it.
	var unknown cell
	seen := map[string]bool{}
	for index := g.firstHead; index < g.endStep(); index++ {
		written := g.at(index, g.dateLane)
		filled := g.filledCells(index)
		start := g.dateAt(index)
		follows := len(g.steps) > 0 && g.steps[len(g.steps)-1].index == index-1
		switch {
		case len(filled) == 0, index < g.firstStep:
		case start != nil:
			if unknown.text != "" && seen[written.text] {
				r.refuse(g.place(unknown), r.words.unknownWords(unknown.text, unknown.text))
			}
			unknown = cell{}
			seen[written.text] = true
			g.steps = append(g.steps, r.stepOf(g, step{index: index, start: start, section: section}, nil))
		case g.repeatsHeadings(index), fieldOf(written) == unreadField:
		case len(filled) == 1 && filled[0].column <= g.dateLane && !g.isAcross && !dateLike.MatchString(written.text):
			own, isKnown := r.sectionOf(filled[0].text)
			if !isKnown {
				unknown = filled[0]
			}
			section.isOff = false
			section.isIgnored = false
			section = own.withDefaults(section)
			r.note("%s, %.60q, was taken for a heading.", g.place(filled[0]), filled[0].text)
		case written.text == "" && follows:
			above := g.steps[len(g.steps)-1]
			g.steps = append(g.steps, r.stepOf(g, step{index: index, start: above.start, section: section}, above.entries))
		case written.text == "" && (len(filled) == 1 || g.isAcross):
			r.note("%s has no date, and was not read.", g.place(filled[0]))
		default:
			r.refuse(g.place(written), fmt.Errorf("%.40q is not a date such as 2027-03-01. If this is not part of the rota, move it to another sheet", written.text))
		}
	}
}

// sectionOf reads a heading that comes between the dates.
func (r *reader) sectionOf(text string) (section label, isKnown bool) {
	if described := r.words.describe(text); described.fault == nil {
		return described, true
	}
	section = r.words.title(text)
	section.isOff = isOfLeave(text)
	isOfDates := isWeekHeading(cell{text: text}) || !r.monthIn([]string{text}).IsZero()
	return section, section.saysAnything() || isOfDates
}

var dateLike = regexp.MustCompile(`^\d`)

func (g *grid) repeatsHeadings(step int) bool {
	sameText := func(a, b cell) bool { return a.text == b.text }
	for head := g.firstHead; head < g.firstStep; head++ {
		if slices.EqualFunc(g.filledCells(head), g.filledCells(step), sameText) {
			return true
		}
	}
	return false
}

// stepOf takes what a row with no date leaves blank from the one above, as a CSV of merged cells needs.
func (r *reader) stepOf(g *grid, one step, above []entry) step {
	for _, lane := range slices.Sorted(maps.Keys(g.described)) {
		found := entry{g.at(one.index, lane), g.described[lane]}
		if found.text == "" && found.field <= wardField {
			found.cell = cellOf(above, found.field)
		}
		var own *date
		if found.field <= endField {
			own = g.dateIn(found.cell)
		}
		weekday, isWeekday := weekdayOf(keyOf(found.text))
		switch {
		case found.text == "":
		case found.field == weekdayField && isWeekday && one.start.weekday == nil:
			one.start.weekday = &weekday
		case found.field == endField && own != nil:
			one.end = own
		case found.field == startField && own != nil:
			one.start = own
		case found.field == dateField && !g.isList && !isWeekHeading(g.heading(lane)) && found.text != one.start.text:
			r.refuse(g.place(g.heading(lane)), errors.New("this is a second column of dates: put one table under the other"))
		default:
			one.entries = append(one.entries, found)
		}
	}
	return one
}

func cellOf(entries []entry, meant field) cell {
	for _, one := range entries {
		if one.field == meant {
			return one.cell
		}
	}
	return cell{}
}

// headFields say what each of the lanes' headings is, as Name and Grade do over the first columns.
func (g *grid) headFields() []field {
	meant := make([]field, g.firstStep)
	var doubtful []int
	for head := g.firstHead; head < g.firstStep && g.isAcross; head++ {
		for lane := g.dateLane - 1; lane <= g.dateLane+1; lane++ {
			_, isDescribed := g.described[lane]
			if c := g.at(head, lane); c.text != "" && (isDescribed || lane == g.dateLane) {
				meant[head] = max(meant[head], fieldOf(c))
				doubtful = append(doubtful, head)
			}
		}
		if meant[head] == dateField {
			meant[head] = unheaded
		}
	}
	for _, head := range doubtful {
		// A heading that is not known, after one that is, is of something else, such as a team.
		if meant[head] == unheaded && slices.ContainsFunc(meant[:head], func(f field) bool { return f != unheaded && f != unreadField }) {
			meant[head] = unreadField
		}
	}
	return meant
}

// findLanes gives a blank outer heading the one before it, as a CSV of merged cells needs.
func (g *grid) findLanes(indexes []int) {
	meant := g.headFields()
	var before []entry
	for _, index := range indexes {
		heads := make([]entry, g.firstStep)
		isOuter := g.hasBody(index)
		for head := g.firstHead; head < g.firstStep; head++ {
			heads[head] = entry{g.at(head, index), meant[head]}
			isOuter = isOuter && heads[head].text == ""
			isOwn := meant[head] >= personField
			if isOuter && !isOwn && before != nil {
				heads[head].cell = before[head].cell
			}
		}
		before = heads
		heads = slices.DeleteFunc(slices.Clone(heads), func(head entry) bool {
			return head.text == "" || head.field == unreadField || head.field == unheaded && fieldOf(head.cell) == personField
		})
		g.lanes = append(g.lanes, lane{index, slices.CompactFunc(heads, func(a, b entry) bool { return a.isSameAs(b.cell) })})
	}
}
