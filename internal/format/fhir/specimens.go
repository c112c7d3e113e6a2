package fhir

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unique"

	"github.com/vigil-health/vigil/internal/format/terminology"
)

// An Observation is judged only by the Specimens that it contains. Any other is copied into it, so that it can be run again alone.

const (
	// maxSpecimens bounds what is copied into one Observation.
	maxSpecimens = 8
	// copyOf is the system of an identifier that has the id of the Specimen that was copied.
	copyOf = "urn:vigil:copy-of"
)

// sample is as much of a Specimen as its results need.
type sample struct {
	// kind is the JSON of its type, which many have in common.
	kind      unique.Handle[string]
	collected DateTime
	// These let a culture's result follow its Specimen. The id is empty for one that was contained.
	status, id string
	identifier struct{ system, value string }
}

type sampling struct {
	CollectedDateTime DateTime `json:"collectedDateTime,omitempty"`
	CollectedPeriod   Period   `json:"collectedPeriod,omitzero"`
}

// time is the end of a period, as it is for an Observation.
func (s sampling) time() DateTime {
	return cmp.Or(s.CollectedDateTime, s.CollectedPeriod.End, s.CollectedPeriod.Start)
}

func (m members) sample() sample {
	const mostCodings = 5
	short := func(text string) string { return fmt.Sprintf("%.100s", text) }
	written := member[CodeableConcept](m, "type")
	kind := CodeableConcept{Text: short(written.Text)}
	for _, coding := range written.Coding[:min(len(written.Coding), mostCodings)] {
		system := terminology.System(short(string(coding.System)))
		kind.Coding = append(kind.Coding, Coding{System: system, Code: short(coding.Code), Display: short(coding.Display)})
	}
	encoded, _ := json.Marshal(kind) // it has only strings
	found := sample{kind: unique.Make(string(encoded)), collected: DateTime(short(string(member[sampling](m, "collection").time())))}
	found.status = short(member[string](m, "status"))
	if identifiers := Keys(member[[]Identifier](m, "identifier")); len(identifiers) > 0 {
		found.identifier.system = short(identifiers[0].System)
		found.identifier.value = short(identifiers[0].Value)
	}
	return found
}

// resource writes the sample as a Specimen that a "#id" stands for.
func (s sample) resource(name string) json.RawMessage {
	specimen := members{"type": json.RawMessage(s.kind.Value())}
	specimen.set("resourceType", TypeSpecimen)
	specimen.set("id", strings.TrimPrefix(name, "#"))
	specimen.set("collection", sampling{CollectedDateTime: s.collected})
	if s.status != "" {
		specimen.set("status", s.status)
	}
	identifiers := Keys([]Identifier{{System: s.identifier.system, Value: s.identifier.value}, {System: copyOf, Value: s.id}})
	if len(identifiers) > 0 {
		specimen.set("identifier", identifiers)
	}
	encoded, _ := json.Marshal(specimen) // its members are JSON already
	return encoded
}

func (m members) contain(resources ...json.RawMessage) {
	m.set("contained", append(member[[]json.RawMessage](m, "contained"), resources...))
}

// specimenReferences are an Observation's one, or a report's first few.
func (m members) specimenReferences() []Reference {
	if one := member[Reference](m, "specimen"); one.Key() != "" || one.Display != "" {
		return []Reference{{Reference: clip(one.Reference), Display: clip(one.Display)}}
	}
	var references []Reference
	for _, written := range member[[]Reference](m, "specimen") {
		if len(references) < maxSpecimens {
			references = append(references, Reference{Reference: clip(written.Reference), Display: clip(written.Display)})
		}
	}
	return references
}

// lendSpecimens gives a contained Observation its specimen, or else the container's. It reports whether that says when it was collected.
func (c container) lendSpecimens(resource members) (wasCollected bool) {
	if resource.kind() != TypeObservation {
		return false
	}
	references := resource.specimenReferences()
	isOwn := len(references) > 0
	if !isOwn {
		references = c.specimens
	}
	if !isOwn && len(references) == 1 {
		resource.set("specimen", references[0])
	}
	for _, reference := range references {
		if found, isLocal := c.samples[reference.Reference]; isLocal {
			resource.contain(found.resource(reference.Reference))
			wasCollected = len(references) == 1 && found.collected != ""
		}
	}
	return wasCollected
}

// Specimens are those of a Bundle, or of a set of files. The zero value has none.
type Specimens struct {
	byAddress map[string]sample
	// ofResult has the addresses of a report's specimens, under the address of each of its results.
	ofResult map[string][]string
	bytes    int
}

// Size is about how many bytes of memory they take.
func (s *Specimens) Size() int { return s.bytes }

// DescribesSpecimens is true of the types that Add learns from.
func (t Type) DescribesSpecimens() bool { return t == TypeSpecimen || t == typeDiagnosticReport }

// addressOf makes the relative and the absolute forms of a reference alike.
func addressOf(reference string) string {
	if kind, id := (Reference{Reference: reference}).Target(); id != "" {
		return Refer(kind, id).Reference
	}
	return reference
}

