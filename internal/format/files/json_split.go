package files

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/vigil-health/vigil/internal/format/fhir"
)

const (
	// maxValueBytes is the most JSON that is held at once. It does not apply to a Bundle, but to each entry.
	maxValueBytes = 16 << 20
	// wholeBundleBytes is the size beyond which a Bundle is read an entry at a time.
	wholeBundleBytes = 1 << 20
)

var (
	errValueTooLarge = fmt.Errorf("a resource or an object is over the limit of %d MiB", maxValueBytes>>20)
	errTooManyKeys   = fmt.Errorf("a resource or an object is over the limit of %d keys", maxColumns)
)

// spans gives the values of a text, until yield returns false. It keeps the text of those of up to keep bytes.
type spans func(keep int64, yield func(span) bool) error

// check goes through them all, so that nothing is taken from what turns out to be cut short.
func (each spans) check() error {
	return each(0, func(span) bool { return true })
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
		yieldValue(s, keep, yield)
		return s.err
	})
	_, fault := splitBundle(text, map[string]json.RawMessage{}) // it checks any object, and gives up early on one that is too large
	if fault == nil {
		return only, nil
	}
	isNDJSON, err := startsAsNDJSON(text)
	if err != nil {
		return nil, err
	}
	if isNDJSON {
		return jsonLines(text), nil
	}
	return nil, explainJSON(text, fault)
}

// startsAsNDJSON reports whether either of the first two lines is a value, or is too long to judge.
func startsAsNDJSON(text content) (bool, error) {
	s := newJSONScanner(text)
	for tried := 0; tried < 2 && s.skipSpace(); tried++ {
		s.stopAt = s.offset + maxValueBytes
		line := s.restOfLine(maxValueBytes)
		s.stopAt = math.MaxInt64
		if line.size > maxValueBytes || json.Valid(line.text) {
			return true, nil
		}
	}
	return false, s.err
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
// All that is not an entry counts toward the limit of one value. The outline is given the members that speak of other pages.
func splitBundle(text content, outline map[string]json.RawMessage) (spans, error) {
	const longestWord, longestLinks = 100, 64 << 10
	var kind string
	entries := spans(func(keep int64, yield func(span) bool) error {
		s := newJSONScanner(text)
		s.skipSpace()
		s.stopAt = s.offset + maxValueBytes
		keys := 0
		readMember := func() bool {
			keys++
			if keys > maxColumns {
				s.err = errTooManyKeys
				return false
			}
			name := unquote(s.value(longestWord))
			s.expect(':')
			switch {
			case strings.EqualFold(name, "entry") && s.accept('['):
				left := s.stopAt - s.offset
				s.stopAt = math.MaxInt64
				finished := s.each(']', func() bool { return yieldValue(s, keep, yield) })
				s.stopAt = s.offset + left
				return finished
			case strings.EqualFold(name, "resourceType"):
				kind = unquote(s.value(longestWord))
			case name == "total", name == "link":
				outline[name] = bytes.Clone(s.value(longestLinks).text)
			default:
				s.value(0)
			}
			return true
		}
		if s.accept('{') && s.each('}', readMember) {
			s.stopAt = math.MaxInt64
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
	outline := map[string]json.RawMessage{}
	entries, err := splitBundle(value.within(text), outline)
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
	if !goOn || number == 0 {
		return goOn
	}
	rest, _ := json.Marshal(outline) // what is not JSON says nothing of other pages
	return yield(piece{line: value.line, text: rest, entries: number})
}

func pieceOf(value span) piece {
	if value.text == nil {
		return piece{line: value.line, fault: errValueTooLarge}
	}
	return piece{line: value.line, text: value.text}
}
