package hl7

import (
	"fmt"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/problem"
)

// Settings are what must be known about a sender that its messages do not say.
type Settings struct {
	// Zone places times that have no offset. Without it they are refused.
	Zone *time.Location
	// Charset applies where MSH-18 is empty or says ASCII.
	Charset Charset
	Ack     AckMode
	// Authority picks among a patient's record numbers, and is assumed for one that names no issuer.
	Authority string
	// AcceptTraining takes messages whose processing id is not P.
	AcceptTraining bool
	// XWithdraws is for senders that cancel a result with status X.
	XWithdraws bool
	// Monitor marks every bedside value as unverified, for gateways that call them all final.
	Monitor bool
}

// Decoder turns one sender's messages into Vigil's terms.
type Decoder struct {
	Settings
	// Mapped may be nil.
	Mapped terminology.Mapper
	// Treatments are the hospital's own codes for them.
	Treatments terminology.TreatmentCodes
	// ZoneAt, unless it is nil, is asked in place of Zone. It is given MSH-4, and each PV1-3.
	ZoneAt func(facility string, places []Place) *time.Location
	// Received settles the hour that the clocks repeat: the later one is meant only if it had begun by then.
	Received time.Time
}

// Message is what one message says.
type Message struct {
	Header
	// Sent is MSH-7.
	Sent Time
	// Patients has one entry for each PID segment.
	Patients []Patient
	// Skipped has what gave no reading, and fields that could not be read.
	Skipped []Skip

	// These are EVN-6 and EVN-2.
	occurred, entered Time
}

// Reason is why something gave Vigil nothing. There are few, so that a summary can count by them.
type Reason string

// The reasons. Only Unreadable is the sender's fault.
const (
	UnmappedCode Reason = "a code that is not mapped to a measure"
	NoReading    Reason = "a heading, waveform, alarm or ignored code, which is no reading itself"
	NotOwn       Reason = "a value of another specimen or subject"
	NoValue      Reason = "no value"
	Demonstrated Reason = "demonstration or test data"
	Unreadable   Reason = "unreadable"
)

// Skip is a segment, or a field of one, that was left out.
type Skip struct {
	// Segment counts from 1, which is MSH.
	Segment int
	Reason  Reason
	Detail  string
	// Code and Label are the sender's, for an UnmappedCode.
	Code  terminology.Code
	Label string
}

func (s Skip) String() string {
	return strings.TrimSuffix(fmt.Sprintf("segment %d: %s: %s", s.Segment, s.Reason, s.Detail), ": ")
}

// reader is the state of one pass through a message.
type reader struct {
	Decoder
	Message
	clock
	// number is that of the segment in hand.
	number      int
	text        []string
	evn         segment
	order       order
	hasSpecimen bool
	// specimens are those that the next orders are for, in a message that puts its specimens first.
	specimens []segment
	repeated  map[occurrence]int
	panels    []panelRow
	// lastTime saves reading again the time that most of a message's rows share.
	lastTime rowTime
}

// Decode reads one message, without MLLP framing. It fails only if the message
// as a whole cannot be used; a row that cannot be read is among the Skipped.
func (d Decoder) Decode(raw []byte) (Message, error) {
	if len(raw) > MaxMessage {
		return Message{}, problem.TooLarge("", "a message has at most %d bytes", MaxMessage)
	}
	header, err := ReadHeader(raw, d.Charset)
	if err != nil {
		return Message{Header: header}, err
	}
	if err := header.Supported(d.Settings); err != nil {
		return Message{Header: header}, err
	}
	if header.Event == Alarm || header.Event.isIgnoredADT() {
		return Message{Header: header}, nil
	}
	text, err := lines(header.msh.charset.decode(trim(raw)))
	if err != nil {
		return Message{Header: header}, err
	}
	if d.ZoneAt != nil {
		d.Zone = d.ZoneAt(header.facility, placesIn(header.msh, text))
	}
	r := reader{Decoder: d, Message: Message{Header: header}, clock: clock{d.Zone, d.Received}, number: 1, repeated: map[occurrence]int{}}
	if err := r.readAll(text); err != nil {
		return Message{Header: header}, err
	}
	return r.Message, nil
}

func (r *reader) readAll(text []string) error {
	r.Sent = r.optionalTime("MSH-7", r.msh.at(7))
	if !r.Sent.IsZero() && strings.ContainsAny(r.msh.at(7).part(1).text(), "+-") {
		_, offset := r.Sent.Zone()
		r.zone = time.FixedZone("", offset)
	}
	r.text = text
	for _, line := range text {
		r.hasSpecimen = r.hasSpecimen || strings.HasPrefix(line, "SPM")
	}
	for i := 1; i < len(text); i++ {
		r.number = i + 1
		if err := r.readSegment(r.msh.segment(text[i])); err != nil {
			return problem.Within(fmt.Sprintf("segment %d", r.number), err)
		}
	}
	r.finishPatient()
	if len(r.Patients) == 0 {
		return problem.Invalid("PID", "the message names no patient")
	}
	for _, patient := range r.Patients {
		if (r.Event == MergePatients || r.Event == MergeRecordNumbers) && patient.Absorbs == nil {
			return problem.Invalid("MRG", "a merge needs an MRG segment after each PID")
		}
	}
	r.readTreatments()
	r.occurred, _ = r.read("EVN-6", r.evn.at(6)) // an event can do without either
	r.entered, _ = r.read("EVN-2", r.evn.at(2))
	return nil
}

func (r *reader) readSegment(s segment) error {
	switch name := s.name(); {
	case name == "MSH":
		// Its rows would otherwise be read with this message's header, or for this message's patient.
		return problem.Invalid("MSH", "a second message starts here; send each in a frame of its own")
	case name == "EVN":
		r.evn = s
	case name == "PID":
		r.finishPatient()
		r.specimens = nil
		r.order = order{}
		r.addSpecimens()
		return r.readPatient(s)
	case len(r.Patients) == 0:
		if name == "OBX" {
			return problem.Invalid("OBX", "the result comes before any PID segment")
		}
	case name == "MRG":
		return r.readMerge(s)
	case name == "PV1":
		r.readVisit(s)
	case name == "PV2" && r.Event.IsADT() && r.patient().Visit != nil:
		r.patient().Visit.Returns = r.optionalTime("PV2-47", s.at(47))
	case name == "ORC":
		r.readCommonOrder(s)
	case name == "OBR":
		r.readOrder(s)
	case name == "SPM":
		r.readSpecimen(s)
	case name == "OBX" && r.Event.HasOnlyTreatments():
		r.skip(NoReading, s.at(3).part(1).short())
	case name == "OBX":
		r.readObservation(s)
	}
	return nil
}

func (r *reader) patient() *Patient { return &r.Patients[len(r.Patients)-1] }

func (r *reader) skip(reason Reason, detail string) {
	r.Skipped = append(r.Skipped, Skip{Segment: r.number, Reason: reason, Detail: detail})
}

// optionalTime reads a time that the message can do without.
func (r *reader) optionalTime(name string, f field) Time {
	at, err := r.read(name, f)
	if err != nil {
		r.skip(Unreadable, err.Error())
	}
	return at
}
