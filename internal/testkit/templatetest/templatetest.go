// Package templatetest renders every branch of a set of templates. A template is not compiled,
// so a field that does not exist stays hidden until some patient's data leads to it.
package templatetest

import (
	"fmt"
	"html/template"
	"io"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"text/template/parse"

	"github.com/stretchr/testify/require"
)

const mostRounds = 5000

// Page is a template to execute, with an example of the type of data that it is given.
type Page struct {
	Set  *template.Template
	Name string
	Data any
}

// Samples are the values to choose from, for the types that cannot be filled in at random.
type Samples map[reflect.Type][]any

// Add gives the samples of one type.
func Add[T any](samples Samples, values ...T) {
	for _, value := range values {
		samples[reflect.TypeFor[T]()] = append(samples[reflect.TypeFor[T]()], value)
	}
}

// RenderEveryBranch renders pages with seeded data until each branch has been part of a page that rendered whole.
// Such data can be what no loader gives, so one failure proves nothing. The templates must not have been executed yet.
func RenderEveryBranch(t *testing.T, samples Samples, pages ...Page) {
	t.Helper()
	seen := &coverage{t: t, unrendered: map[string]error{}, branches: map[*template.Template][]string{}, words: map[string][]string{}}
	for _, page := range pages {
		seen.instrument(page.Set)
	}
	require.NotEmpty(t, seen.unrendered, "the templates have no branches")
	data := filler{random: rand.New(rand.NewPCG(1, 2)), samples: samples, words: seen.words} //nolint:gosec // It must repeat.
	for range mostRounds {
		for _, page := range pages {
			if !seen.isComplete(page.Set) {
				seen.render(page, data.make(reflect.TypeOf(page.Data)))
			}
		}
	}
	for _, branch := range slices.Sorted(maps.Keys(seen.unrendered)) {
		t.Errorf("%s never rendered; its last error: %v", branch, seen.unrendered[branch])
	}
}

type coverage struct {
	t *testing.T
	// unrendered has each branch's last error, which is nil if no data has reached it.
	unrendered map[string]error
	branches   map[*template.Template][]string
	entered    []string
	// words are the strings with which the templates compare a field, by the field's name.
	words map[string][]string
}

func (c *coverage) isComplete(set *template.Template) bool {
	return !slices.ContainsFunc(c.branches[set], func(branch string) bool {
		_, isWanted := c.unrendered[branch]
		return isWanted
	})
}

func (c *coverage) render(page Page, data any) {
	c.entered = nil
	err := page.Set.ExecuteTemplate(io.Discard, page.Name, data)
	if err != nil && strings.Contains(err.Error(), "can't evaluate field") {
		c.t.Fatal(err)
	}
	for _, branch := range c.entered {
		_, isWanted := c.unrendered[branch]
		if err == nil {
			delete(c.unrendered, branch)
		} else if isWanted {
			c.unrendered[branch] = err
		}
	}
}

func (c *coverage) instrument(set *template.Template) {
	if len(c.branches[set]) > 0 {
		return
	}
	set.Funcs(template.FuncMap{"enter": func(branch string) string {
		c.entered = append(c.entered, branch)
		return ""
	}})
	for _, defined := range set.Templates() {
		if defined.Tree != nil && !parse.IsEmptyTree(defined.Tree.Root) {
			c.mark(set, defined.Tree, defined.Tree.Root)
		}
	}
}

// mark makes a branch, and each one inside it, report that it was entered.
func (c *coverage) mark(set *template.Template, tree *parse.Tree, list *parse.ListNode) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		var inner *parse.BranchNode
		switch node := node.(type) {
		case *parse.IfNode:
			inner = &node.BranchNode
		case *parse.WithNode:
			inner = &node.BranchNode
		case *parse.RangeNode:
			inner = &node.BranchNode
		case *parse.ActionNode:
			c.collectWords(node.Pipe)
			continue
		default:
			continue
		}
		c.collectWords(inner.Pipe)
		c.mark(set, tree, inner.List)
		c.mark(set, tree, inner.ElseList)
	}
	branch, _ := tree.ErrorContext(list)
	c.unrendered[branch] = nil
	c.branches[set] = append(c.branches[set], branch)
	// An assignment writes nothing, so it can stand anywhere in HTML.
	marker, err := parse.Parse("marker", fmt.Sprintf("{{$entered := enter %q}}", branch), "", "", map[string]any{"enter": true})
	require.NoError(c.t, err)
	list.Nodes = slices.Concat(marker["marker"].Root.Nodes, list.Nodes)
}

func (c *coverage) collectWords(pipe *parse.PipeNode) {
	for _, command := range pipe.Cmds {
		var field string
		for _, argument := range command.Args {
			switch argument := argument.(type) {
			case *parse.PipeNode:
				c.collectWords(argument)
			case *parse.FieldNode:
				field = argument.Ident[len(argument.Ident)-1]
			case *parse.VariableNode:
				field = argument.Ident[len(argument.Ident)-1]
			case *parse.StringNode:
				c.words[field] = append(c.words[field], argument.Text)
				slices.Sort(c.words[field]) // templates come in no fixed order
				c.words[field] = slices.Compact(c.words[field])
			}
		}
	}
}
