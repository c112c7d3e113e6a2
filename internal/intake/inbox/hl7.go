package inbox

import (
	"cmp"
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

var notTaken = hl7.Verdict{Refusal: errors.New("the database is unavailable; send the message again"), NotTaken: true}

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
	receipt := Receipt{Header: header}
	settings, err := i.settingsOf(ctx, i.DB, header.Sender)
	if err != nil {
		receipt.Verdict = notTaken
		return receipt
	}
	receipt.Header, _ = hl7.ReadHeader(frame.Data, settings.Charset)
	receipt.Ack = settings.Ack
	receipt.Verdict = i.takeHL7(ctx, frame.Fault, intakedb.KeepMessageParams{
		ID: uuid.Must(uuid.NewV7()), Format: string(HL7), Sender: cmp.Or(header.Sender, unreadableSender), Role: auth.Device,
		ControlID: header.ControlID, Event: string(header.Event),
		Fingerprint: append(hl7.Fingerprint(frame.Data), frame.Fault...), Raw: frame.Data, ReceivedAt: postgres.Now(),
	})
	return receipt
}

// takeHL7 uses a message or, in a second transaction, keeps it with the reason why it could not.
func (i Inbox) takeHL7(ctx context.Context, fault hl7.Fault, message intakedb.KeepMessageParams) hl7.Verdict {
	failure := brokenFrame(fault)
	if failure == nil {
		notes, err := i.runOnce(ctx, message, func(d *delivery) (Status, error) {
			err := d.applyHL7(ctx)
			return d.status(), err
		})
		if err == nil {
			return hl7.Verdict{Warnings: notes}
		}
		failure = err
	}
	cause := refusal(ctx, failure)
	if cause == nil {
		return notTaken
	}
	_, err := i.runOnce(ctx, message, func(d *delivery) (Status, error) {
		d.note("%v", cause)
		return Refused, d.askForPerson(ctx, cause)
	})
	if err != nil {
		return notTaken
	}
	return hl7.Verdict{Refusal: cause, NotTaken: fault == hl7.WrongEnd}
}

// runOnce keeps a message and gives its notes. It skips the work for a repeat of one that was used.
func (i Inbox) runOnce(ctx context.Context, kept intakedb.KeepMessageParams, work func(*delivery) (Status, error)) ([]string, error) {
	var notes []string
	err := i.DB.InTx(ctx, func(tx *postgres.Tx) error {
		message, err := intakedb.New(tx).KeepMessage(ctx, kept)
		if err != nil {
			return err
		}
		if Status(message.Status) != Refused {
			notes = message.Notes
			return nil
		}
		d := i.deliver(tx, message)
		status, err := work(d)
		if err != nil {
			return err
		}
		notes = d.notes
		return d.settle(ctx, status)
	})
	return notes, err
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
	decoder.Settings, err = d.settingsOf(ctx, d.tx, d.message.Sender)
	if err != nil {
		return err
	}
	decoder.Mapped, err = d.codeMap(ctx)
	if err != nil {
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
		if err := d.applyToPatient(ctx, message, number, patient); err != nil {
			return problem.Within(fmt.Sprintf("PID[%d]", number+1), err)
		}
	}
	return d.awaitCodes(ctx)
}

func (d *delivery) applyToPatient(ctx context.Context, message hl7.Message, number int, patient hl7.Patient) error {
	if message.Event != hl7.Observations && !d.again {
		if err := d.applyEvent(ctx, message, patient); err != nil {
			return err
		}
	}
	return d.fileResults(ctx, number, patient)
}
