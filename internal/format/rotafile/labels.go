package rotafile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/format/notation"
)

// label is what a heading, a title or a shift's code says.
type label struct {
	role escalation.Role
	// ward is empty, with hasWard, for every ward.
	ward    string
	hasWard bool
	// wardDoubt is a title's, and matters only to a shift that has no ward of its own.
	wardDoubt error
	hours     *hours
	// shift is a word such as "night", which needs hours.
	shift string
	// weekdays are set by a heading such as "Tue" or "Mon-Thu", in a table that has a row for each week.
	weekdays weekdays
	// phone is a bleep that goes with the post.
	phone string
	// isOff is set for leave, and isIgnored as well for what the caller said to leave out.
	isOff, isIgnored bool
	// unknown are the words that meant nothing, and fault says so, or what else is wrong.
	unknown []string
	fault   error
}

func (l label) saysAnything() bool {
	return l.role != "" || l.hasWard || l.hours != nil || l.shift != "" || l.weekdays != 0 || l.isOff
}

func (l label) isUnderstood() bool { return l.fault == nil && l.saysAnything() }

func (l label) isLeave() bool { return l.fault == nil && l.isOff }

// under fills in what a label leaves unsaid from a wider one.
func (l label) under(wider label) label {
	l.role = cmp.Or(l.role, wider.role)
	if !l.hasWard {
		l.ward = wider.ward
		l.hasWard = wider.hasWard
		l.wardDoubt = wider.wardDoubt
	}
	l.hours = cmp.Or(l.hours, wider.hours)
	l.shift = cmp.Or(l.shift, wider.shift)
	l.weekdays = cmp.Or(l.weekdays, wider.weekdays)
	l.phone = cmp.Or(l.phone, wider.phone)
	l.isOff = l.isOff || wider.isOff
	l.isIgnored = l.isIgnored || wider.isIgnored
	l.fault = cmp.Or(l.fault, wider.fault)
	return l
}

// withDefaults gives a night no hours that were meant for any shift.
func (l label) withDefaults(defaults label) label {
	if l.shift != "" {
		defaults.hours = nil
	}
	return l.under(defaults)
}

func (l label) contradicts(other label) bool {
	twoRoles := l.role != "" && other.role != "" && l.role != other.role
	twoWards := l.hasWard && other.hasWard && l.ward != other.ward
	twoTimes := l.hours != nil && other.hours != nil && *l.hours != *other.hours
	twoDays := l.weekdays != 0 && other.weekdays != 0 && l.weekdays != other.weekdays
	return twoRoles || twoWards || twoTimes || twoDays
}

func (l label) post() Post { return Post{Role: l.role, Ward: l.ward} }

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// These are written as keyOf leaves them.
var (
	fillers    = setOf("oncall shift shifts duty rota ward wards the cover on for 1st 2nd 3rd first second")
	shiftWords = setOf("day days night nights early late long longday evening twilight morning afternoon weekend weekends weekday weekdays am pm 24h 24hr 24hrs")
	offWords   = setOf("off dayoff leave annualleave studyleave study sick sickness holiday absent restday zeroday ignore")
	// offCodes mean something else among other words, as Al does.
	offCodes  = setOf("al sl rest zero")
	everyWard = setOf("all allwards everyward hospital hospitalwide")
)

// longestPhrase is the most words that are tried together as one name.
const longestPhrase = 8

// wordsOf keeps the marks by which N, N* and N? differ.
func wordsOf(text string) []string {
	return strings.FieldsFunc(strings.ToLower(notation.Plain(text)), func(char rune) bool {
		return unicode.IsSpace(char) || strings.ContainsRune(`-_/\,;:.()[]|&'`, char)
	})
}

func keyOf(text string) string { return strings.Join(wordsOf(text), "") }

// vocabulary knows the hospital's roles and wards, and what the caller and the file say that other words mean.
type vocabulary struct {
	hospital Hospital
	// names has no ward whose key another shares, as 5A and 5-A do. Those are known only when written exactly.
	names         map[string]label
	stated, inKey map[string]string
	described     map[string]label
}

func newVocabulary(hospital Hospital) *vocabulary {
	v := &vocabulary{hospital: hospital, names: map[string]label{}, stated: map[string]string{}, described: map[string]label{}}
	for key := range everyWard {
		v.names[key] = label{hasWard: true}
	}
	wardsByKey := map[string][]string{}
	for spelling, name := range hospital.Wards {
		if key := keyOf(spelling); !slices.Contains(wardsByKey[key], name) {
			wardsByKey[key] = append(wardsByKey[key], name)
		}
	}
	for key, names := range wardsByKey {
		if len(names) == 1 {
			v.names["ward"+key] = label{ward: names[0], hasWard: true}
			v.names[key] = label{ward: names[0], hasWard: true}
		}
	}
	for _, ending := range []string{"s", ""} {
		for _, role := range hospital.Roles {
			v.names[keyOf(string(role))+ending] = label{role: role}
		}
	}
	return v
}

func (v *vocabulary) useKey(key map[string]string) {
	v.inKey = key
	clear(v.described)
}

// meaning prefers the caller's word to the file's.
func (v *vocabulary) meaning(key string) (string, bool) {
	if meaning, isStated := v.stated[key]; isStated {
		return meaning, true
	}
	meaning, isInKey := v.inKey[key]
	return meaning, isInKey
}

func (v *vocabulary) describe(text string) label {
	found, isKnown := v.described[text]
	if !isKnown {
		// A code may mean a word that has a meaning in turn, as N does "night".
		const deepest = 2
		found = v.parse(text, deepest)
		v.described[text] = found
	}
	return found
}

