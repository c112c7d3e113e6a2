package temporal

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
)

// directTimeout is for calls made straight to a service, to which the SDK gives no deadline.
const directTimeout = 5 * time.Second

// Namespace notices when Vigil's namespace is a new one under the old name, as it is after a wipe.
type Namespace struct {
	client client.Client
	name   string
	// id is that of the namespace as last seen, and registeredIn of the last to be given the search attributes.
	id, registeredIn string

	mu       sync.Mutex
	replaced chan struct{}
}

// NewNamespace reaches no server.
func NewNamespace(workflows client.Client, name string) *Namespace {
	return &Namespace{client: workflows, name: name, replaced: make(chan struct{})}
}

// Replaced is closed when Refresh next finds a new namespace.
func (n *Namespace) Replaced() <-chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.replaced
}

// Refresh looks at the namespace, and gives a new one the search attributes. It is for one goroutine.
func (n *Namespace) Refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, directTimeout)
	defer cancel()
	described, err := n.client.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: n.name})
	if err != nil {
		return fmt.Errorf("describe the namespace: %w", err)
	}
	id := described.GetNamespaceInfo().GetId()
	if n.id != "" && n.id != id {
		slog.Warn("Temporal's namespace is a new one, so its workflows and schedules will be made again")
		n.announceReplacement()
	}
	n.id = id
	if n.registeredIn == id {
		return nil
	}
	if err := registerAttributes(ctx, n.client, n.name); err != nil {
		return err
	}
	n.registeredIn = id
	return nil
}

func (n *Namespace) announceReplacement() {
	n.mu.Lock()
	defer n.mu.Unlock()
	close(n.replaced)
	n.replaced = make(chan struct{})
}
