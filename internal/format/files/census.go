package files

import (
	"bufio"
	"bytes"
	"errors"
	"hash/maphash"
	"io"
	"slices"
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

func (c *Collection) newCensus(header candidate, delimiter rune) *census {
	return &census{
		layout: header.layout, profile: header.profile, delimiter: delimiter, codes: codeMeanings{},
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
	if c.isLong() && startsWithDigit(c.field(valueRole)) && c.isKnown(c.measureName()) {
		return 1
	}
	for i := range c.values {
		if startsWithDigit(c.cell(c.values[i].index)) {
			count++
		}
	}
	return count
}

func (c *census) measureName() []byte {
	name := withoutQuotes(c.field(measureRole))
	if c.has(groupRole) {
		return slices.Concat(withoutQuotes(c.field(groupRole)), []byte("|"), name)
	}
	return name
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

// countHL7 counts a file's OBX segments, and its different PID-3 fields as they are written, before any message is parsed.
func (c *Collection) countHL7(text content) error {
	const numberPlace = 3
	results := c.count + c.messages.results.count()
	patients := newDigests()
	for lines := text.lines(maxLineBytes); lines.Scan(); {
		line := lines.Bytes()
		switch {
		case bytes.HasPrefix(line, []byte("OBX")):
			results++
		case bytes.HasPrefix(line, []byte("PID")) && len(line) > len("PID"):
			separator := line[len("PID"):][:1]
			if fields := bytes.SplitN(line, separator, numberPlace+2); len(fields) > numberPlace {
				patients.add(fields[numberPlace])
			}
		}
		if results > maxReadings {
			return errTooManyReadings
		}
		if len(patients.seen) > maxPatients {
			return errTooManyPatients
		}
	}
	return nil // a line that ends the count is refused with its message
}

// countFHIR counts the resources that a file says are Patients or Encounters, before any is parsed.
func (c *Collection) countFHIR(text content) error {
	const key, longestValue = `"resourceType"`, 64
	count := c.resources.referents
	reader := bufio.NewReaderSize(text(), 64<<10)
	for {
		window, err := reader.Peek(reader.Size())
		// What starts near the end of a window is counted with the next.
		counted := len(window)
		if err == nil {
			counted -= len(key) + longestValue
		}
		for start := 0; ; {
			found := bytes.Index(window[start:], []byte(key))
			if found < 0 || start+found >= counted {
				break
			}
			start += found + len(key)
			kind := bytes.TrimLeft(window[start:], ": \t\r\n")
			if bytes.HasPrefix(kind, []byte(`"Patient"`)) || bytes.HasPrefix(kind, []byte(`"Encounter"`)) {
				count++
			}
		}
		switch {
		case count > maxPatients:
			return errTooManyReferents
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		_, _ = reader.Discard(counted) // they are in the window
	}
}
