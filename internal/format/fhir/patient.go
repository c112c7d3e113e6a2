package fhir

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/problem"
)

// Identifier systems for what came by a route that names no URI.
const (
	mrnSystem   = "urn:vigil:mrn"
	VisitSystem = "urn:vigil:visit"
	// ResourceIDAuthority issues the MRN of a Patient that has an id and no identifier.
	ResourceIDAuthority = "urn:vigil:resource-id"
)

const identifierTypes terminology.System = "http://terminology.hl7.org/CodeSystem/v2-0203"

// Person is a Patient in Vigil's terms.
type Person struct {
	MRN       string
	Authority string
	Name      string
	BirthDate *time.Time
	// Misfiled are the patient's other numbers under which a record may have been made.
	Misfiled []RecordNumber
}

// RecordNumber is a number with the authority that issued it.
type RecordNumber struct{ MRN, Authority string }

// Person picks the patient's record number, whatever the order of the identifiers.
func (p *Patient) Person() (Person, error) {
	person := Person{MRN: p.ID, Authority: ResourceIDAuthority, Name: fullName(p.Name)}
	if identifier, found := recordNumbers.chief(p.Identifier); found {
		person.MRN = strings.TrimSpace(identifier.Value)
		person.Authority = Authority(identifier.System)
	}
	if person.MRN == "" {
		return Person{}, problem.Invalid("identifier", "a patient needs a record number, which is not a social security, licence or passport number")
	}
	for _, other := range recordNumbers.mistakable(p.Identifier) {
		person.Misfiled = append(person.Misfiled, RecordNumber{MRN: strings.TrimSpace(other.Value), Authority: Authority(other.System)})
	}
	born, err := p.BirthDate.start("birthDate")
	if p.BirthDate != "" {
		person.BirthDate = new(time.Date(born.Year(), born.Month(), born.Day(), 0, 0, 0, 0, time.UTC))
	}
	return person, err
}

func fullName(names []HumanName) string {
	if len(names) == 0 {
		return ""
	}
	name := names[max(0, slices.IndexFunc(names, func(n HumanName) bool { return n.Use == "official" }))]
	return strings.TrimSpace(cmp.Or(name.Text, strings.Join(name.Given, " ")+" "+name.Family))
}

// Authority is the assigning authority that an identifier's system stands for.
func Authority(system string) string {
	if escaped, found := strings.CutPrefix(system, mrnSystem+":"); found {
		if authority, err := url.PathUnescape(escaped); err == nil {
			return authority
		}
	}
	if system == mrnSystem {
		return ""
	}
	return system
}

var absoluteURI = regexp.MustCompile(`^(https?|urn):\S+$`)

// Identifier is the patient's record number. Authority reverses its system.
func (p Person) Identifier() Identifier {
	identifier := Identifier{Type: Concept("", terminology.Code{System: identifierTypes, Code: "MR"}), System: p.Authority, Value: p.MRN}
	if !absoluteURI.MatchString(p.Authority) {
		identifier.System = strings.TrimSuffix(mrnSystem+":"+url.PathEscape(p.Authority), ":")
	}
	return identifier
}

// Patient writes the person as a resource.
func (p Person) Patient(id string) Patient {
	patient := Patient{Base: Base{ResourceType: TypePatient, ID: id}, Identifier: []Identifier{p.Identifier()}}
	if p.Name != "" {
		patient.Name = []HumanName{{Text: p.Name}}
	}
	if p.BirthDate != nil {
		patient.BirthDate = Day(*p.BirthDate)
	}
	return patient
}
