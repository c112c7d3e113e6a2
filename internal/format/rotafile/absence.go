package rotafile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// absence matches the ways of saying that someone is not at work.
const absence = `(?:off|sick|sickness|unwell|absent|away|leave|holiday|study|ooo|cancell?ed|[as]/l)\b`

var (
	hasAbsence = regexp.MustCompile(`(?i)\b` + absence)
	// A note such as "Sick" is about its own row, and one such as "Covering Ana, who is sick" is not.
	startsWithAbsence = regexp.MustCompile(`(?i)^\W*(?:on )?(?:\w+ leave\b|swapped out|not |` + absence + `)`)
)

// isOfLeave is true of a title such as "Annual leave 2027".
func isOfLeave(title string) bool {
	words := wordsOf(title)
	has := func(word string) bool { return slices.Contains(words, word) }
	return slices.ContainsFunc([]string{"leave", "sickness", "absence", "absences"}, has) && !slices.ContainsFunc([]string{"rota", "call", "cover"}, has)
}

// doubtAbout finds a cell which suggests that a shift is not worked as it is written.
func (f *filling) doubtAbout(at crossing) (cell, error) {
	for _, one := range append([]entry{{cell: at.names}}, at.entries...) {
		isRemark := at.isList && (one.field == unreadField || one.field == statusField)
		switch text := f.meant(one.text); {
		case one.isStruck && one.field != unreadField:
			return one.cell, fmt.Errorf("%.60q is crossed out, wholly or in part: delete what no longer holds", one.text)
		case isRemark && startsWithAbsence.MatchString(text):
			return one.cell, fmt.Errorf("%.60q may mean that they are not on. Say \"%.60[1]s=ignore\" to leave out such shifts, or \"%.60[1]s=\" to keep them", one.text)
		case one.field == unreadField && (hasAbsence.MatchString(text) || strings.Contains(strings.ToLower(text), "swap")):
			f.note("%s, %.60q, is a note, and changed no shift.", at.place(one.cell), one.text)
		}
	}
	return cell{}, nil
}
