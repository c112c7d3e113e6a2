package stack

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vigil-health/vigil/internal/platform/retry"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

const (
	pollInterval = 50 * time.Millisecond
	startTimeout = 3 * time.Minute
	stopTimeout  = 15 * time.Second
)

// ServerName is a server's key in servers.yaml and in dev.json.
type ServerName string

// recipe says how to run a server.
type recipe struct {
	command []string
	env     []string
	dir     string
	user    *syscall.Credential
	// stop asks it to shut down cleanly. orphaned, a name for kill(1), ends it at once when Vigil is gone.
	stop     syscall.Signal
	orphaned string
	ready    func(context.Context) error
	// wipe removes its data, and leaves what it needs to start empty.
	wipe func() error
	// control is the program with which an operator changes it while it runs.
	control string
	// slow servers are not waited for, so their pid is made known before they answer.
	slow bool
	// background servers are on no page's way, and so give the processor up to those that are.
	background bool
}

// Server is a running server. If it dies, it is started again.
type Server struct {
	Name ServerName
	// Address is what its clients are given: a URL or host:port.
	Address string

	recipe
	stack *Stack
	pid   atomic.Int64

	mu sync.Mutex
	// halt ends the supervision, and with it the process, and waits for both.
	halt func(syscall.Signal)
}

func (s *Stack) start(ctx context.Context, name ServerName, address string, how recipe) (*Server, error) {
	server := &Server{Name: name, Address: address, recipe: how, stack: s}
	s.mu.Lock()
	s.servers = append(s.servers, server)
	s.mu.Unlock()
	started := time.Now()
	if err := server.Start(ctx); err != nil {
		return nil, err
	}
	s.say("Started %s in %s", name, time.Since(started).Round(100*time.Millisecond))
	return server, nil
}

// PID is 0 while the server has no process.
func (s *Server) PID() int { return int(s.pid.Load()) }

func (s *Server) logPath() string { return filepath.Join(s.stack.Dir, string(s.Name)+".log") }

// Start runs a server that was stopped, and waits until it answers.
func (s *Server) Start(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.halt != nil {
		return nil
	}
	running, err := s.launch(ctx)
	if errors.Is(err, errExited) && ticker.Sleep(ctx, time.Second) {
		// What is left of a run that was killed can hold its files for a moment.
		running, err = s.launch(ctx)
	}
	if err != nil {
		return err
	}
	supervision, endSupervision := context.WithCancel(context.WithoutCancel(ctx))
	last := make(chan *process)
	go func() { last <- s.supervise(supervision, running) }()
	s.halt = func(signal syscall.Signal) {
		endSupervision()
		if final := <-last; final != nil {
			final.end(signal)
		}
		s.pid.Store(0)
	}
	return nil
}

// Stop shuts the server down cleanly. It stays down until Start.
func (s *Server) Stop() { s.end(s.stop) }

// Kill ends the server without warning. It stays down until Start.
func (s *Server) Kill() { s.end(syscall.SIGKILL) }

// abandon ends the server at once, as if Vigil were gone. Unlike Kill, it lets Postgres free its shared memory.
func (s *Server) abandon() { s.end(unix.SignalNum("SIG" + s.orphaned)) }

// Wipe removes the data of a server that was stopped, so that Start brings it up empty on the same ports.
func (s *Server) Wipe() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wipe == nil {
		return fmt.Errorf("%s cannot be wiped", s.Name)
	}
	if s.halt != nil {
		return fmt.Errorf("stop %s before wiping it", s.Name)
	}
	return s.wipe()
}

// Control runs the server's own tool, such as rabbitmqctl, against it.
func (s *Server) Control(ctx context.Context, args ...string) error {
	if s.control == "" {
		return fmt.Errorf("%s has no tool to control it", s.Name)
	}
	command := exec.CommandContext(ctx, s.control, args...)
	command.Env = append(os.Environ(), s.env...)
	output, err := command.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w: %s", filepath.Base(s.control), err, lastLines(output))
	}
	return nil
}

