package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// unreadableSender stands for whoever sent something with no MSH segment.
const unreadableSender = "unknown"

var (
	notTaken  = hl7.Verdict{Refusal: errors.New("the database is unavailable; send the message again"), NotTaken: true}
	lockedOut = hl7.Verdict{Refusal: errors.New("the patient's record is locked by other work; send the message again"), NotTaken: true}
)

// Receipt is what is needed to acknowledge a message.
type Receipt struct {
	Header  hl7.Header
	Verdict hl7.Verdict
	// Ack is empty if the sender's settings could not be read.
	Ack hl7.AckMode
}

// arrival is a frame that waits for its receipt.
type arrival struct {
	fault   hl7.Fault
	message models.InboundMessage
	receipt Receipt
}

// ReceiveHL7 commits a frame, and all that can be taken from it. One with a fault is kept and not used.
func (i Inbox) ReceiveHL7(ctx context.Context, frame hl7.Frame) Receipt {
	// Only the first segment is read, for the sender's name; decoding reports what is wrong with it.
	header, _ := hl7.ReadHeader(frame.Data, hl7.Charset{})
	a := &arrival{fault: frame.Fault, receipt: Receipt{Header: header}, message: models.InboundMessage{
		ID: uuid.Must(uuid.NewV7()), Format: string(HL7), Sender: cmp.Or(header.Sender, unreadableSender), Role: auth.Device,
		ControlID: header.ControlID, Event: string(header.Event),
		Fingerprint: append(hl7.Fingerprint(frame.Data), frame.Fault...), Raw: frame.Data, ReceivedAt: postgres.Now(),
	}}
	if err := i.commitHL7(ctx, a); err != nil {
		a.receipt.Verdict = i.keepRefused(ctx, a, err)
	}
	return a.receipt
}

// commitHL7 gives an ADT message a transaction of its own, since it changes what the others have looked up.
func (i Inbox) commitHL7(ctx context.Context, a *arrival) error {
	take := func(ctx context.Context, tx *postgres.Tx, ready **decodedHL7) error {
		if ready == nil {
			alone, err := i.newBatch(tx).prepareAlone(ctx, a)
			if err != nil {
				return err
			}
			ready = &alone
		}
		notes, err := (*ready).takeOnce(ctx)
		a.receipt.Verdict = hl7.Verdict{Warnings: notes}
		return err
	}
	if a.fault == "" && hl7.Event(a.message.Event).HasResults() && len(a.message.Raw) <= mostBytesInGroup {
		return i.messages.InTx(ctx, a, take)
	}
	return i.DB.InTx(ctx, func(tx *postgres.Tx) error { return take(ctx, tx, nil) })
}

// keepRefused stores a message that failed, in a second transaction, with the reason.
func (i Inbox) keepRefused(ctx context.Context, a *arrival, failure error) hl7.Verdict {
	if postgres.IsLocked(failure) {
		slog.Warn("a message gave up waiting for a lock", "sender", a.message.Sender, "error", failure)
		return lockedOut
	}
	cause := refusal(ctx, failure)
	if cause == nil || a.receipt.Ack == "" {
		return notTaken
	}
	err := i.DB.InTx(ctx, func(tx *postgres.Tx) error {
		d := i.newBatch(tx).deliver(a.message)
		if err := d.recognise(ctx); err != nil || d.again {
			return err
		}
		d.note("%v", cause)
		if err := d.askForPerson(ctx, cause); err != nil {
			return err
		}
		return d.settle(ctx, Refused)
	})
	if err != nil {
		return notTaken
	}
	return hl7.Verdict{Refusal: cause, NotTaken: a.fault == hl7.WrongEnd}
}

func (b *batch) prepareAlone(ctx context.Context, a *arrival) (*decodedHL7, error) {
	alone, err := b.prepareHL7(ctx, []*arrival{a})
	if err != nil {
		return nil, err
	}
	if err := brokenFrame(a.fault); err != nil {
		return nil, err
	}
	if !alone[0].says.Event.HasResults() {
		return alone[0], nil // it may lock a patient's record, which comes before the stays
	}
	return alone[0], b.lockSeveralStays(ctx)
}

// prepareHL7 decodes messages by their senders' settings, and looks ahead for them.
func (b *batch) prepareHL7(ctx context.Context, arrivals []*arrival) ([]*decodedHL7, error) {
	senders := make([]string, len(arrivals))
	for i, a := range arrivals {
		senders[i] = a.message.Sender
	}
	if err := b.load(ctx, b.readSettings(ctx, senders...), b.readCodes(ctx, senders...)); err != nil {
		return nil, err
	}
	messages := make([]*decodedHL7, len(arrivals))
	for i, a := range arrivals {
		messages[i] = b.deliver(a.message).decodeHL7()
		a.receipt.Header, _ = hl7.ReadHeader(a.message.Raw, b.settings[a.message.Sender].Charset)
		a.receipt.Ack = b.settings[a.message.Sender].Ack
	}
	return messages, b.lookAheadForHL7(ctx, messages)
}

