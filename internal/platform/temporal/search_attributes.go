// Package temporal starts, wakes and looks for workflows. It makes them searchable
// where the namespace allows it, and lets them run unlabelled where it does not.
package temporal

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/vigil-health/vigil/internal/flow"
)

// registerAttributes adds Vigil's search attributes to a namespace. It fails only when trying again may help.
func registerAttributes(ctx context.Context, temporalClient client.Client, namespace string) error {
	attributes := map[string]enums.IndexedValueType{}
	for _, key := range []temporal.SearchAttributeKey{flow.WardKey, flow.EncounterKey, flow.StateKey} {
		attributes[key.GetName()] = key.GetValueType()
	}
	request := &operatorservice.AddSearchAttributesRequest{Namespace: namespace, SearchAttributes: attributes}
	_, err := temporalClient.OperatorService().AddSearchAttributes(ctx, request)
	switch {
	case err == nil, is[*serviceerror.AlreadyExists](err):
		return nil
	case is[*serviceerror.PermissionDenied](err), is[*serviceerror.Unimplemented](err), is[*serviceerror.InvalidArgument](err),
		status.Code(err) == codes.Unauthenticated:
		slog.Warn("Temporal refused the search attributes; workflows run without them unless its administrator adds them", "error", err)
		return nil
	default:
		return fmt.Errorf("register search attributes: %w", err)
	}
}

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

// Interceptor starts each workflow with the revision of its code and, unless Temporal refuses those, with search attributes.
type Interceptor struct {
	interceptor.ClientInterceptorBase
}

// InterceptClient is called by the SDK.
func (*Interceptor) InterceptClient(next interceptor.ClientOutboundInterceptor) interceptor.ClientOutboundInterceptor {
	return &starter{interceptor.ClientOutboundInterceptorBase{Next: next}}
}

type starter struct {
	interceptor.ClientOutboundInterceptorBase
}

func (s *starter) ExecuteWorkflow(ctx context.Context, in *interceptor.ClientExecuteWorkflowInput) (client.WorkflowRun, error) {
	return labelled(in.Options, func() (client.WorkflowRun, error) { return s.Next.ExecuteWorkflow(ctx, in) })
}

func (s *starter) SignalWithStartWorkflow(ctx context.Context, in *interceptor.ClientSignalWithStartWorkflowInput) (client.WorkflowRun, error) {
	return labelled(in.Options, func() (client.WorkflowRun, error) { return s.Next.SignalWithStartWorkflow(ctx, in) })
}

func labelled(options *client.StartWorkflowOptions, start func() (client.WorkflowRun, error)) (client.WorkflowRun, error) {
	options.Memo = flow.Memo()
	own := options.TypedSearchAttributes
	// Naming all three shows that the namespace has every one that flow.Label may set.
	options.TypedSearchAttributes = temporal.NewSearchAttributes(
		flow.StateKey.ValueSet("started"), flow.WardKey.ValueSet(""), flow.EncounterKey.ValueSet(""), own.Copy(),
	)
	run, err := start()
	if is[*serviceerror.InvalidArgument](err) && own.ContainsKey(flow.DivisionKey) {
		options.TypedSearchAttributes = flow.Unlisted()
		run, err = start()
	}
	if is[*serviceerror.InvalidArgument](err) {
		options.TypedSearchAttributes = temporal.SearchAttributes{}
		return start()
	}
	return run, err
}
