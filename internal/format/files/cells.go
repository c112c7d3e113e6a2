package files

import "strings"

func isDigit(char rune) bool { return char >= '0' && char <= '9' }

func hasDigit(text string) bool { return strings.ContainsFunc(text, isDigit) }

func isDigits(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(char rune) bool { return !isDigit(char) })
}

// saysMissing reports whether a cell holds one of the usual marks for "not measured".
func saysMissing(cell string) bool {
	if len(cell) > len("none") {
		return false
	}
	if cell == "NaN" { // most of some tables, and worth not making a copy of
		return true
	}
	switch strings.ToLower(cell) {
	case "nan", "na", "n/a", "null", "none", `\n`, ".", "-", "--", "___", "–", "—":
		return true
	default:
		return false
	}
}
