package inbox

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/format/versions"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// rereading is one transaction's work on a change.
type rereading struct {
	*batch
	*Change
	// inForce is what results are to be read by. The probe ignores the code, which marks the rows that a mapping of it decides.
	inForce, probe codeMap
	// former are the others that may have read them.
	former []codeMap
	held   map[uuid.UUID][]models.HeldResult
}

func (i Inbox) newRereading(ctx context.Context, tx *postgres.Tx, change *Change) (*rereading, error) {
	r := &rereading{batch: i.newBatch(tx), Change: change, held: map[uuid.UUID][]models.HeldResult{}}
	if err := r.load(ctx, r.readSettings(ctx, r.Sender), r.readCodes(ctx, r.Sender)); err != nil {
		return nil, err
	}
	r.inForce = r.codes[r.Sender]
	r.probe = r.inForce.with(r.Code, &terminology.Mapping{})
	r.former = []codeMap{r.inForce.with(r.Code, nil)}
	for _, mapping := range change.mappings {
		r.former = append(r.former, r.inForce.with(r.Code, &mapping))
	}
	return r, nil
}

// deliverUnder starts on a stored message, which the next decoding will read by some codes.
func (r *rereading) deliverUnder(codes codeMap, message models.InboundMessage) *delivery {
	r.codes[r.Sender] = codes
	d := &delivery{batch: r.batch}
	d.resume(message)
	return d
}

// statement is what one message says of one result: an OBX segment, an Observation or a file's row.
type statement struct {
	// delivery's message is the one that its rows are held under. That is the source, unless the source is a Bundle.
	*delivery
	source models.InboundMessage
	ties   ties
	// isTied says that its ties can tell its readings from another result's.
	isTied bool

	// person is whom it names, and locate gives its rows their stay.
	person []intake.Person
	locate func(context.Context) (namedPatient, error)
	who    namedPatient
	// stays are all of the patient's, with those that a merge has cancelled.
	stays []models.Encounter

	// rows are as the mapping in force reads them. There is at least one.
	rows  []*row
	place versions.Version
	// known has the readings that any mapping of the code makes of it, and shared names those that another code gave too.
	known  []clinical.Reading
	shared []string

	// The versions of a result have the same kin and name. Family is a hash of the kin and the patient.
	kin, name       string
	patient, family []byte
	// alwaysFollows says that it is a version of its family's result, whatever its time. OnlyIfNew says that it gives way to one.
	alwaysFollows, onlyIfNew bool

	isDue bool
	// before has its rows that are among the held results, by position.
	before map[int]*models.HeldResult
}

// ties keep what lets a later version of a result find its readings, which differs by format.
type ties interface {
	// linked gives the readings that the result is tied to now, and whether a later version is stored.
	linked(ctx context.Context, result *versionedResult) (readings []uuid.UUID, isOvertaken bool, err error)
	link(ctx context.Context, v *revision) error
}

func (s *statement) stay() *models.Encounter { return s.rows[0].stay }

func (s *statement) at() time.Time { return cmp.Or(s.rows[0].At, s.source.ReceivedAt) }

func (s *statement) withdraws() bool { return s.place.Stage == versions.Withdrawn }

func (s *statement) isHeld() bool { return Status(s.message.Status) == Held }

// words are the same for a resend.
func (s *statement) words() string {
	var words []string
	for _, r := range s.rows {
		words = append(words, r.Value, r.Unit, r.Time)
	}
	return strings.Join(words, "\x00")
}

// readingsOf gives what a row put, or would put, on a chart.
func readingsOf(r *row) (readings []clinical.Reading) {
	if r.withdraws() {
		return nil
	}
	for _, raw := range slices.Concat(r.Usable(), r.StandIns) {
		if reading, err := clinical.Normalize(raw); err == nil {
			readings = append(readings, reading)
		}
	}
	return readings
}

// nameOf leaves out the source, which releases have decided differently.
func nameOf(reading clinical.Reading) string {
	return fmt.Sprintf("%s %d %s%s", reading.Measure, reading.At.UnixMicro(), reading.Comparator, reading.Value)
}

// nextMessages gives as many as can be read in a moment, newest first.
func (r *rereading) nextMessages(ctx context.Context, query intakedb.MessagesOfSenderParams) ([]models.InboundMessage, error) {
	const mostMessages, mostBytes = 500, 1 << 20
	query.Sender = r.Sender
	query.RowLimit = mostMessages
	query.MostBytes = mostBytes
	messages, err := intakedb.New(postgres.ByValue(r.tx)).MessagesOfSender(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("read a sender's messages: %w", err)
	}
	var size int
	for n := range messages {
		messages[n], err = unpack(messages[n])
		if err != nil {
			return nil, err
		}
		size += len(messages[n].Raw)
		if size >= mostBytes {
			return messages[:n+1], nil
		}
	}
	return messages, nil
}

