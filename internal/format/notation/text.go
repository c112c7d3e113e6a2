package notation

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// Fold leaves only letters and digits, in lower case, so that "Heart Rate" is "heart_rate".
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, Plain(name))
}

var typeset = strings.NewReplacer("℃", "°C", "℉", "°F", "10⁹", "10^9", "10³", "10^3", "³", "3", "₂", "2",
	"−", "-", "≤", "<=", "≥", ">=", "½", ".5",
	"\u00a0", " ", "\u202f", " ", "\u2009", " ")

// Plain replaces typeset and full-width characters with those on a keyboard.
func Plain(text string) string {
	if utf8.RuneCountInString(text) == len(text) {
		return text
	}
	return typeset.Replace(width.Fold.String(text))
}

func isDigit(char rune) bool { return char >= '0' && char <= '9' }

func isDigits(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(char rune) bool { return !isDigit(char) })
}

// isPlainDecimal is true of 36.8, which can be read in only one way.
func isPlainDecimal(text string) bool {
	whole, fraction, _ := strings.Cut(text, ".")
	return isDigits(whole) && isDigits(fraction) && len(fraction) != len("000")
}

// byWord turns lists of folded words, by what they mean, into a table of the words.
func byWord[T comparable](lists map[T]string) map[string]T {
	table := map[string]T{}
	for meaning, words := range lists {
		for word := range strings.FieldsSeq(words) {
			table[word] = meaning
		}
	}
	return table
}
