package fhir

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/terminology"
)

// SourceSystem is that of the tag by which an Observation states its source: manual, lab or monitor.
const SourceSystem terminology.System = "urn:vigil:source"

var people = []Type{"Practitioner", "PractitionerRole", "RelatedPerson", TypePatient}

func (o *Observation) isFromLaboratory() bool {
	return slices.ContainsFunc(o.Category, func(c CodeableConcept) bool { return c.has("laboratory") })
}

// source is empty if the Observation does not say.
func (o *Observation) source() clinical.Source {
	for _, tag := range o.Meta.Tag {
		if tag.System == SourceSystem {
			return clinical.Source(clip(tag.Code))
		}
	}
	switch {
	case o.isFromLaboratory():
		return clinical.Laboratory
	case slices.ContainsFunc(o.Performer, o.isPerson):
		return clinical.Manual
	case o.Device != (Participant{}):
		return clinical.Monitor
	default:
		return ""
	}
}

// Participant is a reference to whoever, or whatever, made an Observation.
type Participant struct {
	Reference  string      `json:"reference,omitempty"`
	Type       Type        `json:"type,omitempty"`
	Identifier *Identifier `json:"identifier,omitempty"`
	Display    string      `json:"display,omitempty"`
}

// isPerson takes a performer of no stated type, such as a bare name, for a person: a wrong guess then pages too soon, not too late.
func (o *Observation) isPerson(performer Participant) bool {
	kind, _ := Reference{Reference: performer.Reference}.Target()
	if searched, _, conditional := strings.Cut(performer.Reference, "?"); conditional {
		kind = Type(searched)
	}
	if id, isContained := strings.CutPrefix(performer.Reference, "#"); isContained {
		if i := slices.IndexFunc(o.Contained, func(resource Inner) bool { return resource.ID == id }); i >= 0 {
			kind = o.Contained[i].ResourceType
		}
	}
	if kind == "" {
		kind = performer.Type
	}
	return kind == "" && performer != (Participant{}) || slices.Contains(people, kind)
}

// absence is what a component with no value says of the attempt, if anything. A probe that
// is off and a test that was cancelled are no finding about the patient.
func (c *Component) absence(measure clinical.Measure, source clinical.Source) clinical.Code {
	if c.hasValue() {
		return terminology.Absence(measure, cmp.Or(c.ValueString, c.ValueCodeableConcept.words()))
	}
	reason := c.DataAbsentReason
	atBedside := !measure.Definition().Lab
	byPerson := atBedside && source != clinical.Monitor
	switch {
	case reason.has("asked-declined"):
		return clinical.Refused
	case reason.has("not-performed") && (atBedside || strings.EqualFold(reason.Text, "not measurable")):
		return clinical.NotMeasurable
	case reason.has("error", "not-a-number") && byPerson:
		return clinical.NotMeasurable
	case byPerson:
		return terminology.Absence(measure, reason.words())
	default:
		return ""
	}
}

func (d Decoder) sourceOf(o *Observation) clinical.Source { return cmp.Or(o.source(), d.Source) }