func brokenFrame(fault hl7.Fault) error {
	switch fault {
	case "":
		return nil
	case hl7.Oversized:
		return problem.TooLarge("", "a message has at most %d bytes", hl7.MaxMessage)
	default:
		return problem.Invalid("", "the MLLP frame is broken (%s), so the message may not be whole", fault)
	}
}

// decodedHL7 is a delivery with what its message says, or with the fault that kept it from being read.
type decodedHL7 struct {
	*delivery
	says     hl7.Message
	patients []*patientResults
	fault    error
}

func (m *decodedHL7) isBoundToFail() bool { return m.fault != nil }

// decodeHL7 follows the loading of the sender's settings and codes.
func (d *delivery) decodeHL7() *decodedHL7 {
	sender := d.message.Sender
	decoder := hl7.Decoder{Settings: d.settings[sender], Mapped: d.codes[sender].mappingOf, Received: d.message.ReceivedAt}
	hospital := d.Intake.Policy.Current()
	decoder.Treatments = hospital.Treatments
	if decoder.Zone == nil {
		decoder.ZoneAt = func(facility string, places []hl7.Place) *time.Location {
			return zoneOfMessage(hospital, facility, places)
		}
	}
	m := &decodedHL7{delivery: d}
	m.says, m.fault = decoder.Decode(d.message.Raw)
	for _, skip := range m.says.Skipped {
		if skip.Reason == hl7.UnmappedCode || skip.Reason == hl7.Unreadable || skip.Reason == hl7.NotOwn {
			d.note("%s", skip)
		}
	}
	for number := range m.says.Patients {
		m.patients = append(m.patients, d.newPatientResults(number, &m.says.Patients[number]))
	}
	return m
}

func (b *batch) lookAheadForHL7(ctx context.Context, messages []*decodedHL7) error {
	var chief, mrns []string
	var keys []messageKey
	var rows []*row
	for _, m := range messages {
		keys = append(keys, keyOf(&m.message))
		for _, patient := range m.patients {
			chief = append(chief, patient.numbers[0].MRN)
			mrns = append(mrns, mrnsOf(patient.numbers)...)
			rows = append(rows, patient.rows...)
		}
	}
	if err := b.lockPatients(ctx, chief...); err != nil {
		return err
	}
	reads := append(b.readNumbers(ctx, mrns...), b.readUnseen(ctx, keys), b.readUnheld(ctx, keysToCheck(rows)))
	if err := b.load(ctx, reads...); err != nil {
		return err
	}
	var results []placedResult
	for _, m := range messages {
		if !m.says.Event.HasResults() || !b.unseen[keyOf(&m.message)] {
			continue
		}
		for _, patient := range m.patients {
			if _, err := m.placeRows(ctx, patient); err != nil {
				return err
			}
			results = append(results, patient.toChart()...)
		}
	}
	return b.loadVersions(ctx, results)
}

// takeOnce gives the message's notes. It skips the work for a repeat of one that was used.
func (m *decodedHL7) takeOnce(ctx context.Context) ([]string, error) {
	if err := m.recognise(ctx); err != nil {
		return nil, err
	}
	var err error
	switch {
	case m.again:
		return m.message.Notes, nil
	case m.stored: // it was refused, and is read as of when it first came
		m.notes = nil
		err = m.runHL7(ctx)
	default:
		err = m.apply(ctx)
	}
	return m.notes, err
}

// runHL7 uses a stored message.
func (d *delivery) runHL7(ctx context.Context) error {
	if !slices.Equal(d.message.Fingerprint, hl7.Fingerprint(d.message.Raw)) {
		return problem.Invalid("", "its MLLP frame was broken, so the sender must send it again")
	}
	if err := d.load(ctx, d.readSettings(ctx, d.message.Sender), d.readCodes(ctx, d.message.Sender)); err != nil {
		return err
	}
	return d.decodeHL7().apply(ctx)
}

func (m *decodedHL7) apply(ctx context.Context) error {
	if m.fault != nil {
		return m.fault
	}
	if m.says.Event == hl7.UnnamedADT {
		if err := m.reportUnnamed(ctx); err != nil {
			return err
		}
	}
	for number, patient := range m.patients {
		if err := m.applyToPatient(ctx, patient); err != nil {
			return problem.Within(fmt.Sprintf("PID[%d]", number+1), err)
		}
	}
	if err := m.awaitCodes(ctx); err != nil {
		return err
	}
	return m.settle(ctx, m.status())
}

func (m *decodedHL7) applyToPatient(ctx context.Context, patient *patientResults) error {
	if !m.says.Event.HasResults() && !m.says.Event.HasOnlyTreatments() && !m.again {
		if err := m.applyEvent(ctx, m.says, *patient.sent); err != nil {
			return err
		}
		m.forgetPatients()
	}
	if err := m.fileResults(ctx, patient); err != nil {
		return err
	}
	return m.fileHL7Treatments(ctx, patient)
}
