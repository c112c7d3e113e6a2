package files

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/notation"
)

// row is never blank, and its cells are trimmed.
type row struct {
	line  int
	cells []string
	// fault says why the row could not be split into cells.
	fault string
}

func (r row) cell(index int) string {
	if index == absent || index >= len(r.cells) {
		return ""
	}
	return r.cells[index]
}

// rowQueue holds the rows of a table that is too costly to read from its file more than once.
type rowQueue struct{ waiting queue[queuedRow] }

type queuedRow struct {
	Line  int
	Cells []string
}

func newRowQueue(s *scratch) rowQueue { return rowQueue{newQueue[queuedRow](s)} }

func (q rowQueue) add(r row) { q.waiting.add(&queuedRow{r.line, r.cells}) }

func (q rowQueue) all(yield func(row) bool) {
	for r := range q.waiting.all() {
		if !yield(row{line: r.Line, cells: r.Cells}) {
			return
		}
	}
}

// table is rows from any format.
type table struct {
	file, name string
	// rows can be gone through any number of times.
	rows iter.Seq[row]
	// delimiter is set for text, where a stray one moves every later cell into the wrong column.
	delimiter rune
	from1904  bool
	// keys names the header of a format that has only one place for it.
	keys string
}

// firstRows ends early at one that is too wide for a table.
func firstRows(rows iter.Seq[row], most int) (first []row) {
	for r := range rows {
		first = append(first, r)
		if len(first) == most || len(r.cells) > maxColumns {
			break
		}
	}
	return first
}

// heldIfSmall spares a short table from being parsed again for each pass. An export may have a file for every stay.
func heldIfSmall(rows iter.Seq[row]) iter.Seq[row] {
	const mostBytes, bytesPerCell = 1 << 20, 16
	var held []row
	size := 0
	for r := range rows {
		size += len(r.fault)
		for _, cell := range r.cells {
			size += bytesPerCell + len(cell)
		}
		if size > mostBytes {
			return rows
		}
		held = append(held, r)
	}
	return slices.Values(held)
}

func rowsAfter(rows iter.Seq[row], skipped int) iter.Seq[row] {
	return func(yield func(row) bool) {
		seen := 0
		for r := range rows {
			seen++
			if seen > skipped && !yield(r) {
				return
			}
		}
	}
}

// tableReader turns one table's rows into readings.
type tableReader struct {
	*Collection
	*layout
	// profile is the Collection's, as it applies to this table.
	profile *Profile
	table   *table
	numbers notation.Numbers
	// clocks are the places of a row's time, best first. There is at least one.
	clocks []timeSource
	// times is how the first of them is written, and so the table's other dates.
	times *timeStyle
	// width is the most cells that a row may have.
	width int
	// firstPass has the readings so far in the hour that the clocks repeat.
	firstPass map[repeatKey]bool
	codes     codeMeanings
	// otherValues are the columns that stand in for a long table's blank value.
	otherValues []int
	cells       []value
	statuses    map[statusKey]status
	// doubted has the columns for which a qualifier that is not understood has been noted.
	doubted map[int]bool
	// unlisted has some of the names in a listed table that its codes lack.
	unlisted map[string]bool
}

func (c *Collection) findAndReadTable(t *table) error {
	found := t.findHeader(c.profile)
	if err := found.check(t); err != nil {
		return err
	}
	return c.readTable(t, found)
}

func (c *Collection) readTable(t *table, header candidate) error {
	reader := &tableReader{
		Collection: c, layout: header.layout, profile: header.profile, table: t,
		firstPass: map[repeatKey]bool{}, codes: codeMeanings{}, doubted: map[int]bool{}, unlisted: map[string]bool{},
		statuses: map[statusKey]status{},
	}
	c.here = place{file: t.name}
	top := firstRows(t.rows, header.index+3) // as far as the first row of data, after one of units
	for _, title := range top[:min(header.index, len(top))] {
		c.Notes.add(place{t.name, title.line}, "a row above the header is not taken")
	}
	firstData := header.index + 1
	if firstData < len(top) && reader.takeUnitsRow(top[firstData]) {
		firstData++
	}
	if firstData >= len(top) {
		reader.note("the table has a header and no rows")
	}
	rows := rowsAfter(t.rows, firstData)
	reader.chooseColumns(rows)
	reader.survey(rows)
	if err := reader.checkOutcomeColumns(rows); err != nil {
		return err
	}
	c.sawWards = c.sawWards || reader.has(wardRole)
	c.sawOutcomes = c.sawOutcomes || reader.has(outcomeRole)
	for r := range rows {
		reader.here.line = r.line
		c.rows++
		c.Tally.add("Rows", reader.readRow(r))
		if err := c.checkSize(); err != nil {
			return err
		}
		if len(reader.firstPass) > maxReadings {
			return errTooManyReadings
		}
	}
	reader.noteUnlisted()
	return nil
}

