package xlsx

import (
	"regexp"
	"strconv"
	"strings"
)

// Format is as much of the way that a number is shown as can change its meaning.
type Format struct {
	Percent bool
	// A whole number is padded with zeros to a number of digits, and then follows a number of zeros more.
	digits, zeros int
	isStruck      bool
}

// Pad gives a whole number's digits with the zeros that are shown before them.
func (f Format) Pad(digits string) string {
	return strings.Repeat("0", f.zeros+max(f.digits-len(digits), 0)) + digits
}

// longestCode is Excel's limit.
const longestCode = 255

var (
	bracketed  = regexp.MustCompile(`\[[^\]]*\]`)
	zeroPadded = regexp.MustCompile(`^((?:"0+"|\\0)*)#*(0*)$`)
)

// parseFormat reads the part of a code that is for positive numbers, without its colour and locale.
func parseFormat(code string) Format {
	if len(code) > longestCode {
		return Format{}
	}
	code, _, _ = strings.Cut(bracketed.ReplaceAllString(code, ""), ";")
	if padded := zeroPadded.FindStringSubmatch(code); padded != nil {
		return Format{zeros: strings.Count(padded[1], "0"), digits: len(padded[2])}
	}
	return Format{Percent: strings.HasSuffix(strings.TrimSuffix(code, `"`), "%")}
}

func (b *Book) readFormats(name string) error {
	byID := map[string]Format{"9": {Percent: true}, "10": {Percent: true}}
	var within string
	var struckFonts []bool
	return b.walk(name, func(n node) error {
		switch {
		case n.opens("numFmts"), n.opens("cellXfs"), n.opens("fonts"):
			within = n.opened
		case n.closes("numFmts"), n.closes("cellXfs"), n.closes("fonts"):
			within = ""
		case within == "numFmts" && n.opens("numFmt"):
			byID[n.attribute("numFmtId")] = parseFormat(n.attribute("formatCode"))
		case within == "fonts" && n.opens("font"):
			struckFonts = append(struckFonts, false)
		case within == "fonts" && n.strikes() && len(struckFonts) > 0:
			struckFonts[len(struckFonts)-1] = true
		case within == "cellXfs" && n.opens("xf"):
			format := byID[n.attribute("numFmtId")]
			font, err := strconv.Atoi(n.attribute("fontId"))
			format.isStruck = err == nil && font >= 0 && font < len(struckFonts) && struckFonts[font]
			b.formats = append(b.formats, format)
		}
		return checkDeclared(max(len(byID), len(b.formats), len(struckFonts)))
	})
}
