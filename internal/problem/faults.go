package problem

import (
	"errors"
	"fmt"
)

// CauseCode names a kind of failure. Cases are recovered together by group, topic and code.
type CauseCode string

// The codes that the consumer loop and its decoder give. Handlers add their own.
const (
	CauseFailed        CauseCode = "handler_failed"
	CausePanic         CauseCode = "handler_panicked"
	CauseEmpty         CauseCode = "empty_value"
	CauseNoKey         CauseCode = "missing_key"
	CauseEncoding      CauseCode = "invalid_encoding"
	CauseMalformed     CauseCode = "malformed"
	CauseSchemaVersion CauseCode = "unknown_schema_version"
)

// CauseUnknownEncounter is for an event about a stay that this database has never had.
const CauseUnknownEncounter CauseCode = "unknown_encounter"

// Fault is an error that says what should happen to a record.
type Fault struct {
	Code CauseCode
	// Permanent faults would recur on every attempt, so they go straight to an operator.
	Permanent bool
	Err       error
}

func (f *Fault) Error() string { return f.Err.Error() }
func (f *Fault) Unwrap() error { return f.Err }

// Permanent marks an error that trying again cannot mend. Its text must hold ids only.
func Permanent(code CauseCode, err error) error { return &Fault{Code: code, Permanent: true, Err: err} }

// Retryable names the cause of an error that may pass. An unmarked error is retried too.
func Retryable(code CauseCode, err error) error { return &Fault{Code: code, Err: err} }

// ErrOutage marks a dependency as seeming down. If the group's probe agrees, the consumer loop waits, and spends no attempts.
var ErrOutage = errors.New("a dependency is unavailable")

// Outage wraps an error in ErrOutage.
func Outage(err error) error { return fmt.Errorf("%w: %w", ErrOutage, err) }

// FaultOf classifies any error from a handler.
func FaultOf(err error) *Fault {
	if fault, marked := errors.AsType[*Fault](err); marked {
		return &Fault{Code: fault.Code, Permanent: fault.Permanent, Err: err}
	}
	return &Fault{Code: CauseFailed, Err: err}
}
