package fhir

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/problem"
)

const (
	typeDiagnosticReport Type = "DiagnosticReport"
	// maxContained and maxInherited bound the copying of a container's members into its Observations.
	maxContained = 1000
	maxInherited = 4 << 10
)

// members is a resource's JSON, of which only the top level has been parsed.
type members map[string]json.RawMessage

// member is the zero value if it is missing or malformed. What is malformed in an Observation is reported when that is read.
func member[T any](m members, name string) T {
	var value T
	_ = json.Unmarshal(m[name], &value)
	return value
}

func (m members) set(name string, value any) {
	m[name], _ = json.Marshal(value) // the values are plain data
}

func (m members) kind() Type { return member[Type](m, "resourceType") }

// ContainedObservations gives the Observations within a resource, at any depth, each rewritten to stand alone.
// One takes its container's subject, encounter and time where it has none.
func ContainedObservations(resource []byte) ([][]byte, error) {
	var container members
	if err := parse(resource, &container); err != nil {
		return nil, err
	}
	found, err := container.observations()
	if err != nil {
		return nil, err
	}
	var encoded [][]byte
	for _, observation := range found {
		text, err := json.Marshal(observation)
		if err != nil {
			return nil, fmt.Errorf("encode a contained Observation: %w", err)
		}
		encoded = append(encoded, text)
	}
	return encoded, nil
}

func (m members) observations() ([]members, error) {
	inner, err := m.inner()
	if err != nil || len(inner) == 0 {
		return nil, err
	}
	container := newContainer(m, inner)
	var found []members
	for _, resource := range inner {
		if err := container.release(resource); err != nil {
			return nil, err
		}
		deeper, err := resource.observations()
		if err != nil {
			return nil, err
		}
		if resource.kind() == TypeObservation {
			found = append(found, resource)
		}
		found = append(found, deeper...)
		if len(found) > maxContained {
			return nil, problem.TooLarge("contained", "a resource may contain at most %d Observations", maxContained)
		}
	}
	return found, nil
}

// inner lists the contained resources or, of a Bundle, the entries'.
func (m members) inner() ([]members, error) {
	var inner []members
	if m["contained"] != nil && json.Unmarshal(m["contained"], &inner) != nil {
		return nil, problem.Invalid("contained", "it must be a list of resources")
	}
	if m.kind() == TypeBundle {
		bundle := Bundle{Entry: member[[]Entry](m, "entry")}
		bundle.EncloseSpecimens()
		for _, entry := range bundle.Entry {
			var resource members
			_ = json.Unmarshal(entry.Resource, &resource) // an entry need have none
			inner = append(inner, resource)
		}
	}
	if len(inner) > maxContained {
		return nil, problem.TooLarge("contained", "a resource may contain at most %d others", maxContained)
	}
	return slices.DeleteFunc(inner, func(resource members) bool { return resource == nil }), nil
}

// container is what the resources within one may rely on.
type container struct {
	kind Type
	// local has the type of each contained resource, and patients a reference to each Patient, by the "#id" that stands for it.
	local    map[string]Type
	patients map[string]Reference
	// defaults are for the members that a contained resource lacks.
	defaults members
	// id, identifier and status are set only for a report or a panel, whose versions are versions of its results.
	id         string
	identifier Identifier
	status     ObservationStatus
	// samples are the contained Specimens, by "#id", and specimens the container's own references to any.
	samples   map[string]sample
	specimens []Reference
	// outcomes are the Observations that a Goal cites as measured.
	outcomes map[string]bool
}

var effectiveMembers = []string{"effectiveDateTime", "effectiveInstant", "effectivePeriod"}

