// Package dial reads telephone numbers as people write them, and tells them from bleeps and extensions.
package dial

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/nyaruka/phonenumbers"
	"golang.org/x/text/unicode/norm"
)

// Number is in E.164 form, as +447400123456 is.
type Number string

// Country is where a number without a country code is, as two letters of ISO 3166. In the empty one, every number needs its code.
type Country string

// fewestDigits keeps a bleep from passing for one of the short numbers that some countries have.
const fewestDigits = 7

var (
	label      = regexp.MustCompile(`(?i)^(?:mobile|mob|cell|phone|tel|m|t)\b[.:]?|\((?:mobile|mob|cell|m)\)$`)
	written    = regexp.MustCompile(`^\(?\+?[\d ()./\p{Pd}]+$`)
	separators = regexp.MustCompile(`(?i)[/,;|]| or |\(?\b(?:bleep|blp|pager)\b`)
)

// ParseCountry takes either case, and UK for GB.
func ParseCountry(text string) (Country, error) {
	code := strings.ToUpper(text)
	if code == "UK" {
		code = "GB"
	}
	if !phonenumbers.GetSupportedRegions()[code] {
		return "", fmt.Errorf("%.20q is no country's two-letter code, such as GB or US", text)
	}
	return Country(code), nil
}

// Country is the number's own.
func (n Number) Country() Country {
	parsed, err := phonenumbers.Parse(string(n), "")
	if err != nil {
		return ""
	}
	return Country(phonenumbers.GetRegionCodeForCountryCode(int(parsed.GetCountryCode())))
}

// Parse finds the number in a field, which may also hold a bleep. Of two numbers it takes the first.
func Parse(typed string, home Country) (Number, error) {
	text := strings.Map(withoutMarks, norm.NFKC.String(typed))
	candidates := append([]string{text}, separators.Split(text, -1)...)
	for _, candidate := range candidates {
		if number, isNumber := parseOne(candidate, home); isNumber {
			return number, nil
		}
	}
	return "", errors.New("no whole telephone number: a bleep or an extension cannot be dialled from outside")
}

// IsBleep reports whether a field has too few digits to be meant as a telephone number.
func IsBleep(typed string) bool { return len(phonenumbers.NormalizeDigitsOnly(typed)) < fewestDigits }

// withoutMarks drops the invisible marks that come with a number copied from a phone, and a spreadsheet's apostrophe.
func withoutMarks(r rune) rune {
	if unicode.Is(unicode.Cf, r) || r == '\'' {
		return -1
	}
	return r
}

func parseOne(text string, home Country) (Number, bool) {
	text = strings.TrimSpace(label.ReplaceAllString(strings.TrimSpace(text), ""))
	// The library would read letters as the keys that bear them.
	if !written.MatchString(text) || IsBleep(text) {
		return "", false
	}
	parsed, err := phonenumbers.Parse(text, string(home))
	if err != nil || parsed.GetExtension() != "" {
		return "", false
	}
	isNumber := phonenumbers.IsValidNumber(parsed)
	// A range may be newer than the library, so a number that gives its country need only be of a mobile's length.
	if !isNumber && strings.Contains(text, "+") && !strings.Contains(text, "/") {
		country := phonenumbers.GetRegionCodeForCountryCode(int(parsed.GetCountryCode()))
		mobile := phonenumbers.GetExampleNumberForType(country, phonenumbers.MOBILE)
		isNumber = len(phonenumbers.GetNationalSignificantNumber(parsed)) == len(phonenumbers.GetNationalSignificantNumber(mobile))
	}
	return Number(phonenumbers.Format(parsed, phonenumbers.E164)), isNumber
}