// mayMention spares most messages their decoding. A code with other characters could be escaped.
func (r *rereading) mayMention(message models.InboundMessage) bool {
	plain, _ := splitQualifier(r.Code)
	needsNoEscape := strings.Trim(strings.ToLower(plain.Code), "abcdefghijklmnopqrstuvwxyz0123456789-_.") == ""
	if !needsNoEscape || bytes.Contains(message.Raw, []byte(plain.Code)) {
		return true
	}
	// An Observation can be withdrawn by its identifier alone.
	return Format(message.Format) == FHIR && (bytes.Contains(message.Raw, []byte("entered-in-error")) || bytes.Contains(message.Raw, []byte("cancelled")))
}

// statementsAmong gives those that have the code, and marks the readings that the messages' other codes give too.
func (r *rereading) statementsAmong(ctx context.Context, messages []models.InboundMessage) ([]*statement, error) {
	if !slices.ContainsFunc(messages, r.mayMention) {
		return nil, nil
	}
	var found []*statement
	given := map[string]bool{}
	for _, message := range messages {
		statements, others, err := r.statementsOf(ctx, message)
		if err != nil {
			return nil, err
		}
		found = append(found, statements...)
		for _, other := range others {
			given[other] = true
		}
	}
	for _, s := range found {
		for _, reading := range s.known {
			if given[namedFor(s.person[0], reading)] {
				s.shared = append(s.shared, nameOf(reading))
			}
		}
	}
	return found, nil
}

func namedFor(person intake.Person, reading clinical.Reading) string {
	return person.MRN + "\x00" + nameOf(reading)
}

// otherReadings names those of a row that the code does not decide.
func otherReadings(person intake.Person, r *row) (names []string) {
	for _, reading := range readingsOf(r) {
		names = append(names, namedFor(person, reading))
	}
	return names
}

// statementsOf locks no patient, since a message may name many besides the one in hand.
func (r *rereading) statementsOf(ctx context.Context, message models.InboundMessage) (placed []*statement, others []string, err error) {
	if Status(message.Status) == Refused {
		return nil, nil, nil
	}
	var statements []*statement
	switch Format(message.Format) {
	case HL7:
		statements, others = r.statementsOfHL7(message)
	case FHIR:
		statements, others, err = r.statementsOfFHIR(ctx, message)
	case File:
		statements, err = r.statementsOfFile(message)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("message %s: %w", message.ID, err)
	}
	for _, s := range statements {
		s.source = message
		r.locked[s.person[0].MRN] = true
		err := r.place(ctx, s)
		if isRefusal(err) {
			continue // as it was when it came
		}
		if err != nil {
			return nil, nil, err
		}
		s.family = s.key(string(s.patient), s.kin)
		placed = append(placed, s)
	}
	clear(r.locked)
	return placed, others, nil
}

func (r *rereading) place(ctx context.Context, s *statement) (err error) {
	s.who, err = s.locate(ctx)
	if err != nil {
		return err
	}
	patient, err := r.find(ctx, s.person...)
	if err != nil {
		return err
	}
	s.patient = s.key(s.person[0].MRN, s.person[0].Authority)
	if patient != nil {
		s.patient = s.key(patient.ID.String())
		s.stays = r.stays[patient.ID]
	}
	return nil
}

// loadHeld finds which of a statement's rows are among the held results.
func (r *rereading) loadHeld(ctx context.Context, s *statement) error {
	if !s.stored {
		own, err := intakedb.New(r.tx).MessageByFingerprint(ctx, intakedb.MessageByFingerprintParams{Sender: r.Sender, Fingerprint: s.message.Fingerprint})
		if postgres.IsNoRows(err) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("look for an Observation's own message: %w", err)
		}
		s.resume(own)
	}
	all, isKnown := r.held[s.message.ID]
	if !isKnown {
		var err error
		all, err = intakedb.New(r.tx).HeldResultsOfMessage(ctx, s.message.ID)
		if err != nil {
			return fmt.Errorf("read the held results of message %s: %w", s.message.ID, err)
		}
		r.held[s.message.ID] = all
	}
	s.before = map[int]*models.HeldResult{}
	for _, sent := range s.rows {
		n := slices.IndexFunc(all, func(held models.HeldResult) bool { return held.Position == sent.Position })
		if n < 0 {
			continue
		}
		held := &all[n]
		s.before[sent.Position] = held
		// What was dismissed for want of a mapping is not lost by it.
		sent.superseded = held.Superseded && (!held.Dismissed || held.EncounterID == nil)
		if cause(held.Cause) == unreadable && held.EffectiveAt == nil && sent.Obstacle == "" {
			sent.Obstruct(held.Reason) // its time was in the future, which is for an operator to accept
		}
	}
	return nil
}