// filled is a cell, unless that only says that it is missing.
func (r row) filled(index int) string {
	if cell := r.cell(index); !saysMissing(cell) {
		return cell
	}
	return ""
}

func (t *tableReader) field(r row, of role) string { return r.filled(t.columns[of]) }

// takeUnitsRow reads the row under a wide table's header, if that gives the units.
func (t *tableReader) takeUnitsRow(r row) (taken bool) {
	if t.hasTime(r) {
		return false
	}
	unitOf := func(column valueColumn) string { return strings.Trim(notation.Plain(r.cell(column.index)), "()") }
	if !slices.ContainsFunc(t.values, func(column valueColumn) bool {
		return unitOf(column) != "" && unitOf(column) != "1" && isUnitOf(column.Measure, unitOf(column))
	}) {
		return false
	}
	for i, column := range t.values {
		if unit := unitOf(column); column.Unit == "" && !saysMissing(unit) {
			t.values[i].Unit = unit
		}
	}
	return true
}

func (t *tableReader) hasTime(r row) bool {
	return t.profile.isAtAnchor() || slices.ContainsFunc(t.timeColumns, func(column timeColumn) bool { return hasDigit(r.cell(column.index)) })
}

// survey looks over the whole table first, since any row can settle how another is to be read.
func (t *tableReader) survey(rows iter.Seq[row]) {
	t.numbers = notation.Numbers{Stated: t.profile.Decimal, MayUseComma: t.table.delimiter == ';'}
	t.width = len(t.header)
	isAnyAsWide := false
	// filled has the header's columns, and the one after them.
	filled := make([]bool, t.width+1)
	for r := range rows {
		isAnyAsWide = isAnyAsWide || len(r.cells) == t.width
		for i, cell := range r.cells[:min(len(r.cells), len(filled))] {
			filled[i] = filled[i] || cell != ""
		}
		t.numbers.Observe(t.valueCell(r))
		for _, column := range t.values {
			t.numbers.Observe(r.cell(column.index))
		}
		for i := range t.clocks {
			t.clocks[i].observe(r)
		}
		t.times.observe(t.field(r, birthDateRole))
		t.times.observe(t.field(r, gaveBirthRole))
		if cell := t.field(r, outcomeRole); len(cell) > len("false") {
			t.times.observe(cell)
		}
	}
	// Some programs end every row with a delimiter, but not the header.
	if !isAnyAsWide && !filled[t.width] {
		t.width++
	}
	var unused []string
	used := t.used()
	for index, name := range t.header {
		if used[index] {
			continue
		}
		if name != "" {
			unused = append(unused, fmt.Sprintf("%.40q", name))
		} else if filled[index] {
			unused = append(unused, fmt.Sprintf("column %d, which has no name", index+1))
		}
	}
	if len(unused) > 0 {
		t.note("columns not taken: " + strings.Join(unused, ", "))
	}
}

var summaryLabels = []string{"total", "totals", "grandtotal", "sum", "average", "mean", "median", "count", "min", "max"}

func (t *tableReader) readRow(r row) Outcome {
	if r.fault != "" {
		return t.reject(errors.New(r.fault))
	}
	if t.table.delimiter != 0 && len(r.cells) > t.width {
		return t.reject(fmt.Errorf(
			"the row has %d cells and the header %d: a cell that holds %q must be in quotes", len(r.cells), len(t.header),
			t.table.delimiter,
		))
	}
	hasTime := t.hasTime(r)
	if slices.EqualFunc(r.cells, t.header, strings.EqualFold) || !hasTime && slices.Contains(summaryLabels, notation.Fold(cmp.Or(r.cells...))) {
		t.note("a row of totals, or a repeat of the header, is not taken")
		return NotData
	}
	if t.statusOf(r, "").isVoid() {
		t.takeBack(r, t.cellsOf(r))
		return Withdrawn
	}
	if t.profile.isOfOutcomes {
		return t.listOutcome(r)
	}
	if err := t.takeMaternity(r); err != nil {
		return t.reject(err)
	}
	t.takeWard(r)
	if isAllOfRow := t.takeOutcome(r); isAllOfRow {
		return Context
	}
	if err := t.takeAge(r); err != nil {
		return t.reject(err)
	}
	values, otherwise := t.valuesOf(r)
	if otherwise == NoValue && (t.field(r, ageRole) != "" || t.isOfTransfers()) {
		otherwise = Context
	}
	if len(values) == 0 {
		if otherwise != Withdrawn {
			t.holdUntracked(r)
		}
		if !hasTime && otherwise == NoValue {
			t.note("a row with no time and no value is not taken")
			return NotData
		}
		return otherwise
	}
	if t.table.delimiter != 0 && slices.ContainsFunc(t.header[min(len(r.cells), len(t.header)):], isFilled) {
		t.note("the row has fewer cells than the header: those missing are taken to be the last")
	}
	return t.takeValues(r, values)
}

