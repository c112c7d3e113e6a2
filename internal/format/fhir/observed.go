package fhir

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"

	"github.com/vigil-health/vigil/internal/format/terminology"
)

// Inner is as much of a contained resource as its Observation needs.
type Inner struct {
	Base
	// Kind is a Specimen's type. Other resources have other things under that name.
	Kind json.RawMessage `json:"type,omitempty"`
	// Collection is a Specimen's, and Category a DeviceMetric's.
	Collection json.RawMessage `json:"collection,omitempty"`
	Category   json.RawMessage `json:"category,omitempty"`
}

// sense searches every coding. The text can only cast doubt on them.
func (d Decoder) sense(concept CodeableConcept, value string, o *Observation) (terminology.Sense, *Skip) {
	codes := concept.Codes()
	if len(codes) == 0 {
		return terminology.Sense{}, &Skip{Reason: Unreadable, Detail: "code has no coding"}
	}
	observed := terminology.Observed{Codes: codes, Label: clip(concept.words()), Value: value, Focus: o.focus(), FromLaboratory: o.isFromLaboratory()}
	observed.Specimens = o.specimenTypes()
	observed.Manner = slices.Concat(o.BodySite.forms(), o.Method.forms())
	if o.isSetting() {
		observed.Manner = append(observed.Manner, "setting")
	}
	observed.SpecimenWords = clip(o.Specimen.Display)
	sense := terminology.Interpret(observed, d.Mapped)
	switch {
	case sense.Measure != "":
		return sense, nil
	case sense.Aside != "":
		return sense, &Skip{Reason: NotOwn, Detail: observed.Label + ", " + sense.Aside}
	case sense.Obstacle == terminology.Ignored:
		return sense, &Skip{Reason: IgnoredCode, Detail: fmt.Sprintf("%.200s", sense.Code)}
	case sense.IsHeading():
		return sense, &Skip{Reason: NoReading, Detail: codes[0].String()}
	default:
		label := cmp.Or(concept.Coding[0].Display, concept.Text)
		return sense, &Skip{Reason: UnmappedCode, Detail: fmt.Sprintf("%.200s", sense.Code), Code: sense.Code, Label: label}
	}
}

// focus is empty unless the Observation is about someone or something other than its subject.
func (o *Observation) focus() string {
	for _, focus := range o.Focus {
		if focus.Key() == "" || focus.Key() != o.Subject.Key() {
			return clip(cmp.Or(focus.Display, "another focus"))
		}
	}
	return ""
}

// specimens are the contained Specimen that the Observation names or, if it names none, any that it contains.
func (o *Observation) specimens() (found []Inner) {
	for _, inner := range o.Contained {
		isMeant := o.Specimen.Reference == "" || o.Specimen.Reference == "#"+inner.ID
		if inner.ResourceType == TypeSpecimen && isMeant && len(found) < maxSpecimens {
			found = append(found, inner)
		}
	}
	return found
}

func (o *Observation) specimenTypes() (types []terminology.Specimen) {
	for _, inner := range o.specimens() {
		var kind CodeableConcept
		_ = json.Unmarshal(inner.Kind, &kind) // a Specimen need have no type
		if specimen := terminology.NewSpecimen(kind.forms()...); specimen != nil {
			types = append(types, specimen)
		}
	}
	return types
}

// collected is empty unless the Observation has one specimen, which says when.
func (o *Observation) collected() DateTime {
	var collection sampling
	if specimens := o.specimens(); len(specimens) == 1 {
		_ = json.Unmarshal(specimens[0].Collection, &collection) // it need not say
	}
	return collection.time()
}

// isSetting is true of what a machine was set to, as against what it measured.
func (o *Observation) isSetting() bool {
	return slices.ContainsFunc(o.Contained, func(inner Inner) bool {
		return string(inner.Category) == `"setting"` && o.Device.Reference == "#"+inner.ID
	})
}

// patient drops the identifier of a subject that is no Patient, which would pass for a record number.
func (o *Observation) patient() Reference {
	kind, id := o.Subject.Target()
	if o.Subject.Reference == "" {
		kind = Type(path.Base(string(o.Subject.Type)))
		id = "unknown"
	}
	if slices.Contains([]Type{"Device", "Group", "Location"}, kind) {
		return Refer(kind, id)
	}
	return o.Subject
}

// forms lists the first few of a concept's codes and words.
func (c CodeableConcept) forms() []string {
	const most = 5
	var forms []string
	for _, coding := range c.Coding[:min(len(c.Coding), most)] {
		forms = append(forms, clip(coding.Code), clip(coding.Display))
	}
	if c.Text != "" {
		forms = append(forms, clip(c.Text))
	}
	return forms
}
