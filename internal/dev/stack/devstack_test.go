package stack

import (
	"context"
	"errors"
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func openStack(t *testing.T) *Stack {
	t.Parallel()
	stack, err := Open(Options{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(stack.Close)
	return stack
}

func TestATakenPortIsNamedWithItsPurpose(t *testing.T) {
	stack := openStack(t)
	listener, err := net.Listen("tcp", AnyPort.Address())
	require.NoError(t, err)
	defer listener.Close()
	taken := Port(listener.Addr().(*net.TCPAddr).Port)
	_, err = stack.Port("the API", taken)
	assert.ErrorContains(t, err, "port "+taken.String()+", for the API, is already in use")
}

func TestAServerThatWillNotStartShowsItsLog(t *testing.T) {
	stack := openStack(t)
	_, err := stack.start(t.Context(), "postgres", "", recipe{
		command: []string{"sh", "-c", "echo the disk is full; exit 3"}, dir: stack.Dir, stop: syscall.SIGTERM, orphaned: "KILL",
		ready: func(context.Context) error { return errors.New("no answer") },
	})
	assert.ErrorContains(t, err, "postgres would not start")
	assert.ErrorContains(t, err, "the disk is full")
}
