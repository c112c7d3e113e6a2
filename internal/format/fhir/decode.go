package fhir

import (
	"fmt"
	"slices"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/problem"
)

// Reason is why something gave Vigil nothing. There are few, so that a summary can count by them.
type Reason string

// The reasons. Only Unreadable is the sender's fault.
const (
	OtherType    Reason = "a type of resource that Vigil does not keep"
	NoAdmission  Reason = "an encounter that is no admission"
	UnmappedCode Reason = "a code that is not mapped to a measure"
	NoReading    Reason = "a panel or a score, which is no reading itself"
	IgnoredCode  Reason = "a code that is ignored"
	NotOwn       Reason = "a value of another specimen or subject"
	NoValue      Reason = "no value"
	Retracted    Reason = "cancelled or entered in error"
	OnePage      Reason = "part of a search's results"
	Unreadable   Reason = "unreadable"
)

// Skip is a resource, or a part of one, that was left out.
type Skip struct {
	Reason Reason
	Detail string
	// Code and Label are the sender's, for an UnmappedCode.
	Code  terminology.Code
	Label string
}

func (s Skip) String() string {
	if s.Detail == "" {
		return string(s.Reason)
	}
	return string(s.Reason) + ": " + s.Detail
}

// Item is what one resource says. It has at most one of Person, Stay and
// Result. If it gives nothing that Vigil can use, Skipped says why.
type Item struct {
	Base
	// FullURL is the address by which the other entries of its Bundle may refer to it.
	FullURL string

	Person *Person
	Stay   *Stay
	Result *Result
	// Skipped may accompany a Result, for the components that were left out.
	Skipped []Skip
	// Text is the resource, if it DescribesSpecimens or is an Observation whose specimen may be elsewhere.
	Text []byte
}

// Decoder turns resources into Vigil's terms. The zero value knows the standard codes.
type Decoder struct {
	// Mapped may be nil.
	Mapped terminology.Mapper
	// Source is that of an Observation that does not say.
	Source clinical.Source
}

// Decode reads a resource, a Bundle or a line of NDJSON, and gives one Item
// for each resource in it. It fails only if the text as a whole is not FHIR.
func (d Decoder) Decode(data []byte) ([]Item, error) {
	if err := CheckResults(data); err != nil {
		return nil, err
	}
	var head Base
	if err := Parse(data, &head); err != nil {
		return nil, err
	}
	if head.ResourceType != TypeBundle {
		return d.decodeResource(head, data), nil
	}
	var bundle Bundle
	if err := Parse(data, &bundle); err != nil {
		return nil, err
	}
	bundle.EncloseSpecimens()
	var items []Item
	for i, entry := range bundle.Entry {
		items = append(items, d.decodeEntry(i, entry)...)
	}
	return append(items, bundle.shortfallItems(bundle.Matches())...), nil
}

// DecodeOutline reads what is left of a Bundle when its entries have gone to DecodeEntry.
func DecodeOutline(data []byte, entries int) []Item {
	var bundle Bundle
	_ = parse(data, &bundle) // a member of the wrong type is passed over, and the rest are read
	return bundle.shortfallItems(entries)
}

func (b *Bundle) shortfallItems(entries int) []Item {
	if shortfall := b.Shortfall(entries); shortfall != "" {
		return []Item{{Base: Base{ResourceType: TypeBundle}, Skipped: []Skip{{Reason: OnePage, Detail: shortfall}}}}
	}
	return nil
}

// DecodeEntry reads one entry of a Bundle that is too large to Decode whole.
func (d Decoder) DecodeEntry(index int, data []byte) []Item {
	var entry Entry
	if err := parse(data, &entry); err != nil {
		return []Item{unreadableEntry(index, err)}
	}
	return d.decodeEntry(index, entry)
}

func (d Decoder) decodeEntry(index int, entry Entry) []Item {
	items, err := d.Decode(entry.Resource)
	if entry.Resource == nil {
		err = problem.Invalid("", "it has no resource")
	}
	if err != nil {
		items = []Item{unreadableEntry(index, err)}
	}
	if len(items) > 0 && items[0].FullURL == "" {
		items[0].FullURL = entry.FullURL
	}
	return items
}

func unreadableEntry(index int, cause error) Item {
	return Item{Skipped: []Skip{{Reason: Unreadable, Detail: fmt.Sprintf("entry[%d]: %v", index, cause)}}}
}

