package people

import (
	"net/mail"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/vigil-health/vigil/internal/problem"
)

// Details are what somebody typed about a person.
type Details struct{ Name, Email, Phone string }

// Checked tidies them, and refuses what could not be paged.
func (d Details) Checked() (Details, error) {
	d = Details{Name: tidy(d.Name), Email: tidy(d.Email), Phone: tidy(d.Phone)}
	if d.Email != "" {
		address, err := mail.ParseAddress(d.Email)
		if err != nil {
			return d, problem.Invalid("email", "%q is not one e-mail address", d.Email)
		}
		d.Email = address.Address
	}
	if !strings.ContainsFunc(d.Name, isOfAWord) {
		return d, problem.Invalid("name", "must not be blank")
	}
	return d, nil
}

func isOfAWord(char rune) bool { return unicode.In(char, unicode.Letter, unicode.Number, unicode.Mark) }

// tidy leaves one space between words, and none of the invisible characters that pasting brings.
func tidy(text string) string {
	isGap := func(char rune) bool {
		return unicode.IsSpace(char) || unicode.IsControl(char) || char == '\u200b' || char == '\ufeff'
	}
	return norm.NFC.String(strings.Join(strings.FieldsFunc(text, isGap), " "))
}

// nameKey is the same for "Dr. Ana O'Neil" and "ana o’neil". Before a surname alone, the title may be all that tells two people apart.
func nameKey(name string) string {
	words := strings.Fields(strings.NewReplacer(". ", " ", "’", "'").Replace(strings.ToLower(tidy(name)) + " "))
	if len(words) > 2 && words[0] == "dr" {
		words = words[1:]
	}
	return strings.Join(words, " ")
}

// otherNames leaves out repeats, and the name itself.
func otherNames(name string, names []string) []string {
	others := []string{}
	seen := []string{"", nameKey(name)}
	for _, other := range names {
		if !slices.Contains(seen, nameKey(other)) {
			others = append(others, tidy(other))
			seen = append(seen, nameKey(other))
		}
	}
	return others
}

// IsCalled takes any of their names, in any case or spacing.
func (p Person) IsCalled(name string) bool { return slices.Contains(p.nameKeys(), nameKey(name)) }

func (p Person) nameKeys() []string {
	var keys []string
	for _, name := range append([]string{p.Name, p.Username}, p.Also...) {
		if key := nameKey(name); key != "" && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}
