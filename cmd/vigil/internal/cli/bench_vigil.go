package cli

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/vigil-health/vigil/cmd/vigil/internal/app"
	"github.com/vigil-health/vigil/internal/dev/bench"
	"github.com/vigil-health/vigil/internal/dev/stack"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/internal/web/client"
)

// command runs the build that is measured. The settings are named without VIGIL_.
func (s *benchStack) command(ctx context.Context, settings map[string]string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, s.binary, args...)
	// The user's own VIGIL_* variables could point the run at real pagers.
	command.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "VIGIL_") })
	for name, value := range settings {
		command.Env = append(command.Env, "VIGIL_"+name+"="+value)
	}
	return command
}

func outputOf(command *exec.Cmd) (string, error) {
	var complaints bytes.Buffer
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", command, err, &complaints)
	}
	return strings.TrimSpace(string(output)), nil
}

func (s *benchStack) databaseSettings() map[string]string {
	return map[string]string{"POSTGRES": s.settings.Postgres}
}

func (s *benchStack) startVigil(ctx context.Context) (*bench.Gauge, error) {
	token, err := outputOf(s.command(ctx, s.databaseSettings(), "users", "add", "bench", "--role", string(auth.Physician)))
	if err != nil {
		return nil, err
	}
	s.ward.API = client.Client{URL: "http://" + s.settings.Listen, Token: auth.Token(token), HTTP: bench.NewHTTPClient()}
	s.settings.MLLP, err = stack.Certificate(s.stack.Dir, "bench")
	if err != nil {
		return nil, err
	}
	webhook, err := s.stack.Port("the webhook", stack.AnyPort)
	if err != nil {
		return nil, err
	}
	secret := rand.Text()
	receiver := pager.Receiver(pager.Secret(secret), s.ward.Paged)
	if err := app.Serve(ctx, &s.background, "the webhook", webhook.Address(), receiver, nil); err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(s.stack.Dir, "vigil.log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	s.vigil = s.command(ctx, map[string]string{
		"LISTEN": s.settings.Listen, "METRICS_LISTEN": s.settings.MetricsListen, "POSTGRES": s.settings.Postgres, "AMQP": s.settings.AMQP,
		"KAFKA": strings.Join(s.settings.Kafka, ","), "KAFKA_PREFIX": s.settings.KafkaPrefix, "KAFKA_REPLICATION": "1", "TEMPORAL": s.settings.Temporal,
		"S3": s.settings.S3, "SEARCH": s.settings.Search, "PAGE_WEBHOOK": "http://" + webhook.Address(), "PAGE_SECRET": secret,
		"PAGE_FALLBACK": "Synthetic switchboard", "REPORT_KEY": secret, "PROFILING": "true",
		"MLLP_LISTEN": s.settings.MLLPListen, "MLLP_CA": s.settings.MLLP.CA, "MLLP_CERT": s.settings.MLLP.Cert, "MLLP_KEY": s.settings.MLLP.Key,
	}, "serve")
	if s.Config != "" {
		s.vigil.Args = append(s.vigil.Args, "--config", s.Config)
	}
	s.vigil.Stderr = log
	if err := s.vigil.Start(); err != nil {
		return nil, err
	}
	s.closers = append(s.closers, func() {
		_ = s.vigil.Process.Signal(syscall.SIGTERM)
		_ = s.vigil.Wait()
	})
	return s.awaitVigil(ctx, log.Name())
}

// awaitVigil waits until every group has a member.
func (s *benchStack) awaitVigil(ctx context.Context, logPath string) (gauge *bench.Gauge, err error) {
	deadline := time.Now().Add(time.Minute)
	for ticker.Sleep(ctx, 200*time.Millisecond) && time.Now().Before(deadline) {
		gauge, err = bench.NewGauge(ctx, s.kafka, s.settings.KafkaPrefix, bench.Store{DB: s.database})
		if err == nil {
			fmt.Fprintf(os.Stderr, "Started Vigil; its profiles are at http://%s/debug/pprof/\n", s.settings.MetricsListen)
			return gauge, nil
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	written, _ := os.ReadFile(logPath)
	return nil, fmt.Errorf("vigil serve did not become ready: %w\n%s", err, written)
}

func (s *benchStack) dialMLLP(ctx context.Context) (net.Conn, error) {
	config, err := s.settings.MLLP.Client()
	if err != nil {
		return nil, err
	}
	dialer := tls.Dialer{Config: config}
	return dialer.DialContext(ctx, "tcp", s.settings.MLLPListen)
}

func (s *benchStack) runImport(ctx context.Context, path string) error {
	settings := map[string]string{"URL": s.ward.API.URL, "TOKEN": string(s.ward.API.Token)}
	_, err := outputOf(s.command(ctx, settings, "import", path))
	return err
}
