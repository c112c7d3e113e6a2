package files

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/format/versions"
)

var hl7Start = regexp.MustCompile(`^(MSH|FHS|BHS)[[:punct:]]{3}`)

// messages wait until every file is read, since a result's amendment may be in another.
type messages struct {
	all queue[message]
	// results has the version of each result, and rows that of each row, read or not.
	results, rows *ledger
	// anyRowWaits is false if no row's version matters.
	anyRowWaits bool
	disowning   disowning
}

func newMessages(s *scratch) messages {
	return messages{all: newQueue[message](s), results: newLedger(s), rows: newLedger(s), disowning: newDisowning()}
}

// message is as much of one as is needed to take it.
type message struct {
	File     string
	Line     int
	Event    hl7.Event
	Skipped  []hl7.Skip
	Patients []messagePatient
}

type messagePatient struct {
	Subject   Subject
	Ward      string
	BirthDate *time.Time
	Results   []messageResult
	Rows      []messageRow
}

// numbered is a place in a ledger.
type numbered struct {
	Number    int
	Withdraws bool
}

func (l *ledger) isInForce(version numbered) bool {
	return !version.Withdraws && !l.replaced[version.Number]
}

type messageResult struct {
	clinical.RawReading
	Version              numbered
	UncertainTime, Local bool
}

type messageRow struct {
	terminology.Row
	Version numbered
}

type decodedHL7 struct {
	line    int
	message hl7.Message
	err     error
	// envelope is the header or the trailer of a batch or a file, in place of a message.
	envelope []byte
}

func (c *Collection) hl7Passes(path string, text content) passes {
	return passes{
		count: func(counted *census) error { return counted.countHL7(text) },
		read:  func() error { return c.readHL7(path, text) },
	}
}

func (c *Collection) readHL7(path string, text content) error {
	decoder := hl7.Decoder{
		Settings: hl7.Settings{Zone: cmp.Or(c.profile.Time.Zone.Location, time.UTC), AcceptTraining: true}, Mapped: c.profile.mappingOf,
	}
	decode := func(raw piece) decodedHL7 {
		if hl7.IsEnvelope(raw.text) {
			return decodedHL7{line: raw.line, envelope: raw.text}
		}
		decoded, err := decoder.Decode(hl7.MendLineEnds(raw.text))
		return decodedHL7{line: raw.line, message: decoded, err: err}
	}
	var readErr error
	var batches hl7.Batches
	pieces := func(yield func(piece) bool) { readErr = splitHL7(text(), yield) }
	for decoded := range decodeAll(pieces, decode) {
		c.here = place{path, decoded.line}
		if decoded.envelope != nil {
			c.remarkOnBatch(batches.AddEnvelope(decoded.envelope))
			continue
		}
		batches.AddMessage()
		if _, unsupported := errors.AsType[hl7.Unsupported](decoded.err); unsupported {
			c.note(decoded.err.Error())
			c.Tally.add("HL7 message", NotTracked)
		} else if decoded.err != nil {
			c.Tally.add("HL7 message", c.reject(decoded.err))
		} else {
			c.addMessage(&decoded.message)
		}
		if err := c.checkSize(); err != nil {
			return err
		}
	}
	c.here = place{file: path}
	c.remarkOnBatch(batches.End())
	return readErr
}

func (c *Collection) remarkOnBatch(mismatches []hl7.Mismatch) {
	for _, mismatch := range mismatches {
		if mismatch.IsShort {
			c.Rejections.add(c.here, mismatch.Detail)
		} else {
			c.note(mismatch.Detail)
		}
	}
}

// splitHL7 reads a part of the file at a time. The last message of each part may go on in the next, so it is left for that.
func splitHL7(file io.Reader, yield func(piece) bool) error {
	const partBytes = 128 << 10
	var left []byte
	line := 1
	for {
		part := bytes.NewBuffer(slices.Clip(left))
		_, err := io.CopyN(part, file, int64(max(partBytes, len(left))))
		isLast := errors.Is(err, io.EOF)
		if err != nil && !isLast {
			return err
		}
		whole := part.Bytes()
		if !isLast {
			whole, left = hl7.CutUnfinished(whole)
		}
		for _, raw := range hl7.Split(whole) {
			start := bytes.Index(whole, raw)
			line += countLines(whole[:start])
			if !yield(piece{line: line, text: raw}) {
				return nil
			}
			line += countLines(raw)
			whole = whole[start+len(raw):]
		}
		line += countLines(whole)
		if isLast {
			return nil
		}
	}
}

func countLines(text []byte) int {
	return max(bytes.Count(text, []byte("\r")), bytes.Count(text, []byte("\n")))
}

func (c *Collection) addMessage(decoded *hl7.Message) {
	waiting := message{File: c.here.file, Line: c.here.line, Event: decoded.Event, Skipped: decoded.Skipped}
	for p := range decoded.Patients {
		waiting.Patients = append(waiting.Patients, c.recordVersions(decoded.Sender, &decoded.Patients[p]))
	}
	c.messages.all.add(&waiting)
}

