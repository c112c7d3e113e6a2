package hl7

import (
	"fmt"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
)

// Charset is a character set. The zero value is UTF-8.
type Charset struct{ set encoding.Encoding }

var ianaNames = strings.NewReplacer("8859/", "ISO-8859-", "UNICODE ", "")

// UnmarshalText takes HL7's name for a set, such as 8859/1, or IANA's, such as windows-1252.
func (c *Charset) UnmarshalText(name []byte) error {
	set, _ := ianaindex.IANA.Encoding(ianaNames.Replace(strings.ToUpper(string(name))))
	if set == nil || (Charset{set}).decode([]byte("MSH|")) != "MSH|" {
		return fmt.Errorf("%.40q is not a character set that extends ASCII, such as 8859/1, windows-1252 or UTF-8", name)
	}
	c.set = set
	return nil
}

// charsetFor follows MSH-18. ASCII says nothing about the bytes beyond it, so those are in the sender's usual set.
func charsetFor(declared string, usual Charset) Charset {
	var named Charset
	if strings.HasSuffix(strings.ToUpper(declared), "ASCII") || named.UnmarshalText([]byte(declared)) != nil {
		return usual
	}
	return named
}

func (c Charset) encoding() encoding.Encoding {
	if c.set == nil {
		return unicode.UTF8
	}
	return c.set
}

// decode cannot fail: a garbled name must not cost a vital sign. Postgres stores no NUL.
func (c Charset) decode(raw []byte) string {
	text, _ := c.encoding().NewDecoder().Bytes(raw)
	return strings.ReplaceAll(string(text), "\x00", "\ufffd")
}

func (c Charset) encode(text string) []byte {
	raw, _ := encoding.ReplaceUnsupported(c.encoding().NewEncoder()).Bytes([]byte(text))
	return raw
}
