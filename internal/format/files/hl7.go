package files

import (
	"bytes"
	"cmp"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/hl7"
)

var hl7Start = regexp.MustCompile(`^\x0b?(MSH|FHS|BHS)[[:punct:]]{3}`)

// messages wait until every file is read, since a result's correction may be in another.
type messages struct {
	all []*message
	// latest has the versions in force: one, unless an order has final results at several times.
	latest map[seriesKey][]*hl7.Result
}

type message struct {
	hl7.Message
	where place
}

type seriesKey struct {
	sender, series string
	patient        hl7.Identifier
	at             int64
}

func (m *message) keyOf(patient *hl7.Patient, result *hl7.Result) seriesKey {
	at := result.At
	if result.Ordered && !result.Collected.IsZero() && clinical.Measure(result.Measure).Definition().Lab {
		at = result.Collected // a laboratory may stamp each version afresh
	}
	return seriesKey{m.Sender, result.Series, patient.Identifier, at.UnixMicro()}
}

func (c *Collection) readHL7(path string, content []byte) error {
	if c.messages.latest == nil {
		c.messages.latest = map[seriesKey][]*hl7.Result{}
	}
	decoder := hl7.Decoder{
		Settings: hl7.Settings{Zone: cmp.Or(c.profile.Time.Zone.Location, time.UTC), AcceptTraining: true}, Mapped: c.profile.measureOf,
	}
	line := 1
	for _, raw := range hl7.Split(content) {
		start := bytes.Index(content, raw)
		line, content = line+countLines(content[:start]), content[start:]
		c.here = place{path, line}
		line, content = line+countLines(raw), content[len(raw):]
		decoded, err := decoder.Decode(raw)
		if _, unsupported := errors.AsType[hl7.Unsupported](err); unsupported {
			c.note(err.Error())
			c.Tally.add("HL7 message", NotTracked)
		} else if err != nil {
			c.Tally.add("HL7 message", c.reject(err))
		} else {
			c.messages.add(&message{decoded, c.here})
		}
	}
	return nil
}

func countLines(text []byte) int {
	return max(bytes.Count(text, []byte("\r")), bytes.Count(text, []byte("\n")))
}

func (m *messages) add(next *message) {
	m.all = append(m.all, next)
	for p := range next.Patients {
		patient := &next.Patients[p]
		for r := range patient.Results {
			result, key := &patient.Results[r], next.keyOf(patient, &patient.Results[r])
			m.latest[key] = withVersion(m.latest[key], result)
		}
	}
}

// withVersion puts a result in the place of its earlier version. Another final result at another time is no version, and stands beside it.
func withVersion(standing []*hl7.Result, result *hl7.Result) []*hl7.Result {
	earlier := slices.IndexFunc(standing, func(other *hl7.Result) bool { return other.At.Equal(result.At) })
	if last := len(standing) - 1; earlier < 0 && last >= 0 && (result.Status != standing[last].Status || result.Status >= hl7.Corrected) {
		earlier = last
	}
	if earlier < 0 {
		return append(standing, result)
	}
	if !result.Precedes(standing[earlier].Status, standing[earlier].Issued) {
		standing[earlier] = result
	}
	return standing
}

func (c *Collection) takeMessages() error {
	for _, m := range c.messages.all {
		c.here = m.where
		c.Tally.add("HL7 "+string(m.Event), c.takeMessage(m))
		if err := c.checkSize(); err != nil {
			return err
		}
	}
	return nil
}

func (c *Collection) takeMessage(m *message) Outcome {
	var taken, rejected int
	otherwise := NotTracked
	if m.Event != hl7.Observations && m.Event != hl7.Alarm {
		otherwise = Context
	}
	for _, skip := range m.Skipped {
		switch skip.Reason {
		case hl7.Unreadable:
			rejected++
			c.reject(errors.New(skip.String()))
		case hl7.UnmappedCode:
			c.noteUnmapped(skip.Code.String(), skip.Label)
		default:
			c.note("an HL7 row has " + string(skip.Reason))
		}
	}
	for p := range m.Patients {
		patient := &m.Patients[p]
		subject := Subject{MRN: patient.MRN, Authority: patient.Authority, Visit: cmp.Or(patient.Visit, &hl7.Visit{}).Number}
		for r := range patient.Results {
			result := &patient.Results[r]
			if result.Source != clinical.Monitor {
				// A file has no sender's settings, so its profile says whether its final values are a monitor's.
				result.Source = cmp.Or(c.profile.Source, result.Source)
			}
			if result.Status == hl7.Withdrawn || !slices.Contains(c.messages.latest[m.keyOf(patient, result)], result) {
				c.note(notInForce)
				otherwise = Withdrawn
			} else if err := c.take(subject, patient.BirthDate, result.RawReading); err != nil {
				rejected++
				c.reject(err)
			} else {
				c.noteTimeOf(result)
				taken++
			}
		}
	}
	return outcomeOf(taken, rejected, otherwise)
}

func (c *Collection) noteTimeOf(result *hl7.Result) {
	if result.UncertainTime {
		c.note("a time is in an hour that the clocks repeated or skipped")
	} else if result.Local && c.profile.Time.Zone.Location == nil {
		c.note("times without an offset are taken as UTC; if they are local, give --time-zone")
	}
}
