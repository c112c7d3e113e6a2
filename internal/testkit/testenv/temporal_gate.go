package testenv

import (
	"context"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/proxy"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
)

// TemporalGate returns the address of a proxy to Temporal. Like Temporal Cloud with an API key, it refuses the health
// and operator services. It asks admit about each call that names a workflow to start or signal.
func TemporalGate(t testing.TB, address string, admit func(ctx context.Context, workflowID string) error) string {
	t.Helper()
	upstream, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { _ = upstream.Close() })
	forward, err := proxy.NewWorkflowServiceProxyServer(proxy.WorkflowServiceProxyOptions{Client: workflowservice.NewWorkflowServiceClient(upstream)})
	require.NoError(t, err)

	refuse := func(any, grpc.ServerStream) error {
		return status.Error(codes.PermissionDenied, "Request unauthorized.")
	}
	ask := func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		var err error
		switch call := request.(type) {
		case *workflowservice.StartWorkflowExecutionRequest:
			err = admit(ctx, call.GetWorkflowId())
		case *workflowservice.SignalWithStartWorkflowExecutionRequest:
			err = admit(ctx, call.GetWorkflowId())
		case *workflowservice.SignalWorkflowExecutionRequest:
			err = admit(ctx, call.GetWorkflowExecution().GetWorkflowId())
		}
		if err != nil {
			return nil, err
		}
		return next(ctx, request)
	}
	server := grpc.NewServer(grpc.UnknownServiceHandler(refuse), grpc.UnaryInterceptor(ask))
	workflowservice.RegisterWorkflowServiceServer(server, forward)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}
