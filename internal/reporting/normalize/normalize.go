// Package normalize rewrites a facility's resources into the codes and places that a measure expects.
package normalize

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/shopspring/decimal"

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
	path := problem.Within("path", o.Path.checkTarget())
	switch o.Kind {
	case CodeMap:
		if len(o.Codes) == 0 || slices.ContainsFunc(o.Codes, func(pair CodePair) bool { return pair.From.Code == "" || pair.To.Code == "" }) {
			return problem.Invalid("codes", "give at least one pair, each with a code on both sides")
		}
		return path
	case CopyProperty:
		return cmp.Or(path, problem.Within("source", o.Source.check()))
	case ConditionalTransform:
		for i, condition := range o.Conditions {
			path = cmp.Or(path, problem.Within(fmt.Sprintf("conditions[%d].path", i), condition.Path.check()))
		}
		return cmp.Or(path, problem.Require("value", string(o.Value)))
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
	for _, operation := range operations {
		if err == nil && operation.ResourceType == kind {
			resource, err = operation.apply(resource)
		}
	}
	if err != nil {
		return nil, err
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
		location, isObject := resource.(object)
		for _, found := range Path("identifier").find(resource) {
			if identifier, _ := found.(object); isObject && identifier["value"] != nil {
				coding := object{"code": identifier["value"]}
				if identifier["system"] != nil {
					coding["system"] = identifier["system"]
				}
				location["type"] = append(Path("type").find(resource), object{"coding": []node{coding}})
			}
		}
	}
	return resource, nil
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
	if c.Operator == "Exists" || c.Operator == "NotExists" {
		return len(found) > 0 == (c.Operator == "Exists")
	}
	return slices.ContainsFunc(found, func(value node) bool { return slices.Contains(orders[c.Operator], compare(value, c.Value)) })
}

// compare orders numbers as numbers and times as times. A code that looks like a number is still text.
func compare(value node, other string) int {
	text := fmt.Sprint(value)
	if _, isNumber := value.(json.Number); isNumber {
		var numbers [2]decimal.Decimal
		var errs [2]error
		numbers[0], errs[0] = clinical.ParseNumber(text)
		if numbers[1], errs[1] = clinical.ParseNumber(other); cmp.Or(errs[:]...) == nil {
			return numbers[0].Cmp(numbers[1])
		}
	}
	a, _, aErr := fhir.DateTime(text).Span()
	if b, _, bErr := fhir.DateTime(other).Span(); aErr == nil && bErr == nil {
		return a.Compare(b)
	}
	return cmp.Compare(text, other)
}
