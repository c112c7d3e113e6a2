package inbox

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// Sought is an erased patient, as messages may name them.
type Sought struct {
	Records     []models.Patient
	Identifiers []fhir.Identifier
	// IDs are Vigil's own, for the records and the stays.
	IDs []uuid.UUID
	// Before leaves out later messages, which are about whoever has the number now.
	Before time.Time
}

// Found is a message about the patient.
type Found struct {
	ID         uuid.UUID
	ReceivedAt time.Time
	// Subjects are those that its alerts about the patient would have.
	Subjects []uuid.UUID

	isShared, isHeld bool
}

// FindMessages hands over the patient's messages, oldest first and some at a time. It goes by whom a message
// is about, as intake does, since the same digits may be a reading or another hospital's number.
func FindMessages(ctx context.Context, database *postgres.DB, sought Sought, take func([]Found) error) error {
	f, err := newFinder(ctx, database, sought)
	if err != nil {
		return err
	}
	query := intakedb.MessagesAfterParams{RowLimit: 1000, MostBytes: 8 << 20}
	for {
		messages, err := intakedb.New(database).MessagesAfter(ctx, query)
		if err != nil || len(messages) == 0 {
			return err
		}
		var found []Found
		for _, message := range messages {
			theirs, err := f.examine(ctx, message)
			if err != nil {
				return err
			}
			if theirs != nil {
				found = append(found, *theirs)
			}
			query.After = message.ID
		}
		if len(found) == 0 {
			continue
		}
		if err := take(found); err != nil {
			return err
		}
	}
}

// EraseMessages deletes messages with their held results. One that is about other patients too loses only its text,
// and not while it is held, since their results may still be needed from it.
func EraseMessages(ctx context.Context, tx *postgres.Tx, found []Found) error {
	var own, shared []uuid.UUID
	for _, message := range found {
		switch {
		case !message.isShared:
			own = append(own, message.ID)
		case message.isHeld:
			return fmt.Errorf("message %s is held, and is about another patient too: map its codes or dismiss it", message.ID)
		default:
			shared = append(shared, message.ID)
		}
	}
	if err := intakedb.New(tx).DeleteMessages(ctx, own); err != nil {
		return fmt.Errorf("delete messages: %w", err)
	}
	return intakedb.New(tx).EmptyMessages(ctx, shared)
}

type finder struct {
	Sought
	db      *postgres.DB
	senders *batch
	// holders has everyone who had each of the patient's numbers, the patient first.
	holders map[string][]models.Patient
	// clues are texts of which any message about the patient has one, which spares decoding the rest.
	clues [][]byte
}

func newFinder(ctx context.Context, database *postgres.DB, sought Sought) (*finder, error) {
	f := &finder{Sought: sought, db: database, senders: &batch{settings: map[string]hl7.Settings{}}, holders: map[string][]models.Patient{}}
	for _, record := range sought.Records {
		f.holders[record.MRN] = append(f.holders[record.MRN], record)
		f.clues = append(f.clues, plainestPart(record.MRN))
	}
	for mrn := range f.holders {
		others, err := chartdb.New(database).PatientsByMRN(ctx, mrn)
		if err != nil {
			return nil, fmt.Errorf("look for others with the patient's number: %w", err)
		}
		others = slices.DeleteFunc(others, func(other models.Patient) bool { return other.CreatedAt.After(sought.Before) })
		f.holders[mrn] = append(f.holders[mrn], others...)
	}
	for _, identifier := range sought.Identifiers {
		f.clues = append(f.clues, plainestPart(identifier.Value))
	}
	for _, id := range sought.IDs {
		f.clues = append(f.clues, []byte(id.String()))
	}
	return f, nil
}

// plainestPart is a number's longest run of ASCII letters and digits, which no format escapes.
func plainestPart(number string) []byte {
	isOdd := func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	parts := append(strings.FieldsFunc(number, isOdd), "")
	return []byte(slices.MaxFunc(parts, func(a, b string) int { return len(a) - len(b) }))
}

func (f *finder) examine(ctx context.Context, message models.InboundMessage) (*Found, error) {
	if message.ReceivedAt.After(f.Before) {
		return nil, nil
	}
	message, err := unpack(message)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(f.clues, func(clue []byte) bool { return bytes.Contains(message.Raw, clue) }) {
		return nil, nil
	}
	isTheirs, err := f.patientsOf(ctx, message)
	if err != nil || !slices.Contains(isTheirs, true) {
		return nil, err
	}
	found := &Found{
		ID: message.ID, ReceivedAt: message.ReceivedAt, Subjects: []uuid.UUID{disputeSubject(message.ID)},
		isShared: slices.Contains(isTheirs, false), isHeld: Status(message.Status) == Held,
	}
	for number, theirs := range isTheirs {
		if theirs {
			found.Subjects = append(found.Subjects, straySubject(message.ID, number))
		}
	}
	return found, nil
}
