package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"

	"github.com/vigil-health/vigil/internal/format/limit"
	"github.com/vigil-health/vigil/internal/problem"
)

func describe(err error) error {
	if mistake, ok := errors.AsType[yaml.Error](err); ok && mistake.GetToken() != nil {
		return fmt.Errorf("line %d: %s", mistake.GetToken().Position.Line, mistake.GetMessage())
	}
	return err
}

// locateValue finds the line of a value that its own type refused, such as a
// duration, for which the decoder gives no position or no name: it tries each key alone.
func locateValue(text string, own tree, err error) error {
	_, mistyped := errors.AsType[*yaml.TypeError](err)
	if _, positioned := errors.AsType[yaml.Error](err); positioned && !mistyped {
		return describe(err)
	}
	field, err := findCulprit("", own, func(whole any) any { return whole }, err)
	if mistake, ok := errors.AsType[*yaml.TypeError](err); ok {
		err = errors.New(expectation(mistake.DstType))
	}
	return Locate(text, problem.Invalid(strings.TrimPrefix(field, "."), "%v", err))
}

// findCulprit goes down to the innermost key or item of a value that is refused by itself. inPlace makes a whole policy around a value.
func findCulprit(field string, value any, inPlace func(any) any, refusal error) (string, error) {
	type part struct {
		field   string
		value   any
		inPlace func(any) any
	}
	var parts []part
	switch value := value.(type) {
	case tree:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, part{field + "." + key, value[key], func(inner any) any { return inPlace(tree{key: inner}) }})
		}
	case []any:
		for i, item := range value {
			parts = append(parts, part{fmt.Sprintf("%s[%d]", field, i), item, func(inner any) any { return inPlace([]any{inner}) }})
		}
	}
	for _, part := range parts {
		alone, _ := yaml.Marshal(part.inPlace(part.value))
		if err := limit.DecodeYAML(string(alone), &document{}); err != nil {
			return findCulprit(part.field, part.value, part.inPlace, err)
		}
	}
	return field, refusal
}

func expectation(wanted reflect.Type) string {
	switch {
	case wanted == reflect.TypeFor[time.Duration]():
		return "must be a duration with its unit, such as 90s, 30m or 4h"
	case wanted.Kind() == reflect.Int, wanted.Kind() == reflect.Int64:
		return "must be a whole number"
	case wanted.Kind() == reflect.Bool:
		return "must be true or false"
	default:
		return "is not the kind of value that belongs here; 'vigil policy' prints an example"
	}
}

// Locate adds the line of the field that a problem names, or of its nearest parent in the policy's text.
func Locate(text string, err error) error {
	mistake, ok := errors.AsType[*problem.Error](err)
	if !ok {
		return err
	}
	if line, _ := find(rootOf(text), mistake.Field); line > 0 {
		return fmt.Errorf("line %d: %w", line, err)
	}
	return err
}

// rootOf is nil for text with nothing in it.
func rootOf(text string) ast.Node {
	file, err := parser.ParseBytes([]byte(text), 0)
	if err != nil || len(file.Docs) == 0 {
		return nil
	}
	return file.Docs[0].Body
}

// find follows a field such as wards.4B.rules.custom[1] as far as the text has it. It gives that line, and the node if it reached the end.
func find(node ast.Node, field string) (line int, found ast.Node) {
	if anchor, isAnchor := node.(*ast.AnchorNode); isAnchor {
		node = anchor.Value
	}
	if field == "" {
		return 0, node
	}
	descend := func(start, into ast.Node, rest string) (int, ast.Node) {
		line, found := find(into, strings.TrimPrefix(rest, "."))
		return cmp.Or(line, start.GetToken().Position.Line), found
	}
	switch node := node.(type) {
	case *ast.MappingNode:
		for _, entry := range node.Values {
			rest, hasKey := strings.CutPrefix(field, entry.Key.GetToken().Value)
			if hasKey && (rest == "" || rest[0] == '.' || rest[0] == '[') {
				return descend(entry.Key, entry.Value, rest)
			}
		}
	case *ast.SequenceNode:
		written, rest, _ := strings.Cut(strings.TrimPrefix(field, "["), "]")
		if index, err := strconv.Atoi(written); err == nil && index < len(node.Values) {
			return descend(node.Values[index], node.Values[index], rest)
		}
	}
	return 0, nil
}

// checkPlaceNames refuses a name that YAML has changed, as it makes 3.1 of ward 3.10.
func checkPlaceNames(text string) error {
	root := rootOf(text)
	for _, field := range []string{"sites", "wards", "paging.wards"} {
		_, node := find(root, field)
		places, _ := node.(*ast.MappingNode)
		if places == nil {
			continue
		}
		for _, entry := range places.Values {
			if err := checkStaysText(entry.Key); err != nil {
				return err
			}
			if err := checkOtherNames(entry.Value); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkOtherNames(place ast.Node) error {
	_, node := find(place, "also")
	names, _ := node.(*ast.SequenceNode)
	if names == nil {
		return nil
	}
	for _, name := range names.Values {
		if err := checkStaysText(name); err != nil {
			return err
		}
	}
	return nil
}

func checkStaysText(node ast.Node) error {
	name, isScalar := node.(ast.ScalarNode)
	if token := node.GetToken(); isScalar && fmt.Sprint(name.GetValue()) != token.Value {
		return fmt.Errorf("line %d: YAML reads %s as a number, which changes it; put the name in quotes", token.Position.Line, token.Value)
	}
	return nil
}