func (t *tableReader) takeValues(r row, values []value) Outcome {
	e, err := t.entryOf(r)
	if err != nil {
		return t.reject(err)
	}
	if e.timeFault != nil {
		t.holdUntimed(r, e, values)
		return t.reject(e.timeFault)
	}
	t.supersedeHeld(e, values)
	var taken, rejected int
	for _, v := range values {
		count, err := t.takeValue(r, e, v)
		taken += count
		if err != nil {
			rejected++
			t.reject(err)
		}
	}
	return outcomeOf(taken, rejected, NoValue)
}

// repeatKey is a digest of a patient, a measure and a time, whose words would keep their line alive.
type repeatKey [16]byte

// instant keeps apart two readings that bear the same time because the clocks went back between them.
func (t *tableReader) instant(when moment, subject Subject, measure string) time.Time {
	if when.again.IsZero() {
		return when.at
	}
	digest := sha256.Sum256([]byte(keyOf(subject.MRN, subject.Authority, subject.Visit, measure, strconv.FormatInt(when.at.Unix(), 10))))
	key := repeatKey(digest[:])
	if t.firstPass[key] {
		return when.again
	}
	t.firstPass[key] = true
	return when.at
}

var (
	// What spreadsheets and data frames do to an identifier that looks like a number.
	wholeWithPoint = regexp.MustCompile(`^(\d+)\.0$|^="(.*)"$`)
	rounded        = regexp.MustCompile(`^\d[.,]\d+[eE]\+?\d+$`)
)

func (t *tableReader) subjectOf(r row) (Subject, error) {
	subject := Subject{MRN: t.field(r, patientRole), Authority: t.field(r, authorityRole), Visit: t.field(r, visitRole)}
	if t.profile.Patient.FromFileName {
		subject.MRN = stemOf(t.table.file)
		return subject, nil
	}
	for _, id := range []*string{&subject.MRN, &subject.Visit} {
		if !strings.ContainsAny(*id, ".,=") {
			continue
		}
		if rounded.MatchString(*id) {
			return subject, fmt.Errorf("a spreadsheet has rounded the identifier %q: export that column as text", *id)
		}
		*id = wholeWithPoint.ReplaceAllString(*id, "$1$2")
	}
	return subject, nil
}

// stemOf is a file's name without its folder and its endings.
func stemOf(path string) string {
	name := strings.TrimSuffix(filepath.Base(path), ".gz")
	return strings.TrimSuffix(name, filepath.Ext(name))
}

func (t *tableReader) birthDateOf(r row) (*time.Time, error) {
	cell := t.field(r, birthDateRole)
	if cell == "" {
		return nil, nil
	}
	date, _ := cutClock(cell)
	born, err := t.times.parseDate(date, firstBirthSerial)
	if errors.Is(err, errNotATime) {
		err = fmt.Errorf("the birth date %.40q is not a date", cell)
	}
	return &born, err
}

// takeAge stands the middle of the year of age for a birth date. An age that is given as over 89 is taken as 90.
func (t *tableReader) takeAge(r row) error {
	const oldest = 150
	cell := t.field(r, ageRole)
	if cell == "" {
		return nil
	}
	digits, isOver := strings.CutPrefix(cell, ">")
	years, err := strconv.ParseFloat(trim(digits), 64)
	isAge := err == nil && years >= 0 && years <= oldest
	if !isAge {
		return fmt.Errorf("the age %.40q is not a number of years", cell)
	}
	if isOver {
		years++
	}
	e, err := t.entryOf(r)
	if err != nil {
		return err
	}
	if e.timeFault != nil {
		return e.timeFault
	}
	patient, err := t.identify(e.subject, e.birthDate)
	if err == nil && patient.BirthDate == nil {
		t.note("a birth date is estimated from the age")
		patient.BirthDate = new(t.profile.shift(e.when.at).AddDate(-int(years), -6, 0).Truncate(24 * time.Hour))
		patient.isAgeOnly = true
	}
	return err
}

// sourceOf lets other words pass, since a column of this name may as well hold a site or a system.
func (t *tableReader) sourceOf(r row) clinical.Source {
	source := clinical.Source(strings.ToLower(t.field(r, sourceRole)))
	if source != "" && source != clinical.Manual && source != clinical.Laboratory && source != clinical.Monitor {
		t.note("a source other than manual, lab or monitor is not taken")
		source = ""
	}
	return cmp.Or(source, t.profile.Source)
}
