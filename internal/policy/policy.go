// Package policy reads the one YAML file in which a hospital states its
// choices, over built-in defaults, and refuses a file that cannot be meant.
package policy

import (
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // time_zone must not depend on what the host has installed

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/parser"

	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/format/limit"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/problem"
)

// Defaults is the built-in policy, with the comments that document it.
//
//go:embed default.yaml
var Defaults string

// Policy is a hospital's whole policy.
type Policy struct {
	TimeZone      Zone                       `json:"time_zone"`
	Rules         rules.Policy               `json:"rules"`
	Alerts        triage.Policy              `json:"alerts"`
	SepsisBundles care.Policy                `json:"sepsis_bundles"`
	Bundles       care.Definitions           `json:"bundles"`
	Treatments    terminology.TreatmentCodes `json:"treatments"`
	Rounds        Rounds                     `json:"rounds"`
	Paging        Paging                     `json:"paging"`
}

// Rounds says when observations are due, and when their absence is the feed's fault.
type Rounds struct {
	Intervals    rules.Intervals `json:"intervals"`
	PageAfter    time.Duration   `json:"page_after"`
	FeedPatients int             `json:"feed_patients"`
	FeedSilence  time.Duration   `json:"feed_silence"`
}

// Zone is a time zone, written as its IANA name.
type Zone struct{ *time.Location }

// UnmarshalText looks the zone up.
func (z *Zone) UnmarshalText(name []byte) (err error) {
	z.Location, err = time.LoadLocation(string(name))
	return err
}

// Default returns the built-in policy.
func Default() *Policy {
	policy, err := Parse("")
	if err != nil {
		panic("the built-in policy is invalid: " + err.Error())
	}
	return policy
}

// Load reads a hospital's file; with no path it gives the defaults.
func Load(path string) (*Policy, error) {
	if path == "" {
		return Default(), nil
	}
	text, err := limit.ReadYAML(path)
	if err != nil {
		return nil, fmt.Errorf("read the policy: %w", err)
	}
	policy, err := Parse(string(text))
	if err != nil {
		return nil, fmt.Errorf("policy %s: %w", path, err)
	}
	return policy, nil
}

// tree is YAML before it has been given types.
type tree = map[string]any

// Parse lays a hospital's YAML over the defaults. Mappings merge key by key, so
// that changing one threshold keeps the others; a list replaces the default list.
func Parse(text string) (*Policy, error) {
	text = strings.TrimPrefix(text, "\ufeff")
	if err := limit.CheckYAML(text); err != nil {
		return nil, err
	}
	own, err := readOwn(text)
	if err != nil {
		return nil, err
	}
	ownBundles, _ := own["bundles"].(tree)
	delete(own, "bundles")
	merged, err := overDefaults(own)
	if err != nil {
		return nil, err
	}
	var policy Policy
	if err := decode(merged, &policy); err != nil {
		return nil, describe(err)
	}
	policy.Bundles, err = overBuiltInBundles(ownBundles)
	if err != nil {
		return nil, err
	}
	if err := policy.Bundles.Prepare(policy.Rules.IsKnown); err != nil {
		return nil, locate(text, problem.Within("bundles", err))
	}
	if err := policy.prepareSepsisBundles(); err != nil {
		return nil, locate(text, problem.Within("sepsis_bundles", err))
	}
	if err := policy.validate(); err != nil {
		return nil, locate(text, err)
	}
	steps, err := builtInSteps()
	if err != nil {
		return nil, err
	}
	policy.Paging.addCriticalSteps(steps)
	return &policy, nil
}

// readOwn decodes a hospital's file alone, while its mistakes still have its line numbers.
func readOwn(text string) (tree, error) {
	var own tree
	if err := yaml.Unmarshal([]byte(text), &own); err != nil {
		return nil, describe(err)
	}
	if err := decode(text, &Policy{}); err != nil {
		return nil, locateValue(text, own, err)
	}
	return own, nil
}

// overDefaults merges a file into the defaults, as YAML.
func overDefaults(own tree) (string, error) {
	if len(own) == 0 {
		return Defaults, nil
	}
	var defaults tree
	if err := yaml.Unmarshal([]byte(Defaults), &defaults); err != nil {
		return "", describe(err)
	}
	merged, err := yaml.Marshal(merge(defaults, own))
	return string(merged), err
}

// builtInSteps leaves the rest of the defaults undecoded, because each threshold costs a pass over the whole text.
var builtInSteps = sync.OnceValues(func() (escalation.Ladder, error) {
	var builtIn struct {
		Paging Paging `json:"paging"`
	}
	err := yaml.Unmarshal([]byte(Defaults), &builtIn)
	return builtIn.Paging.Steps, err
})

func decode(text string, into *Policy) error {
	return yaml.UnmarshalWithOptions([]byte(text), into, yaml.Strict())
}

func merge(base, over tree) tree {
	for key, value := range over {
		baseBranch, baseIsBranch := base[key].(tree)
		if overBranch, isBranch := value.(tree); isBranch && baseIsBranch {
			value = merge(baseBranch, overBranch)
		}
		if value != nil {
			base[key] = value
		}
	}
	return base
}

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
	return locate(text, problem.Invalid(strings.TrimPrefix(field, "."), "%v", err))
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
		if err := decode(string(alone), &Policy{}); err != nil {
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

// locate adds the line of the field that a problem names, or of its nearest parent in the file.
func locate(text string, err error) error {
	mistake, ok := errors.AsType[*problem.Error](err)
	file, parseErr := parser.ParseBytes([]byte(text), 0)
	if !ok || parseErr != nil {
		return err
	}
	for field := mistake.Field; field != ""; field = field[:max(strings.LastIndexAny(field, ".["), 0)] {
		if path, pathErr := yaml.PathString("$." + field); pathErr == nil {
			if node, filterErr := path.FilterFile(file); filterErr == nil && node != nil {
				return fmt.Errorf("line %d: %w", node.GetToken().Position.Line, err)
			}
		}
	}
	return err
}
