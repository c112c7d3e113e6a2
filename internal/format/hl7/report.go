package hl7

import (
	"crypto/sha256"
	"encoding/base32"
	"strconv"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/format/terminology"
)

// Application is what Vigil calls itself, in MSH-3 and as the filler of its orders.
const Application = "VIGIL"

// ResultStatus is how far a result has come, as OBX-11 gives it.
type ResultStatus string

// The statuses that Vigil sends.
const (
	Preliminary ResultStatus = "P"
	Final       ResultStatus = "F"
	Corrected   ResultStatus = "C"
	Wrong       ResultStatus = "W"
	unobtained  ResultStatus = "X"
)

// Route is MSH-4 to MSH-6.
type Route struct{ FromFacility, ToApplication, ToFacility string }

// Subject is the patient and the stay that a report is about.
type Subject struct {
	Identifier
	Name                   string
	BirthDate              *time.Time
	Visit, Ward, Bed, Site string
}

// Report is an ORU^R01, of version 2.5.1, with one score or one alert.
type Report struct {
	Route
	ControlID string
	Created   time.Time
	Subject   Subject
	// ResultID is the same for every version of a result, and gives it its order number.
	ResultID string
	Status   ResultStatus
	Content
}

// Content is an order's code and time, its rows, and a note.
type Content struct {
	code string
	at   time.Time
	rows []reportRow
	note string
}

// reportRow is an OBX segment, with its fields as they are written.
type reportRow struct {
	kind, code, value, unit, flag string
}

// Encode writes UTF-8.
func (r Report) Encode() []byte {
	const bytesOfOrderNumber = 10 // with its namespace, it fills the 22 characters of OBR-3
	sum := sha256.Sum256([]byte(r.ResultID))
	orderNumber := components(base32.StdEncoding.EncodeToString(sum[:bytesOfOrderNumber]), Application)
	orderStatus := r.Status
	if r.Status == Wrong {
		orderStatus = Corrected // OBR-25 has no W
	}
	var birthDate string
	if r.Subject.BirthDate != nil {
		birthDate = r.Subject.BirthDate.Format("20060102")
	}

	var text strings.Builder
	// MSH-1 is the separator itself, so each of its other fields stands one place early.
	writeSegment(&text, "MSH", map[int]string{
		1: `^~\&`, 2: Application, 3: components(r.FromFacility), 4: components(r.ToApplication), 5: components(r.ToFacility),
		6: timestamp(r.Created), 8: "ORU^R01^ORU_R01", 9: r.ControlID, 10: "P", 11: "2.5.1", 17: "UNICODE UTF-8",
	})
	writeSegment(&text, "PID", map[int]string{
		1: "1", 3: components(r.Subject.MRN, "", "", r.Subject.Authority, "MR"), 5: personName(r.Subject.Name), 7: birthDate,
	})
	place := components(r.Subject.Ward, "", r.Subject.Bed, r.Subject.Site)
	writeSegment(&text, "PV1", map[int]string{1: "1", 2: "I", 3: place, 19: components(r.Subject.Visit)})
	writeSegment(&text, "OBR", map[int]string{
		1: "1", 3: orderNumber, 4: r.code, 7: timestamp(r.at), 20: r.ResultID, 22: timestamp(r.Created), 25: string(orderStatus),
	})
	if r.note != "" && r.Status != Wrong {
		writeSegment(&text, "NTE", map[int]string{1: "1", 2: "L", 3: components(r.note)})
	}
	for i, row := range r.rows {
		status := r.Status
		if row.value == "" && status != Wrong {
			status = unobtained
		}
		writeSegment(&text, "OBX", map[int]string{
			1: strconv.Itoa(i + 1), 2: row.kind, 3: row.code, 5: row.value, 6: row.unit, 8: row.flag, 11: string(status), 14: timestamp(r.at),
		})
	}
	return []byte(text.String())
}

// writeSegment takes fields that are already escaped, by their places.
func writeSegment(text *strings.Builder, name string, fields map[int]string) {
	line := make([]string, maxFields)
	line[0] = name
	for place, field := range fields {
		line[place] = field
	}
	text.WriteString(strings.TrimRight(strings.Join(line, "|"), "|") + "\r")
}

// components makes a field of any texts.
func components(texts ...string) string {
	escaped := make([]string, len(texts))
	for i, text := range texts {
		escaped[i] = usualEscaper.Replace(text)
	}
	return strings.TrimRight(strings.Join(escaped, "^"), "^")
}

func timestamp(at time.Time) string { return at.UTC().Format("20060102150405.9999-0700") }

// personName takes the family name to be what is before a comma or else the last word, since Vigil keeps a name whole.
func personName(name string) string {
	if family, given, hasComma := strings.Cut(name, ","); hasComma {
		return components(strings.TrimSpace(family), strings.TrimSpace(given))
	}
	words := strings.Fields(name)
	if len(words) == 0 {
		return "^^^^^^U" // PID-5 is required, and this is its type for a name that is unspecified
	}
	last := len(words) - 1
	return components(words[last], strings.Join(words[:last], " "))
}

// ownCode is in Vigil's own system.
func ownCode(code, label string) string { return components(code, label, string(terminology.Reported)) }

// withSNOMED puts a standard code first, and keeps Vigil's own as the alternative.
func withSNOMED(standard terminology.Code, code, label string) string {
	return components(standard.Code, label, "SCT") + "^" + ownCode(code, label)
}
