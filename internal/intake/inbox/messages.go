package inbox

import (
	"context"
	_ "embed" // for commonWords
	"fmt"
	"slices"
	"sync"

	"github.com/google/uuid"
	"github.com/klauspost/compress/zstd"

	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// commonWords are what most messages say, and halve the size of a small one. Stored messages refer to them,
// so the file must never change. Better words would go in another, under the next id.
//
//go:embed common_words.txt
var commonWords []byte

const commonWordsID = 1

// Postgres compresses nothing under 2 kB, which is most messages. Only a wrong option can make these fail.
var (
	packer = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil,
			zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(64<<10), zstd.WithEncoderDictRaw(commonWordsID, commonWords))
		return encoder
	})
	unpacker = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderDictRaw(commonWordsID, commonWords))
		return decoder
	})
)

func unpack(message models.InboundMessage) (models.InboundMessage, error) {
	if !message.Packed {
		return message, nil
	}
	raw, err := unpacker().DecodeAll(message.Raw, nil)
	if err != nil {
		return message, fmt.Errorf("unpack message %s: %w", message.ID, err)
	}
	message.Raw = raw
	message.Packed = false
	return message, nil
}

// LockMessage gives a message with its bytes as they came.
func LockMessage(ctx context.Context, tx *postgres.Tx, id uuid.UUID) (models.InboundMessage, error) {
	message, err := intakedb.New(tx).LockMessage(ctx, id)
	if postgres.IsNoRows(err) {
		return message, problem.NotFound("there is no message %s", id)
	}
	if err != nil {
		return message, fmt.Errorf("read message %s: %w", id, err)
	}
	return unpack(message)
}

// messageKey is the same for every sending of a message.
type messageKey struct{ sender, fingerprint string }

func keyOf(message *models.InboundMessage) messageKey {
	return messageKey{sender: message.Sender, fingerprint: string(message.Fingerprint)}
}

// readUnseen must follow the locks on the messages' patients, which keep two copies of one from both being new.
func (b *batch) readUnseen(ctx context.Context, keys []messageKey) postgres.Read {
	if len(keys) == 0 {
		return nil
	}
	var query intakedb.KeptFingerprintsParams
	for _, key := range keys {
		query.Senders = append(query.Senders, key.sender)
		query.Fingerprints = append(query.Fingerprints, []byte(key.fingerprint))
	}
	return func(db postgres.Querier) error {
		kept, err := intakedb.New(db).KeptFingerprints(ctx, query)
		if err != nil {
			return fmt.Errorf("look for repeated messages: %w", err)
		}
		for _, key := range keys {
			b.unseen[key] = true
		}
		for _, row := range kept {
			delete(b.unseen, messageKey{sender: row.Sender, fingerprint: string(row.Fingerprint)})
		}
		return nil
	}
}

// recognise counts a message that has come before, and goes on with the stored one in its place.
func (d *delivery) recognise(ctx context.Context) error {
	key := keyOf(&d.message)
	if d.unseen[key] {
		delete(d.unseen, key)
		return nil
	}
	stored, err := intakedb.New(d.tx).CountRepeat(ctx, intakedb.CountRepeatParams{Sender: d.message.Sender, Fingerprint: d.message.Fingerprint})
	if postgres.IsNoRows(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("look for a repeated message: %w", err)
	}
	stored, err = unpack(stored)
	d.resume(stored)
	return err
}

// settle stores what became of a message that was run.
func (d *delivery) settle(ctx context.Context, status Status) error {
	received.WithLabelValues(d.message.Format, string(status)).Inc()
	if err := d.store(ctx, status); err != nil {
		return err
	}
	return d.reviewOvertaken(ctx)
}

func (d *delivery) store(ctx context.Context, status Status) error {
	notes := append([]string{}, d.notes...)
	awaits := []string{}
	slices.Sort(d.awaits)
	for _, awaited := range slices.Compact(d.awaits) {
		awaits = append(awaits, string(awaited))
	}
	m := &d.message
	queries := intakedb.New(d.tx.Later)
	if d.stored {
		return queries.SettleMessage(ctx, intakedb.SettleMessageParams{ID: m.ID, Status: string(status), Notes: notes, Awaits: awaits})
	}
	packed := *m
	packed.Raw = packer().EncodeAll(m.Raw, nil)
	if status == Applied && len(notes) == 0 {
		keepPlainMessages.Add(d.tx, packed)
		return nil
	}
	return queries.KeepMessage(ctx, intakedb.KeepMessageParams{
		ID: m.ID, Format: m.Format, Sender: m.Sender, Role: m.Role, ControlID: m.ControlID, Event: m.Event, Fingerprint: m.Fingerprint,
		Raw: packed.Raw, ReceivedAt: m.ReceivedAt, Status: string(status), Notes: notes, Awaits: awaits,
	})
}

// keepPlainMessages takes packed messages that were applied, and have no notes.
var keepPlainMessages = postgres.NewWrite(func(ctx context.Context, db postgres.Querier, messages []models.InboundMessage) error {
	for len(messages) > 0 {
		// One statement cannot write a message and count its repeat.
		var repeats []models.InboundMessage
		seen := make(map[messageKey]bool, len(messages))
		var all intakedb.KeepPlainMessagesParams
		for _, m := range messages {
			if seen[keyOf(&m)] {
				repeats = append(repeats, m)
				continue
			}
			seen[keyOf(&m)] = true
			all.Ids = append(all.Ids, m.ID)
			all.Formats = append(all.Formats, m.Format)
			all.Senders = append(all.Senders, m.Sender)
			all.Roles = append(all.Roles, string(m.Role))
			all.ControlIds = append(all.ControlIds, m.ControlID)
			all.Events = append(all.Events, m.Event)
			all.Fingerprints = append(all.Fingerprints, m.Fingerprint)
			all.Raws = append(all.Raws, m.Raw)
			all.Times = append(all.Times, m.ReceivedAt)
		}
		if err := intakedb.New(db).KeepPlainMessages(ctx, all); err != nil {
			return fmt.Errorf("keep messages: %w", err)
		}
		messages = repeats
	}
	return nil
})
