package chaos_test

import (
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/vigil-health/vigil/cmd/vigil/internal/app"
	"github.com/vigil-health/vigil/internal/dev/stack"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// fault lasts for a length of time. The sleeps in these are the fault itself.
type fault struct {
	name     string
	inflict  func(s *site, length time.Duration)
	postgres postgresHarm
}

// postgresHarm is what a fault does to the one server that a page needs.
type postgresHarm int

const (
	postgresSpared postgresHarm = iota
	// postgresInterrupted loses connections to it, while new ones can be made.
	postgresInterrupted
	// postgresAway lets nobody be paged until it ends.
	postgresAway
)

var everyLink = []string{"POSTGRES", "TEMPORAL", "AMQP", "S3", "SEARCH"}

var faults = []fault{
	{name: "Postgres killed", inflict: killed("postgres"), postgres: postgresAway},
	{name: "Postgres frozen", inflict: throughLinks((*testenv.Link).Freeze, "POSTGRES"), postgres: postgresAway},
	{name: "Postgres read-only", inflict: readOnly, postgres: postgresAway},
	{name: "Postgres fails over in silence", inflict: failOverInSilence, postgres: postgresInterrupted},
	{name: "Kafka killed", inflict: killed("kafka")},
	{name: "Kafka frozen", inflict: freezeKafka},
	{name: "Kafka wiped", inflict: wipeKafka},
	{name: "Temporal killed", inflict: killed("temporal")},
	{name: "Temporal wiped", inflict: wipeTemporal},
	{name: "Workflows terminated", inflict: terminateWorkflows},
	{name: "RabbitMQ killed", inflict: killed("rabbitmq")},
	{name: "RabbitMQ wiped", inflict: wiped("rabbitmq")},
	{name: "Kafka, Temporal and RabbitMQ killed", inflict: killed("kafka", "temporal", "rabbitmq")},
	{name: "Search killed", inflict: killed("search")},
	{name: "S3 killed", inflict: killed("s3")},
	{name: "Temporal, RabbitMQ, S3 and search frozen", inflict: throughLinks((*testenv.Link).Freeze, everyLink[1:]...)},
	{name: "Packets dropped", inflict: throughLinks((*testenv.Link).Drop, everyLink...), postgres: postgresAway},
	{name: "Connections cut each second", inflict: cutConnections, postgres: postgresInterrupted},
	{name: "One copy of each role frozen", inflict: freezeProcesses},
	{name: "Rebalances", inflict: rebalance},
}

func killed(names ...stack.ServerName) func(*site, time.Duration) {
	return func(s *site, length time.Duration) {
		for _, name := range names {
			testenv.SharedServer(s.T, name).Kill()
		}
		time.Sleep(length)
		for _, name := range names {
			require.NoError(s.T, testenv.SharedServer(s.T, name).Start(s.T.Context()))
		}
	}
}

func wiped(name stack.ServerName) func(*site, time.Duration) {
	return func(s *site, length time.Duration) {
		server := testenv.SharedServer(s.T, name)
		server.Kill()
		require.NoError(s.T, server.Wipe())
		time.Sleep(length / 2)
		require.NoError(s.T, server.Start(s.T.Context()))
	}
}

func wipeKafka(s *site, length time.Duration) {
	testenv.SharedServer(s.T, "kafka").Kill()
	s.kafkaWipedAt = time.Now()
	wiped("kafka")(s, length)
}

// wipeTemporal leaves the namespace missing for a while, until an operator makes it again.
func wipeTemporal(s *site, length time.Duration) {
	wiped("temporal")(s, length)
	time.Sleep(length / 4)
	testenv.RegisterNamespace(s.T, s.Settings["TEMPORAL"], s.Settings["TEMPORAL_NAMESPACE"])
}

func terminateWorkflows(s *site, length time.Duration) {
	temporal := s.Temporal()
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(2 * time.Second) {
		open, err := temporal.ListWorkflow(s.T.Context(), &workflowservice.ListWorkflowExecutionsRequest{Query: "ExecutionStatus = 'Running'"})
		require.NoError(s.T, err)
		for _, workflow := range open.GetExecutions() {
			_ = temporal.TerminateWorkflow(s.T.Context(), workflow.GetExecution().GetWorkflowId(), "", "the fault suite") // it may have ended
		}
	}
}

func throughLinks(harm func(*testenv.Link), settings ...string) func(*site, time.Duration) {
	return func(s *site, length time.Duration) {
		for _, setting := range settings {
			harm(s.links[setting])
		}
		time.Sleep(length)
		for _, setting := range settings {
			s.links[setting].Restore()
		}
	}
}

// failOverInSilence loses the open connections, whose sessions keep their locks, while new ones work.
func failOverInSilence(s *site, length time.Duration) {
	s.links["POSTGRES"].Drop()
	s.links["POSTGRES"].Restore()
	time.Sleep(length)
}

// readOnly leaves the connections of that spell open afterwards, as a failover back does.
func readOnly(s *site, length time.Duration) {
	conn, err := s.DB.Acquire(s.T.Context())
	require.NoError(s.T, err)
	defer conn.Release()
	set := func(value string) {
		_, err := conn.Exec(s.T.Context(), "ALTER DATABASE "+s.DB.Config().ConnConfig.Database+" SET default_transaction_read_only = "+value)
		require.NoError(s.T, err)
	}
	set("on")
	s.links["POSTGRES"].Cut()
	s.links["POSTGRES"].Restore()
	time.Sleep(length)
	set("off")
}

func freeze(s *site, length time.Duration, pids ...int) {
	for _, pid := range pids {
		require.NoError(s.T, syscall.Kill(pid, syscall.SIGSTOP))
	}
	time.Sleep(length)
	for _, pid := range pids {
		require.NoError(s.T, syscall.Kill(pid, syscall.SIGCONT))
	}
}

func freezeKafka(s *site, length time.Duration) {
	freeze(s, length, testenv.SharedServer(s.T, "kafka").PID())
}

func freezeProcesses(s *site, length time.Duration) {
	var pids []int
	for _, role := range app.AllRoles {
		pids = append(pids, s.processes[role][s.random.IntN(copies)].PID())
	}
	freeze(s, length, pids...)
}

func cutConnections(s *site, length time.Duration) {
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(time.Second) {
		for _, link := range s.links {
			link.Cut()
			link.Restore()
		}
	}
}

func rebalance(s *site, length time.Duration) {
	end := time.Now().Add(length)
	for turn := 0; time.Now().Before(end); turn++ {
		s.processes[app.Consumers][turn%copies].Stop()
		s.start(app.Consumers, turn%copies)
		time.Sleep(2 * time.Second)
	}
}
