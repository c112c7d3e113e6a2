package stack

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	amqp "github.com/rabbitmq/amqp091-go"
)

// RabbitMQ starts the message broker. Its address is a URL.
func (s *Stack) RabbitMQ(ctx context.Context) (*Server, error) {
	const name ServerName = "rabbitmq"
	port, err := s.Port("RabbitMQ", 5672)
	if err != nil {
		return nil, err
	}
	peerPort, err := s.Port("RabbitMQ's peers", AnyPort)
	if err != nil {
		return nil, err
	}
	epmdPort, err := s.Port("Erlang's port mapper", AnyPort)
	if err != nil {
		return nil, err
	}
	password, err := s.Secret("rabbitmq")
	if err != nil {
		return nil, err
	}
	dir, err := s.serverDir(name)
	if err != nil {
		return nil, err
	}
	program, err := s.Program(ctx, name)
	if err != nil {
		return nil, err
	}
	prefix := filepath.Dir(filepath.Dir(program))
	config := fmt.Sprintf(`listeners.tcp.1 = %s
distribution.listener.interface = %s
default_user = vigil
default_pass = %s
log.console = true
log.console.level = warning
log.file = false
`, port.Address(), Loopback, password)
	if err := os.WriteFile(filepath.Join(dir, "rabbitmq.conf"), []byte(config), 0o600); err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(dir, "enabled_plugins"), []byte("[].\n"), 0o600); err != nil {
		return nil, err
	}
	env := []string{
		"HOME=" + dir, "PATH=" + filepath.Join(prefix, "bin") + ":" + os.Getenv("PATH"),
		"ERL_EPMD_PORT=" + epmdPort.String(), "ERL_EPMD_ADDRESS=" + Loopback,
		"RABBITMQ_NODENAME=vigil@localhost", "RABBITMQ_DIST_PORT=" + peerPort.String(),
		"RABBITMQ_CONFIG_FILE=" + filepath.Join(dir, "rabbitmq.conf"), "RABBITMQ_ENABLED_PLUGINS_FILE=" + filepath.Join(dir, "enabled_plugins"),
		"RABBITMQ_MNESIA_BASE=" + filepath.Join(dir, "data"), "RABBITMQ_LOG_BASE=" + dir,
		// Idle schedulers otherwise spin, on cores that every server shares.
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+sbwt none +sbwtdcpu none +sbwtdio none",
		"RABBITMQ_CTL_ERL_ARGS=+sbwt none -kernel inet_dist_use_interface {127,0,0,1}",
		// This makes the script become the server, so that signals and the pid are the server's own.
		"RUNNING_UNDER_SYSTEMD=true",
	}
	// Left to itself, Erlang starts a port mapper that outlives it. This one is in the server's process group.
	script := `"$1" </dev/null & exec "$2"`
	epmd := filepath.Join(prefix, "bin", "epmd")
	server := filepath.Join(prefix, "lib", "rabbitmq", "sbin", "rabbitmq-server")
	url := fmt.Sprintf("amqp://vigil:%s@%s/", password, port.Address())
	return s.start(ctx, name, url, recipe{
		command: []string{"/bin/sh", "-c", script, "rabbitmq", epmd, server},
		env:     env, dir: dir, stop: syscall.SIGTERM, orphaned: "KILL",
		control: filepath.Join(filepath.Dir(server), "rabbitmqctl"),
		wipe:    func() error { return os.RemoveAll(filepath.Join(dir, "data")) },
		ready: func(context.Context) error {
			conn, err := amqp.Dial(url)
			if err != nil {
				return err
			}
			return conn.Close()
		},
	})
}
