package files

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"unicode"
)

// jsonScanner finds where values and lines end, and holds no more of them than it is asked to. A decoder would
// hold each whole, and the white space before it too. What lies within a value is for a decoder to judge.
type jsonScanner struct {
	from   *bufio.Reader
	offset int64
	line   int
	// stopAt is the offset beyond which the text is too large.
	stopAt int64
	// err is the first failure, after which the text seems to have ended.
	err error
}

// span is a value or a line. Its text is nil if it was too long to keep.
type span struct {
	line         int
	offset, size int64
	text         []byte
}

func newJSONScanner(text content) *jsonScanner {
	return &jsonScanner{from: bufio.NewReader(text()), line: 1, stopAt: math.MaxInt64}
}

// window is the next bytes. It is empty only at the end.
func (s *jsonScanner) window() []byte {
	if s.err == nil && s.offset > s.stopAt {
		s.err = errValueTooLarge
	}
	if s.err != nil {
		return nil
	}
	window, err := s.from.Peek(max(s.from.Buffered(), 1))
	if !errors.Is(err, io.EOF) {
		s.err = err
	}
	return window
}

func (s *jsonScanner) advance(count int) {
	_, _ = s.from.Discard(count) // they are in the window
	s.offset += int64(count)
}

// skipSpace counts the lines that it passes, however they end, and reports whether anything follows.
func (s *jsonScanner) skipSpace() (more bool) {
	var previous byte
	for window := s.window(); len(window) > 0; window = s.window() {
		count := 0
		for _, char := range window {
			if char != '\n' && char != '\r' && char != ' ' && char != '\t' {
				break
			}
			if char == '\r' || char == '\n' && previous != '\r' {
				s.line++
			}
			previous = char
			count++
		}
		if count == 0 {
			count = s.otherSpace()
		}
		if count == 0 {
			return true
		}
		s.advance(count)
	}
	return false
}

// otherSpace is the length of a space that JSON does not know, such as an editor leaves, if one is next.
func (s *jsonScanner) otherSpace() int {
	char, size, err := s.from.ReadRune()
	if err != nil || s.from.UnreadRune() != nil || !unicode.IsSpace(char) {
		return 0
	}
	return size
}

// accept passes a mark, if that is what comes next.
func (s *jsonScanner) accept(mark byte) bool {
	if !s.skipSpace() || s.window()[0] != mark {
		return false
	}
	s.advance(1)
	return true
}

func (s *jsonScanner) expect(mark byte) {
	if !s.accept(mark) {
		s.fail(fmt.Sprintf("%q is missing", mark))
	}
}

func (s *jsonScanner) expectEnd() {
	if s.skipSpace() {
		s.fail("more follows its end")
	}
}

func (s *jsonScanner) fail(cause string) {
	if s.err != nil {
		return
	}
	if len(s.window()) == 0 {
		cause = "it is cut short"
	}
	s.err = fmt.Errorf("not JSON: %s, at byte %d", cause, s.offset)
}

// take passes bytes until end finds its place in a window. It keeps them if they are no more than keep.
func (s *jsonScanner) take(keep int64, end func(window []byte) int) span {
	taken := span{line: s.line, offset: s.offset}
	for window := s.window(); len(window) > 0; window = s.window() {
		found := end(window)
		if found >= 0 {
			window = window[:found]
		}
		taken.size += int64(len(window))
		if taken.size <= keep {
			taken.text = append(taken.text, window...)
		} else {
			taken.text = nil
		}
		s.advance(len(window))
		if found >= 0 {
			break
		}
	}
	return taken
}

func (s *jsonScanner) restOfLine(keep int64) span { return s.take(keep, lineEnd) }

func (s *jsonScanner) value(keep int64) span {
	s.skipSpace()
	var nesting nesting
	taken := s.take(keep, nesting.end)
	switch {
	case nesting.inString:
		s.fail("a string does not end")
	case nesting.depth > 0, taken.size == 0:
		s.fail("a value is missing")
	}
	return taken
}

// each calls read for every item or member, from after an opening bracket to its closing one, until read returns false.
func (s *jsonScanner) each(closing byte, read func() bool) (finished bool) {
	if s.accept(closing) {
		return true
	}
	for read() {
		if !s.accept(',') {
			s.expect(closing)
			return s.err == nil
		}
	}
	return false
}

// nesting follows one value from window to window.
type nesting struct {
	depth               int
	inString, isEscaped bool
}

func (n *nesting) end(window []byte) int {
	for i, char := range window {
		switch {
		case n.isEscaped:
			n.isEscaped = false
		case n.inString && char == '\n':
			return i
		case n.inString:
			n.isEscaped = char == '\\'
			n.inString = char != '"'
		case char == '"':
			n.inString = true
		case char == '{', char == '[':
			n.depth++
		case char == '}', char == ']':
			if n.depth == 0 {
				return i
			}
			n.depth--
			if n.depth == 0 {
				return i + 1
			}
		case n.depth == 0 && (char == ',' || char == ':'):
			return i
		}
	}
	return -1
}
