package wardtest

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/worker"

	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

const asVigil = "VIGIL_TEST_AS_COMMAND"

// Main is the TestMain of the whole-system tests. The test binary doubles as the
// vigil command, so its processes are real, and built with the race detector when the tests are.
func Main(m *testing.M, vigil func(args []string) int) {
	if os.Getenv(asVigil) != "" {
		// Otherwise each process would hash the whole test binary, which is half of its start.
		worker.SetBinaryChecksum("test")
		os.Exit(vigil(os.Args[1:]))
	}
	testenv.Main(m)
}

// Output is what a process has written so far.
type Output struct {
	mu      sync.Mutex
	written bytes.Buffer
}

func (o *Output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.written.Write(data)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.written.String()
}

// Process is a run of the vigil command.
type Process struct {
	Stdout, Stderr Output
	// Metrics is the URL of /metrics, for a process that Ward.Serve started.
	Metrics string

	t       testing.TB
	command *exec.Cmd
	exited  chan struct{}
}

// Spawn starts vigil with only the given VIGIL_* variables. It is stopped when the test ends, and fails the test if it raced.
func Spawn(t testing.TB, env []string, args ...string) *Process {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	return SpawnBuild(t, self, env, args...)
}

// SpawnBuild is Spawn for the vigil at a path, such as an earlier release.
func SpawnBuild(t testing.TB, program string, env []string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, command: exec.Command(program, args...), exited: make(chan struct{})}
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "VIGIL_") || strings.HasPrefix(variable, "VIGIL_CACHE=") {
			p.command.Env = append(p.command.Env, variable)
		}
	}
	p.command.Env = append(append(p.command.Env, env...), asVigil+"=1", "GORACE=atexit_sleep_ms=0")
	p.command.Stdout = &p.Stdout
	p.command.Stderr = &p.Stderr
	require.NoError(t, p.command.Start())
	go func() {
		_ = p.command.Wait() // Wait gives the exit code
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Stop()
		log := p.Stderr.String()
		if _, report, raced := strings.Cut(log, "DATA RACE"); raced {
			t.Errorf("vigil %s raced:\n%s", args[0], report)
		} else if t.Failed() {
			t.Logf("the end of what vigil %s wrote:\n%s", args[0], log[max(len(log)-6000, 0):])
		}
	})
	return p
}

// PID is the process's id.
func (p *Process) PID() int { return p.command.Process.Pid }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait returns the exit code.
func (p *Process) Wait() int {
	p.t.Helper()
	testenv.Eventually(p.t, func() error { return testenv.Unless(p.Exited(), "vigil %s is still running", p.command.Args[1]) })
	return p.command.ProcessState.ExitCode()
}

// Stop is Ctrl-C. It returns the exit code.
func (p *Process) Stop() int {
	p.t.Helper()
	_ = p.command.Process.Signal(syscall.SIGINT) // it may have ended already
	defer p.Kill()
	return p.Wait()
}

// Kill is kill -9.
func (p *Process) Kill() {
	_ = p.command.Process.Kill() // it may have ended already
	<-p.exited
}

// Run runs a command that must succeed, and returns what it printed.
func Run(t testing.TB, env []string, args ...string) string {
	t.Helper()
	p := Spawn(t, env, args...)
	require.Zero(t, p.Wait(), p.Stderr.String())
	return p.Stdout.String()
}
