package fhir

import (
	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/terminology"
)

// InterpretationSystem says whether a result is high or low.
const InterpretationSystem terminology.System = "http://terminology.hl7.org/CodeSystem/v3-ObservationInterpretation"

// VersionedComposition is a Composition that can be signed, and can replace another.
type VersionedComposition struct {
	Composition
	Identifier Identifier `json:"identifier,omitzero"`
	Attester   []Attester `json:"attester,omitempty"`
	RelatesTo  []Relation `json:"relatesTo,omitempty"`
}

// Attester is someone who vouches for a Composition.
type Attester struct {
	Mode  string    `json:"mode"`
	Time  DateTime  `json:"time,omitempty"`
	Party Reference `json:"party,omitzero"`
}

// Relation ties a Composition to an earlier one.
type Relation struct {
	Code             string     `json:"code"`
	TargetIdentifier Identifier `json:"targetIdentifier"`
}

// UUIDIdentifier is an identifier that needs no issuer.
func UUIDIdentifier(id uuid.UUID) Identifier {
	return Identifier{System: "urn:ietf:rfc:3986", Value: id.URN()}
}

// Within refers to another entry of the same document.
func Within(id uuid.UUID) Reference { return Reference{Reference: id.URN()} }

// XHTML makes a narrative of markup that is already escaped.
func XHTML(markup string) Narrative {
	return Narrative{Status: "generated", Div: `<div xmlns="http://www.w3.org/1999/xhtml">` + markup + `</div>`}
}

// NewDocument bundles a Composition with the resources that it refers to. Every resource's id must be a UUID.
func NewDocument(id uuid.UUID, composition VersionedComposition, others ...Resource) (Bundle, error) {
	document := Bundle{
		Base: Base{ResourceType: TypeBundle, ID: id.String()}, Identifier: UUIDIdentifier(id), Type: "document",
		Timestamp: composition.Date,
	}
	for _, resource := range append([]Resource{composition}, others...) {
		entry, err := NewEntry("urn:uuid:"+resource.Head().ID, resource)
		if err != nil {
			return Bundle{}, err
		}
		document.Entry = append(document.Entry, entry)
	}
	return document, nil
}
