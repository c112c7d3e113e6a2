package clinical

import (
	"strings"
	"time"
	"unicode"
)

// WardKey is what all the ways of writing a ward's or a site's name have in common.
type WardKey string

// KeyOfWard leaves out case and spacing, on which feeds and people do not agree.
func KeyOfWard(name string) WardKey {
	return WardKey(strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToUpper(r)
	}, name))
}

// Move is a patient's arrival on a ward.
type Move struct {
	At time.Time
	To WardKey
}
