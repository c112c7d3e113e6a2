package files

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/vigil-health/vigil/internal/format/fhir"
)

const (
	// maxValueBytes is the most JSON that is held at once. It does not apply to a Bundle, but to each entry.
	maxValueBytes = 16 << 20
	// wholeBundleBytes is the size beyond which a Bundle is read an entry at a time.
	wholeBundleBytes = 1 << 20
	// maxValues is more than the rows or resources that fit in a file, unless they are empty.
	maxValues = 10_000_000
)

var (
	errValueTooLarge = fmt.Errorf("a resource or an object is over the limit of %d MiB", maxValueBytes>>20)
	errTooManyValues = fmt.Errorf("the file is over the limit of %d lines, items or entries of JSON", maxValues)
)

// spans gives the values of a text, until yield returns false. It keeps the text of those of up to keep bytes.
type spans func(keep int64, yield func(span) bool) error

// check goes through them all, so that nothing is taken from what turns out to be cut short.
func (each spans) check() error {
	count := 0
	err := each(0, func(span) bool {
		count++
		return count <= maxValues
	})
	if count > maxValues {
		return errTooManyValues
	}
	return err
}

// splitArray gives an array's items.
func splitArray(text content) (spans, error) {
	items := spans(func(keep int64, yield func(span) bool) error {
		s := newJSONScanner(text)
		s.expect('[')
		if s.each(']', func() bool { return yieldValue(s, keep, yield) }) {
			s.expectEnd()
		}
		return s.err
	})
	return items, items.check()
}

func yieldValue(s *jsonScanner, keep int64, yield func(span) bool) bool {
	value := s.value(keep)
	value.line = 0 // the lines within values are not counted
	return s.err == nil && yield(value)
}

// splitObjects gives the only object, or else reads NDJSON by the line, so that a damaged line costs only itself.
func splitObjects(text content) (spans, error) {
	only := spans(func(keep int64, yield func(span) bool) error {
		s := newJSONScanner(text)
		if yieldValue(s, keep, yield) {
			s.expectEnd()
		}
		return s.err
	})
	fault := only.check()
	if fault == nil {
		return only, nil
	}
	lines := jsonLines(text)
	tried := 0
	isNDJSON := false
	err := lines(maxValueBytes, func(line span) bool {
		tried++
		isNDJSON = line.text == nil || json.Valid(line.text)
		return !isNDJSON && tried < 2
	})
	if err != nil {
		return nil, err
	}
	if isNDJSON {
		return lines, lines.check()
	}
	return nil, explainJSON(text, fault)
}

// explainJSON prefers the words of a parser, which needs all of the text.
func explainJSON(text content, fault error) error {
	whole, err := io.ReadAll(io.LimitReader(text(), maxValueBytes+1))
	if err != nil || len(whole) > maxValueBytes {
		return fault
	}
	if err := fhir.Parse(whole, &fhir.Base{}); err != nil {
		return err
	}
	return fault
}

func jsonLines(text content) spans {
	return func(keep int64, yield func(span) bool) error {
		s := newJSONScanner(text)
		for s.skipSpace() {
			if !yield(s.restOfLine(keep)) {
				break
			}
		}
		return s.err
	}
}

// splitBundle gives a Bundle's entries, or nil if the text is something else.
func splitBundle(text content) (spans, error) {
	const longestWord = 100
	var kind string
	entries := spans(func(keep int64, yield func(span) bool) error {
		s := newJSONScanner(text)
		readMember := func() bool {
			name := unquote(s.value(longestWord))
			s.expect(':')
			switch {
			case strings.EqualFold(name, "entry") && s.accept('['):
				return s.each(']', func() bool { return yieldValue(s, keep, yield) })
			case strings.EqualFold(name, "resourceType"):
				kind = unquote(s.value(longestWord))
			default:
				s.value(0)
			}
			return true
		}
		if s.accept('{') && s.each('}', readMember) {
			s.expectEnd()
		}
		return s.err
	})
	if err := entries.check(); err != nil || fhir.Type(kind) != fhir.TypeBundle {
		return nil, err
	}
	return entries, nil
}

// unquote is empty for anything but a string.
func unquote(value span) string {
	var text string
	_ = json.Unmarshal(value.text, &text)
	return text
}

// within gives the span as content of its own.
func (s span) within(text content) content {
	return func() io.Reader {
		if s.text != nil {
			return bytes.NewReader(s.text)
		}
		reader := text()
		if _, err := io.CopyN(io.Discard, reader, s.offset); err != nil {
			return failingReader{err}
		}
		return io.LimitReader(reader, s.size)
	}
}

// yieldPieces gives a value whole or, if it is a large Bundle, by its entries. It reports whether to go on.
func yieldPieces(text content, value span, yield func(piece) bool) bool {
	if value.size <= wholeBundleBytes {
		return yield(pieceOf(value))
	}
	entries, err := splitBundle(value.within(text))
	if entries == nil && err == nil {
		return yield(pieceOf(value))
	}
	number := 0
	goOn := true
	if err == nil {
		err = entries(maxValueBytes, func(entry span) bool {
			number++
			next := pieceOf(entry)
			next.line = value.line
			next.entry = number
			goOn = yield(next)
			return goOn
		})
	}
	if err != nil {
		return goOn && yield(piece{line: value.line, fault: err})
	}
	return goOn
}

func pieceOf(value span) piece {
	if value.text == nil {
		return piece{line: value.line, fault: errValueTooLarge}
	}
	return piece{line: value.line, text: value.text}
}
