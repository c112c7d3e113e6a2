// Package stack finds, installs, starts and stops real servers on loopback,
// without containers, for `vigil dev` and for the tests.
package stack

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// Loopback is the only address that anything binds.
const Loopback = "127.0.0.1"

// Options say where and how a stack runs.
type Options struct {
	// Dir keeps the servers' data and logs from one run to the next.
	Dir string
	// FreePorts picks unused ports in place of the usual ones.
	FreePorts bool
	// Disposable trades safety from power loss for speed, as tests can.
	Disposable bool
	// Progress gets a line for each thing that a person might be waiting for.
	Progress io.Writer
	// OnChange is called when a server has a new process.
	OnChange func()
}

// Stack is a set of servers that share a folder.
type Stack struct {
	Options
	lock *flock.Flock

	mu      sync.Mutex
	servers []*Server
	closers []func()
}

// Open claims the folder. Only one stack at a time can use it.
func Open(options Options) (*Stack, error) {
	dir, err := filepath.Abs(options.Dir)
	if err != nil {
		return nil, fmt.Errorf("find the data folder: %w", err)
	}
	err = os.MkdirAll(dir, 0o755) //nolint:gosec // An unprivileged server must get through; what is private has its own mode.
	if err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	options.Dir = dir
	stack := &Stack{Options: options, lock: flock.New(filepath.Join(dir, "lock"))}
	// The lock of a run that was killed a moment ago may not have been released yet.
	waiting, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_, err = stack.lock.TryLockContext(waiting, pollInterval)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("another vigil dev is using %s: stop it, or pass --data with another folder", dir)
	}
	if err != nil {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	}
	return stack, nil
}

// Close stops every server.
func (s *Stack) Close() {
	s.mu.Lock()
	servers := slices.Clone(s.servers)
	closers := slices.Clone(s.closers)
	s.mu.Unlock()
	var stopping sync.WaitGroup
	for _, server := range servers {
		if s.Disposable {
			stopping.Go(server.abandon)
		} else {
			stopping.Go(server.Stop)
		}
	}
	stopping.Wait()
	for _, closer := range slices.Backward(closers) {
		closer()
	}
	_ = s.lock.Close() // exiting releases it too
}

func (s *Stack) onClose(closer func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closers = append(s.closers, closer)
}

// Server finds one that the stack has started.
func (s *Stack) Server(name ServerName) *Server {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.servers, func(server *Server) bool { return server.Name == name }); i >= 0 {
		return s.servers[i]
	}
	return nil
}

// PIDs gives the process of each running server.
func (s *Stack) PIDs() map[ServerName]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	pids := map[ServerName]int{}
	for _, server := range s.servers {
		if pid := server.PID(); pid != 0 {
			pids[server.Name] = pid
		}
	}
	return pids
}

// Secret returns a random string that stays the same for as long as the folder is kept.
func (s *Stack) Secret(name string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	path := filepath.Join(s.Dir, "secrets", name)
	secret, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if len(secret) > 0 {
		return string(secret), nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	fresh := rand.Text()
	if err := os.WriteFile(path, []byte(fresh), 0o600); err != nil {
		return "", err
	}
	return fresh, nil
}

func (s *Stack) say(format string, args ...any) {
	if s.Progress != nil {
		fmt.Fprintf(s.Progress, format+"\n", args...)
	}
}