func (v *vocabulary) parse(text string, depth int) label {
	text = strings.TrimSpace(text)
	if meaning, isMeant := v.meaning(keyOf(text)); isMeant && depth > 0 {
		return v.parse(meaning, depth-1)
	}
	if name, isWard := v.hospital.Wards[text]; isWard {
		return label{ward: name, hasWard: true}
	}
	if offCodes[keyOf(text)] {
		return label{isOff: true}
	}
	phone, rest := cutBleep(notation.Plain(text))
	days, rest := cutWeekdays(rest)
	times, rest, err := cutHours(rest)
	found := label{weekdays: days, phone: phone, fault: err}
	for words := wordsOf(rest); len(words) > 0; {
		part, taken := v.phraseAt(words, depth)
		words = words[taken:]
		if found.contradicts(part) {
			part.fault = fmt.Errorf("%.60q names two roles, wards or shifts: give each a cell of its own", text)
		}
		found.unknown = append(found.unknown, part.unknown...)
		found = found.under(part)
	}
	found.hours = cmp.Or(times, found.hours)
	if found.isIgnored {
		// "SHO nights" is ignored with SHO, whatever else it says.
		return label{isOff: true, isIgnored: true}
	}
	if len(found.unknown) > 0 && found.fault == nil {
		found.fault = v.unknownWords(text, strings.Join(found.unknown, " "))
	}
	return found
}

var bleep = regexp.MustCompile(`(?i)\b(?:bleep|blp|pager|ext)[.:]? *(\d{2,})\b`)

func cutBleep(text string) (phone, rest string) {
	found := bleep.FindStringSubmatch(text)
	if found == nil {
		return "", text
	}
	return found[1], strings.Replace(text, found[0], " ", 1)
}

// phraseAt reads the longest run of words that means something.
func (v *vocabulary) phraseAt(words []string, depth int) (found label, taken int) {
	for taken = min(len(words), longestPhrase); taken > 0; taken-- {
		key := strings.Join(words[:taken], "")
		meaning, isMeant := v.meaning(key)
		named, isNamed := v.names[key]
		weekday, isWeekday := weekdayOf(key)
		isNumber := wholeNumber.MatchString(key)
		switch {
		case isMeant && depth > 0:
			return v.parse(meaning, depth-1), taken
		case isNamed && !isNumber: // "Registrar 2" may be the second, and not ward 2's
			return named, taken
		case isWeekday:
			return label{weekdays: daysBetween(weekday, weekday)}, taken
		case shiftWords[key]:
			return label{shift: strings.Join(words[:taken], " ")}, taken
		case offWords[key]:
			return label{isOff: true, isIgnored: key == "ignore"}, taken
		case fillers[key], isNumber && len(key) == 1 && !isNamed:
			return label{}, taken
		}
	}
	return label{unknown: words[:1]}, 1
}

func (v *vocabulary) unknownWords(text, words string) error {
	if keyOf(text) == keyOf(words) {
		words = text
	}
	return fmt.Errorf("%.60q is not a role, a ward or a shift's hours. Say what it means, as in \"%.40[2]s=20:00-08:00\", \"%.40[2]s=%[3]s\" or \"%.40[2]s=ignore\"",
		text, words, v.hospital.Roles[len(v.hospital.Roles)-1])
}

func noSuchWard(written string) error {
	return fmt.Errorf("there is no ward %.60q: check its spelling or, if it has had no patient yet, list it under wards in the policy", written)
}

var titledWard = regexp.MustCompile(`(?i)\bward:? +(\pL?\d[\pL\d]*)|^(\d{1,2}\pL)$`)

// titles gives the role, ward and hours that some titles name, the last first.
func (v *vocabulary) titles(texts ...string) (found label) {
	for _, text := range texts {
		found = v.title(text).under(found)
	}
	return found
}

// title passes over the words that it does not know, but not over a ward that it does not.
func (v *vocabulary) title(text string) (found label) {
	roles := map[escalation.Role]bool{}
	wards := map[string]bool{}
	for words := wordsOf(text); len(words) > 0; {
		part, taken := v.phraseAt(words, 1)
		words = words[taken:]
		if part.role != "" {
			roles[part.role] = true
			found.role = part.role
		}
		if part.ward != "" {
			wards[part.ward] = true
			found.ward = part.ward
		}
	}
	if len(roles) > 1 {
		found.role = ""
	}
	named := titledWard.FindStringSubmatch(text)
	switch {
	case len(wards) > 1:
		found.wardDoubt = fmt.Errorf("the title %.60q names several wards: import the file once for each, giving the ward", text)
	case len(wards) == 0 && named != nil:
		found.wardDoubt = noSuchWard(named[1] + named[2])
	}
	found.hasWard = len(wards) > 0 || found.wardDoubt != nil
	if times, _, err := cutHours(text); err == nil && strings.Contains(clockRange.FindString(text), ":") {
		found.hours = times
	}
	return found
}

// complete says what a shift still lacks.
func (r *reader) complete(l label, hasTimes bool) error {
	switch {
	case l.fault != nil:
		return l.fault
	case l.wardDoubt != nil:
		return l.wardDoubt
	case l.role == "":
		return fmt.Errorf("nothing says which role this is: give the role, one of %q", r.hospital.Roles)
	case l.hours == nil && !hasTimes && l.shift != "":
		return fmt.Errorf("nothing says when %[1]q starts and ends. Say what it means, as in \"%[1]s=20:00-08:00\"", l.shift)
	case l.hours == nil && !hasTimes:
		return errors.New("nothing says when the shift starts and ends: give the hours, as in 08:00-08:00")
	case !hasTimes && strings.HasPrefix(l.shift, "night") && l.hours.isByDay():
		return errors.New("this night starts in the morning: write it on the 24-hour clock, as in 20:00-08:00")
	default:
		return nil
	}
}