func (c *Collection) recordVersions(sender string, patient *hl7.Patient) messagePatient {
	record := func(in *ledger, version versions.Version, series string) numbered {
		number := in.add(version, keyOf(sender, series, patient.MRN, patient.Authority))
		return numbered{Number: number, Withdraws: version.Stage == versions.Withdrawn}
	}
	waiting := messagePatient{
		Subject:   Subject{MRN: patient.MRN, Authority: patient.Authority, Visit: cmp.Or(patient.Visit, &hl7.Visit{}).Number},
		BirthDate: patient.BirthDate,
		Results:   make([]messageResult, len(patient.Results)),
	}
	if c.profile.Wards && patient.Visit != nil {
		waiting.Ward = patient.Visit.Ward
	}
	for r := range patient.Results {
		result := &patient.Results[r]
		result.At = result.At.UTC()
		version := record(c.messages.results, result.Version, result.Series)
		version.Withdraws = result.Retracts
		waiting.Results[r] = messageResult{result.RawReading, version, result.UncertainTime, result.Local}
	}
	c.recordDisowned(sender, patient)
	ordinals := map[[2]string]int{}
	for r := range patient.Rows {
		row := &patient.Rows[r]
		// Rows that only their position tells apart are no versions of each other.
		ordinals[[2]string{row.Series, row.Time}]++
		version := record(c.messages.rows, row.Version(), row.Series+"\x00"+strconv.Itoa(ordinals[[2]string{row.Series, row.Time}]))
		if c.rowMatters(&row.Row) {
			waiting.Rows = append(waiting.Rows, messageRow{rowInUTC(row.Row), version})
			c.messages.anyRowWaits = true
		}
	}
	return waiting
}

// supersededResults follows each key's series of versions.
func supersededResults(entries iter.Seq[ledgerEntry]) []int {
	return followSeries(map[string]*versions.Series{}, entries)
}

func followSeries(series map[string]*versions.Series, entries iter.Seq[ledgerEntry]) (superseded []int) {
	for entry := range entries {
		if series[entry.key] == nil {
			series[entry.key] = &versions.Series{}
		}
		if loser, found := series[entry.key].Add(entry.result, entry.version); found {
			superseded = append(superseded, loser)
		}
	}
	return superseded
}

func (c *Collection) takeMessages() error {
	c.list = namedResults
	c.messages.results.settle(c.messages.disowning.settle)
	if c.messages.anyRowWaits {
		c.messages.rows.settle(supersededResults)
	}
	for m := range c.messages.all.all() {
		c.here = place{m.File, m.Line}
		c.Tally.add("HL7 "+string(m.Event), c.takeMessage(m))
		if err := c.checkSize(); err != nil {
			return err
		}
	}
	return nil
}

const treatmentsPassedOver = "orders, administrations and specimens are passed over; only from a live feed do they complete a bundle"

func (c *Collection) takeMessage(m *message) Outcome {
	if m.Event.HasOnlyTreatments() {
		c.note(treatmentsPassedOver)
		return NotTracked
	}
	var taken, rejected int
	otherwise := NotTracked
	if !m.Event.HasResults() && m.Event != hl7.Alarm {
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
		standIns := c.takeHL7Rows(patient)
		for r := range patient.Results {
			result := &patient.Results[r]
			if standIns[terminology.OccasionOf(clinical.Measure(result.Measure), result.At)] {
				continue
			}
			if result.Value == "" { // it only takes back what an earlier version may have said
				continue
			}
			if !c.messages.results.isInForce(result.Version) || c.messages.disowning.takesBack(result) {
				c.note(notInForce)
				otherwise = Withdrawn
				continue
			}
			result.Source = c.sourceOfHL7(result.Source)
			if err := c.take(patient.Subject, patient.BirthDate, result.RawReading); err != nil {
				rejected++
				c.reject(err)
				continue
			}
			c.noteTimeOf(result)
			if patient.Ward != "" && checkIdentifier(patient.Ward) == nil && !result.DayOnly {
				c.sight(c.latest.patient, c.complete(result.RawReading).At, patient.Ward)
			}
			taken++
		}
	}
	return outcomeOf(taken, rejected, otherwise)
}

func (c *Collection) noteTimeOf(result *messageResult) {
	if result.UncertainTime {
		c.note("a time is in an hour that the clocks repeated or skipped")
	} else if result.Local && c.profile.Time.Zone.Location == nil {
		c.note("times without an offset are taken as UTC; if they are local, give --time-zone")
	}
}

// takeHL7Rows gives the occasions of the rows' stand-ins, which are among the patient's results too.
func (c *Collection) takeHL7Rows(patient *messagePatient) map[terminology.Occasion]bool {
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
		if c.messages.rows.isInForce(patient.Rows[r].Version) {
			c.takeRow(patient.Subject, patient.BirthDate, row)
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
