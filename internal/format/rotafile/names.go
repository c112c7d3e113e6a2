package rotafile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var (
	emailAddress = regexp.MustCompile(`(?i)(?:mailto:)?([^\s<>(),;:]+@[^\s<>(),;]+)`)
	phoneNumber  = regexp.MustCompile(`(?i)(?:\b(?:bleep|blp|pager|ext|tel|mob|mobile|phone|x)[.:]? *|#|^|[ (])(\+?\d[\d -]+\d)\b`)
	harmless     = regexp.MustCompile(`(?i)\( *(?:locum|bank|agency)? *\)|< *>|\bon[- ]?call\b`)
	// remark is what a name does not have, and what may mean that the person is not on after all.
	remark = regexp.MustCompile(`(?i)[?*#()<>=:"\[\]\p{Sm}\p{So}]|\b\d\w|\S (?:am|pm|nights)$|(?-i:\b[AS]L$)|\b` + absence +
		`|\b(?:until|till?|from|then|swap|swapped|tbc|or|ditto|same|above|for|cover|covers|covering|covered|closed|meeting|teaching|training)\b`)
	// slashed is an abbreviation, whose slash does not come between two people.
	slashed = regexp.MustCompile(`(?i)(?:^|[\s(])(?:[as]/l\b|w/)`)
	and     = regexp.MustCompile(`(?i) (?:and|\+) `)

	vacancies = setOf("tbc tba tbd vacant vacancy gap na none nobody nil off unfilled x ? ?? ??? 0 locumtbc locumneeded locumrequired nocover ignore")
)

// named is someone in a cell, with any hours that are theirs alone.
type named struct {
	Person
	hours *hours
}

func isVacancy(text string) bool { return keyOf(text) == "" || vacancies[keyOf(text)] }

// peopleIn reads a cell of names. With one address beside it, "Smith, John" is one person.
func (r *reader) peopleIn(text string, hasOneAddress bool) ([]named, error) {
	text = r.meant(text)
	if isVacancy(text) {
		return nil, nil
	}
	if r.hospital.HasPerson(text) {
		return []named{{Person: Person{Name: text}}}, nil
	}
	if slashed.MatchString(text) {
		return nil, notJustAName(text)
	}
	var all []named
	for _, group := range splitOutsideBrackets(and.ReplaceAllString(text, ";"), "\n;/&") {
		before := len(all)
		for _, part := range splitOutsideBrackets(group, ",") {
			var err error
			all, err = r.appendPart(all, part)
			if err != nil {
				return nil, err
			}
		}
		settled, err := r.settleCommas(group, all[before:], hasOneAddress)
		if err != nil {
			return nil, err
		}
		all = append(all[:before], settled...)
	}
	return all, nil
}

func (r *reader) meant(text string) string {
	if meaning, isMeant := r.words.meaning(keyOf(text)); isMeant {
		return meaning
	}
	return text
}

// appendPart gives a number, an address or hours that stand alone to the name before them.
func (r *reader) appendPart(all []named, part string) ([]named, error) {
	// Day is a surname here, whatever hours it means in a heading.
	if described := r.words.describe(part); described.hours == nil && described.role == "" {
		part = r.meant(part)
	}
	if isVacancy(part) {
		return all, nil
	}
	one, err := parseName(part)
	switch {
	case err != nil:
		return nil, err
	case one.Name == "" && len(all) > 0:
		last := &all[len(all)-1]
		last.Email = cmp.Or(last.Email, one.Email)
		last.Phone = cmp.Or(last.Phone, one.Phone)
		last.hours = cmp.Or(last.hours, one.hours)
		return all, nil
	case one.Name == "" && one.Email != "":
		one.Name = one.Email
	}
	isName := strings.ContainsFunc(one.Name, unicode.IsLetter) && !remark.MatchString(one.Name)
	if !isName && !r.hospital.HasPerson(one.Name) && !r.isSaidToBeAName(one.Name) {
		return nil, notJustAName(part)
	}
	return append(all, one), nil
}

// isSaidToBeAName is true if the caller gave it as its own meaning.
func (r *reader) isSaidToBeAName(name string) bool {
	return name != "" && r.words.stated[keyOf(name)] == name
}

func notJustAName(text string) error {
	return fmt.Errorf("%.60q is not just a name. Leave only who is on, or say what it means, as in \"%.60[1]s=Ana Lee\" or \"%.60[1]s=ignore\"", strings.TrimSpace(text))
}

func parseName(text string) (one named, err error) {
	if found := emailAddress.FindStringSubmatch(text); found != nil {
		one.Email = found[1]
		text = strings.Replace(text, found[0], " ", 1)
	}
	// 020 7946-0018 is a number, and 0800-2000 is not.
	if number := phoneNumber.FindStringSubmatch(text); number == nil || clockRange.FindString(number[1]) == number[1] || !strings.Contains(number[1], "-") {
		one.hours, text, err = cutHours(text)
	}
	if found := phoneNumber.FindStringSubmatch(text); found != nil {
		one.Phone = found[1]
		written := strings.TrimLeft(found[0], " (")
		text = strings.Replace(text, written, " ", 1)
	}
	one.Name = strings.Trim(strings.Join(strings.Fields(harmless.ReplaceAllString(text, " ")), " "), " -:")
	return one, err
}

// settleCommas decides whether the names between commas are one person's.
func (r *reader) settleCommas(text string, parts []named, hasOneAddress bool) ([]named, error) {
	if len(parts) < 2 || r.commas == SeparatePeople {
		return parts, nil
	}
	joined := parts[1]
	joined.Name = parts[1].Name + " " + parts[0].Name
	isOne := r.commas == SurnameFirst || hasOneAddress || r.hospital.HasPerson(joined.Name)
	mayBeSurname := func(part named) bool { return !strings.Contains(part.Name, " ") && !r.hospital.HasPerson(part.Name) }
	switch {
	case len(parts) == 2 && isOne:
		return []named{joined}, nil
	case r.commas == SurnameFirst:
		return nil, fmt.Errorf("%.60q has several commas: put a semicolon between people", text)
	case len(parts)%2 == 0 && slices.ContainsFunc(parts, mayBeSurname):
		return nil, fmt.Errorf("%.60q could be a surname and a first name, or two people: give commas as %s or %s", strings.TrimSpace(text), SurnameFirst, SeparatePeople)
	default:
		return parts, nil
	}
}

func splitOutsideBrackets(text, separators string) (parts []string) {
	depth, start := 0, 0
	for i, char := range text {
		switch {
		case char == '(' || char == '<':
			depth++
		case char == ')' || char == '>':
			depth = max(depth-1, 0)
		case depth == 0 && strings.ContainsRune(separators, char):
			parts = append(parts, text[start:i])
			start = i + 1
		}
	}
	return append(parts, text[start:])
}
