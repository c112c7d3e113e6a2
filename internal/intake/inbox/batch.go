package inbox

import (
	"bytes"
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// batch is the messages of one transaction. It looks ahead for all of them in a few round trips, and writes with one
// statement a table. Looking ahead only saves time: whatever was not looked up then is looked up when it is needed.
type batch struct {
	Inbox
	tx *postgres.Tx
	directory

	// locked has record numbers, and settings and codes are by sender.
	locked   map[string]bool
	settings map[string]hl7.Settings
	codes    map[string]codeMap
	// unseen messages are known not to be stored, and unheld keys to have no held result.
	unseen map[messageKey]bool
	unheld map[string]bool
	// versions has nil for a result that is known to be new, and versioned has false for a series with no row of its own.
	versions  map[resultKey]*models.ResultVersion
	versioned map[seriesKey]bool

	unwritten unwritten
	// overtaken are the held results that later versions have replaced, whose messages must be looked at again.
	overtaken []models.HeldResult
}

// unwritten rows are gathered until the batch ends, or until a query could find them.
type unwritten struct {
	messages    intakedb.KeepPlainMessagesParams
	messageKeys map[messageKey]bool
	sets        []intakedb.InsertResultSetsParams
	identifiers intakedb.AddIdentifiersParams
}

// inBatch runs work, and then writes what it has gathered.
func (i Inbox) inBatch(ctx context.Context, tx *postgres.Tx, work func(*batch) error) error {
	b := &batch{
		Inbox: i, tx: tx, locked: map[string]bool{}, settings: map[string]hl7.Settings{}, codes: map[string]codeMap{},
		unseen: map[messageKey]bool{}, unheld: map[string]bool{},
	}
	b.forgetPatients()
	if err := work(b); err != nil {
		return err
	}
	if err := b.write(ctx); err != nil {
		return err
	}
	return b.reviewOvertaken(ctx)
}

// forgetPatients must follow an admission, a merge or any other change to patients and their stays.
func (b *batch) forgetPatients() {
	b.directory = newDirectory(b.tx)
	b.versions = map[resultKey]*models.ResultVersion{}
	b.versioned = map[seriesKey]bool{}
}

func (b *batch) write(ctx context.Context) error {
	rows := b.unwritten
	b.unwritten = unwritten{}
	queries := intakedb.New(b.tx.Later)
	if len(rows.messages.Ids) > 0 {
		if err := queries.KeepPlainMessages(ctx, rows.messages); err != nil {
			return fmt.Errorf("keep messages: %w", err)
		}
	}
	if _, err := queries.InsertResultSets(ctx, rows.sets); err != nil {
		return fmt.Errorf("keep the versions of results: %w", err)
	}
	if len(rows.identifiers.Ids) > 0 {
		rows.identifiers.ResourceType = string(fhir.TypeObservation)
		if err := queries.AddIdentifiers(ctx, rows.identifiers); err != nil {
			return fmt.Errorf("keep the identifiers of Observations: %w", err)
		}
	}
	return nil
}

// reviewOvertaken comes last, since a held result's message may be one of this batch.
func (b *batch) reviewOvertaken(ctx context.Context) error {
	queries := intakedb.New(b.tx.Later)
	for _, held := range b.overtaken {
		review := queries.SettleEmptiedMessage
		if held.EncounterID == nil {
			// Its page may rest on several rows, so its message is judged afresh.
			review = queries.MakeMessageDue
		}
		if err := review(ctx, held.MessageID); err != nil {
			return fmt.Errorf("review message %s: %w", held.MessageID, err)
		}
	}
	return nil
}

// unknown gives, once each, the keys that have not been looked up.
func unknown[Key comparable, Value any](known map[Key]Value, keys []Key) (missing []Key) {
	var listed map[Key]bool
	for _, key := range keys {
		if _, isKnown := known[key]; isKnown || listed[key] {
			continue
		}
		if listed == nil {
			listed = map[Key]bool{}
		}
		listed[key] = true
		missing = append(missing, key)
	}
	return missing
}

// learn records that keys have been looked up, ahead of what was found for them.
func learn[Key comparable, Value any](known map[Key]Value, keys []Key) {
	var nothing Value
	for _, key := range keys {
		known[key] = nothing
	}
}

func compareIDs(a, b uuid.UUID) int { return bytes.Compare(a[:], b[:]) }
