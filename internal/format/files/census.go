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

// census counts all the files before any is parsed, so that a command which is plainly past
// a limit is refused at once. What it cannot count is found as the files are read.
type census struct {
	readings int
	// words counts the bytes of the tables' different identifiers.
	words int
	// Each format has its own way to write a patient, so one who is in two would otherwise count twice.
	patients, hl7Patients, referents digests
	units                            digests
}

func (c *census) check() error {
	switch {
	case c.readings > maxReadings:
		return errTooManyReadings
	case len(c.patients.seen) > maxPatients, len(c.hl7Patients.seen) > maxPatients:
		return errTooManyPatients
	case len(c.referents.seen) > maxPatients:
		return errTooManyReferents
	case c.words > maxWords:
		return errTooManyWords
	case len(c.units.seen) > maxForms:
		return errTooManyForms
	default:
		return nil
	}
}

// tableCensus adds one table to a census.
type tableCensus struct {
	*census
	*layout
	profile *Profile
	codes   codeMeanings
	// cells are those of the row in hand.
	cells [][]byte
	// isLost is set by a line whose quotes do not pair, after which a line may not be a row.
	isLost bool
}

func (c *census) ofTable(header candidate) *tableCensus {
	return &tableCensus{census: c, layout: header.layout, profile: header.profile, codes: codeMeanings{}}
}

func (c *tableCensus) countLine(line []byte, delimiter rune) error {
	if c.isLost || len(line) == 0 || delimiter >= utf8.RuneSelf {
		return nil
	}
	c.split(line, byte(delimiter)) //nolint:gosec // It is ASCII.
	return c.countRow()
}

func (c *tableCensus) countRow() error {
	if readings := c.readingsInRow(); readings > 0 {
		c.readings += readings
		c.countPatient(c.field(patientRole), c.field(authorityRole), c.field(visitRole))
	}
	if c.has(unitRole) {
		c.units.add(c.field(unitRole))
	}
	return c.check()
}

func (c *tableCensus) countPatient(identifiers ...[]byte) {
	if isNew := c.patients.add(identifiers...); !isNew {
		return
	}
	for _, identifier := range identifiers {
		if len(identifier) <= maxIdentifier*utf8.UTFMax {
			c.words += len(identifier)
		}
	}
}

// split leaves the quotes on the cells.
func (c *tableCensus) split(line []byte, delimiter byte) {
	hasQuotes := bytes.IndexByte(line, '"') >= 0
	cells := c.cells[:0]
	start := 0
	inQuotes := false
	for from := 0; from <= len(line); {
		length := bytes.IndexByte(line[from:], delimiter)
		if length < 0 {
			length = len(line) - from
		}
		end := from + length
		if hasQuotes && bytes.Count(line[from:end], []byte(`"`))%2 == 1 {
			inQuotes = !inQuotes
		}
		from = end + 1
		if !inQuotes {
			cells = append(cells, line[start:end])
			start = from
		}
	}
	c.cells = cells
	c.isLost = inQuotes
}

func (c *tableCensus) cell(index int) []byte {
	if index == absent || index >= len(c.cells) {
		return nil
	}
	return withoutQuotes(c.cells[index])
}

func (c *tableCensus) field(of role) []byte { return c.cell(c.columns[of]) }

// readingsInRow counts the numbers that are of a known measure.
func (c *tableCensus) readingsInRow() (count int) {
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

func (c *tableCensus) measureName() []byte {
	name := c.field(measureRole)
	if c.has(groupRole) {
		return slices.Concat(c.field(groupRole), []byte("|"), name)
	}
	return name
}

func (c *tableCensus) isKnown(code []byte) bool {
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
	for len(cell) > 0 && (cell[len(cell)-1] == '"' || cell[len(cell)-1] == ' ') {
		cell = cell[:len(cell)-1]
	}
	return cell
}

func startsWithDigit(cell []byte) bool { return len(cell) > 0 && isDigit(rune(cell[0])) }

// digests counts different lists of words without keeping them.
type digests struct {
	seen map[uint64]struct{}
	last uint64
}

var digestSeed = maphash.MakeSeed()

func (d *digests) add(words ...[]byte) (isNew bool) {
	digest := uint64(1)
	for _, word := range words {
		digest = 31*digest + maphash.Bytes(digestSeed, word)
	}
	if digest == d.last {
		return false
	}
	if d.seen == nil {
		d.seen = map[uint64]struct{}{}
	}
	known := len(d.seen)
	d.seen[digest] = struct{}{}
	d.last = digest
	return len(d.seen) > known
}

// countHL7 counts a file's OBX segments, and its different PID-3 fields as they are written.
func (c *census) countHL7(text content) error {
	const numberPlace = 3
	for lines := text.lines(maxLineBytes); lines.Scan(); {
		line := lines.Bytes()
		switch {
		case bytes.HasPrefix(line, []byte("OBX")):
			c.readings++
		case bytes.HasPrefix(line, []byte("PID")) && len(line) > len("PID"):
			separator := line[len("PID"):][:1]
			if fields := bytes.SplitN(line, separator, numberPlace+2); len(fields) > numberPlace {
				c.hl7Patients.add(fields[numberPlace])
			}
		}
		if err := c.check(); err != nil {
			return err
		}
	}
	return nil // a line that ends the count is refused with its message
}

// countFHIR counts the resources that a file says are Patients or Encounters.
// Between files, it tells a repeat by the text that follows the type, where the id usually is.
func (c *census) countFHIR(text content) error {
	const key, longestValue = `"resourceType"`, 64
	count := 0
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
				c.referents.add(window[start:min(start+longestValue, len(window))])
			}
		}
		switch {
		case count > maxPatients, len(c.referents.seen) > maxPatients:
			return errTooManyReferents
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		_, _ = reader.Discard(counted) // they are in the window
	}
}