func (s *Server) end(signal syscall.Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.halt != nil {
		s.halt(signal)
		s.halt = nil
	}
}

func (s *Server) supervise(ctx context.Context, running *process) *process {
	for {
		select {
		case <-ctx.Done():
			return running
		case <-running.exited:
		}
		running.end(syscall.SIGKILL)
		s.stack.say("%s died; starting it again (its log is %s)", s.Name, s.logPath())
		restarted := retry.Forever(ctx, "restart "+string(s.Name), func(ctx context.Context) (err error) {
			running, err = s.launch(ctx)
			return err
		})
		if !restarted {
			return nil
		}
	}
}

// watchdog runs the server beside a shell that waits on a pipe from Vigil. When
// Vigil ends, however it ends, the pipe closes and the server goes too.
const watchdog = `signal=$1; shift
( (read -r _ <&3; kill -s "$signal" $$; sleep 1; kill -s KILL 0) & )
exec "$@" 3<&-`

var errExited = errors.New("it exited")

type process struct {
	command  *exec.Cmd
	lifeline *os.File
	exited   chan struct{}
}

func (s *Server) launch(ctx context.Context) (*process, error) {
	log, err := os.OpenFile(s.logPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	watched, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer watched.Close()
	arguments := []string{"-c", watchdog, "vigil-" + string(s.Name), s.orphaned}
	// Tests keep every core busy, and would starve it.
	if s.background && !s.stack.Disposable {
		arguments = append(arguments, "nice")
	}
	command := exec.Command("/bin/sh", append(arguments, s.command...)...)
	command.Dir = s.dir
	command.Env = append(os.Environ(), s.env...)
	command.ExtraFiles = []*os.File{watched}
	command.Stdout = log
	command.Stderr = log
	// In a group of its own, Ctrl-C reaches only Vigil, which stops things in order.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: s.user}
	if err := command.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", s.Name, err), lifeline.Close())
	}
	running := &process{command: command, lifeline: lifeline, exited: make(chan struct{})}
	go func() {
		_ = command.Wait() // the log says why
		close(running.exited)
	}()
	if s.slow {
		s.setPID(command.Process.Pid)
	}
	if err := s.awaitReady(ctx, running); err != nil {
		running.end(s.stop)
		s.pid.Store(0)
		output, _ := os.ReadFile(s.logPath())
		return nil, fmt.Errorf("%s would not start: %w. The end of %s:\n%s", s.Name, err, s.logPath(), lastLines(output))
	}
	s.setPID(command.Process.Pid)
	return running, nil
}

func (s *Server) setPID(pid int) {
	s.pid.Store(int64(pid))
	if s.stack.OnChange != nil {
		s.stack.OnChange()
	}
}

func (s *Server) awaitReady(ctx context.Context, running *process) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		probing, endProbe := context.WithTimeout(ctx, 5*time.Second)
		err := s.ready(probing)
		endProbe()
		if err == nil {
			return nil
		}
		select {
		case <-running.exited:
			return fmt.Errorf("%w (%s)", errExited, running.command.ProcessState)
		case <-ctx.Done():
			return fmt.Errorf("%w; it last answered: %w", ctx.Err(), err)
		case <-time.After(2 * pollInterval):
		}
	}
}

func (p *process) end(signal syscall.Signal) {
	_ = p.command.Process.Signal(signal) // it may have gone already
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
	}
	// The watchdog keeps the group, and so its id, alive until now.
	_ = syscall.Kill(-p.command.Process.Pid, syscall.SIGKILL)
	<-p.exited
	_ = p.lifeline.Close()
}

func accepts(port Port) func(context.Context) error {
	return func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", port.Address())
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

func answers(url string) func(context.Context) error {
	return func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return errors.New(response.Status)
		}
		return nil
	}
}
