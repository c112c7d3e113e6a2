package fhir

import (
	"encoding/json"
	"fmt"
	"maps"
)

const (
	typeMedication     Type = "Medication"
	typeServiceRequest Type = "ServiceRequest"
	// mostEnclosed and mostEnclosedBytes bound the copying of a Bundle's resources into those that need them.
	mostEnclosed      = 10
	mostEnclosedBytes = 8 << 10
)

// TreatmentReferents are the Medications and ServiceRequests of a Bundle, cut down to what its treatments need of them.
type TreatmentReferents struct {
	byName map[string]members
	// requestsFor has the ServiceRequests that name each Specimen.
	requestsFor map[string][]members
}

// NewTreatmentReferents passes over what it cannot read, which then identifies nothing.
func NewTreatmentReferents(entries []Entry) TreatmentReferents {
	r := TreatmentReferents{byName: map[string]members{}, requestsFor: map[string][]members{}}
	for _, entry := range entries {
		var resource members
		if json.Unmarshal(entry.Resource, &resource) != nil || resource.kind() != typeMedication && resource.kind() != typeServiceRequest {
			continue
		}
		outline := members{}
		for _, name := range []string{"resourceType", "status", "code", "form", "ingredient"} {
			if len(resource[name]) > 0 && len(resource[name]) <= mostEnclosedBytes {
				outline[name] = resource[name]
			}
		}
		for _, name := range resource.addresses(entry.FullURL) {
			r.byName[name] = outline
		}
		for _, specimen := range member[[]Reference](resource, "specimen") {
			address := addressOf(specimen.Reference)
			r.requestsFor[address] = append(r.requestsFor[address], outline)
		}
	}
	return r
}

func (r TreatmentReferents) find(reference Reference) members {
	return r.byName[addressOf(reference.Reference)]
}

// Enclose makes an entry's treatment stand alone, by containing what it needs of the other entries.
func (r TreatmentReferents) Enclose(entry *Entry) []byte {
	var resource members
	if json.Unmarshal(entry.Resource, &resource) != nil || resource == nil {
		return entry.Resource // reading it says what is wrong
	}
	var needed []members
	if medication := r.find(member[Reference](resource, "medicationReference")); medication != nil {
		needed = append(needed, medication)
		resource.set("medicationReference", Reference{Reference: "#" + enclosedID(0)})
	}
	for _, request := range member[[]Reference](resource, "request") {
		if found := r.find(request); found != nil {
			needed = append(needed, found)
		}
	}
	for _, name := range resource.addresses(entry.FullURL) {
		needed = append(needed, r.requestsFor[name]...)
	}
	if len(needed) == 0 {
		return entry.Resource
	}
	contained := member[[]members](resource, "contained")
	for i, outline := range needed[:min(len(needed), mostEnclosed)] {
		outline = maps.Clone(outline)
		outline.set("id", enclosedID(i))
		contained = append(contained, outline)
	}
	resource.set("contained", contained)
	text, _ := json.Marshal(resource) // it was all JSON
	return text
}

func enclosedID(index int) string { return fmt.Sprintf("from-bundle-%d", index+1) }
