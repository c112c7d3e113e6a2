// Package problem holds the errors that a caller can act on. Their text is
// safe to show to that caller; any other error is an internal fault.
package problem

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Kind says what the caller should do about an Error.
type Kind int

// The kinds, each of which an interface maps to its own status code.
const (
	KindInvalid Kind = iota + 1
	KindNotFound
	KindConflict
	KindUnauthenticated
	KindForbidden
	KindTooLarge
	KindBusy
	KindUnavailable
	KindTooSlow
)

// Error is a refusal with its cause and, where one is to blame, the field.
type Error struct {
	Kind       Kind
	Field      string
	Cause      string
	RetryAfter time.Duration
}

func (e *Error) Error() string {
	if e.Field == "" {
		return e.Cause
	}
	return e.Field + ": " + e.Cause
}

// Invalid refuses the content of one field.
func Invalid(field, format string, args ...any) error {
	return &Error{Kind: KindInvalid, Field: field, Cause: fmt.Sprintf(format, args...)}
}

// Require refuses a field that is empty or blank.
func Require(field, text string) error {
	if strings.TrimSpace(text) == "" {
		return Invalid(field, "must not be blank")
	}
	return nil
}

// NotFound reports that the named thing does not exist.
func NotFound(format string, args ...any) error {
	return &Error{Kind: KindNotFound, Cause: fmt.Sprintf(format, args...)}
}

// Conflict refuses a request that contradicts what is stored.
func Conflict(field, format string, args ...any) error {
	return &Error{Kind: KindConflict, Field: field, Cause: fmt.Sprintf(format, args...)}
}

// Unauthenticated refuses a request that has no valid credential.
func Unauthenticated(format string, args ...any) error {
	return &Error{Kind: KindUnauthenticated, Cause: fmt.Sprintf(format, args...)}
}

// Forbidden refuses a request that the caller's role may not make.
func Forbidden(format string, args ...any) error {
	return &Error{Kind: KindForbidden, Cause: fmt.Sprintf(format, args...)}
}

// TooLarge refuses input past a stated limit.
func TooLarge(field, format string, args ...any) error {
	return &Error{Kind: KindTooLarge, Field: field, Cause: fmt.Sprintf(format, args...)}
}

// TooSlow refuses input that did not arrive in time, and may be sent again.
func TooSlow(field, format string, args ...any) error {
	return &Error{Kind: KindTooSlow, Field: field, Cause: fmt.Sprintf(format, args...), RetryAfter: time.Second}
}

// Busy asks the caller to send the same request again later.
func Busy(retryAfter time.Duration, format string, args ...any) error {
	return &Error{Kind: KindBusy, Cause: fmt.Sprintf(format, args...), RetryAfter: retryAfter}
}

// Unavailable reports that a server which the request needs is down.
func Unavailable(format string, args ...any) error {
	return &Error{Kind: KindUnavailable, Cause: fmt.Sprintf(format, args...)}
}

// Within prefixes the field of a problem with the path of its parent.
func Within(parent string, err error) error {
	inner, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	outer := *inner
	if parent != "" && inner.Field != "" && !strings.HasPrefix(inner.Field, "[") {
		parent += "."
	}
	outer.Field = parent + inner.Field
	return &outer
}

// Is reports whether err is a problem of the given kind.
func Is(err error, kind Kind) bool {
	found, ok := errors.AsType[*Error](err)
	return ok && found.Kind == kind
}
