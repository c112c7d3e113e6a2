package inbox

import (
	"bytes"
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// batch is what the messages of one transaction have looked up. It looks ahead for all of them in a few round trips.
// That only saves time: whatever was not looked up then is looked up when it is needed.
type batch struct {
	Inbox
	tx *postgres.Tx
	directory
	// policyVersion is taken before any message is read, so that it is no later than the one which reads it.
	policyVersion int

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

	// lockedStays have been locked ahead, and have not changed since.
	lockedStays map[uuid.UUID]*models.Encounter

	// overtaken are the held results that later versions have replaced, whose messages must be looked at again.
	overtaken []models.HeldResult
}

func (i Inbox) newBatch(tx *postgres.Tx) *batch {
	b := &batch{
		Inbox: i, tx: tx, locked: map[string]bool{}, settings: map[string]hl7.Settings{}, codes: map[string]codeMap{},
		unseen: map[messageKey]bool{}, unheld: map[string]bool{}, policyVersion: int(i.Intake.Policy.Current().Version()),
	}
	b.forgetPatients()
	return b
}

// forgetPatients must follow an admission, a merge or any other change to patients and their stays.
func (b *batch) forgetPatients() {
	b.directory = newDirectory(b.tx)
	b.versions = map[resultKey]*models.ResultVersion{}
	b.versioned = map[seriesKey]bool{}
	b.lockedStays = map[uuid.UUID]*models.Encounter{}
}

// reviewOvertaken follows the storing of a message or a parcel, which may have a held result's message in it.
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
	b.overtaken = nil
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
