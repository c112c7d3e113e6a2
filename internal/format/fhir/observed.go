package fhir

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/vigil-health/vigil/internal/format/terminology"
)

// Inner is as much of a contained resource as its Observation needs.
type Inner struct {
	Base
	// Kind is a Specimen's type. Other resources have other things under that name.
	Kind json.RawMessage `json:"type,omitempty"`
}

// sense searches every coding. The text can only cast doubt on them.
func (d Decoder) sense(concept CodeableConcept, value string, o *Observation) (terminology.Sense, *Skip) {
	codes := concept.Codes()
	if len(codes) == 0 {
		return terminology.Sense{}, &Skip{Reason: Unreadable, Detail: "code has no coding"}
	}
	observed := terminology.Observed{Codes: codes, Label: clip(concept.words()), Value: value, Focus: o.focus(), FromLaboratory: o.isFromLaboratory()}
	if specimen := o.specimen(); specimen != nil {
		observed.Specimens = []terminology.Specimen{specimen}
	}
	observed.Manner = slices.Concat(o.BodySite.forms(), o.Method.forms())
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

// specimen is nil unless the Observation contains it.
func (o *Observation) specimen() terminology.Specimen {
	for _, inner := range o.Contained {
		var kind CodeableConcept
		if o.Specimen.Reference == "#"+inner.ID && json.Unmarshal(inner.Kind, &kind) == nil {
			return terminology.NewSpecimen(kind.forms()...)
		}
	}
	return nil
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
