package fhir

import (
	"encoding/json"
	"fmt"
	"slices"
)

// MediaType is that of FHIR's JSON.
const MediaType = "application/fhir+json"

// Type names a kind of resource.
type Type string

// The types that Vigil reads or writes.
const (
	TypeBundle           Type = "Bundle"
	TypeComposition      Type = "Composition"
	TypeEncounter        Type = "Encounter"
	TypeFlag             Type = "Flag"
	TypeObservation      Type = "Observation"
	TypeOperationOutcome Type = "OperationOutcome"
	TypePatient          Type = "Patient"
)

// Base is what every resource starts with.
type Base struct {
	ResourceType Type   `json:"resourceType"`
	ID           string `json:"id,omitempty"`
	Meta         Meta   `json:"meta,omitzero"`
}

// Resource is any struct that embeds Base.
type Resource interface{ Head() Base }

// Head gives the resource's type, id and version.
func (b Base) Head() Base { return b }

// Patient is a person who is cared for.
type Patient struct {
	Base
	Identifier []Identifier  `json:"identifier,omitempty"`
	Name       []HumanName   `json:"name,omitempty"`
	Gender     string        `json:"gender,omitempty"`
	BirthDate  DateTime      `json:"birthDate,omitempty"`
	Link       []PatientLink `json:"link,omitempty"`
}

// PatientLink leads to another record of the same person.
type PatientLink struct {
	Other Reference `json:"other"`
	Type  string    `json:"type"`
}

// Encounter is a stay or a visit.
type Encounter struct {
	Base
	Identifier      []Identifier        `json:"identifier,omitempty"`
	Status          string              `json:"status"`
	Class           Coding              `json:"class,omitzero"`
	Subject         Reference           `json:"subject,omitzero"`
	Period          Period              `json:"period,omitzero"`
	Hospitalization Hospitalization     `json:"hospitalization,omitzero"`
	Location        []EncounterLocation `json:"location,omitempty"`
	PartOf          Reference           `json:"partOf,omitzero"`
}

// Hospitalization says how a stay ended.
type Hospitalization struct {
	DischargeDisposition CodeableConcept `json:"dischargeDisposition,omitzero"`
}

// EncounterLocation is a ward, a room or a bed that the patient is or was in.
type EncounterLocation struct {
	Location     Reference       `json:"location"`
	Status       string          `json:"status,omitempty"`
	PhysicalType CodeableConcept `json:"physicalType,omitzero"`
	Period       Period          `json:"period,omitzero"`
}

// Component is a code with its value. An Observation is one, and may hold more.
type Component struct {
	Code                 CodeableConcept   `json:"code"`
	ValueQuantity        Quantity          `json:"valueQuantity,omitzero"`
	ValueCodeableConcept CodeableConcept   `json:"valueCodeableConcept,omitzero"`
	ValueString          string            `json:"valueString,omitempty"`
	ValueBoolean         *bool             `json:"valueBoolean,omitempty"`
	ValueInteger         *int              `json:"valueInteger,omitempty"`
	ValueRange           json.RawMessage   `json:"valueRange,omitempty"`
	ValueRatio           json.RawMessage   `json:"valueRatio,omitempty"`
	DataAbsentReason     CodeableConcept   `json:"dataAbsentReason,omitzero"`
	Interpretation       []CodeableConcept `json:"interpretation,omitempty"`
	Modifiers            modifiers         `json:"modifierExtension,omitempty"`
}

// ObservationStatus is how far a result has come.
type ObservationStatus string

// The statuses of an Observation.
const (
	Registered     ObservationStatus = "registered"
	Preliminary    ObservationStatus = "preliminary"
	Final          ObservationStatus = "final"
	Amended        ObservationStatus = "amended"
	Corrected      ObservationStatus = "corrected"
	Cancelled      ObservationStatus = "cancelled"
	EnteredInError ObservationStatus = "entered-in-error"
	Unknown        ObservationStatus = "unknown"
)

// Withdraws reports whether any earlier copy of the result no longer holds.
func (s ObservationStatus) Withdraws() bool { return s == Cancelled || s == EnteredInError }

// Observation is a reading, a panel of readings or a score.
type Observation struct {
	Base
	Identifier []Identifier      `json:"identifier,omitempty"`
	Status     ObservationStatus `json:"status"`
	Category   []CodeableConcept `json:"category,omitempty"`
	Component
	Subject           Reference       `json:"subject,omitzero"`
	Encounter         Reference       `json:"encounter,omitzero"`
	EffectiveDateTime DateTime        `json:"effectiveDateTime,omitempty"`
	EffectiveInstant  DateTime        `json:"effectiveInstant,omitempty"`
	EffectivePeriod   Period          `json:"effectivePeriod,omitzero"`
	Issued            DateTime        `json:"issued,omitempty"`
	Performer         []Participant   `json:"performer,omitempty"`
	Device            Participant     `json:"device,omitzero"`
	Focus             []Reference     `json:"focus,omitempty"`
	Specimen          Reference       `json:"specimen,omitzero"`
	BodySite          CodeableConcept `json:"bodySite,omitzero"`
	Method            CodeableConcept `json:"method,omitzero"`
	Contained         []Inner         `json:"contained,omitempty"`
	Note              []Annotation    `json:"note,omitempty"`
	HasMember         []Reference     `json:"hasMember,omitempty"`
	DerivedFrom       []Reference     `json:"derivedFrom,omitempty"`
	Components        []Component     `json:"component,omitempty"`
}

