package rotafile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	keyHeading = regexp.MustCompile(`(?i)^(?:shift )?(?:key|legend|codes)(?: to shifts)?:?$`)
	keyEntry   = regexp.MustCompile(`^(?i:(?:key|legend):? *)?([^=:]{1,30}?) *= *(.+)$`)
	listedCode = regexp.MustCompile(`^([^=:]{1,30}?) *(?:[=:\t]| - ) *(.+)$`)
)

// takeKey moves a sheet's own explanations of its codes out of its cells.
func (s *sheet) takeKey() {
	s.key = map[string]string{}
	if keyHeading.MatchString(s.name) {
		for row := range s.rows {
			s.takeKeyRow(row, 0)
		}
	}
	for row, cells := range s.rows {
		for column, value := range cells {
			switch {
			case keyHeading.MatchString(value.text):
				s.takeKeyBlock(row, column)
			case strings.Contains(value.text, "=") && s.takeEntries(value.text, keyEntry):
				cells[column] = cell{}
			}
		}
	}
}

// takeKeyBlock takes what is under a heading and to its right, as far as a blank row.
func (s *sheet) takeKeyBlock(top, left int) {
	heading := s.rows[top][left]
	for column, value := range s.rows[top] {
		if value.isSameAs(heading) {
			s.rows[top][column] = cell{}
		}
	}
	s.takeKeyRow(top, left)
	for row := top + 1; row < len(s.rows); row++ {
		if !s.takeKeyRow(row, left) {
			return
		}
	}
}

// takeKeyRow reads "N: 20:00-08:00" in one cell or in several, and reports whether there was anything.
func (s *sheet) takeKeyRow(row, left int) bool {
	var texts []string
	for column := left; column < len(s.rows[row]); column++ {
		value := s.rows[row][column]
		s.rows[row][column] = cell{}
		if minute, err := clockOf(value); err == nil && len(texts) > 0 {
			value.text = fmt.Sprintf("%02d:%02d", minute/60, minute%60)
		}
		if value.text != "" {
			texts = append(texts, value.text)
		}
	}
	texts = slices.Compact(texts)
	switch {
	case len(texts) == 0:
		return false
	case listedCode.MatchString(texts[0]):
		s.takeEntries(strings.Join(texts, "\n"), listedCode)
	case len(texts) > 1:
		s.key[keyOf(texts[0])] = twoClocks.ReplaceAllString(strings.Join(texts[1:], " "), "$1-$2")
	}
	return true
}

var twoClocks = regexp.MustCompile(`(\d\d:\d\d) (\d\d:\d\d)`)

func (s *sheet) takeEntries(text string, form *regexp.Regexp) (found bool) {
	for entry := range strings.FieldsFuncSeq(text, func(char rune) bool { return strings.ContainsRune("\n;,|", char) }) {
		if parts := form.FindStringSubmatch(strings.TrimSpace(entry)); parts != nil && keyOf(parts[1]) != "" {
			s.key[keyOf(parts[1])] = parts[2]
			found = true
		}
	}
	return found
}