func (m members) addresses(fullURL string) (addresses []string) {
	if id := member[string](m, "id"); id != "" {
		addresses = append(addresses, Refer(m.kind(), id).Reference)
	}
	if fullURL != "" {
		addresses = append(addresses, addressOf(fullURL))
	}
	return addresses
}

// Add takes a Specimen or a DiagnosticReport, and passes over anything else.
func (s *Specimens) Add(fullURL string, resource []byte) {
	var m members
	if parse(resource, &m) != nil {
		return // whoever reads the resource reports what is malformed
	}
	if s.byAddress == nil {
		s.byAddress = map[string]sample{}
		s.ofResult = map[string][]string{}
	}
	switch m.kind() {
	case TypeSpecimen:
		found := m.sample()
		found.id = clip(member[string](m, "id"))
		for _, address := range m.addresses(fullURL) {
			s.keep(address, found)
		}
	case typeDiagnosticReport:
		s.addReport(m)
	default:
	}
}

// entryBytes is about what an entry of a map costs, besides its text.
const entryBytes = 96

func (s *Specimens) keep(address string, found sample) {
	s.byAddress[address] = found
	s.bytes += entryBytes + len(address) + len(found.collected) + len(found.kind.Value())
	s.bytes += entryBytes + len(found.status) + len(found.id) + len(found.identifier.system) + len(found.identifier.value)
}

func (s *Specimens) addReport(report members) {
	var addresses []string
	for _, reference := range report.specimenReferences() {
		address := addressOf(reference.Reference)
		if id, isLocal := strings.CutPrefix(address, "#"); isLocal {
			// Another report may use the same id.
			address = "#" + strconv.Itoa(len(s.byAddress))
			contained := member[[]members](report, "contained")
			i := slices.IndexFunc(contained, func(m members) bool { return member[string](m, "id") == id })
			if i < 0 {
				continue
			}
			s.keep(address, contained[i].sample())
		}
		addresses = append(addresses, address)
		s.bytes += entryBytes + len(address)
	}
	if len(addresses) == 0 {
		return
	}
	for _, result := range member[[]Reference](report, "result") {
		s.ofResult[addressOf(result.Reference)] = addresses
		s.bytes += entryBytes + len(result.Reference)
	}
}

// Enclose gives a resource with the Specimens that it, or an Observation within it, refers to. It reports whether there were any.
func (s *Specimens) Enclose(fullURL string, resource []byte) ([]byte, bool) {
	var m members
	if len(s.byAddress) == 0 || parse(resource, &m) != nil {
		return resource, false
	}
	e := enclosure{from: s, names: map[string]string{}}
	contained := member[[]members](m, "contained")
	for _, inner := range contained {
		if inner.kind() == TypeObservation {
			e.redirect(inner)
		}
	}
	if len(e.addresses) > 0 {
		m.set("contained", contained)
	}
	if m.kind() == TypeObservation || len(contained) > 0 && m.kind() == typeDiagnosticReport {
		e.redirect(m)
	}
	if m.kind() == TypeObservation && m["specimen"] == nil {
		for _, address := range m.addresses(fullURL) {
			for _, specimen := range s.ofResult[address] {
				e.nameFor(specimen)
			}
		}
	}
	if len(e.addresses) == 0 {
		return resource, false
	}
	var copies []json.RawMessage
	for _, address := range e.addresses {
		copies = append(copies, s.byAddress[address].resource(e.names[address]))
	}
	m.contain(copies...)
	enclosed, _ := json.Marshal(m) // its members are JSON already
	return enclosed, true
}

// enclosure gathers the Specimens that are to be copied into one resource.
type enclosure struct {
	from      *Specimens
	addresses []string
	names     map[string]string
}

// nameFor is the "#id" of a Specimen's copy, or empty if there is no such Specimen.
func (e *enclosure) nameFor(address string) string {
	_, exists := e.from.byAddress[address]
	if exists && e.names[address] == "" {
		e.addresses = append(e.addresses, address)
		e.names[address] = "#enclosed-specimen-" + strconv.Itoa(len(e.addresses))
	}
	return e.names[address]
}

// redirect has a resource refer to the copies of its Specimens.
func (e *enclosure) redirect(m members) {
	references := m.specimenReferences()
	for i, reference := range references {
		if !strings.HasPrefix(reference.Reference, "#") {
			references[i].Reference = cmp.Or(e.nameFor(addressOf(reference.Reference)), reference.Reference)
		}
	}
	switch {
	case len(references) == 0:
	case m.kind() == TypeObservation:
		m.set("specimen", references[0])
	default:
		m.set("specimen", references)
	}
}

// EncloseSpecimens rewrites the entries that refer to a Specimen among them.
func (b *Bundle) EncloseSpecimens() {
	var specimens Specimens
	for _, entry := range b.Entry {
		if bytes.Contains(entry.Resource, []byte(`"Specimen"`)) || bytes.Contains(entry.Resource, []byte(`"DiagnosticReport"`)) {
			specimens.Add(entry.FullURL, entry.Resource)
		}
	}
	for i, entry := range b.Entry {
		b.Entry[i].Resource, _ = specimens.Enclose(entry.FullURL, entry.Resource)
	}
}
