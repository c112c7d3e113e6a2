package files

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/format/versions"
)

var hl7Start = regexp.MustCompile(`^\x0b?(MSH|FHS|BHS)[[:punct:]]{3}`)

// messages wait until every file is read, since a result's amendment may be in another.
type messages struct {
	all    []*message
	series map[seriesKey]*versions.Series
	// results says of each result whether another version of it is in force.
	results map[*hl7.Result]*versions.Entry
	// rows says the same of each row, read or not.
	rows map[*hl7.Row]*versions.Entry
}

type message struct {
	hl7.Message
	where place
}

type seriesKey struct {
	sender, series string
	patient        hl7.Identifier
}

func newMessages() messages {
	return messages{
		series:  map[seriesKey]*versions.Series{},
		rows:    map[*hl7.Row]*versions.Entry{},
		results: map[*hl7.Result]*versions.Entry{},
	}
}

func (c *Collection) readHL7(path string, content []byte) error {
	decoder := hl7.Decoder{
		Settings: hl7.Settings{Zone: cmp.Or(c.profile.Time.Zone.Location, time.UTC), AcceptTraining: true}, Mapped: c.profile.measureOf,
	}
	line := 1
	for _, raw := range hl7.Split(content) {
		start := bytes.Index(content, raw)
		line += countLines(content[:start])
		content = content[start:]
		c.here = place{path, line}
		line += countLines(raw)
		content = content[len(raw):]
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
			result := &patient.Results[r]
			m.results[result] = m.addVersion(seriesKey{next.Sender, result.Series, patient.Identifier}, result.Version)
		}
		ordinals := map[[2]string]int{}
		for r := range patient.Rows {
			row := &patient.Rows[r]
			// Rows that only their position tells apart are no versions of each other.
			ordinals[[2]string{row.Series, row.Time}]++
			series := fmt.Sprintf("%s\x00%d", row.Series, ordinals[[2]string{row.Series, row.Time}])
			m.rows[row] = m.addVersion(seriesKey{next.Sender, series, patient.Identifier}, row.Version())
		}
	}
}

// addVersion starts the series if this is its first version.
func (m *messages) addVersion(key seriesKey, version versions.Version) *versions.Entry {
	if m.series[key] == nil {
		m.series[key] = &versions.Series{}
	}
	return m.series[key].Add(version)
}

func isInForce(entry *versions.Entry) bool {
	return !entry.Superseded && entry.Stage != versions.Withdrawn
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
		standIns := c.takeHL7Rows(subject, patient)
		for r := range patient.Results {
			result := &patient.Results[r]
			if standIns[terminology.OccasionOf(clinical.Measure(result.Measure), result.At)] {
				continue
			}
			if !isInForce(c.messages.results[result]) {
				c.note(notInForce)
				otherwise = Withdrawn
				continue
			}
			result.Source = c.sourceOfHL7(result.Source)
			if err := c.take(subject, patient.BirthDate, result.RawReading); err != nil {
				rejected++
				c.reject(err)
				continue
			}
			c.noteTimeOf(result)
			taken++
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

// takeHL7Rows gives the occasions of the rows' stand-ins, which are among the patient's results too.
func (c *Collection) takeHL7Rows(subject Subject, patient *hl7.Patient) map[terminology.Occasion]bool {
	standIns := map[terminology.Occasion]bool{}
	for r := range patient.Rows {
		row := patient.Rows[r].Row
		for _, standIn := range row.StandIns {
			standIns[terminology.OccasionOf(clinical.Measure(standIn.Measure), standIn.At)] = true
		}
		row.Source = c.sourceOfHL7(row.Source)
		if row.Source == clinical.Monitor {
			row.StandIns = nil
		}
		if isInForce(c.messages.rows[&patient.Rows[r]]) {
			c.takeRow(subject, patient.BirthDate, row)
		}
	}
	return standIns
}

// sourceOfHL7 lets the profile say whether final values are a monitor's, since a file has no sender's settings.
func (c *Collection) sourceOfHL7(stated clinical.Source) clinical.Source {
	if stated == clinical.Monitor {
		return stated
	}
	return cmp.Or(c.profile.Source, stated)
}
