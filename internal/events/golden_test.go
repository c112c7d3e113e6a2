package events_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/propagation"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/tracing"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/reporting"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

var update = flag.Bool("update", false, "write the golden files and the schema afresh")

func TestMain(m *testing.M) { testenv.Main(m) }

const correlationID = "synthetic-correlation"

func correlated(t *testing.T) context.Context {
	return tracing.Continue(t.Context(), propagation.MapCarrier{tracing.CorrelationHeader: correlationID})
}

// record is a golden file. A value that is plain text on Kafka is a JSON string here.
type record struct {
	Topic   events.Topic    `json:"topic"`
	Key     string          `json:"key"`
	Headers events.Headers  `json:"headers"`
	Value   json.RawMessage `json:"value"`
}

func goldenPath(name string) string { return filepath.Join("testdata", name+".json") }

func indented(t *testing.T, value any) []byte {
	t.Helper()
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	require.NoError(t, encoder.Encode(value))
	return text.Bytes()
}

func readRecord(t *testing.T, path string) record {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	var stored record
	require.NoError(t, json.Unmarshal(content, &stored))
	return stored
}

// checkWritten compares a record with its golden file, and returns what the file holds.
func checkWritten(t *testing.T, name string, written record) record {
	t.Helper()
	if *update {
		require.NoError(t, os.WriteFile(goldenPath(name), indented(t, written), 0o600))
	}
	stored := readRecord(t, goldenPath(name))
	assert.JSONEq(t, string(indented(t, stored)), string(indented(t, written)), "the format has changed: see docs/events.md before using -update")
	return stored
}

// checkReadBack decodes a stored value as the example's type, which must have a place for every field.
func checkReadBack(t *testing.T, stored record, example any) {
	t.Helper()
	var compact bytes.Buffer
	require.NoError(t, json.Compact(&compact, stored.Value))
	decoder := json.NewDecoder(&compact)
	decoder.DisallowUnknownFields()
	read := reflect.New(reflect.TypeOf(example))
	require.NoError(t, decoder.Decode(read.Interface()))
	assert.Equal(t, example, read.Elem().Interface())
}

// enqueued gives the one record that a transaction puts in the outbox.
func enqueued(t *testing.T, database *postgres.DB, work func(context.Context, *postgres.Tx) error) record {
	t.Helper()
	ctx := correlated(t)
	require.NoError(t, database.InTx(ctx, func(tx *postgres.Tx) error { return work(ctx, tx) }))
	var message events.Message
	row := database.QueryRow(ctx, "DELETE FROM outbox RETURNING topic, key, value, headers")
	require.NoError(t, row.Scan(&message.Topic, &message.Key, &message.Value, &message.Headers))
	return recordOf(message)
}

func recordOf(message events.Message) record {
	delete(message.Headers, "traceparent") // it differs from run to run
	return record{Topic: message.Topic, Key: string(message.Key), Headers: message.Headers, Value: message.Value}
}

func TestClinicalEventsMatchTheirGoldenFiles(t *testing.T) {
	database := testenv.Database(t)
	for name, event := range clinicalExamples() {
		t.Run(name, func(t *testing.T) {
			written := enqueued(t, database, func(ctx context.Context, tx *postgres.Tx) error {
				tx.Publish(ctx, event)
				return nil
			})
			checkReadBack(t, checkWritten(t, name, written), event)
		})
	}
}

func TestReportingMessagesMatchTheirGoldenFiles(t *testing.T) {
	for name, example := range reportingExamples() {
		t.Run(name, func(t *testing.T) {
			written := recordOf(reporting.NewMessage(correlated(t), example.topic, example.key, example.value))
			checkReadBack(t, checkWritten(t, name, written), example.value)
		})
	}
}

func TestAnnouncementsMatchTheirGoldenFiles(t *testing.T) {
	database := testenv.Database(t)
	cases := recovery.Cases{DB: database, Schedule: recovery.Schedule{time.Minute}}
	for name, failed := range map[string]recovery.DeadLetter{
		"observation.recorded-Retry": {
			Group:   "news2-scoring",
			Message: events.Message{Topic: events.ObservationRecorded, Headers: tracing.Headers(correlated(t))},
			Err:     problem.Retryable(problem.CauseFailed, errors.New("a synthetic failure")),
		},
		"PatientEvent-Error": {
			Group:   "report-census",
			Message: reporting.NewMessage(correlated(t), reporting.PatientEvent, reporting.Key{FacilityID: "general"}, struct{}{}),
			Err:     problem.Permanent(problem.CauseMalformed, errors.New("a synthetic failure")),
		},
	} {
		t.Run(name, func(t *testing.T) {
			failed.Name = name
			written := enqueued(t, database, func(ctx context.Context, tx *postgres.Tx) error { return cases.Open(ctx, tx, failed) })
			written.Value = indented(t, string(written.Value))
			stored := checkWritten(t, name, written)

			var caseID uuid.UUID
			require.NoError(t, json.Unmarshal(stored.Value, &caseID))
			announced, err := cases.Get(t.Context(), caseID)
			require.NoError(t, err)
			assert.EqualValues(t, stored.Headers[recovery.HeaderStatus], announced.Status)
		})
	}
}
