package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/vigil-health/vigil/cmd/vigil/internal/app"
	"github.com/vigil-health/vigil/internal/dev/bench"
	"github.com/vigil-health/vigil/internal/dev/footprint"
	"github.com/vigil-health/vigil/internal/dev/stack"
	"github.com/vigil-health/vigil/internal/platform/kafka"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// benchStack is the servers of `vigil dev`, with Vigil in a process of its own so that its use can be told apart.
type benchStack struct {
	devRun
	ward     bench.Ward
	database *postgres.DB
	kafka    *kadm.Client
	// binary is the build that is measured, and vigil its server.
	binary  string
	vigil   *exec.Cmd
	closers []func()
}

func (s *benchStack) close() {
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
}

func (s *benchStack) startServers(ctx context.Context, flags *benchCommand) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	s.binary = cmp.Or(flags.Binary, self)
	dir, err := os.MkdirTemp("", "vigil-bench-")
	if err != nil {
		return err
	}
	s.closers = append(s.closers, func() { _ = os.RemoveAll(dir) })
	s.stack, err = stack.Open(stack.Options{Dir: dir, FreePorts: true, Progress: os.Stderr})
	if err != nil {
		return err
	}
	s.closers = append(s.closers, s.stack.Close)
	s.devCommand = &devCommand{Kafka: flags.Kafka, Tuning: app.Tuning{Config: flags.Config}}
	if flags.Apache {
		server, err := s.stack.ApacheKafka(ctx)
		if err != nil {
			return err
		}
		s.Kafka = []string{server.Address}
	}
	s.settings.Kafka = s.Kafka
	s.settings.KafkaPrefix = "bench-" + strings.ToLower(rand.Text()[:8]) + "."
	if err := s.choosePorts(); err != nil {
		return err
	}
	if err := s.devRun.startServers(ctx); err != nil {
		return err
	}
	search, err := s.stack.Search(ctx)
	if err != nil {
		return err
	}
	s.settings.Search = search.Address
	if err := s.connectKafka(ctx); err != nil {
		return err
	}
	s.database, err = postgres.Open(s.settings.Postgres, "bench", 2)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, s.database.Close)
	_, err = outputOf(s.command(ctx, s.databaseSettings(), "migrate"))
	return err
}

func (s *benchStack) connectKafka(ctx context.Context) error {
	connection, err := kafka.Config{Seeds: s.settings.Kafka}.Client()
	if err != nil {
		return err
	}
	s.closers = append(s.closers, connection.Close)
	s.kafka = kadm.NewClient(connection)
	if err := connection.Ping(ctx); err != nil {
		return fmt.Errorf("reach Kafka at %s: %w", s.settings.Kafka, err)
	}
	s.closers = append(s.closers, func() {
		if err := s.deleteTopics(context.WithoutCancel(ctx)); err != nil {
			fmt.Fprintf(os.Stderr, "The topics that start with %s are left on the broker: %v\n", s.settings.KafkaPrefix, err)
		}
	})
	return nil
}

func (s *benchStack) processes() map[string]footprint.Use {
	all := map[string]footprint.Use{bench.Vigil: footprint.Of(s.vigil.Process.Pid), bench.Load: footprint.Of(os.Getpid())}
	for name, pid := range s.stack.PIDs() {
		all[string(name)] = footprint.OfGroup(pid)
	}
	return all
}

func (s *benchStack) deleteTopics(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	topics, err := s.kafka.ListTopics(ctx)
	if err != nil {
		return err
	}
	foreign := func(name string) bool { return !strings.HasPrefix(name, s.settings.KafkaPrefix) }
	_, err = s.kafka.DeleteTopics(ctx, slices.DeleteFunc(topics.Names(), foreign)...)
	return err
}
