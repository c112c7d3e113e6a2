package stack

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
)

// Temporal starts `temporal server start-dev`. Its address is host:port; ui is the URL of its Web UI.
func (s *Stack) Temporal(ctx context.Context) (server *Server, ui string, err error) {
	const name ServerName = "temporal"
	port, err := s.Port("Temporal", 7233)
	if err != nil {
		return nil, "", fmt.Errorf("%w; if that is your own Temporal, pass --temporal %s", err, Port(7233).Address())
	}
	uiPort, err := s.Port("the Temporal Web UI", 8233)
	if err != nil {
		return nil, "", err
	}
	dir, err := s.serverDir(name)
	if err != nil {
		return nil, "", err
	}
	program, err := s.Program(ctx, name)
	if err != nil {
		return nil, "", err
	}
	command := []string{
		program, "server", "start-dev", "--ip", Loopback, "--port", port.String(), "--ui-port", uiPort.String(),
		"--db-filename", filepath.Join(dir, "temporal.db"), "--log-level", "error",
		// As it comes, the dev server takes several times as long to reach an activity.
		"--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=NORMAL",
	}
	for _, setting := range []string{
		"matching.numTaskqueueReadPartitions=1", "matching.numTaskqueueWritePartitions=1", "history.transferProcessorMaxPollRPS=1000",
	} {
		command = append(command, "--dynamic-config-value", setting)
	}
	var env []string
	if s.Disposable {
		// Tests are short of processor time, not of memory.
		env = []string{"GOGC=400"}
	}
	ui = "http://" + uiPort.Address()
	server, err = s.start(ctx, name, port.Address(), recipe{
		command: command, env: env, dir: dir, stop: syscall.SIGINT, orphaned: "KILL",
		wipe: func() error {
			if err := os.RemoveAll(dir); err != nil {
				return err
			}
			return os.Mkdir(dir, 0o700)
		},
		ready: func(ctx context.Context) error {
			if err := accepts(port)(ctx); err != nil {
				return err
			}
			if err := answers(ui)(ctx); err != nil {
				return err
			}
			temporal, err := client.DialContext(ctx, client.Options{HostPort: port.Address(), Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
			if err != nil {
				return err
			}
			defer temporal.Close()
			_, err = temporal.CheckHealth(ctx, nil)
			return err
		},
	})
	return server, ui, err
}
