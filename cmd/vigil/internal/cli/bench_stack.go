package cli

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/vigil-health/vigil/cmd/vigil/internal/app"
	"github.com/vigil-health/vigil/internal/dev/bench"
	"github.com/vigil-health/vigil/internal/dev/footprint"
	"github.com/vigil-health/vigil/internal/dev/stack"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/kafka"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/postgresdb"
	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/web/client"
	"github.com/vigil-health/vigil/internal/web/signin"
)

// benchStack is the servers of `vigil dev`, with Vigil in a process of its own so that its use can be told apart.
type benchStack struct {
	devRun
	ward     bench.Ward
	database *postgres.DB
	kafka    *kadm.Client
	vigil    *exec.Cmd
	closers  []func()
}

func (s *benchStack) close() {
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
}

func (s *benchStack) startServers(ctx context.Context, flags *benchCommand) error {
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
	s.devCommand = &devCommand{Kafka: flags.Kafka}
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
	_, err = s.database.Migrate(ctx)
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

// addStaff makes the user who sends the load, and puts someone on the rota to be paged.
func (s *benchStack) addStaff(ctx context.Context) error {
	s.ward.API = client.Client{URL: "http://" + s.settings.Listen, Token: auth.NewToken()}
	if err := signin.AddUser(ctx, s.database, auth.Vigil, auth.Principal{Name: "bench", Role: auth.Physician}, s.ward.API.Token); err != nil {
		return err
	}
	hospital, err := policy.Load("")
	if err != nil {
		return err
	}
	return staffRota(ctx, s.database, hospital)
}

func (s *benchStack) startVigil(ctx context.Context) error {
	if err := s.addStaff(ctx); err != nil {
		return err
	}
	webhook, err := s.stack.Port("the webhook", stack.AnyPort)
	if err != nil {
		return err
	}
	secret := rand.Text()
	receiver := pager.Receiver(pager.Secret(secret), s.ward.Paged)
	if err := app.Serve(ctx, &s.background, "the webhook", webhook.Address(), receiver, nil); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(s.stack.Dir, "vigil.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	s.vigil = exec.CommandContext(ctx, self, "serve")
	// The user's own VIGIL_* variables could point the run at real pagers.
	s.vigil.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "VIGIL_") })
	for name, value := range map[string]string{
		"LISTEN": s.settings.Listen, "METRICS_LISTEN": s.settings.MetricsListen, "POSTGRES": s.settings.Postgres, "AMQP": s.settings.AMQP,
		"KAFKA": strings.Join(s.settings.Kafka, ","), "KAFKA_PREFIX": s.settings.KafkaPrefix, "KAFKA_REPLICATION": "1", "TEMPORAL": s.settings.Temporal,
		"S3": s.settings.S3, "SEARCH": s.settings.Search, "PAGE_WEBHOOK": "http://" + webhook.Address(), "PAGE_SECRET": secret,
		"PAGE_FALLBACK": "Synthetic switchboard", "REPORT_KEY": secret, "PROFILING": "true",
	} {
		s.vigil.Env = append(s.vigil.Env, "VIGIL_"+name+"="+value)
	}
	s.vigil.Stderr = log
	if err := s.vigil.Start(); err != nil {
		return err
	}
	s.closers = append(s.closers, func() {
		_ = s.vigil.Process.Signal(syscall.SIGTERM)
		_ = s.vigil.Wait()
	})
	return s.awaitVigil(ctx, log.Name())
}

// awaitVigil waits until every group has a member.
func (s *benchStack) awaitVigil(ctx context.Context, logPath string) error {
	deadline := time.Now().Add(time.Minute)
	for ticker.Sleep(ctx, 200*time.Millisecond) && time.Now().Before(deadline) {
		if _, err := s.backlog(ctx); err == nil {
			fmt.Fprintf(os.Stderr, "Started Vigil; its profiles are at http://%s/debug/pprof/\n", s.settings.MetricsListen)
			return nil
		}
	}
	written, _ := os.ReadFile(logPath)
	return fmt.Errorf("vigil serve did not become ready:\n%s", written)
}

func (s *benchStack) backlog(ctx context.Context) (bench.Backlog, error) {
	var groups []string
	for name := range maps.Keys(bench.Groups) {
		groups = append(groups, s.settings.KafkaPrefix+name)
	}
	lags, err := s.kafka.Lag(ctx, groups...)
	if err != nil {
		return nil, err
	}
	if err := lags.Error(); err != nil {
		return nil, err
	}
	outbox, err := postgresdb.New(s.database).OutboxBacklog(ctx, postgres.Now())
	if err != nil {
		return nil, err
	}
	backlog := bench.Backlog{"the outbox": outbox.Depth}
	for group, lag := range lags {
		if lag.Lag.IsEmpty() {
			return nil, fmt.Errorf("group %s has no member", group)
		}
		backlog[strings.TrimPrefix(group, s.settings.KafkaPrefix)] = lag.Lag.Total()
	}
	return backlog, nil
}

func (s *benchStack) processes() map[string]footprint.Use {
	all := map[string]footprint.Use{bench.Vigil: footprint.Of(s.vigil.Process.Pid), bench.Load: footprint.Of(os.Getpid())}
	for name, pid := range s.stack.PIDs() {
		all[string(name)] = footprint.OfGroup(pid)
	}
	return all
}

// checkStored makes every run a proof that overload loses nothing, and stores nothing twice.
func (s *benchStack) checkStored(ctx context.Context, sent int) error {
	var stored int
	err := s.database.QueryRow(ctx, "SELECT count(*) FROM observations WHERE NOT backfill AND recorded_by = 'bench'").Scan(&stored)
	if err != nil {
		return err
	}
	if stored != sent {
		return fmt.Errorf("%d readings were acknowledged, and %d are stored", sent, stored)
	}
	return nil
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
