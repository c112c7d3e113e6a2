package files

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
)

// delimitedPasses takes the delimiter to be the one under which a header appears.
func (c *Collection) delimitedPasses(path string, text content) (passes, error) {
	delimiters := ",;\t|"
	if c.profile.Delimiter != "" {
		delimiters = c.profile.Delimiter
	}
	var best candidate
	t := &table{file: path, name: path}
	for _, delimiter := range delimiters {
		t.rows = records(text, delimiter)
		found := t.findHeader(c.profile)
		if t.delimiter == 0 || found.outranks(best) {
			best = found
			t.delimiter = delimiter
		}
		if best.rank() == completeHeader {
			break
		}
	}
	if lack := best.check(t); lack != nil {
		return passes{}, explainText(text, lack)
	}
	t.rows = records(text, t.delimiter)
	count := func(counted *census) error {
		rows := counted.ofTable(best)
		return eachLine(text, func(line []byte) error { return rows.countLine(line, t.delimiter) })
	}
	read := func() error {
		t.rows = heldIfSmall(t.rows)
		return c.readTable(t, best)
	}
	return passes{count: count, read: read}, nil
}

// eachLine stops at a line that is too long, or that visit refuses.
func eachLine(text content, visit func(line []byte) error) error {
	errTooLong := fmt.Errorf("a line is over the limit of %d MiB", maxLineBytes>>20)
	lines := text.lines(maxLineBytes)
	for lines.Scan() {
		if len(lines.Bytes()) > maxLineBytes {
			return errTooLong
		}
		if err := visit(lines.Bytes()); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errTooLong
	}
	return lines.Err()
}

func newCSVReader(text io.Reader, delimiter rune) *csv.Reader {
	reader := csv.NewReader(text)
	reader.Comma = delimiter
	reader.FieldsPerRecord = -1
	// Trimming would swallow a blank cell between two tabs.
	reader.TrimLeadingSpace = delimiter != '\t'
	return reader
}

// records goes on after a misplaced quote, which must cost no more than its own line.
func records(text content, delimiter rune) iter.Seq[row] {
	return func(yield func(row) bool) {
		feed := &lineFeed{lines: text.lines(maxLineBytes), line: 1, delimiter: string(delimiter)}
		reader := newCSVReader(feed, delimiter)
		for feed.startRecord() {
			cells, err := reader.Read()
			next := row{line: feed.line, cells: cells}
			if _, isMisquoted := errors.AsType[*csv.ParseError](err); isMisquoted {
				next = feed.misquoted(err, delimiter)
			} else if err != nil {
				return // the delimiter is one that CSV cannot have, so no header will be found
			}
			for i, cell := range next.cells {
				next.cells[i] = trim(cell)
			}
			if (next.fault != "" || slices.ContainsFunc(next.cells, isFilled)) && !yield(next) {
				return
			}
		}
		if err := feed.lines.Err(); err != nil {
			yield(row{line: feed.line, fault: "the rest of the file could not be read: " + err.Error()})
		}
	}
}

// An open quote is followed so far, and past so many delimiters, before it is taken to be misplaced.
const (
	longestRecord  = 16 * maxLineBytes
	mostDelimiters = maxLineBytes
)

// lineFeed gives a CSV reader one line at a time, so that the lines which a misplaced quote swallowed can be given again.
type lineFeed struct {
	lines *bufio.Scanner
	// held starts with the record's first line, whose number is line. The reader has been given some of it.
	held        []byte
	line, given int
	// delimiters counts those that the reader has been given of this record, since each may cost it a cell.
	delimiter  string
	delimiters int
}

// startRecord moves on to the next line that has more than delimiters, if there is one.
func (f *lineFeed) startRecord() bool {
	for {
		f.line += bytes.Count(f.held[:f.given], []byte("\n"))
		if f.given < len(f.held) {
			f.held = f.held[f.given:]
		} else {
			f.held = f.held[:0]
		}
		f.given = 0
		f.delimiters = 0
		if len(f.held) == 0 && !f.holdLine() {
			return false
		}
		rest := bytes.TrimLeft(f.held, f.delimiter)
		if len(rest) == 0 || rest[0] != '\n' {
			return true
		}
		f.given = len(f.held) - len(rest) + 1
	}
}

func (f *lineFeed) holdLine() bool {
	if !f.lines.Scan() {
		return false
	}
	f.held = append(f.held, f.lines.Bytes()...)
	f.held = append(f.held, '\n')
	return true
}

var errMisplacedQuote = &csv.ParseError{Err: csv.ErrQuote}

func (f *lineFeed) Read(into []byte) (int, error) {
	if f.delimiters > mostDelimiters {
		return 0, errMisplacedQuote
	}
	if f.given == len(f.held) && (f.given > longestRecord || !f.holdLine()) {
		return 0, io.EOF
	}
	next := f.held[f.given:min(f.given+len(into), len(f.held))]
	if end := bytes.IndexByte(next, '\n'); end >= 0 {
		next = next[:end+1]
	}
	f.given += len(next)
	f.delimiters += bytes.Count(next, []byte(f.delimiter))
	return copy(into, next), nil
}

// misquoted makes what it can of the record's first line, and takes the others back.
func (f *lineFeed) misquoted(fault error, delimiter rune) row {
	line, _, _ := bytes.Cut(f.held, []byte("\n"))
	isOneLine := f.given == len(line)+1
	f.given = len(line) + 1
	if isOneLine && errors.Is(fault, csv.ErrBareQuote) {
		// A quote inside a cell, as in 5'10", is only a character.
		lenient := newCSVReader(bytes.NewReader(line), delimiter)
		lenient.LazyQuotes = true
		if cells, err := lenient.Read(); err == nil {
			return row{line: f.line, cells: cells}
		}
	}
	return row{line: f.line, fault: "a quoted cell does not end where it should"}
}
