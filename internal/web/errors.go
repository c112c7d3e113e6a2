package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/tracing"
	"github.com/vigil-health/vigil/internal/problem"
)

var statuses = map[problem.Kind]int{
	problem.KindInvalid:         http.StatusUnprocessableEntity,
	problem.KindNotFound:        http.StatusNotFound,
	problem.KindConflict:        http.StatusConflict,
	problem.KindUnauthenticated: http.StatusUnauthorized,
	problem.KindForbidden:       http.StatusForbidden,
	problem.KindTooLarge:        http.StatusRequestEntityTooLarge,
	problem.KindBusy:            http.StatusTooManyRequests,
	problem.KindUnavailable:     http.StatusServiceUnavailable,
	problem.KindTooSlow:         http.StatusRequestTimeout,
}

// Refusal is an error as HTTP tells it. Cause is safe to show.
type Refusal struct {
	Status       int
	Field, Cause string
	Header       http.Header
}

// Explain is the one mapping from errors to HTTP. A fault of Vigil's own is logged, and the caller gets only its correlation id.
func Explain(ctx context.Context, err error) Refusal {
	known, ok := errors.AsType[*problem.Error](err)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	isLate := errors.Is(context.Cause(ctx), errTookTooLong)
	switch {
	case isLate && (!ok || known.Kind == problem.KindUnavailable):
		slog.Warn("a request met its deadline", "error", err, "correlation_id", tracing.CorrelationID(ctx))
		known = &problem.Error{Kind: problem.KindUnavailable, Cause: "the request took too long, and was stopped; send it again", RetryAfter: time.Second}
	case ok:
	case postgres.IsLocked(err):
		slog.Warn("a request gave up waiting for a lock", "error", err, "correlation_id", tracing.CorrelationID(ctx))
		known = &problem.Error{Kind: problem.KindUnavailable, Cause: "the record is locked by other work; send the request again", RetryAfter: time.Second}
	case tooLarge:
		known = &problem.Error{Kind: problem.KindTooLarge, Field: "body", Cause: fmt.Sprintf("more than the limit of %d MiB a request", MaxBody>>20)}
	case ctx.Err() != nil, errors.Is(err, context.DeadlineExceeded), postgres.IsOutage(err):
		slog.Warn("a request could not reach the database", "error", err, "correlation_id", tracing.CorrelationID(ctx))
		known = &problem.Error{Kind: problem.KindUnavailable, Cause: "the database is unavailable; send the request again", RetryAfter: time.Second}
	default:
		slog.Error("a request failed", "error", err, "correlation_id", tracing.CorrelationID(ctx))
		return Refusal{Status: http.StatusInternalServerError, Cause: "an internal fault; the log has it under " + tracing.CorrelationID(ctx)}
	}
	refusal := Refusal{Status: statuses[known.Kind], Field: known.Field, Cause: known.Cause, Header: http.Header{}}
	if known.RetryAfter > 0 {
		refusal.Header.Set("Retry-After", fmt.Sprintf("%.0f", max(known.RetryAfter.Seconds(), 1)))
	}
	if known.Kind == problem.KindUnauthenticated {
		refusal.Header.Set("WWW-Authenticate", "Bearer")
	}
	return refusal
}

func (r Refusal) document() huma.StatusError {
	if r.Field == "" {
		return huma.NewError(r.Status, r.Cause)
	}
	return huma.NewError(r.Status, r.Cause, &huma.ErrorDetail{Location: r.Field, Message: r.Cause})
}

func documentFor(ctx context.Context, err error) error {
	refusal := Explain(ctx, err)
	return huma.ErrorWithHeaders(refusal.document(), refusal.Header)
}

// WriteError answers with an RFC 9457 problem document.
func WriteError(w http.ResponseWriter, r *http.Request, err error) {
	refusal := Explain(r.Context(), err)
	for name, values := range refusal.Header {
		w.Header()[name] = values
	}
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(refusal.Status)
	_ = json.NewEncoder(w).Encode(refusal.document()) // the caller has gone
}

// Huma's own documents say only "validation failed", and echo the input, however large.
func init() {
	const shown = 20
	huma.NewError = func(status int, detail string, causes ...error) huma.StatusError {
		document := &huma.ErrorModel{Status: status, Title: http.StatusText(status), Detail: detail}
		for _, cause := range causes[:min(len(causes), shown)] {
			var entry huma.ErrorDetail
			if detailer, ok := cause.(huma.ErrorDetailer); ok {
				entry = *detailer.ErrorDetail() // printing it would print all of the value at fault
			} else {
				entry.Message = fmt.Sprint(cause)
			}
			document.Errors = append(document.Errors, &huma.ErrorDetail{Location: strings.TrimPrefix(entry.Location, "body."), Message: entry.Message})
		}
		if len(document.Errors) > 0 {
			document.Detail = strings.TrimPrefix(document.Errors[0].Location+": "+document.Errors[0].Message, ": ")
		}
		return document
	}
}