func newContainer(m members, inner []members) container {
	c := container{kind: m.kind(), local: map[string]Type{}, patients: map[string]Reference{}, defaults: members{}}
	c.samples = map[string]sample{}
	c.outcomes = map[string]bool{}
	c.specimens = m.specimenReferences()
	for _, outcome := range member[[]Reference](m, "outcomeReference") {
		c.outcomes[outcome.Reference] = true
	}
	for _, resource := range inner {
		c.addLocal("#"+member[string](resource, "id"), resource)
	}
	c.addLocal("#", m)
	for _, name := range append([]string{"subject", "encounter", "issued", "modifierExtension", "implicitRules"}, effectiveMembers...) {
		if m[name] != nil {
			c.defaults[name] = m[name]
		}
	}
	if m["subject"] == nil && m["patient"] != nil {
		c.defaults["subject"] = m["patient"]
	}
	id := member[string](m, "id")
	identifier, _ := containerIdentifier(m)
	switch c.kind {
	case TypePatient:
		c.defaults.set("subject", Reference{Reference: "#"})
	case TypeEncounter:
		c.defaults.set("encounter", Reference{Reference: Refer(TypeEncounter, id).Reference, Identifier: identifier})
	case typeDiagnosticReport, TypeObservation:
		c.id = id
		c.identifier = identifier
		c.status = member[ObservationStatus](m, "status")
	default:
	}
	return c
}

// containerIdentifier is an Encounter's number. Another container's names its stored results, so the choice of it may never change.
func containerIdentifier(m members) (Identifier, bool) {
	identifiers := member[[]Identifier](m, "identifier")
	if m.kind() == TypeEncounter {
		return visitNumbers.chief(identifiers)
	}
	return visitNumbers.chiefByCodeAlone(identifiers)
}

func (c container) addLocal(name string, resource members) {
	c.local[name] = resource.kind()
	if resource.kind() == TypeSpecimen {
		c.samples[name] = resource.sample()
	}
	if resource.kind() != TypePatient {
		return
	}
	identifier, found := recordNumbers.chief(member[[]Identifier](resource, "identifier"))
	id := member[string](resource, "id")
	switch {
	case found:
		c.patients[name] = Reference{Identifier: Identifier{System: identifier.System, Value: identifier.Value}}
	case name == "#" && id != "":
		c.patients[name] = Refer(TypePatient, id)
	}
}

// release rewrites a resource so that it means the same outside its container.
func (c container) release(resource members) error {
	if c.kind == TypeBundle {
		return nil // an entry stands alone already
	}
	if c.disowns(resource) {
		resource.set("focus", []Reference{{Display: "part of a " + string(c.kind)}})
	}
	wasCollected := c.lendSpecimens(resource)
	hasTime := wasCollected || slices.ContainsFunc(effectiveMembers, func(name string) bool { return resource[name] != nil })
	inherited := len(c.id) + len(c.identifier.Token())
	for name, value := range c.defaults {
		if resource[name] == nil && (!hasTime || !slices.Contains(effectiveMembers, name)) {
			resource[name] = value
			inherited += len(value)
		}
	}
	if patient, isLocal := c.patients[member[Reference](resource, "subject").Reference]; isLocal {
		resource.set("subject", patient)
		inherited += len(patient.Key())
	}
	if inherited > maxInherited {
		return problem.TooLarge("contained", "the container's subject, encounter, time and identifier may have at most %d bytes", maxInherited)
	}
	if c.status.Withdraws() {
		resource.set("status", c.status)
	}
	c.rename(resource)
	c.typePerformers(resource)
	return nil
}

// disowns reports whether the container makes an Observation something other than a measurement of its patient.
func (c container) disowns(resource members) bool {
	switch c.kind {
	case "Goal", "PlanDefinition", "ActivityDefinition":
		return !c.outcomes["#"+member[string](resource, "id")]
	case "Device", "DeviceMetric", "FamilyMemberHistory", "RelatedPerson":
		return resource["subject"] == nil
	default:
		return false
	}
}

// rename replaces a local id, such as "1", which would tie together the results of unrelated reports.
func (c container) rename(resource members) {
	localID := "#" + member[string](resource, "id")
	delete(resource, "id")
	if localID == "#" {
		return
	}
	if c.id != "" {
		resource.set("id", c.id+localID)
	}
	if c.identifier.Value != "" && resource["identifier"] == nil {
		resource.set("identifier", []Identifier{{System: c.identifier.System, Value: c.identifier.Value + localID}})
	}
}

// typePerformers keeps a contained Device from passing for a person.
func (c container) typePerformers(resource members) {
	performers := member[[]Participant](resource, "performer")
	for i, performer := range performers {
		if strings.HasPrefix(performer.Reference, "#") && performer.Type == "" {
			performers[i].Type = Type(fmt.Sprintf("%.64s", c.local[performer.Reference]))
		}
	}
	if len(performers) > 0 {
		resource.set("performer", performers)
	}
}
