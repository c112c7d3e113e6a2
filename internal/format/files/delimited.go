package files

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readDelimited takes the delimiter to be the one under which a header appears.
func (c *Collection) readDelimited(path string, content []byte) error {
	for line := range bytes.FieldsFuncSeq(content, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if len(line) > maxLineBytes {
			return fmt.Errorf("a line is over the limit of %d MiB", maxLineBytes>>20)
		}
	}
	text := lineEnds.Replace(string(content))
	delimiters := ",;\t|"
	if c.profile.Delimiter != "" {
		delimiters = c.profile.Delimiter
	}
	var best candidate
	t := &table{file: path, name: path}
	for _, delimiter := range delimiters {
		var top []row
		for r := range records(text, delimiter) {
			top = append(top, r)
			if len(top) == headerWithin {
				break
			}
		}
		if found := findHeader(top, c.profile); t.delimiter == 0 || found.rank > best.rank {
			best = found
			t.delimiter = delimiter
		}
	}
	if best.lack != nil {
		return best.lack
	}
	for r := range records(text, t.delimiter) {
		if err := t.add(r); err != nil {
			return err
		}
	}
	return c.readTable(t)
}

// records goes on after a misplaced quote, which must cost no more than its own line.
func records(text string, delimiter rune) iter.Seq[row] {
	open := func(text string) *csv.Reader {
		reader := csv.NewReader(strings.NewReader(text))
		// Trimming would swallow a blank cell between two tabs.
		reader.Comma = delimiter
		reader.FieldsPerRecord = -1
		reader.TrimLeadingSpace = delimiter != '\t'
		return reader
	}
	return func(yield func(row) bool) {
		rest := text
		linesBefore := 0
		reader := open(rest)
		for {
			start := reader.InputOffset()
			cells, err := reader.Read()
			misquoted, isMisquoted := errors.AsType[*csv.ParseError](err)
			var next row
			switch {
			case errors.Is(err, io.EOF):
				return
			case isMisquoted:
				line, after, _ := strings.Cut(strings.TrimLeft(rest[start:], "\n"), "\n")
				next = row{line: linesBefore + misquoted.StartLine, fault: "a quoted cell does not end where it should"}
				if errors.Is(err, csv.ErrBareQuote) && misquoted.StartLine == misquoted.Line {
					// A quote inside a cell, as in 5'10", is only a character.
					lenient := open(line)
					lenient.LazyQuotes = true
					next.cells, err = lenient.Read()
					if err == nil {
						next.fault = ""
					}
				}
				rest = after
				linesBefore = next.line
				reader = open(after)
			case err != nil:
				return // the delimiter is one that CSV cannot have, so no header will be found
			default:
				line, _ := reader.FieldPos(0)
				next = row{line: linesBefore + line, cells: cells}
			}
			for i, cell := range next.cells {
				next.cells[i] = trim(cell)
			}
			if (next.fault != "" || slices.ContainsFunc(next.cells, isFilled)) && !yield(next) {
				return
			}
		}
	}
}
