// Package formula compiles the conditions of a hospital's own rules, which are written in Expr (expr-lang.org).
// Only its arithmetic, comparisons and logic are let through, so a condition has no loop and its cost is its length.
package formula

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"
)

const (
	longestText = 500
	mostTerms   = 100
	mostInputs  = 8
)

// Kind is the type of an input.
type Kind int

// The kinds. Their values are given as a float64, a bool and a string.
const (
	Number Kind = iota
	YesNo
	Word
)

// Input is a name that a condition may use.
type Input struct {
	Kind Kind
	// Words are all the values of a Word.
	Words []string
	// MayBeNegative is true of a Number that can be below 0.
	MayBeNegative bool
	// CheckNumber, if there is one, refuses a number with which it makes no sense to compare the input.
	CheckNumber func(float64) error
}

// Values has one for each of a condition's inputs.
type Values = map[string]any

// Pair is the lower and the higher of an input's values. Only a Number's can differ.
type Pair [2]any

// Condition is safe for concurrent use.
type Condition struct {
	// Inputs are the names that it uses, in order of appearance.
	Inputs []string
	// Edges are the checked numbers with which each input is compared as it stands.
	Edges   map[string][]float64
	program *vm.Program
	terms   int
	slope   slope
}

// Compile refuses a condition that is not a plain yes or no about the inputs that lookUp knows.
func Compile(text string, lookUp func(name string) (Input, bool)) (*Condition, error) {
	if len(text) > longestText {
		return nil, fmt.Errorf("a condition has at most %d characters", longestText)
	}
	tree, err := parser.Parse(text)
	if err != nil {
		return nil, explain(err)
	}
	found := checker{lookUp: lookUp, samples: Values{}, edges: map[string][]float64{}}
	whole := found.visit(tree.Node)
	if found.err != nil {
		return nil, found.err
	}
	// The words of a type error must not mention the rounding.
	if _, err := expr.Compile(text, expr.Env(found.samples), expr.AsBool()); err != nil {
		return nil, explain(err)
	}
	program, err := expr.Compile(text, expr.Env(found.samples), expr.AsBool(), expr.Function(roundName, round, new(func(any) float64)), expr.Patch(rounder{}))
	if err != nil {
		return nil, explain(err)
	}
	return &Condition{Inputs: found.inputs, Edges: found.edges, program: program, terms: found.terms, slope: whole}, nil
}

func explain(err error) error {
	if mistake, ok := errors.AsType[*file.Error](err); ok {
		return fmt.Errorf("%s, at character %d", mistake.Message, mistake.From+1)
	}
	return fmt.Errorf("it must be a comparison, which is true or false: %w", err)
}

// ErrUndefined is the result of arithmetic such as 0 / 0.
var ErrUndefined = errors.New("its arithmetic has no result")

// Cost is the most terms that Find works out: they double with each input that can meet the condition both by rising and by falling.
func (c *Condition) Cost() int { return c.terms << c.slope.twoWay().size() }

// Find reports whether any choice from the inputs' pairs gives the wanted answer, and leaves values at that choice.
// An input that has no pair keeps its value. Of one that works only one way, only the likelier value need be tried.
func (c *Condition) Find(wanted bool, pairs []Pair, values Values) (isFound bool, err error) {
	undecided := make([]int, 0, mostInputs)
	for i, pair := range pairs {
		switch {
		case pair == Pair{}:
		case c.slope.twoWay().has(i) && pair[0] != pair[1]:
			undecided = append(undecided, i)
		case c.slope.raises.has(i) == wanted:
			values[c.Inputs[i]] = pair[1]
		default:
			values[c.Inputs[i]] = pair[0]
		}
	}
	var machine vm.VM
	for choice := range 1 << len(undecided) {
		for place, i := range undecided {
			values[c.Inputs[i]] = pairs[i][choice>>place&1]
		}
		result, failure := machine.Run(c.program, values)
		holds, isAnswer := result.(bool)
		switch {
		case failure != nil || !isAnswer:
			err = ErrUndefined
		case holds == wanted:
			return true, nil
		}
	}
	return false, err
}

var (
	arithmetic  = []string{"+", "-", "*", "/", "**", "^"}
	comparisons = []string{"<", "<=", ">", ">=", "==", "!="}
	logic       = []string{"and", "or", "not", "&&", "||", "!", "in"}
)

const roundName = "$round"

// rounder has arithmetic compared as it would be on paper, where 38.3 - 37.1 is 1.2.
type rounder struct{}

func (rounder) Visit(node *ast.Node) {
	comparison, isBinary := (*node).(*ast.BinaryNode)
	if !isBinary || !slices.Contains(comparisons, comparison.Operator) {
		return
	}
	for _, side := range []*ast.Node{&comparison.Left, &comparison.Right} {
		sum, isSum := (*side).(*ast.BinaryNode)
		_, isFunction := (*side).(*ast.BuiltinNode)
		if isFunction || isSum && slices.Contains(arithmetic, sum.Operator) {
			ast.Patch(side, &ast.CallNode{Callee: &ast.IdentifierNode{Value: roundName}, Arguments: []ast.Node{*side}})
		}
	}
}

func round(arguments ...any) (any, error) {
	const steps = 1e9
	if whole, isWhole := arguments[0].(int); isWhole {
		return float64(whole), nil
	}
	number, isNumber := arguments[0].(float64)
	if !isNumber || math.IsNaN(number) {
		return nil, ErrUndefined
	}
	return math.Round(number*steps) / steps, nil
}
