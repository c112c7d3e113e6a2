// Package limit measures JSON and YAML before anything is built from them. A decoder spends
// hundreds of bytes on a value that is written in two, so a limit on bytes does not bound its memory.
package limit

import (
	"bytes"

	"github.com/vigil-health/vigil/internal/problem"
)

const (
	// MaxDepth is how deeply JSON may nest. A Bundle of real resources needs about 15 levels.
	MaxDepth = 64
	// maxName bounds a member's name, which is repeated in the path of everything beneath it.
	maxName = 1000
)

// JSON is how much a text holds, or may hold.
type JSON struct {
	// Values are of every kind, at every depth. Items are those of them that are in lists.
	Values, Items int
}

// Check counts what a text holds, and stops at the first limit that it passes. It leaves syntax to the decoder.
func (most JSON) Check(text []byte) (JSON, error) {
	count := JSON{Values: 1}
	var isList [MaxDepth + 1]bool
	var depth, lastString int
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			lastString = stringLength(text[i+1:])
			i += lastString + 1
			continue
		case ':':
			if lastString > maxName {
				return count, problem.TooLarge("", "a name in the JSON is longer than the limit of %d bytes", maxName)
			}
			count.Values++
		case '{', '[':
			depth++
			if depth > MaxDepth {
				return count, problem.TooLarge("", "JSON is nested more deeply than the limit of %d levels", MaxDepth)
			}
			isList[depth] = text[i] == '['
			fallthrough // a list's first item has no comma, and an empty list counts as one
		case ',':
			if isList[depth] {
				count.Values++
				count.Items++
			}
		case '}', ']':
			depth = max(depth-1, 0)
			continue
		default:
			continue
		}
		if count.Items > most.Items {
			return count, problem.TooLarge("", "the JSON's lists hold more than the limit of %d items between them", most.Items)
		}
		if count.Values > most.Values {
			return count, problem.TooLarge("", "the JSON holds more than the limit of %d values", most.Values)
		}
	}
	return count, nil
}

// stringLength is the distance to the first quote that is not escaped.
func stringLength(text []byte) int {
	for end := 0; ; end++ {
		quote := bytes.IndexByte(text[end:], '"')
		if quote < 0 {
			return len(text)
		}
		end += quote
		backslashes := 0
		for backslashes < end && text[end-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return end
		}
	}
}
