package files

import (
	"bytes"
	"hash/maphash"
	"unicode/utf8"
)

// census counts a table's text before any of it is parsed, so that one which is plainly past
// a limit of the command is refused at once. What it cannot count is found as the rows are read.
type census struct {
	*layout
	profile   *Profile
	delimiter rune
	codes     codeMeanings
	cells     [][]byte
	// isLost is set by a line whose quotes do not pair, after which a line may not be a row.
	isLost bool

	readings        int
	patients, units digests
}

func (c *Collection) newCensus(l *layout, delimiter rune) *census {
	return &census{
		layout: l, profile: c.profile, delimiter: delimiter, codes: codeMeanings{},
		readings: c.count + c.standIns, patients: newDigests(), units: newDigests(),
	}
}

func (c *census) count(line []byte) error {
	if c.isLost || c.delimiter >= utf8.RuneSelf {
		return nil
	}
	c.split(line)
	if readings := c.readingsInRow(); readings > 0 {
		c.readings += readings
		c.patients.add(c.field(patientRole), c.field(authorityRole), c.field(visitRole))
	}
	if c.has(unitRole) {
		c.units.add(c.field(unitRole))
	}
	switch {
	case c.readings > maxReadings:
		return errTooManyReadings
	case len(c.patients.seen) > maxPatients:
		return errTooManyPatients
	case len(c.units.seen) > maxForms:
		return errTooManyForms
	default:
		return nil
	}
}

// split leaves the quotes on the cells.
func (c *census) split(line []byte) {
	cells := c.cells[:0]
	start := 0
	inQuotes := false
	for i, char := range line {
		if char == '"' {
			inQuotes = !inQuotes
		} else if rune(char) == c.delimiter && !inQuotes {
			cells = append(cells, line[start:i])
			start = i + 1
		}
	}
	cells = append(cells, line[start:])
	c.cells = cells
	c.isLost = inQuotes
}

func (c *census) cell(index int) []byte {
	if index == absent || index >= len(c.cells) {
		return nil
	}
	return c.cells[index]
}

func (c *census) field(of role) []byte { return c.cell(c.columns[of]) }

// readingsInRow counts the numbers that are of a known measure.
func (c *census) readingsInRow() (count int) {
	if c.isLong() && startsWithDigit(c.field(valueRole)) && c.isKnown(withoutQuotes(c.field(measureRole))) {
		return 1
	}
	for i := range c.values {
		if startsWithDigit(c.cell(c.values[i].index)) {
			count++
		}
	}
	return count
}

func (c *census) isKnown(code []byte) bool {
	if found, remembered := c.codes[string(code)]; remembered { // which copies nothing
		return found.known
	}
	_, known := c.codes.of(string(code), c.profile)
	return known
}

func withoutQuotes(cell []byte) []byte {
	for len(cell) > 0 && (cell[0] == '"' || cell[0] == ' ') {
		cell = cell[1:]
	}
	return bytes.TrimSuffix(cell, []byte(`"`))
}

func startsWithDigit(cell []byte) bool {
	cell = withoutQuotes(cell)
	return len(cell) > 0 && isDigit(rune(cell[0]))
}

// digests counts different lists of words without keeping them.
type digests struct {
	seed maphash.Seed
	seen map[uint64]struct{}
	last uint64
}

func newDigests() digests { return digests{seed: maphash.MakeSeed(), seen: map[uint64]struct{}{}} }

func (d *digests) add(words ...[]byte) {
	digest := uint64(1)
	for _, word := range words {
		digest = 31*digest + maphash.Bytes(d.seed, word)
	}
	if digest != d.last {
		d.seen[digest] = struct{}{}
		d.last = digest
	}
}
