package fhir

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/vigil-health/vigil/internal/format/limit"
	"github.com/vigil-health/vigil/internal/problem"
)

var typeName = regexp.MustCompile(`^([A-Z][a-z]+){1,8}$`)

// lenient reads as encoding/json does: it takes a repeated member, and goes on past one of the wrong type.
var lenient = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv2.WithUnmarshalers(jsonv2.UnmarshalFromFunc(readNumber)))

func readNumber(decoder *jsontext.Decoder, number *json.Number) error {
	value, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	if value.Kind() == '0' {
		*number = json.Number(value)
		return nil
	}
	// Senders also put numbers in quotes.
	if json.Unmarshal(value, number) != nil {
		field := strings.Join(slices.Collect(decoder.StackPointer().Tokens()), ".")
		return problem.Invalid(fmt.Sprintf("%.200s", field), "%.40s is not a number", []byte(value))
	}
	return nil
}

// Parse reads a whole JSON text into a resource, within Limit.
func Parse(data []byte, into Resource) error { return ParseWithin(Limit, data, into) }

// ParseWithin is Parse with another limit.
func ParseWithin(most limit.JSON, data []byte, into Resource) error {
	if err := parseWithin(most, data, into); err != nil {
		return err
	}
	kind := into.Head().ResourceType
	if kind == "" {
		return problem.Invalid("", "not a FHIR resource: it has no resourceType")
	}
	if !typeName.MatchString(string(kind)) {
		return problem.Invalid("resourceType", "%.40q is not spelt as a type is, such as Observation", kind)
	}
	return nil
}

func parse[T any](data []byte, into T) error { return parseWithin(Limit, data, into) }

func parseWithin[T any](most limit.JSON, data []byte, into T) error {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("<")) {
		return problem.Invalid("", "this is XML, and Vigil reads FHIR as JSON only")
	}
	if _, err := most.Check(data); err != nil {
		return err
	}
	if at := findNUL(data); at >= 0 {
		return problem.Invalid("", "a string contains a NUL character, at byte %d", at)
	}
	err := jsonv2.Unmarshal(data, into, lenient)
	if explained, ok := errors.AsType[*problem.Error](err); ok {
		return explained
	}
	if mismatch, ok := errors.AsType[*jsonv1.UnmarshalTypeError](err); ok {
		return problem.Invalid("", "%q cannot be a JSON %.40s", mismatch.Field, mismatch.Value)
	}
	if syntax, ok := errors.AsType[*jsonv1.SyntaxError](err); ok {
		return problem.Invalid("", "not JSON: %v, at byte %d", syntax, syntax.Offset)
	}
	if err != nil {
		return problem.Invalid("", "not a FHIR resource: %.200s", err)
	}
	return nil
}

// findNUL gives the place of an escaped NUL, or -1.
func findNUL(data []byte) int {
	if !bytes.Contains(data, []byte(`\u0000`)) {
		return -1
	}
	for i := 0; i < len(data); i++ {
		if data[i] != '\\' {
			continue
		}
		i++
		if bytes.HasPrefix(data[i:], []byte("u0000")) {
			return i
		}
	}
	return -1
}
