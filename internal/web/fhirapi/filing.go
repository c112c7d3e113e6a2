package fhirapi

import (
	"context"
	"fmt"
	"net/http"
	"strconv"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/problem"
)

// Observations are not stored as they are met. They join the call's parcel, which is filed whole so that the readings
// of one time make one set, and only then can their answers be completed.

// document is the body of a request, or of an entry.
type document struct {
	text []byte
	// observation is set if the text is one that has no fault.
	observation *fhir.Observation
	// resolve is set if the text still has a Bundle's own names for its resources.
	resolve func(fhir.Reference) fhir.Reference
	// isBundledTreatment is set for one that must not cost its Bundle the other entries.
	isBundledTreatment bool
}

// newDocument reads the text if it is meant to be an Observation.
func newDocument(meant fhir.Type, text []byte) document {
	if meant != fhir.TypeObservation || len(text) == 0 {
		return document{text: text}
	}
	observation, err := fhir.ReadObservation(text)
	if err != nil || observation.ResourceType != meant {
		return document{text: text}
	}
	return document{text: text, observation: observation}
}

// isSimple reports whether the document is an Observation with nothing inside it.
func (d document) isSimple() bool { return d.observation != nil && len(d.observation.Contained) == 0 }

// saveObservation passes on one that is malformed too, which is held if its patient can be made out.
func (c call) saveObservation(_ context.Context, id uuid.UUID, body document) (saved, error) {
	if body.observation != nil {
		if err := checkIdentifiers(body.observation.Identifier); err != nil {
			return saved{}, err
		}
		if err := body.observation.CheckSize(); err != nil {
			return saved{}, err
		}
	}
	observation := &inbox.Observation{Updates: id, Text: body.text, Parsed: body.observation, Resolve: body.resolve}
	c.parcel.Observations = append(c.parcel.Observations, observation)
	return saved{observation: observation}, nil
}

// withContained adds to the parcel each Observation within a resource, as if it had come alone.
func (c call) withContained(ctx context.Context, stored answer, body document) (answer, error) {
	if len(body.text) == 0 || body.isSimple() {
		return stored, nil
	}
	var inner fhir.Bundle
	if fhir.Parse(body.text, &inner) == nil && inner.ResourceType == fhir.TypeBundle {
		if shortfall := inner.Shortfall(inner.Matches()); shortfall != "" {
			stored.notes = append(stored.notes, shortfall)
		}
	}
	observations, err := fhir.ContainedObservations(body.text)
	if err != nil {
		return stored, err
	}
	for i, text := range observations {
		result, err := c.saveObservation(ctx, uuid.Nil, newDocument(fhir.TypeObservation, text))
		if err != nil {
			return stored, problem.Within(containedName(i), err)
		}
		stored.contained = append(stored.contained, result.observation)
	}
	return stored, nil
}

func containedName(index int) string { return fmt.Sprintf("contained Observation %d", index+1) }

// refusal is why one of the answer's Observations could not be filed, or nil.
func (a answer) refusal() error {
	if a.observation != nil && a.observation.Filed.Refusal != nil {
		return a.observation.Filed.Refusal
	}
	for i, observation := range a.contained {
		if observation.Filed.Refusal != nil {
			return problem.Within(containedName(i), observation.Filed.Refusal)
		}
	}
	return nil
}

// needsChart reports whether the answer's Observation must be read back for its version.
func (a answer) needsChart() bool {
	return a.observation != nil && a.observation.Filed.ID != uuid.Nil && a.observation.Filed.Seq == 0
}

// complete says what became of the answer's Observations, once the parcel has been filed.
func (c call) complete(ctx context.Context, begun answer, withResource bool) (answer, error) {
	done := begun
	if begun.observation != nil {
		filed := begun.observation.Filed
		result := saved{id: filed.ID, created: filed.Created, notes: filed.Notes}
		switch {
		case filed.ID == uuid.Nil:
			done = answer{status: http.StatusAccepted, notes: filed.Notes}
		case begun.needsChart(), withResource && !c.by.IsFeed():
			var err error
			observations, _ := kindOf(fhir.TypeObservation)
			done, err = c.describe(ctx, observations, filed.ID.String(), result)
			if err != nil {
				return answer{}, err
			}
		default:
			head := fhir.Base{ResourceType: fhir.TypeObservation, ID: filed.ID.String(), Meta: fhir.Meta{VersionID: strconv.FormatInt(filed.Seq, 10)}}
			done = result.answer(head)
		}
	}
	for i, observation := range begun.contained {
		name := containedName(i)
		if id := observation.Filed.ID; id != uuid.Nil {
			done.notes = append(done.notes, fmt.Sprintf("%s is kept as Observation/%s", name, id))
		}
		for _, note := range observation.Filed.Notes {
			done.notes = append(done.notes, name+": "+note)
		}
	}
	return done, nil
}

// performAlone answers a request that is in no Bundle.
func (c call) performAlone(ctx context.Context, request fhir.Request, body document) (answer, error) {
	c.parcel = &inbox.Parcel{By: c.by}
	begun, err := c.perform(ctx, request, body)
	if err != nil || len(c.parcel.Observations) == 0 {
		return begun, err
	}
	err = c.Inbox.ReceiveFHIR(ctx, c.tx, *c.parcel)
	if refused := begun.refusal(); refused != nil {
		return answer{}, refused
	}
	if err != nil {
		return answer{}, err
	}
	return c.complete(ctx, begun, true)
}
