package fhirapi

import (
	"context"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/fhir"
)

// saveOrHoldObservation passes on even an Observation that is malformed, which is held if its patient can be made out.
func (c call) saveOrHoldObservation(ctx context.Context, id uuid.UUID, body []byte) (saved, error) {
	if _, err := fhir.Read[fhir.Observation](body); err == nil {
		return c.saveObservation(ctx, id, body)
	}
	filed, err := c.Inbox.ReceiveFHIR(ctx, c.tx, c.by, id, body)
	return saved{notes: filed.Notes}, err
}
