package xlsx

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// cellText gathers the runs of a string, without the guides to their pronunciation.
type cellText struct {
	text                     []byte
	inRun, inGuide, isStruck bool
}

func (c *cellText) visit(n node) error {
	switch {
	case n.opens("t"), n.opens("v"):
		c.inRun = true
	case n.closes("t"), n.closes("v"):
		c.inRun = false
	case n.strikes():
		c.isStruck = true
	case n.opens("rPh"):
		c.inGuide = true
	case n.closes("rPh"):
		c.inGuide = false
	case c.inRun && !c.inGuide:
		c.text = append(c.text, n.text...)
	}
	if len(c.text) > maxText {
		return errTooLong
	}
	return nil
}

// escaped is how a workbook writes a character that XML cannot hold.
var escaped = regexp.MustCompile(`_x[[:xdigit:]]{4}_`)

// take gives the text so far, and starts afresh.
func (c *cellText) take() Cell {
	cell := Cell{Text: unescape(string(c.text)), IsStruck: c.isStruck}
	c.text = c.text[:0]
	c.isStruck = false
	return cell
}

func unescape(text string) string {
	if !strings.Contains(text, "_x") {
		return text
	}
	return escaped.ReplaceAllStringFunc(text, func(escape string) string {
		code, _ := strconv.ParseUint(escape[2:6], 16, 16) // the pattern has checked it
		return string(rune(code))
	})
}

// sharedStrings are end to end, since there can be tens of millions. They are read only as far as a cell needs them.
type sharedStrings struct {
	text strings.Builder
	ends []uint32
	// struck has the indexes of those that are crossed out, in order.
	struck []int
	// partBytes is the most text that there can be.
	partBytes int
	next      func() (Cell, error, bool)
	stop      func()
}

var errUnwanted = errors.New("no more strings are wanted")

func (b *Book) openSharedStrings(name string) {
	if part := b.parts[name]; part != nil {
		b.shared.partBytes = int(part.UncompressedSize64) //nolint:gosec // Open has bounded it.
	}
	b.shared.next, b.shared.stop = iter.Pull2(func(yield func(Cell, error) bool) {
		var current cellText
		err := b.walk(name, func(n node) error {
			if !n.closes("si") {
				return current.visit(n)
			}
			if !yield(current.take(), nil) {
				return errUnwanted
			}
			return nil
		})
		if err != nil && !errors.Is(err, errUnwanted) {
			yield(Cell{}, err)
		}
	})
}

// SharedBytes is the most memory that the shared strings can take.
func (b *Book) SharedBytes() int { return b.shared.partBytes }

// readThrough stops early if there are no more.
func (s *sharedStrings) readThrough(index int) error {
	for len(s.ends) <= index {
		cell, err, found := s.next()
		if err != nil || !found {
			return err
		}
		if s.text.Len() > maxText {
			s.text.Grow(max(s.partBytes-s.text.Len(), 0)) // once, since growing holds two copies
		}
		if cell.IsStruck {
			s.struck = append(s.struck, len(s.ends))
		}
		s.text.WriteString(cell.Text)
		s.ends = append(s.ends, uint32(s.text.Len())) //nolint:gosec // Open has bounded the part.
	}
	return nil
}

func (s *sharedStrings) at(written string) (Cell, error) {
	index, err := strconv.Atoi(strings.TrimSpace(written))
	if index >= maxCells {
		return Cell{}, errTooManyCells
	}
	if err := s.readThrough(index); err != nil {
		return Cell{}, err
	}
	if err != nil || index < 0 || index >= len(s.ends) {
		return Cell{}, fmt.Errorf("a cell refers to the string %.20q, which the workbook does not have", written)
	}
	var start uint32
	if index > 0 {
		start = s.ends[index-1]
	}
	_, isStruck := slices.BinarySearch(s.struck, index)
	return Cell{Text: s.text.String()[start:s.ends[index]], IsStruck: isStruck}, nil
}
