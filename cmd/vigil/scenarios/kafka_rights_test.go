package scenarios_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/kafka"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

const kafkaPassword = "a synthetic password"

// guardedKafka enforces ACLs. It gives an administrator's way in, and the address for the user vigil, who has no rights yet.
func guardedKafka(t *testing.T) (admin kafka.Config, guarded string) {
	admin = kafka.Config{Prefix: "vigil.", Partitions: 3, Replication: 1}
	if os.Getenv("VIGIL_TEST_KAFKA") == "apache" {
		server, guarded, err := testenv.OwnStack(t).GuardedKafka(t.Context())
		require.NoError(t, err)
		admin.Seeds = []string{server.Address}
		user := kadm.UpsertSCRAM{User: "vigil", Mechanism: kadm.ScramSha512, Iterations: 4096, Password: kafkaPassword}
		added, err := kadm.NewClient(testenv.KafkaClient(t, admin)).AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{user})
		require.NoError(t, err)
		require.NoError(t, added.Error())
		return admin, guarded
	}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.EnableSASL(), kfake.EnableACLs(),
		kfake.Superuser("SCRAM-SHA-512", "admin", kafkaPassword), kfake.User("SCRAM-SHA-512", "vigil", kafkaPassword))
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	admin.Seeds = cluster.ListenAddrs()
	admin.Security, err = kafka.Access{SASL: kafka.SCRAM512, User: "admin", Password: kafkaPassword}.Options()
	require.NoError(t, err)
	return admin, admin.Seeds[0]
}

// The rights that this test ends with are those that docs/kafka.md lists.
func TestVigilRunsAsFarAsItsKafkaRightsAllow(t *testing.T) {
	t.Parallel()
	broker, guarded := guardedKafka(t)
	admin := kadm.NewClient(testenv.KafkaClient(t, broker))
	grant := func(on *kadm.ACLBuilder, right kadm.ACLOperation) {
		results, err := admin.CreateACLs(t.Context(), on.ResourcePatternType(kadm.ACLPatternPrefixed).Allow("User:vigil").Operations(right))
		require.NoError(t, err)
		require.NoError(t, results[0].Err)
	}
	for _, topic := range events.ClinicalTopics {
		if topic != events.EncounterStatusChanged {
			_, err := admin.CreateTopic(t.Context(), 3, 1, nil, broker.TopicName(topic))
			require.NoError(t, err)
		}
	}
	grant(kadm.NewACLs().Topics("vigil."), kadm.OpRead)
	ward := wardtest.Start(t, onBroker(broker), wardtest.With(wardtest.Settings{
		"KAFKA": guarded, "KAFKA_USER": "vigil", "KAFKA_PASSWORD": kafkaPassword, "GROUPS": "news2-scoring", "RELAY_POLL": "50ms",
	}))
	bed := ward.Admit("4B-12")
	recordSets(bed, 2)
	awaitKafkaFinding(ward, `"down".*missing, and Vigil lacks the right to create it: [^;]*encounter.status.changed`)
	awaitKafkaFinding(ward, `lacks the right to write: [^;]*vigil.observation.recorded`)
	awaitKafkaFinding(ward, `lacks the right to read as the group: vigil.news2-scoring`)
	assert.Regexp(t, `"name":"vigil.encounter.status.changed".*right to create`, ward.Vigil.Stderr.String())

	grant(kadm.NewACLs().Topics("vigil.observation."), kadm.OpWrite)
	grant(kadm.NewACLs().Groups("vigil."), kadm.OpRead)
	awaitRead(ward, "news2-scoring", 2)
	awaitMetricLine(ward, `kafka_consumer_lag{group="news2-scoring",topic="observation.recorded"} 0`)
	assert.Equal(t, 1, ward.Count("SELECT count(*) FROM outbox WHERE topic = 'encounter.status.changed'"))

	grant(kadm.NewACLs().Topics("vigil."), kadm.OpCreate)
	awaitKafkaFinding(ward, `"detail":"Vigil lacks the right to write: vigil.encounter.status.changed"`)
	grant(kadm.NewACLs().Topics("vigil."), kadm.OpWrite)
	awaitKafkaFinding(ward, `"up"`)
	testenv.Eventually(t, func() error {
		return testenv.Unless(ward.Count("SELECT count(*) FROM outbox") == 0, "events are waiting")
	})
	assert.Len(t, testenv.Published(t, broker, events.EncounterStatusChanged), 1)
	assert.Zero(t, ward.Count("SELECT count(*) FROM cases"))
}
