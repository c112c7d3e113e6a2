package clinical

import (
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// WardKey is what all the ways of writing a ward's or a site's name have in common.
type WardKey string

// KeyOfWard leaves out case, spacing and the width of letters, on which feeds and people do not agree.
func KeyOfWard(name string) WardKey {
	return WardKey(strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) {
			return -1
		}
		return unicode.ToUpper(r)
	}, norm.NFKC.String(name)))
}

// TidyWard gives a ward's or a site's name single spaces. It is empty if the name has nothing visible.
func TidyWard(name string) string {
	if KeyOfWard(name) == "" {
		return ""
	}
	return strings.Join(strings.Fields(name), " ")
}

// WardOfSite tells a site's ward from another site's of the same name, as in "7A (South)".
func WardOfSite(ward, site string) string { return ward + " (" + site + ")" }

var plainBrackets = strings.NewReplacer("（", "(", "）", ")")

// SplitWard undoes WardOfSite. What it gives as the site may be none, as in "Ward 3 (Surgical)".
func SplitWard(name string) (ward, site string) {
	name = plainBrackets.Replace(TidyWard(name))
	if !strings.HasSuffix(name, ")") {
		return name, ""
	}
	depth := 0
	for i := len(name) - 1; i > 0; i-- {
		switch name[i] {
		case ')':
			depth++
		case '(':
			depth--
		}
		if depth == 0 {
			return TidyWard(name[:i]), TidyWard(name[i+1 : len(name)-1])
		}
	}
	return name, ""
}

// Move is a patient's arrival on a ward.
type Move struct {
	At time.Time
	To WardKey
}
