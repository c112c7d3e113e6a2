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
	mostNodes   = 100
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
	// CheckNumber, if there is one, refuses a number with which it makes no sense to compare the input.
	CheckNumber func(float64) error
}

// Values has one for each of a condition's inputs.
type Values = map[string]any

// Condition is safe for concurrent use.
type Condition struct {
	// Inputs are the names that it uses, in order of appearance.
	Inputs  []string
	program *vm.Program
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
	found := checker{lookUp: lookUp, samples: Values{}}
	ast.Walk(&tree.Node, &found)
	switch {
	case found.err != nil:
		return nil, found.err
	case found.nodes > mostNodes:
		return nil, fmt.Errorf("a condition has at most %d names, numbers and operators", mostNodes)
	case len(found.inputs) > mostInputs:
		return nil, fmt.Errorf("a condition uses at most %d measures", mostInputs)
	}
	// The words of a type error must not mention the rounding.
	if _, err := expr.Compile(text, expr.Env(found.samples), expr.AsBool()); err != nil {
		return nil, explain(err)
	}
	program, err := expr.Compile(text, expr.Env(found.samples), expr.AsBool(), expr.Function(roundName, round, new(func(any) float64)), expr.Patch(rounder{}))
	if err != nil {
		return nil, explain(err)
	}
	return &Condition{Inputs: found.inputs, program: program}, nil
}

func explain(err error) error {
	if mistake, ok := errors.AsType[*file.Error](err); ok {
		return fmt.Errorf("%s, at character %d", mistake.Message, mistake.From+1)
	}
	return fmt.Errorf("it must be a comparison, which is true or false: %w", err)
}

// ErrUndefined is the result of arithmetic such as 0 / 0.
var ErrUndefined = errors.New("its arithmetic has no result")

// Holds works the condition out.
func (c *Condition) Holds(values Values) (bool, error) {
	result, err := expr.Run(c.program, values)
	holds, isAnswer := result.(bool)
	if err != nil || !isAnswer {
		return false, ErrUndefined
	}
	return holds, nil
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
