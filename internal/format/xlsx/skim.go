package xlsx

import (
	"bufio"
	"bytes"
)

// SkimNumbers gives the column, from 0, of each number in a sheet, and refuses a workbook that has too many cells.
// It parses no XML, so it is many times quicker than ReadRows, but it sees only cells that are written as Excel writes them.
func (b *Book) SkimNumbers(sheet Sheet, take func(column int) error) error {
	unpacked, err := b.parts[sheet.part].Open()
	if err != nil {
		return err
	}
	defer unpacked.Close()
	values := bufio.NewScanner(unpacked)
	values.Buffer(make([]byte, 64<<10), maxText)
	values.Split(scanValue)
	last := 0
	for values.Scan() {
		tag, column := lastCell(values.Bytes())
		if column == 0 {
			continue
		}
		if column <= last { // in the next row
			last = 0
		}
		b.skimmed += column - last
		last = column
		if b.skimmed > maxCells {
			return errTooManyCells
		}
		if bytes.Contains(tag, []byte(` t="`)) && !bytes.Contains(tag, []byte(` t="n"`)) {
			continue
		}
		if err := take(column - 1); err != nil {
			return err
		}
	}
	return nil // whatever ended the scan, ReadRows will meet
}

// scanValue gives all that comes before the end of the next stored value.
func scanValue(data []byte, _ bool) (advance int, before []byte, err error) {
	before, after, found := bytes.Cut(data, []byte("</v>"))
	if !found {
		return 0, nil, nil
	}
	return len(data) - len(after), before, nil
}

// lastCell finds the last cell that a text opens. Its column counts from 1, and is 0 if there is none, or its value is blank.
func lastCell(text []byte) (tag []byte, column int) {
	const opening = `<c r="`
	start := bytes.LastIndex(text, []byte(opening))
	if start < 0 || bytes.HasSuffix(text, []byte(">")) {
		return nil, 0
	}
	tag, rest, _ := bytes.Cut(text[start+len(opening):], []byte(">"))
	if bytes.Contains(rest, []byte("<c")) {
		return nil, 0
	}
	const longestName = len("XFD")
	return tag, columnOf(string(tag[:min(len(tag), longestName)]))
}
