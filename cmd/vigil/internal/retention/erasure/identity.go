package erasure

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/reporting"
)

// identity is what copies of a patient are found by. It is stored until the erasure has finished.
type identity struct {
	// Records are the patient's own, and those that were merged into it.
	Records     []models.Patient    `json:"records"`
	Identifiers []fhir.Identifier   `json:"identifiers"`
	Reported    []reporting.Patient `json:"reported"`

	// formerNames find no copies, since one may be a stand-in, such as "Unknown Male", that others have too.
	formerNames []string
}

// idKind says what an erased id was the id of.
type idKind string

const (
	ofPatient idKind = "patient"
	ofStay    idKind = "stay"
	// ofSubject is whatever else the patient's alerts were about, such as a message.
	ofSubject idKind = "subject"
	// ofNotice is an alert that names no stay.
	ofNotice  idKind = "notice"
	ofEpisode idKind = "episode"
	ofBundle  idKind = "bundle"
	ofOther   idKind = "other"
)

// keptKinds outlast the erasure, since replayed events and the lake's rows are known by them.
var keptKinds = []string{string(ofPatient), string(ofStay), string(ofSubject), string(ofNotice)}

// shortestTelling is the length below which a name or a number in free text could be anyone's, or a reading.
const shortestTelling = 5

// neverMatches is a pattern for a patient who has no name or number to look for.
const neverMatches = `a^`

// pattern matches a record number, or a name with the family name first or last. Go and Postgres read it alike.
func (i identity) pattern() string {
	spellings := []string{neverMatches}
	for _, record := range i.Records {
		if utf8.RuneCountInString(record.MRN) >= shortestTelling {
			spellings = append(spellings, regexp.QuoteMeta(record.MRN))
		}
		words := strings.FieldsFunc(record.Name, func(r rune) bool { return unicode.IsSpace(r) || r == ',' })
		if len(words) == 0 || utf8.RuneCountInString(record.Name) < shortestTelling {
			continue
		}
		for n, word := range words {
			words[n] = regexp.QuoteMeta(word)
		}
		last := len(words) - 1
		for _, order := range [][]string{words, slices.Concat(words[last:], words[:last]), slices.Concat(words[1:], words[:1])} {
			spellings = append(spellings, strings.Join(order, `[ ,^]+`))
		}
	}
	return "(?:" + strings.Join(spellings, "|") + ")"
}

// words is the pattern for Postgres, where it matches whole words only.
func (i identity) words() string { return `(?<![[:alnum:]])` + i.pattern() + `(?![[:alnum:]])` }

// names gives a test for text that has the patient's name or number.
func (i identity) names() func(text []byte) bool {
	return regexp.MustCompile(`(?i)(?:^|[^\pL\pN])` + i.pattern() + `(?:$|[^\pL\pN])`).Match
}

// isNamedIn is stricter than names, for text that its writer can reword: any one word of a name counts, initials apart.
func (i identity) isNamedIn(text string) bool {
	written := wordsOf(text)
	names := slices.Clone(i.formerNames)
	for _, record := range i.Records {
		names = append(names, record.Name)
	}
	for _, word := range wordsOf(strings.Join(names, " ")) {
		if utf8.RuneCountInString(word) > 1 && slices.Contains(written, word) {
			return true
		}
	}
	return i.names()([]byte(text))
}

func wordsOf(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsMark(r) })
}

var anyID = regexp.MustCompile(`[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`)

// erasedIDs are those of the patient, and of everything that was theirs.
type erasedIDs map[uuid.UUID]idKind

func (all erasedIDs) of(kinds ...idKind) []uuid.UUID {
	ids := []uuid.UUID{}
	for id, kind := range all {
		if slices.Contains(kinds, kind) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (all erasedIDs) appearIn(text []byte) bool {
	return slices.ContainsFunc(anyID.FindAll(text, -1), func(written []byte) bool { return all[uuid.MustParse(string(written))] != "" })
}
