// Package normalize rewrites a facility's resources into the codes and places that a measure expects.
package normalize

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/problem"
)

// Kind is one of the four operations.
type Kind string

// The kinds.
const (
	CodeMap              Kind = "CodeMap"
	CopyProperty         Kind = "CopyProperty"
	ConditionalTransform Kind = "ConditionalTransform"
	CopyLocation         Kind = "CopyLocation"
)

// Operation changes resources of one type.
type Operation struct {
	Kind         Kind      `json:"kind" enum:"CodeMap,CopyProperty,ConditionalTransform,CopyLocation"`
	ResourceType fhir.Type `json:"resource_type"`
	Path         Path      `json:"path,omitempty" doc:"The coding to map, or the element to set."`

	Codes      []CodePair      `json:"codes,omitempty" doc:"CodeMap."`
	Source     Path            `json:"source,omitempty" doc:"CopyProperty."`
	Value      json.RawMessage `json:"value,omitempty" doc:"ConditionalTransform."`
	Conditions []Condition     `json:"conditions,omitempty" doc:"ConditionalTransform. All must hold."`
}

// CodePair turns one coding into another.
type CodePair struct {
	From fhir.Coding `json:"from"`
	To   fhir.Coding `json:"to"`
}

// Condition is about the values at a path. It holds if it does for any of them.
type Condition struct {
	Path     Path   `json:"path"`
	Operator string `json:"operator" enum:"Equal,NotEqual,GreaterThan,GreaterThanOrEqual,LessThan,LessThanOrEqual,Exists,NotExists"`
	Value    string `json:"value,omitempty"`
}

// orders are the results of a comparison that satisfy each operator.
var orders = map[string][]int{
	"Equal": {0}, "NotEqual": {-1, 1}, "GreaterThan": {1}, "GreaterThanOrEqual": {0, 1}, "LessThan": {-1}, "LessThanOrEqual": {-1, 0},
}

// Validate refuses an operation that could never do what it says.
func (o Operation) Validate() error {
	switch o.Kind {
	case CodeMap:
		lacksCode := func(pair CodePair) bool { return pair.From.Code == "" || pair.To.Code == "" }
		if len(o.Codes) == 0 || slices.ContainsFunc(o.Codes, lacksCode) {
			return problem.Invalid("codes", "give at least one pair, each with a code on both sides")
		}
		return problem.Within("path", o.Path.checkTarget())
	case CopyProperty:
		if err := o.Path.checkTarget(); err != nil {
			return problem.Within("path", err)
		}
		return problem.Within("source", o.Source.check())
	case ConditionalTransform:
		if err := o.Path.checkTarget(); err != nil {
			return problem.Within("path", err)
		}
		for i, condition := range o.Conditions {
			if err := condition.Path.check(); err != nil {
				return problem.Within(fmt.Sprintf("conditions[%d].path", i), err)
			}
		}
		return problem.Require("value", string(o.Value))
	default:
		if o.ResourceType != "Location" {
			return problem.Invalid("resource_type", "%s is for a Location", o.Kind)
		}
		return nil
	}
}

func decode(text []byte) (value node, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber() // 2.0 must not become 2
	err = decoder.Decode(&value)
	return value, err
}

// Apply runs, in order, the operations that are for the resource's type.
func Apply(operations []Operation, kind fhir.Type, raw json.RawMessage) (json.RawMessage, error) {
	if !slices.ContainsFunc(operations, func(o Operation) bool { return o.ResourceType == kind }) {
		return raw, nil
	}
	resource, err := decode(raw)
	if err != nil {
		return nil, err
	}
	for _, operation := range operations {
		if operation.ResourceType != kind {
			continue
		}
		resource, err = operation.apply(resource)
		if err != nil {
			return nil, err
		}
	}
	return json.Marshal(resource)
}

func (o Operation) apply(resource node) (node, error) {
	switch o.Kind {
	case CodeMap:
		for _, coding := range slices.Concat(o.Path.find(resource), (o.Path + ".coding").find(resource)) {
			o.mapCoding(coding)
		}
	case CopyProperty:
		if found := o.Source.find(resource); len(found) > 0 {
			copied, _ := json.Marshal(found[0]) // it was decoded a moment ago
			return o.Path.set(resource, copied)
		}
	case ConditionalTransform:
		if !slices.ContainsFunc(o.Conditions, func(c Condition) bool { return !c.holds(resource) }) {
			return o.Path.set(resource, o.Value)
		}
	case CopyLocation:
		copyIdentifiersToTypes(resource)
	}
	return resource, nil
}

// copyIdentifiersToTypes gives a Location a type for each of its identifiers, so that a code set can name it.
func copyIdentifiersToTypes(resource node) {
	location, isObject := resource.(object)
	if !isObject {
		return
	}
	for _, found := range Path("identifier").find(location) {
		identifier, _ := found.(object)
		if identifier["value"] == nil {
			continue
		}
		coding := object{"code": identifier["value"]}
		if identifier["system"] != nil {
			coding["system"] = identifier["system"]
		}
		location["type"] = append(Path("type").find(location), object{"coding": []node{coding}})
	}
}

func (o Operation) mapCoding(found node) {
	coding, _ := found.(object)
	system, _ := coding["system"].(string)
	for _, pair := range o.Codes {
		if coding["code"] == pair.From.Code && system == string(pair.From.System) {
			clear(coding)
			for name, value := range map[string]string{"system": string(pair.To.System), "code": pair.To.Code, "display": pair.To.Display} {
				if value != "" {
					coding[name] = value
				}
			}
			return
		}
	}
}

func (c Condition) holds(resource node) bool {
	found := c.Path.find(resource)
	switch c.Operator {
	case "Exists":
		return len(found) > 0
	case "NotExists":
		return len(found) == 0
	default:
		return slices.ContainsFunc(found, func(value node) bool { return slices.Contains(orders[c.Operator], compare(value, c.Value)) })
	}
}

// compare orders numbers as numbers and times as times. A code that looks like a number is still text.
func compare(value node, other string) int {
	text := fmt.Sprint(value)
	if _, isNumber := value.(json.Number); isNumber {
		a, aErr := clinical.ParseNumber(text)
		b, bErr := clinical.ParseNumber(other)
		if aErr == nil && bErr == nil {
			return a.Cmp(b)
		}
	}
	a, _, aErr := fhir.DateTime(text).Span()
	b, _, bErr := fhir.DateTime(other).Span()
	if aErr == nil && bErr == nil {
		return a.Compare(b)
	}
	return cmp.Compare(text, other)
}
