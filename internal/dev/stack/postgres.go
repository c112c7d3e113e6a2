package stack

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/jackc/pgx/v5"
)

// disposableSettings suit hundreds of databases that each live for seconds, and that autovacuum would go on visiting.
var disposableSettings = []string{"fsync=off", "full_page_writes=off", "wal_init_zero=off", "autovacuum_naptime=1h"}

// Postgres starts the database. Its address is a URL.
func (s *Stack) Postgres(ctx context.Context) (*Server, error) {
	const name ServerName = "postgres"
	port, err := s.Port("Postgres", 15432)
	if err != nil {
		return nil, err
	}
	password, err := s.Secret("postgres")
	if err != nil {
		return nil, err
	}
	dir, err := s.unprivilegedDir(name)
	if err != nil {
		return nil, err
	}
	program, err := s.Program(ctx, name)
	if err != nil {
		return nil, err
	}
	data := filepath.Join(dir, "data")
	if _, err := os.Stat(data); err != nil {
		if err := s.initDB(ctx, filepath.Join(filepath.Dir(program), "initdb"), dir, data, password); err != nil {
			return nil, fmt.Errorf("create the Postgres data folder: %w", err)
		}
	}
	command := []string{program, "-D", data, "-p", port.String()}
	settings := []string{"listen_addresses=" + Loopback, "unix_socket_directories=", "max_connections=400", "shared_buffers=256MB", "max_wal_size=2GB"}
	if s.Disposable {
		settings = append(settings, disposableSettings...)
	}
	for _, setting := range settings {
		command = append(command, "-c", setting)
	}
	url := fmt.Sprintf("postgres://vigil:%s@%s/postgres?sslmode=disable", password, port.Address())
	return s.start(ctx, name, url, recipe{
		command: command, dir: dir, user: unprivileged(), stop: syscall.SIGINT, orphaned: "QUIT",
		ready: func(ctx context.Context) error {
			conn, err := pgx.Connect(ctx, url)
			if err != nil {
				return err
			}
			return conn.Close(ctx)
		},
	})
}

// initDB builds the folder under another name, so that an interrupted run leaves nothing that looks finished.
func (s *Stack) initDB(ctx context.Context, program, dir, data, password string) error {
	draft := data + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	passwordFile := filepath.Join(dir, "password")
	if err := os.WriteFile(passwordFile, []byte(password), 0o600); err != nil {
		return err
	}
	if err := giveToUnprivileged(passwordFile); err != nil {
		return err
	}
	command := exec.CommandContext(ctx, program, "--pgdata", draft, "--username", "vigil", "--pwfile", passwordFile,
		"--auth", "scram-sha-256", "--encoding", "UTF8", "--locale", "C", "--no-sync")
	if s.Disposable {
		// The password is random, so stretching it only slows each connection.
		command.Args = append(command.Args, "--set", "scram_iterations=1")
	}
	command.Dir = dir
	command.SysProcAttr = &syscall.SysProcAttr{Credential: unprivileged()}
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, lastLines(output))
	}
	if err := os.Remove(passwordFile); err != nil {
		return err
	}
	return os.Rename(draft, data)
}
