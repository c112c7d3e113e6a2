package consume_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/ops/losses"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// statements runs each record that is a statement, and fails the whole batch if one does.
type statements struct{ *rig }

func (s statements) Handle(ctx context.Context, batch []*consume.Record) ([]*consume.Record, error) {
	for _, record := range batch {
		var err error
		switch value := string(record.Value); {
		case value == "unavailable":
			err = problem.Outage(errors.New("the server says that it is busy"))
		case len(value) > 2:
			_, err = s.taken.Exec(ctx, value)
		}
		if err != nil {
			return nil, err
		}
	}
	return consume.Each(s.apply).Handle(ctx, batch)
}

func TestARecordWhoseFailureOnlyResemblesAnOutageIsParked(t *testing.T) {
	t.Parallel()
	for _, bad := range []string{"SELECT pg_sleep(600)", "DO $$ BEGIN RAISE query_canceled; END $$", "unavailable"} {
		t.Run(bad, func(t *testing.T) {
			t.Parallel()
			r := setUp(t, testenv.Kafka(t))
			r.send(1)
			testenv.Produce(t, r.kafka, events.Message{Topic: topic, Key: []byte("0"), Value: []byte(bad)})
			r.send(1)
			group := consume.Group{Name: groupName, Topics: []events.Topic{topic}, Handler: statements{r}, Healthy: r.taken.Ping, Timeout: time.Second}
			parking := recovery.Cases{DB: r.direct, Schedule: recovery.Schedule{testenv.Timeout}}
			testenv.Background(t, func(ctx context.Context) {
				assert.NoError(t, consume.Run(ctx, r.kafka, group, parking.Park, losses.Ledger{DB: r.direct}))
			})

			r.awaitCommitted(25)
			assert.Equal(t, r.sent, r.firstEffects())
			require.Len(t, r.parked(), 1)
			assert.Equal(t, recovery.Retrying, r.parked()[0].Status)
		})
	}
}
