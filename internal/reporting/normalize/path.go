package normalize

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/vigil-health/vigil/internal/problem"
)

// A node is JSON of any shape, since an operation can name any element of any resource.
type (
	node   = any
	object = map[string]node
)

// Path is names joined by dots, each with an optional index, as in location[0].period.start.
type Path string

var wellFormed = regexp.MustCompile(`^[a-z]\w*(\[\d{1,2}\])?(\.[a-z]\w*(\[\d{1,2}\])?){0,15}$`)

func (p Path) check() error {
	if !wellFormed.MatchString(string(p)) {
		return problem.Invalid("", "%.80q is not a path such as code.coding[0].system", p)
	}
	return nil
}

func (p Path) checkTarget() error {
	if p == "id" || p == "resourceType" {
		return problem.Invalid("", "%s cannot be changed: references depend on it", p)
	}
	return p.check()
}

// first gives the first step, whose index is -1 if it has none, and the rest.
func (p Path) first() (name string, index int, rest Path) {
	step, after, _ := strings.Cut(string(p), ".")
	name, digits, indexed := strings.Cut(strings.TrimSuffix(step, "]"), "[")
	if !indexed {
		return name, -1, Path(after)
	}
	index, _ = strconv.Atoi(digits) // check has seen it
	return name, index, Path(after)
}

// find gives the values at the path. A step without an index goes through every item of a list.
func (p Path) find(at node) (found []node) {
	if p == "" {
		return []node{at}
	}
	name, index, rest := p.first()
	parent, _ := at.(object)
	items, isList := parent[name].([]node)
	if !isList && parent[name] != nil {
		items = []node{parent[name]}
	}
	for i, item := range items {
		if index < 0 || index == i {
			found = append(found, rest.find(item)...)
		}
	}
	return found
}

// set makes whatever parents are missing. An index past the end of a list adds an item.
func (p Path) set(at node, value json.RawMessage) (node, error) {
	if p == "" {
		return decode(value)
	}
	name, index, rest := p.first()
	parent, isObject := at.(object)
	if at == nil {
		parent = object{}
	} else if !isObject {
		return nil, fmt.Errorf("%s cannot be set inside something that is no object", name)
	}
	items, isList := parent[name].([]node)
	switch {
	case index < 0 && isList && rest != "":
		return nil, fmt.Errorf("%s is a list, so the path needs an index there", name)
	case index < 0:
		child, err := rest.set(parent[name], value)
		if err != nil {
			return nil, err
		}
		parent[name] = child
		return parent, nil
	case !isList && parent[name] != nil:
		return nil, fmt.Errorf("%s is no list", name)
	}
	if index >= len(items) {
		index = len(items)
		items = append(items, nil)
	}
	item, err := rest.set(items[index], value)
	if err != nil {
		return nil, err
	}
	items[index] = item
	parent[name] = items
	return parent, nil
}
