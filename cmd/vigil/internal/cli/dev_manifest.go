package cli

import (
	"encoding/json"
	"log/slog"
	"net"
	"os"
	"strconv"
	"sync"

	"github.com/vigil-health/vigil/internal/dev/stack"
)

// manifestFile is dev.json, which exists exactly while `vigil dev` is ready.
type manifestFile struct {
	stack.Manifest
	path string

	mu        sync.Mutex
	published bool
}

// write replaces the file in one step, so that a reader never sees half of it.
func (m *manifestFile) write(stack *stack.Stack, publish bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if publish {
		m.published = true
	}
	if !m.published {
		return nil
	}
	m.PIDs = stack.PIDs()
	encoded, err := json.MarshalIndent(m.Manifest, "", "  ")
	if err != nil {
		return err
	}
	draft := m.path + ".new"
	if err := os.WriteFile(draft, append(encoded, '\n'), 0o600); err != nil {
		return err
	}
	return os.Rename(draft, m.path)
}

func (m *manifestFile) remove() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.published = false
	_ = os.Remove(m.path) // there may be none
}

func (r *devRun) refreshManifest() {
	if err := r.manifest.write(r.stack, false); err != nil {
		slog.Error("could not update dev.json", "error", err)
	}
}

// usualTemporalUI is where `temporal server start-dev` serves its UI unless told otherwise.
func usualTemporalUI(address string) string {
	host, port, _ := net.SplitHostPort(address)
	number, _ := strconv.Atoi(port)
	return "http://" + net.JoinHostPort(host, strconv.Itoa(number+1000))
}
