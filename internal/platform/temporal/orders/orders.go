// Package orders has what the activities that carry out operators' signals share.
package orders

import (
	"errors"

	"go.temporal.io/sdk/temporal"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/problem"
)

// Sender is the operator whom a signal names. Vigil has only their word for it, and the record should show that.
func Sender(name string) auth.Principal {
	return auth.Principal{Name: name + " (by Temporal signal)", Role: auth.Operator}
}

// FinalIfRefused keeps an order that cannot be carried out from being tried again.
func FinalIfRefused(err error) error {
	refusal, refused := errors.AsType[*problem.Error](err)
	if !refused {
		return err
	}
	return temporal.NewApplicationErrorWithOptions(refusal.Error(), "SignalRefused", temporal.ApplicationErrorOptions{
		NonRetryable: true, Category: temporal.ApplicationErrorCategoryBenign,
	})
}
