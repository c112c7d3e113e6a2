// Package tracing carries a request's correlation id and trace through the
// outbox and Kafka, so that a page can be followed back to its reading.
package tracing

import (
	"context"
	"crypto/rand"
	"regexp"

	"github.com/google/uuid"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// CorrelationHeader is the name of the id in HTTP and Kafka headers alike.
const CorrelationHeader = "X-Correlation-Id"

type correlationKey struct{}

// The id reaches logs, so anything but a short opaque token is replaced.
var wellFormed = regexp.MustCompile(`^[\w.:-]{1,128}$`)

// Continue joins the correlation id and trace that the headers carry, and starts any that they lack.
func Continue(ctx context.Context, headers propagation.TextMapCarrier) context.Context {
	return withTrace(extract(ctx, headers))
}

// Start is Continue with a span of its own, which the caller must end.
func Start(ctx context.Context, name string, headers propagation.TextMapCarrier, options ...trace.SpanStartOption) (context.Context, trace.Span) {
	ctx, span := otel.Tracer(service).Start(extract(ctx, headers), name, options...)
	return withTrace(ctx), span
}

func extract(ctx context.Context, headers propagation.TextMapCarrier) context.Context {
	id := headers.Get(CorrelationHeader)
	if !wellFormed.MatchString(id) {
		id = uuid.NewString()
	}
	ctx = context.WithValue(ctx, correlationKey{}, id)
	return propagation.TraceContext{}.Extract(ctx, headers)
}

// withTrace makes up ids when no spans are exported, so that every event still has a traceparent.
func withTrace(ctx context.Context) context.Context {
	if trace.SpanContextFromContext(ctx).IsValid() {
		return ctx
	}
	var root trace.SpanContextConfig
	rand.Read(root.TraceID[:])
	rand.Read(root.SpanID[:])
	return trace.ContextWithSpanContext(ctx, trace.NewSpanContext(root))
}

// CorrelationID is empty for work that no request or message started.
func CorrelationID(ctx context.Context) string {
	id, _ := ctx.Value(correlationKey{}).(string)
	return id
}

// Headers are what a message must carry for its consumers to continue from ctx.
func Headers(ctx context.Context) map[string]string {
	headers := propagation.MapCarrier{}
	if CorrelationID(ctx) == "" {
		ctx = Continue(ctx, headers)
	}
	headers[CorrelationHeader] = CorrelationID(ctx)
	propagation.TraceContext{}.Inject(ctx, headers)
	return headers
}
