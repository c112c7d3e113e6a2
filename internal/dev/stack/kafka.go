package stack

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/vigil-health/vigil/deployments"
)

const kafkaPort Port = 9092

// EmbeddedKafka runs franz-go's broker inside this process, and returns its host:port. It is never for production.
func (s *Stack) EmbeddedKafka() (string, error) {
	port, err := s.Port("Kafka", kafkaPort)
	if err != nil {
		return "", err
	}
	dir, err := s.serverDir("embedded-kafka")
	if err != nil {
		return "", err
	}
	options := []kfake.Opt{kfake.Ports(int(port)), kfake.GroupMinSessionTimeout(time.Second)}
	if !s.Disposable {
		options = append(options, kfake.DataDir(dir), kfake.SyncWrites())
	}
	cluster, err := kfake.NewCluster(options...)
	if err != nil {
		return "", fmt.Errorf("start the embedded Kafka: %w", err)
	}
	s.onClose(cluster.Close)
	s.say("Started the embedded Kafka")
	return port.Address(), nil
}

// ApacheKafka starts a real one-node broker in KRaft mode. It needs Java 17 and Maven. Its address is host:port.
func (s *Stack) ApacheKafka(ctx context.Context) (*Server, error) {
	return s.apacheKafka(ctx, kafkaProperties)
}

// GuardedKafka is ApacheKafka with a second address, where users sign in by SCRAM-SHA-512 and need ACLs.
func (s *Stack) GuardedKafka(ctx context.Context) (server *Server, guarded string, err error) {
	port, err := s.Port("Kafka's users", AnyPort)
	if err != nil {
		return nil, "", err
	}
	server, err = s.apacheKafka(ctx, kafkaProperties+strings.ReplaceAll(guardProperties, "{guarded}", port.Address()))
	return server, port.Address(), err
}

func (s *Stack) apacheKafka(ctx context.Context, template string) (*Server, error) {
	const name ServerName = "kafka"
	port, err := s.Port("Kafka", kafkaPort)
	if err != nil {
		return nil, err
	}
	controller, err := s.Port("Kafka's controller", AnyPort)
	if err != nil {
		return nil, err
	}
	dir, err := s.serverDir(name)
	if err != nil {
		return nil, err
	}
	jars, err := s.installKafka(ctx)
	if err != nil {
		return nil, err
	}
	properties := filepath.Join(dir, "server.properties")
	data := filepath.Join(dir, "data")
	config := fmt.Appendf(nil, template, port.Address(), controller.Address(), data)
	if err := os.WriteFile(properties, config, 0o600); err != nil {
		return nil, err
	}
	java := []string{
		"java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Djava.net.preferIPv4Stack=true",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", filepath.Join(jars, "*"),
	}
	if err := formatKafka(ctx, java, properties, data); err != nil {
		return nil, err
	}
	return s.start(ctx, name, port.Address(), recipe{
		command: append(java, "kafka.Kafka", properties), dir: dir, stop: syscall.SIGTERM, orphaned: "KILL",
		wipe: func() error {
			if err := os.RemoveAll(data); err != nil {
				return err
			}
			return formatKafka(context.WithoutCancel(ctx), java, properties, data)
		},
		ready: func(ctx context.Context) error {
			client, err := kgo.NewClient(kgo.SeedBrokers(port.Address()))
			if err != nil {
				return err
			}
			defer client.Close()
			return client.Ping(ctx)
		},
	})
}

// formatKafka makes the storage of a new cluster, unless there is some already.
func formatKafka(ctx context.Context, java []string, properties, data string) error {
	if _, err := os.Stat(filepath.Join(data, "meta.properties")); err == nil {
		return nil
	}
	// A cluster's id is 16 bytes in base64.
	id := base64.RawURLEncoding.EncodeToString([]byte(rand.Text()[:16]))
	tool := []string{"kafka.tools.StorageTool", "format", "--cluster-id", id, "--config", properties}
	output, err := exec.CommandContext(ctx, java[0], slices.Concat(java[1:], tool)...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("format Kafka's storage: %w\n%s", err, lastLines(output))
	}
	return nil
}

const kafkaProperties = `process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s
advertised.listeners=PLAINTEXT://%[1]s
controller.listener.names=CONTROLLER
controller.quorum.voters=1@%[2]s
log.dirs=%[3]s
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=4
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
group.initial.rebalance.delay.ms=0
log.index.size.max.bytes=1048576
log.cleaner.dedupe.buffer.size=16777216
`

// guardProperties come after the others, and so replace them.
const guardProperties = `listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s,SASL_PLAINTEXT://{guarded}
advertised.listeners=PLAINTEXT://%[1]s,SASL_PLAINTEXT://{guarded}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT
sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.sasl_plaintext.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS
`

func (s *Stack) installKafka(ctx context.Context) (jars string, err error) {
	pom, err := deployments.Local.ReadFile("kafka/pom.xml")
	if err != nil {
		return "", err
	}
	dir, err := s.installOnce(ctx, fmt.Sprintf("apache-kafka-%.4x", sha256.Sum256(pom)), func(dir string) (*exec.Cmd, error) {
		if _, err := exec.LookPath("mvn"); err != nil {
			return nil, errors.New("mvn is not on PATH: Apache Kafka needs Maven and Java 17")
		}
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		if err := os.WriteFile(filepath.Join(dir, "pom.xml"), pom, 0o600); err != nil {
			return nil, err
		}
		command := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "dependency:copy-dependencies", "-DoutputDirectory=lib")
		command.Dir = dir
		return command, nil
	})
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "lib"), nil
}