// Flag is an alert.
type Flag struct {
	Base
	Status    string            `json:"status"`
	Category  []CodeableConcept `json:"category,omitempty"`
	Code      CodeableConcept   `json:"code"`
	Subject   Reference         `json:"subject"`
	Period    Period            `json:"period,omitzero"`
	Encounter Reference         `json:"encounter,omitzero"`
}

// Composition is the first entry of a document Bundle.
type Composition struct {
	Base
	Text      Narrative       `json:"text,omitzero"`
	Status    string          `json:"status"`
	Type      CodeableConcept `json:"type"`
	Subject   Reference       `json:"subject,omitzero"`
	Encounter Reference       `json:"encounter,omitzero"`
	Date      DateTime        `json:"date"`
	Author    []Reference     `json:"author"`
	Title     string          `json:"title"`
	Section   []Section       `json:"section,omitempty"`
}

// Section is a part of a Composition.
type Section struct {
	Title string          `json:"title,omitempty"`
	Code  CodeableConcept `json:"code,omitzero"`
	Text  Narrative       `json:"text,omitzero"`
	Entry []Reference     `json:"entry,omitempty"`
}

// OperationOutcome tells a caller what went wrong, or what was left out.
type OperationOutcome struct {
	Base
	Issue []Issue `json:"issue"`
}

// Issue is one line of an OperationOutcome.
type Issue struct {
	Severity    string   `json:"severity"`
	Code        string   `json:"code"`
	Diagnostics string   `json:"diagnostics,omitempty"`
	Expression  []string `json:"expression,omitempty"`
}

// Bundle carries other resources.
type Bundle struct {
	Base
	Identifier Identifier `json:"identifier,omitzero"`
	Type       string     `json:"type"`
	Timestamp  DateTime   `json:"timestamp,omitempty"`
	Total      *int       `json:"total,omitempty"`
	Link       []Link     `json:"link,omitempty"`
	Entry      []Entry    `json:"entry,omitempty"`
}

// Shortfall says that a Bundle of so many entries is not all of a search's results. It is empty if nothing shows that.
func (b *Bundle) Shortfall(entries int) string {
	const advice = ": Vigil fetches no other page, so give it each one"
	hasNext := slices.ContainsFunc(b.Link, func(link Link) bool { return link.Relation == "next" })
	switch {
	case b.Total != nil && *b.Total > entries:
		return fmt.Sprintf("the Bundle is one page of %d results", *b.Total) + advice
	case hasNext:
		return "the Bundle is one page, and links to a next" + advice
	default:
		return ""
	}
}

// Matches counts the entries, without those that a search added to its results.
func (b *Bundle) Matches() (count int) {
	for _, entry := range b.Entry {
		if entry.Search.Mode != "include" && entry.Search.Mode != "outcome" {
			count++
		}
	}
	return count
}

// Link leads to a page of a search.
type Link struct {
	Relation string `json:"relation"`
	URL      string `json:"url"`
}

// Entry is one resource of a Bundle, or one request or response.
type Entry struct {
	FullURL  string          `json:"fullUrl,omitempty"`
	Resource json.RawMessage `json:"resource,omitempty"`
	Search   EntrySearch     `json:"search,omitzero"`
	Request  Request         `json:"request,omitzero"`
	Response Response        `json:"response,omitzero"`
}

// NewEntry wraps a resource for a Bundle.
func NewEntry(fullURL string, resource Resource) (Entry, error) {
	encoded, err := json.Marshal(resource)
	if err != nil {
		return Entry{}, fmt.Errorf("encode a %s: %w", resource.Head().ResourceType, err)
	}
	return Entry{FullURL: fullURL, Resource: encoded}, nil
}

// EntrySearch says why an entry is among a search's results.
type EntrySearch struct {
	Mode string `json:"mode"`
}

// Request is what an entry of a transaction or a batch asks for.
type Request struct {
	Method      string `json:"method"`
	URL         string `json:"url"`
	IfMatch     string `json:"ifMatch,omitempty"`
	IfNoneExist string `json:"ifNoneExist,omitempty"`
}

// Response is the answer to a Request.
type Response struct {
	Status   string           `json:"status"`
	Location string           `json:"location,omitempty"`
	ETag     string           `json:"etag,omitempty"`
	Outcome  OperationOutcome `json:"outcome,omitzero"`
}
