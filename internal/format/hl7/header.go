package hl7

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"regexp"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/problem"
)

// Event is a message's type and trigger, from MSH-9.
type Event string

// The events that Vigil takes, besides those of ADT.
const (
	Observations Event = "ORU^R01"
	// Alarm is accepted so that a monitor's queue moves on. Nothing is taken from it.
	Alarm Event = "ORU^R40"
)

// Results from a point of care, and those of a laboratory's own, are read as ORU^R01 is.
var (
	specimenFirst = []Event{"OUL^R22", "OUL^R23"}
	results       = append([]Event{Observations, "ORU^R30", "ORU^R31", "ORU^R32", "OUL^R21", orderFirst}, specimenFirst...)
)

// orderFirst has each order's specimens before its results.
const orderFirst Event = "OUL^R24"

// HasResults reports whether the message is one of results.
func (e Event) HasResults() bool { return slices.Contains(results, e) }

// eventOf takes a type of results that has no trigger, as the oldest versions send it, for the usual one.
func eventOf(messageType field) Event {
	event := Event(strings.ToUpper(messageType.part(1).short() + "^" + messageType.part(2).short()))
	switch event {
	case "ORU^":
		return Observations
	case "OUL^":
		return "OUL^R21"
	default:
		return event
	}
}

var supported = []Event{Alarm}

// Header is what a message's MSH segment says.
type Header struct {
	// Sender is MSH-3 and MSH-4, as APPLICATION@FACILITY, or APPLICATION where there is no facility.
	Sender    string
	ControlID string
	Event     Event

	msh      segment
	facility string
}

// ReadHeader reads only the first segment. The usual set applies where MSH-18 names none.
func ReadHeader(raw []byte, usual Charset) (Header, error) {
	if bytes.HasPrefix(raw, []byte(byteOrderMark)) {
		usual = Charset{}
	}
	line := trim(raw)
	if end := bytes.IndexAny(line, "\r\n"); end >= 0 {
		line = line[:end]
	}
	syntax, err := readSyntax(string(line[:min(len(line), maxHeader)]))
	if err != nil {
		return Header{}, err
	}
	if len(line) > maxHeader {
		return Header{}, problem.TooLarge("MSH", "the segment has at most %d bytes", maxHeader)
	}
	syntax.charset = charsetFor(syntax.segment(string(line)).at(18).part(1).text(), usual)
	msh := syntax.segment(syntax.charset.decode(line))
	name := func(hd field) string { return cmp.Or(hd.part(1).short(), hd.part(2).short()) }
	return Header{
		Sender:    strings.TrimSuffix(cmp.Or(name(msh.at(3)), "unnamed")+"@"+name(msh.at(4)), "@"),
		ControlID: msh.at(10).short(),
		Event:     eventOf(msh.at(9)).withTrigger(raw),
		msh:       msh,
		facility:  name(msh.at(4)),
	}, nil
}

// Unsupported is the refusal of a message for its type, version or processing id, whatever its content.
type Unsupported struct {
	error
	condition condition
}

func (u Unsupported) Unwrap() error { return u.error }

var knownVersions = regexp.MustCompile(`^2\.[1-9](\.\d)?$`)

func (h Header) version() string { return h.msh.at(12).part(1).text() }

// Supported returns an Unsupported if the message is not one to act on.
func (h Header) Supported(settings Settings) error {
	switch processing := strings.ToUpper(h.msh.at(11).part(1).text()); {
	case !h.Event.HasResults() && !h.Event.HasOnlyTreatments() && !h.Event.IsADT() && !slices.Contains(supported, h.Event):
		others := slices.Concat(results, treatmentEvents, supported)
		return Unsupported{problem.Invalid("MSH-9", "%.20q is neither ADT nor one of %v", h.Event, others), unsupportedType}
	case !knownVersions.MatchString(h.version()):
		return Unsupported{problem.Invalid("MSH-12", "version %.20q is not one of 2.1 to 2.9", h.version()), unsupportedVersion}
	case processing != "P" && processing != "" && !settings.AcceptTraining:
		return Unsupported{
			problem.Invalid("MSH-11", "processing id %.20q is not P (production), and the sender does not have accept_training", processing),
			unsupportedProcessing,
		}
	default:
		return nil
	}
}

// Fingerprint is equal for two sendings of one message. It leaves out MSH-7,
// which some senders stamp afresh each time; a control id alone proves nothing.
func Fingerprint(raw []byte) []byte {
	raw = trim(raw)
	if len(raw) > 3 {
		const timeField = 6
		if fields := bytes.SplitN(raw, raw[3:4], timeField+2); len(fields) == timeField+2 {
			raw = bytes.Join(slices.Delete(fields, timeField, timeField+1), raw[3:4])
		}
	}
	sum := sha256.Sum256(raw)
	return sum[:]
}
