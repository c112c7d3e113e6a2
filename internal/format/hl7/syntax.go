// Package hl7 reads HL7 v2: MLLP frames, files of messages, and what each
// message says about patients, stays and results. It also writes
// acknowledgements. It has no clock and no driver.
package hl7

import (
	"bytes"
	"encoding/hex"
	"strings"

	"github.com/vigil-health/vigil/internal/problem"
)

// The limits of one message. HL7 nests only four deep, and a field is split
// no further than it is read, so nesting needs no limit of its own.
const (
	MaxMessage  = 4 << 20
	MaxSegments = 5000
	// MaxIdentifier bounds record, visit and order numbers, codes and the names of senders.
	MaxIdentifier = 200
	maxFields     = 100
	maxRepeats    = 100
	maxHeader     = 8 << 10
)

const byteOrderMark = "\ufeff"

// syntax is how one message is written.
type syntax struct {
	field, component, repeat, escape, subcomponent string
	// truncation is the fifth encoding character, if any. It separates nothing.
	truncation string
	charset    Charset
}

var usualSyntax = syntax{field: "|", component: "^", repeat: "~", escape: `\`, subcomponent: "&"}

func readSyntax(header string) (*syntax, error) {
	const punctuation = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
	if len(header) < 4 || !strings.HasPrefix(header, "MSH") {
		return nil, problem.Invalid("", "an HL7 v2 message starts with an MSH segment")
	}
	encoding, _, _ := strings.Cut(header[4:], header[3:4])
	marks := header[3:4] + encoding
	valid := len(encoding) >= 2 && len(encoding) <= 5
	for i := 0; valid && i < len(marks); i++ {
		valid = strings.IndexByte(punctuation, marks[i]) >= 0 && strings.IndexByte(marks, marks[i]) == i
	}
	if !valid {
		return nil, problem.Invalid("MSH-2", "the delimiters must be 3 to 6 different punctuation marks")
	}
	mark := func(i int) string { return marks[min(i, len(marks)):min(i+1, len(marks))] }
	return &syntax{field: mark(0), component: mark(1), repeat: mark(2), escape: mark(3), subcomponent: mark(4), truncation: mark(5)}, nil
}

// escapes pairs each escape sequence's letter with the delimiter that it stands for.
func (s *syntax) escapes() [6][2]string {
	return [6][2]string{{"F", s.field}, {"S", s.component}, {"R", s.repeat}, {"E", s.escape}, {"T", s.subcomponent}, {"P", s.truncation}}
}

// unescape works once, from left to right, and keeps a broken sequence as text.
func (s *syntax) unescape(text string) string {
	if s.escape == "" || !strings.Contains(text, s.escape) {
		return text
	}
	var plain strings.Builder
	for {
		before, after, opened := strings.Cut(text, s.escape)
		plain.WriteString(before)
		if !opened {
			return plain.String()
		}
		sequence, rest, closed := strings.Cut(after, s.escape)
		if meaning, known := s.expand(sequence); closed && known {
			plain.WriteString(meaning)
			text = rest
		} else {
			plain.WriteString(s.escape)
			text = after
		}
	}
}

func (s *syntax) expand(sequence string) (string, bool) {
	for _, pair := range s.escapes() {
		if sequence == pair[0] && pair[1] != "" {
			return pair[1], true
		}
	}
	switch {
	case sequence == ".br":
		return "\n", true
	case sequence == "H", sequence == "N": // highlighting on and off
		return "", true
	case len(sequence) > 1 && sequence[0] == 'X':
		raw, err := hex.DecodeString(sequence[1:])
		return s.charset.decode(raw), err == nil
	default:
		return "", false
	}
}

// escaper makes any text safe as one component.
func (s *syntax) escaper() *strings.Replacer {
	var pairs []string
	for _, pair := range s.escapes() {
		if pair[1] != "" {
			pairs = append(pairs, pair[1], s.escape+pair[0]+s.escape)
		}
	}
	for _, control := range []string{"\r", "\n", string(rune(startBlock)), string(rune(endBlock))} {
		pairs = append(pairs, control, s.escape+"X"+strings.ToUpper(hex.EncodeToString([]byte(control)))+s.escape)
	}
	return strings.NewReplacer(pairs...)
}

// segment is one line of a message. The zero value has only empty fields.
type segment struct {
	*syntax
	fields []string
}

func (s *syntax) segment(line string) segment {
	fields := strings.SplitN(line, s.field, maxFields)
	if fields[0] == "MSH" {
		fields = append([]string{"MSH", s.field}, fields[1:]...)
	}
	return segment{s, fields}
}

func (s segment) name() string { return s.at(0).raw }

// at gives a field by its number in the standard.
func (s segment) at(number int) field {
	if number >= len(s.fields) {
		return field{syntax: &usualSyntax}
	}
	return field{s.syntax, s.fields[number]}
}

// field is a field, or a part of one, still escaped.
type field struct {
	*syntax
	raw string
}

func (f field) piece(separator string, number int) field {
	if separator == "" {
		separator = f.field // which no field contains
	}
	for piece := range strings.SplitSeq(f.raw, separator) {
		number--
		if number == 0 {
			return field{f.syntax, piece}
		}
	}
	return field{syntax: f.syntax}
}

func (f field) repeats() []field {
	var all []field
	for piece := range strings.SplitSeq(f.raw, f.repeat) {
		all = append(all, field{f.syntax, piece})
		if len(all) == maxRepeats {
			break
		}
	}
	return all
}

// part is a component of the first repeat.
func (f field) part(number int) field { return f.piece(f.repeat, 1).piece(f.component, number) }

func (f field) subpart(number int) field { return f.piece(f.subcomponent, number) }

// isNull reports whether the sender asks for the stored value to be cleared.
func (f field) isNull() bool { return strings.TrimSpace(f.raw) == `""` }

// text keeps any delimiter that the sender forgot to escape.
func (f field) text() string {
	if f.isNull() {
		return ""
	}
	return strings.TrimSpace(f.unescape(f.raw))
}

// short is text that is only shown or compared, cut to MaxIdentifier characters.
func (f field) short() string {
	text := f.text()
	count := 0
	for i := range text {
		count++
		if count > MaxIdentifier {
			return text[:i]
		}
	}
	return text
}

func trim(raw []byte) []byte {
	return bytes.Trim(bytes.TrimPrefix(bytes.TrimLeft(raw, " \t\r\n"), []byte(byteOrderMark)), " \t\r\n")
}

// lines cuts a message into segments. A bare LF is text, unless the message has no CR at all.
func lines(text string) ([]string, error) {
	separator := "\r"
	if !strings.Contains(text, separator) {
		separator = "\n"
	}
	var all []string
	for line := range strings.SplitSeq(text, separator) {
		line = strings.TrimLeft(line, "\n \t")
		if line != "" {
			all = append(all, line)
		}
		if len(all) > MaxSegments {
			return nil, problem.TooLarge("", "a message has at most %d segments", MaxSegments)
		}
	}
	return all, nil
}
