// Package fhir is the part of FHIR R4 that Vigil reads and writes, as JSON. It
// turns resources into Vigil's terms and back, and has no database and no clock.
package fhir

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/problem"
)

// Coding is one code.
type Coding struct {
	System  terminology.System `json:"system,omitempty"`
	Code    string             `json:"code,omitempty"`
	Display string             `json:"display,omitempty"`
}

// CodeableConcept is one idea, in any number of code systems.
type CodeableConcept struct {
	Coding []Coding `json:"coding,omitempty"`
	Text   string   `json:"text,omitempty"`
}

// Concept builds a CodeableConcept.
func Concept(text string, codes ...terminology.Code) CodeableConcept {
	concept := CodeableConcept{Text: text}
	for _, code := range codes {
		concept.Coding = append(concept.Coding, Coding{System: code.System, Code: code.Code})
	}
	return concept
}

// Codes lists the concept's codes.
func (c CodeableConcept) Codes() []terminology.Code {
	var codes []terminology.Code
	for _, coding := range c.Coding {
		if coding.Code != "" {
			codes = append(codes, terminology.NewCode(string(coding.System), coding.Code))
		}
	}
	return codes
}

// has ignores the system, so it is only for elements that are bound to one.
func (c CodeableConcept) has(codes ...string) bool {
	return slices.ContainsFunc(c.Coding, func(coding Coding) bool { return slices.Contains(codes, coding.Code) })
}

// Identifier is a value that is unique within its system.
type Identifier struct {
	Use    string          `json:"use,omitempty"`
	Type   CodeableConcept `json:"type,omitzero"`
	System string          `json:"system,omitempty"`
	Value  string          `json:"value,omitempty"`
	Period Period          `json:"period,omitzero"`
}

// Token is the form that searches use, system|value. It is empty if there is no value.
func (i Identifier) Token() string {
	if i.Value == "" {
		return ""
	}
	return i.System + "|" + i.Value
}

// ParseToken reads system|value, or a value alone, which is in any system.
func ParseToken(token string) (identifier Identifier, anySystem bool) {
	system, value, named := strings.Cut(token, "|")
	if !named {
		return Identifier{Value: token}, true
	}
	return Identifier{System: system, Value: value}, false
}

// Reference points to a resource by address or by identifier.
type Reference struct {
	Reference  string     `json:"reference,omitempty"`
	Type       Type       `json:"type,omitempty"`
	Identifier Identifier `json:"identifier,omitzero"`
	Display    string     `json:"display,omitempty"`
}

// Key is equal for references that are written alike, and empty for one that points nowhere.
func (r Reference) Key() string { return cmp.Or(r.Reference, r.Identifier.Token()) }

// Bare is the reference without the words that only describe it.
func (r Reference) Bare() Reference {
	return Reference{Reference: r.Reference, Identifier: Identifier{System: r.Identifier.System, Value: r.Identifier.Value}}
}

// Refer makes a relative reference.
func Refer(resource Type, id string) Reference {
	return Reference{Reference: string(resource) + "/" + id}
}

var referenceMember = regexp.MustCompile(`"reference"\s*:\s*"(?:[^"\\]|\\.)*"`)

// Rereference gives a resource's JSON with each reference, wherever it is, as change would have it.
func Rereference(resource []byte, change func(Reference) Reference) []byte {
	return referenceMember.ReplaceAllFunc(resource, func(member []byte) []byte {
		var written Reference
		if json.Unmarshal(slices.Concat([]byte("{"), member, []byte("}")), &written) != nil {
			return member
		}
		changed, _ := json.Marshal(change(written).Reference) // a string always encodes
		return append([]byte(`"reference":`), changed...)
	})
}

// References lists every reference in a resource's JSON.
func References(resource []byte) (all []Reference) {
	Rereference(resource, func(found Reference) Reference {
		all = append(all, found)
		return found
	})
	return all
}

// Target reads a relative or absolute address, with or without a version. It is empty for any other reference.
func (r Reference) Target() (resource Type, id string) {
	path, _, _ := strings.Cut(r.Reference, "/_history/")
	slash := strings.LastIndexByte(path, '/')
	if slash < 0 || strings.Contains(path, "?") {
		return "", ""
	}
	start := strings.LastIndexByte(path[:slash], '/') + 1
	return Type(path[start:slash]), path[slash+1:]
}

// Quantity keeps its value as written, so that it never passes through a float.
type Quantity struct {
	Value      json.Number        `json:"value,omitempty"`
	Comparator string             `json:"comparator,omitempty"`
	Unit       string             `json:"unit,omitempty"`
	System     terminology.System `json:"system,omitempty"`
	Code       string             `json:"code,omitempty"`
}

// DateTime is a year, a month, a day, or a time with its offset.
type DateTime string

// At writes an instant.
func At(instant time.Time) DateTime { return DateTime(instant.UTC().Format(time.RFC3339Nano)) }

// Instant keeps every digit of a microsecond, since in a search a time without a fraction stands for a whole second.
func Instant(instant time.Time) DateTime {
	return DateTime(instant.UTC().Format("2006-01-02T15:04:05.000000Z"))
}

// Day writes a date.
func Day(date time.Time) DateTime { return DateTime(date.UTC().Format(time.DateOnly)) }

// Span gives the first instant that the text covers and the first after it. A
// date is taken in UTC, and an empty DateTime gives zero times.
func (d DateTime) Span() (from, until time.Time, err error) {
	if d == "" {
		return from, until, nil
	}
	for _, precision := range []struct {
		layout              string
		years, months, days int
		length              time.Duration
	}{
		{layout: time.RFC3339, length: time.Second},
		{layout: "2006-01-02T15:04Z07:00", length: time.Minute},
		{layout: time.DateOnly, days: 1},
		{layout: "2006-01", months: 1},
		{layout: "2006", years: 1},
	} {
		from, err = time.Parse(precision.layout, string(d))
		if err == nil {
			if strings.Contains(string(d), ".") {
				precision.length = time.Microsecond
			}
			return from, from.AddDate(precision.years, precision.months, precision.days).Add(precision.length), nil
		}
	}
	return from, until, problem.Invalid("", "%.40q is neither a date nor a time with its UTC offset, such as 2026-03-01T14:30:00+01:00", d)
}

// HasTime reports whether more than a date is given.
func (d DateTime) HasTime() bool { return len(d) > len(time.DateOnly) }

func (d DateTime) start(field string) (time.Time, error) {
	from, _, err := d.Span()
	return from, problem.Within(field, err)
}

// Period is a stretch of time; an open one has no End.
type Period struct {
	Start DateTime `json:"start,omitempty"`
	End   DateTime `json:"end,omitempty"`
}

// HumanName is a name whole, or in parts.
type HumanName struct {
	Use    string   `json:"use,omitempty"`
	Text   string   `json:"text,omitempty"`
	Family string   `json:"family,omitempty"`
	Given  []string `json:"given,omitempty"`
}

// Annotation is a note.
type Annotation struct {
	Text string `json:"text"`
}

// Narrative is XHTML for people: a div in the namespace http://www.w3.org/1999/xhtml.
type Narrative struct {
	Status string `json:"status"`
	Div    string `json:"div"`
}

// Meta says which version of a resource this is.
type Meta struct {
	VersionID   string   `json:"versionId,omitempty"`
	LastUpdated DateTime `json:"lastUpdated,omitempty"`
	Tag         []Coding `json:"tag,omitempty"`
}
