package files

import (
	"bytes"
	"io"
	"iter"
)

func inMemory(raw []byte) content { return func() io.Reader { return bytes.NewReader(raw) } }

// Decode gives text as UTF-8, without its byte-order mark.
func (e Encoding) Decode(raw []byte) ([]byte, error) { return io.ReadAll(e.text(inMemory(raw))()) }

// Record is a row of delimited text, trimmed, or why it could not be read.
type Record struct {
	Line  int
	Cells []string
	Fault string
}

// Records are the rows that have anything in them, for a table of other things than readings.
func Records(text []byte, delimiter rune) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		for next := range records(inMemory(text), delimiter) {
			if !yield(Record{Line: next.line, Cells: next.cells, Fault: next.fault}) {
				return
			}
		}
	}
}
