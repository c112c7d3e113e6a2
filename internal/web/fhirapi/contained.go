package fhirapi

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/problem"
)

// withContained follows the storing of a resource by that of the Observations within it.
func (c call) withContained(ctx context.Context, stored answer, body []byte) (answer, error) {
	notes, err := c.saveContained(ctx, body)
	stored.notes = append(stored.notes, notes...)
	return stored, err
}

// saveContained files each Observation within a resource as if it had come alone, and says what became of them.
func (c call) saveContained(ctx context.Context, body []byte) ([]string, error) {
	if len(body) == 0 {
		return nil, nil
	}
	observations, err := fhir.ContainedObservations(body)
	if err != nil {
		return nil, err
	}
	var notes []string
	for i, observation := range observations {
		name := fmt.Sprintf("contained Observation %d", i+1)
		result, err := c.saveObservation(ctx, uuid.Nil, observation)
		if err != nil {
			return nil, problem.Within(name, err)
		}
		if result.id != uuid.Nil {
			notes = append(notes, fmt.Sprintf("%s is kept as Observation/%s", name, result.id))
		}
		for _, note := range result.notes {
			notes = append(notes, name+": "+note)
		}
	}
	return notes, nil
}
