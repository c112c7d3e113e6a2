package inbox

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
)

// unreadableSender stands for whoever sent something with no MSH segment.
const unreadableSender = "unknown"

var errAway = errors.New("the database is unavailable; send the message again")

// Receipt is what is needed to acknowledge a message.
type Receipt struct {
	Header  hl7.Header
	Verdict hl7.Verdict
	// Ack is empty if the sender's settings could not be read.
	Ack hl7.AckMode
}

// ReceiveHL7 commits a frame, and all that can be taken from it. One with a fault is kept and not used.
func (i Inbox) ReceiveHL7(ctx context.Context, frame hl7.Frame) Receipt {
	// Only the first segment is read, for the sender's name; decoding reports what is wrong with it.
	header, _ := hl7.ReadHeader(frame.Data, hl7.Charset{})
	receipt, away := Receipt{Header: header}, hl7.Verdict{Refusal: errAway, NotTaken: true}
	settings, err := i.settingsOf(ctx, i.DB, header.Sender)
	if err != nil {
		receipt.Verdict = away
		return receipt
	}
	receipt.Header, _ = hl7.ReadHeader(frame.Data, settings.Charset)
	receipt.Ack = settings.Ack
	kept := intakedb.KeepMessageParams{
		ID: uuid.Must(uuid.NewV7()), Format: string(HL7), Sender: header.Sender, Role: auth.Device, ControlID: header.ControlID, Event: string(header.Event),
		Fingerprint: append(hl7.Fingerprint(frame.Data), frame.Fault...), Raw: frame.Data, ReceivedAt: postgres.Now(),
	}
	if kept.Sender == "" {
		kept.Sender = unreadableSender
	}
	attempt := func(work func(*delivery) (Status, error)) error {
		return i.DB.InTx(ctx, func(tx *postgres.Tx) error {
			message, err := intakedb.New(tx).KeepMessage(ctx, kept)
			if err != nil || Status(message.Status) != Refused {
				receipt.Verdict = hl7.Verdict{Warnings: message.Notes}
				return err
			}
			d := i.deliver(tx, message)
			status, err := work(d)
			if err != nil {
				return err
			}
			receipt.Verdict.Warnings = d.notes
			return d.settle(ctx, status)
		})
	}
	failure := brokenFrame(frame.Fault)
	if failure == nil {
		failure = attempt(func(d *delivery) (Status, error) {
			err := d.applyHL7(ctx)
			return d.status(), err
		})
	}
	if failure == nil {
		return receipt
	}
	cause := refusal(ctx, failure)
	if cause == nil || attempt(func(d *delivery) (Status, error) {
		d.note("%v", cause)
		return Refused, d.askForPerson(ctx, cause)
	}) != nil {
		receipt.Verdict = away
		return receipt
	}
	receipt.Verdict = hl7.Verdict{Refusal: cause, NotTaken: frame.Fault == hl7.WrongEnd}
	return receipt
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

func (d *delivery) applyHL7(ctx context.Context) error {
	if !slices.Equal(d.message.Fingerprint, hl7.Fingerprint(d.message.Raw)) {
		return problem.Invalid("", "its MLLP frame was broken, so the sender must send it again")
	}
	decoder := hl7.Decoder{Received: d.message.ReceivedAt}
	var err error
	if decoder.Settings, err = d.settingsOf(ctx, d.tx, d.message.Sender); err != nil {
		return err
	}
	if decoder.Mapped, err = d.codeMap(ctx); err != nil {
		return err
	}
	message, err := decoder.Decode(d.message.Raw)
	if err != nil {
		return err
	}
	for _, skip := range message.Skipped {
		if skip.Reason == hl7.UnmappedCode || skip.Reason == hl7.Unreadable {
			d.note("%s", skip)
		}
	}
	for number, patient := range message.Patients {
		if message.Event != hl7.Observations && !d.again {
			err = d.applyEvent(ctx, message, patient)
		}
		if err == nil {
			err = d.fileResults(ctx, number, patient)
		}
		if err != nil {
			return problem.Within(fmt.Sprintf("PID[%d]", number+1), err)
		}
	}
	return d.awaitCodes(ctx)
}
