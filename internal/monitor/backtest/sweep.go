package backtest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/problem"
)

// Sweep is some values to try for one key of a policy. The zero value tries none.
type Sweep struct {
	Key    string
	Values []string
	// Before and After surround each of the Values. Together they are YAML, as it would be written in the policy.
	Before, After string
}

// braced is a value in which only a part is swept, such as the number in a rule's formula.
var braced = regexp.MustCompile(`^([^{}]*)\{([^{}]*)\}([^{}]*)$`)

// UnmarshalText reads KEY=A,B,C or KEY=FROM..TO:STEP, where the values may be in braces within a longer one. The step is 1 if it is left out.
func (s *Sweep) UnmarshalText(text []byte) (err error) {
	if s.Key != "" {
		return errors.New("only one key can be swept at a time")
	}
	key, values, _ := strings.Cut(string(text), "=")
	s.Key = strings.TrimSpace(key)
	if parts := braced.FindStringSubmatch(values); parts != nil {
		s.Before, values, s.After = parts[1], parts[2], parts[3]
	}
	if s.Key == "" || strings.TrimSpace(values) == "" {
		return errors.New("write KEY=A,B,C or KEY=FROM..TO:STEP, as in rules.thresholds.heart_rate.critical_high=120..160:10")
	}
	if strings.Contains(values, "..") {
		s.Values, err = valuesInRange(values)
		return err
	}
	for value := range strings.SplitSeq(values, ",") {
		s.Values = append(s.Values, strings.TrimSpace(value))
	}
	if slices.Contains(s.Values, "") {
		return errors.New("one of the values is blank")
	}
	return nil
}

func valuesInRange(text string) (values []string, err error) {
	const longestNumber = 20
	span, by, hasStep := strings.Cut(text, ":")
	if !hasStep {
		by = "1"
	}
	first, last, _ := strings.Cut(span, "..")
	var numbers []decimal.Decimal
	for _, written := range []string{first, last, by} {
		number, err := decimal.NewFromString(strings.TrimSpace(written))
		if err != nil || len(written) > longestNumber || strings.ContainsAny(written, "eE") {
			return nil, fmt.Errorf("%.40q is not a plain number; list other values with commas, as in 2h,4h", written)
		}
		numbers = append(numbers, number)
	}
	from, to, step := numbers[0], numbers[1], numbers[2]
	if !step.IsPositive() || to.LessThan(from) {
		return nil, errors.New("a range goes from its lowest value to its highest, by a step above 0")
	}
	for value := from; !value.GreaterThan(to); value = value.Add(step) {
		if len(values) == mostTrials {
			return nil, fmt.Errorf("the range has over %d values: take a larger step", mostTrials)
		}
		values = append(values, value.String())
	}
	return values, nil
}

func (s Sweep) trials(name, text string, hospital *policy.Policy) (trials []Trial, err error) {
	for _, value := range s.Values {
		written := strings.TrimSpace(s.Before + value + s.After)
		trial := Trial{Name: fmt.Sprintf("%s with %s=%s", name, s.Key, written), Swept: &Swept{Of: name, Key: s.Key, Value: value}}
		trial.Policy, err = withValue(text, pathOf(s.Key, hospital), written)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", trial.Name, err)
		}
		trials = append(trials, trial)
	}
	return trials, nil
}

// pathOf calls a ward or a site by the name that the policy lists it under.
func pathOf(key string, hospital *policy.Policy) []string {
	path := strings.Split(key, ".")
	if len(path) < 2 {
		return path
	}
	if ward := hospital.Ward(path[1]); ward != nil && isCalled("wards", path[0]) {
		path[1] = ward.Name
	}
	if site := hospital.Site(path[1]); site != nil && isCalled("sites", path[0]) {
		path[1] = site.Name
	}
	return path
}

// withValue is the policy of a text in which one key has been given a value.
func withValue(text string, path []string, written string) (*policy.Policy, error) {
	var tree, value any
	if err := yaml.UnmarshalWithOptions([]byte(strings.TrimPrefix(text, "\ufeff")), &tree, yaml.UseOrderedMap()); err != nil {
		return nil, err
	}
	// A bound such as "> 2" is no YAML, and means itself.
	if err := yaml.Unmarshal([]byte(written), &value); err != nil || value == nil {
		value = written
	}
	tree, err := set(tree, path, value)
	if err != nil {
		return nil, err
	}
	changed, err := yaml.Marshal(tree)
	if err != nil {
		return nil, err
	}
	hospital, err := policy.Parse(string(changed))
	return hospital, withoutLine(err)
}

// withoutLine drops the number of a line that the user never saw.
func withoutLine(err error) error {
	if mistake, ok := errors.AsType[*problem.Error](err); ok {
		return mistake
	}
	if err != nil && strings.HasPrefix(err.Error(), "line ") {
		_, cause, _ := strings.Cut(err.Error(), ": ")
		return errors.New(cause)
	}
	return err
}

// set gives a node with the value at the end of a path, which it makes if need be. It copies what it changes, since an alias may share that.
func set(node any, path []string, value any) (_ any, err error) {
	if len(path) == 0 {
		return value, nil
	}
	switch node := node.(type) {
	case nil:
		return set(yaml.MapSlice{}, path, value)
	case yaml.MapSlice:
		node = slices.Clone(node)
		i := slices.IndexFunc(node, func(item yaml.MapItem) bool { return isCalled(item.Key, path[0]) })
		if i < 0 {
			i = len(node)
			node = append(node, yaml.MapItem{Key: path[0]})
		}
		node[i].Value, err = set(node[i].Value, path[1:], value)
		return node, err
	case []any:
		node = slices.Clone(node)
		i := itemCalled(node, path[0])
		if i < 0 {
			return nil, fmt.Errorf("the list has no item %.40q: give its name, or its place from 0", path[0])
		}
		node[i], err = set(node[i], path[1:], value)
		return node, err
	default:
		return nil, fmt.Errorf("there is nothing called %.40q in the value %.40v", path[0], fmt.Sprint(node))
	}
}

// isCalled forgives case and spacing, as a ward's name does.
func isCalled(key any, name string) bool {
	return clinical.KeyOfWard(fmt.Sprint(key)) == clinical.KeyOfWard(name)
}

func itemCalled(list []any, name string) int {
	if place, err := strconv.Atoi(name); err == nil && place >= 0 && place < len(list) {
		return place
	}
	return slices.IndexFunc(list, func(item any) bool {
		keys, _ := item.(yaml.MapSlice)
		return slices.ContainsFunc(keys, func(key yaml.MapItem) bool { return key.Key == "name" && isCalled(key.Value, name) })
	})
}