// decodeResource gives the resource's own Item, and then one for each Observation that it contains.
func (d Decoder) decodeResource(head Base, data []byte) []Item {
	items := []Item{d.item(head, data)}
	contained, err := ContainedObservations(data)
	if err != nil {
		return append(items, Item{Skipped: []Skip{{Reason: Unreadable, Detail: err.Error()}}})
	}
	for _, observation := range contained {
		head := Base{ResourceType: TypeObservation}
		_ = parse(observation, &head) // reading the Observation reports what is malformed
		items = append(items, d.item(head, observation))
	}
	return items
}

func (d Decoder) item(head Base, data []byte) Item {
	item := Item{Base: head}
	if head.ResourceType.DescribesSpecimens() {
		item.Text = data
	}
	if err := d.fill(&item, data); err != nil {
		return Item{Base: head, Result: item.Result, Text: item.Text, Skipped: []Skip{{Reason: Unreadable, Detail: err.Error()}}}
	}
	return item
}

func (d Decoder) fill(item *Item, data []byte) error {
	switch item.ResourceType {
	case TypePatient:
		patient, err := Read[Patient](data)
		if err != nil {
			return err
		}
		person, err := patient.Person()
		item.Person = &person
		return err
	case TypeEncounter:
		encounter, err := Read[Encounter](data)
		if err != nil {
			return err
		}
		stay, err := encounter.Stay()
		if err != nil {
			return err
		}
		if stay.Status == "" {
			item.Skipped = []Skip{{Reason: NoAdmission, Detail: "it is " + encounter.Status}}
			return nil
		}
		item.Stay = &stay
		return nil
	case TypeObservation:
		observation, err := ReadObservation(data)
		if err != nil {
			item.Result = new(d.Salvage(data, err))
			return err
		}
		if err := observation.CheckSize(); err != nil {
			return err
		}
		result, skipped, err := d.Result(observation)
		item.Result = &result
		item.Skipped = skipped
		if len(observation.specimens()) == 0 && result.mayDependOnSpecimen(observation) {
			item.Text = data
		}
		return err
	default:
		item.Skipped = []Skip{{Reason: OtherType, Detail: fmt.Sprintf("%.64s", item.ResourceType)}}
		return nil
	}
}

// mayDependOnSpecimen is true of a measure that has a specimen, or that a laboratory's report could give one.
func (r *Result) mayDependOnSpecimen(o *Observation) bool {
	hasOne := o.Specimen.Reference != "" || o.isFromLaboratory()
	return slices.ContainsFunc(r.Rows, func(row terminology.Row) bool {
		return slices.ContainsFunc(row.Measures, func(measure clinical.Measure) bool { return hasOne || measure.Definition().Lab })
	})
}

// modifiers may reverse what a resource says, so FHIR requires a reader that does not know one to refuse it.
type modifiers []struct{ URL string }

func (m modifiers) check() error {
	if len(m) > 0 {
		return problem.Invalid("modifierExtension", "Vigil does not know how %.200q changes the meaning", m[0].URL)
	}
	return nil
}

// Read parses one resource, and refuses a modifier extension.
func Read[R Resource](data []byte) (resource R, err error) {
	var guard struct {
		Base
		Modifiers modifiers `json:"modifierExtension"`
	}
	if err := Parse(data, &guard); err != nil {
		return resource, err
	}
	if err := guard.Modifiers.check(); err != nil {
		return resource, err
	}
	err = parse(data, &resource)
	return resource, err
}

// ReadObservation is Read in one pass, for the resource that makes up most of the traffic.
func ReadObservation(data []byte) (*Observation, error) {
	var guarded struct {
		Observation
		ImplicitRules string `json:"implicitRules"`
	}
	if err := Parse(data, &guarded); err != nil {
		return nil, err
	}
	if err := guarded.Modifiers.check(); err != nil {
		return nil, err
	}
	for _, component := range guarded.Components {
		if err := component.Modifiers.check(); err != nil {
			return nil, problem.Within("component", err)
		}
	}
	if guarded.ImplicitRules != "" {
		return nil, problem.Invalid("implicitRules", "Vigil does not know how %.200q changes the meaning", guarded.ImplicitRules)
	}
	return &guarded.Observation, nil
}
