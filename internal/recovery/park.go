package recovery

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery/recoverydb"
)

// Nowhere is the partition and offset of a message that was never on the broker.
const Nowhere = -1

var caseNamespace = uuid.MustParse("0d0c7a0e-3b7c-4d0b-8f55-2f6f6a1c9e21")

// DeadLetter is work that failed outside a consumer group, such as a page that cannot be delivered.
type DeadLetter struct {
	// Group names whoever could not do the work, and so who retries it.
	Group string
	// Name identifies the work within the group. Work that fails twice is one case.
	Name string
	// Message is what a retry is given. The case is announced beside its topic, and is about the encounter whose id is its key, if any.
	Message events.Message
	// Err is marked by problem.Permanent or problem.Retryable. Its text must hold ids only.
	Err      error
	Attempts int
}

// Open makes a case of a dead letter, in the caller's transaction.
func (s Cases) Open(ctx context.Context, tx *postgres.Tx, letter DeadLetter) error {
	record := &consume.Record{Message: letter.Message, Partition: Nowhere, Offset: Nowhere, Time: tx.Now}
	failure := consume.Failure{Record: record, Fault: problem.FaultOf(letter.Err), Attempts: letter.Attempts}
	_, err := s.insert(ctx, tx, letter.Group, []consume.Failure{failure}, func(*consume.Record) string { return letter.Name })
	return err
}

// CaseID is that of the case which Open makes under a name.
func CaseID(group, name string) uuid.UUID {
	return uuid.NewSHA1(caseNamespace, []byte(group+"/"+name))
}

// StatusOf is that of the case which Open made under a name, or empty if it has made none.
func (s Cases) StatusOf(ctx context.Context, group, name string) (Status, error) {
	found, err := s.Get(ctx, CaseID(group, name))
	if problem.Is(err, problem.KindNotFound) {
		return "", nil
	}
	return found.Status, err
}

// Park makes a case of each record that a group failed on. A record parked twice is one case.
// If operators have dealt with the record already, in other groups' cases, the new case follows those.
func (s Cases) Park(ctx context.Context, group string, failures []consume.Failure) error {
	return s.DB.InTx(ctx, func(tx *postgres.Tx) error {
		// Either a decision sees these cases, or they see it.
		if err := recoverydb.New(tx.Later).HoldOffDecisions(ctx); err != nil {
			return err
		}
		added, err := s.insert(ctx, tx, group, failures, nameOnBroker)
		if err != nil {
			return err
		}
		return followEarlierDecisions(ctx, tx, added)
	})
}

// nameOnBroker has the time and the value, to tell apart records that share an offset because their topic was made again.
func nameOnBroker(record *consume.Record) string {
	return fmt.Sprintf("%s/%d/%d/%d/%x", record.Topic, record.Partition, record.Offset, record.Time.UnixMilli(), sha256.Sum256(record.Value))
}

// insert is one statement however many failures there are, because good records are waiting behind them.
func (s Cases) insert(ctx context.Context, tx *postgres.Tx, group string, failures []consume.Failure, name func(*consume.Record) string) ([]uuid.UUID, error) {
	rows := recoverydb.InsertCasesParams{ConsumerGroup: group, Now: tx.Now}
	_, rows.RetryAt = s.Schedule.after(0, false, tx.Now)
	position := make(map[uuid.UUID]int, len(failures))
	for i, failure := range failures {
		record := failure.Record
		id := CaseID(group, name(record))
		status, _ := s.Schedule.after(0, failure.Fault.Permanent, tx.Now)
		position[id] = i
		rows.Ids = append(rows.Ids, id)
		rows.Topics = append(rows.Topics, string(record.Topic))
		rows.Partitions = append(rows.Partitions, int(record.Partition))
		rows.Offsets = append(rows.Offsets, record.Offset)
		rows.Times = append(rows.Times, record.Time)
		rows.Headers = append(rows.Headers, string(encodeHeaders(record.Headers)))
		rows.Keys = append(rows.Keys, record.Key)
		rows.RecordValues = append(rows.RecordValues, record.Value)
		rows.EncounterIds = append(rows.EncounterIds, encounterOf(record.Message))
		rows.Attempts = append(rows.Attempts, failure.Attempts)
		rows.CauseCodes = append(rows.CauseCodes, string(failure.Fault.Code))
		rows.Causes = append(rows.Causes, storable(failure.Fault.Error()))
		rows.Statuses = append(rows.Statuses, string(status))
	}
	added, err := recoverydb.New(tx).InsertCases(ctx, rows)
	if err != nil {
		return nil, fmt.Errorf("store cases: %w", err)
	}
	for _, id := range added {
		i := position[id]
		record := failures[i].Record
		announcement{
			id: id, group: group, topic: record.Topic, status: Status(rows.Statuses[i]), cause: rows.Causes[i], facility: record.Headers[HeaderFacility],
		}.send(record.Context(ctx), tx)
	}
	return added, nil
}

// encounterOf is the stay that a message is about, as far as that can be told; else the nil id.
func encounterOf(message events.Message) uuid.UUID {
	if id, err := uuid.ParseBytes(message.Key); err == nil {
		return id
	}
	var event struct {
		EncounterID uuid.UUID `json:"encounter_id"`
	}
	_ = json.Unmarshal(message.Value, &event) // it may be parked for being unreadable
	return event.EncounterID
}

// storable makes any text fit a Postgres column and a Kafka header.
func storable(text string) string {
	const longest = 1000
	text = text[:min(len(text), longest)]
	text = strings.ReplaceAll(text, "\x00", "?")
	return strings.ToValidUTF8(text, "?")
}

// encodeHeaders keeps values that are not text, which JSON strings would alter.
func encodeHeaders(headers events.Headers) []byte {
	raw := make(map[string][]byte, len(headers))
	for name, value := range headers {
		raw[name] = []byte(value)
	}
	encoded, _ := json.Marshal(raw) // a map of bytes always encodes
	return encoded
}

func decodeHeaders(encoded []byte) events.Headers {
	var raw map[string][]byte
	_ = json.Unmarshal(encoded, &raw) // encodeHeaders wrote it
	headers := make(events.Headers, len(raw))
	for name, value := range raw {
		headers[name] = string(value)
	}
	return headers
}
