package formula

import (
	"errors"
	"fmt"
	"slices"

	"github.com/expr-lang/expr/ast"
)

var (
	functions = []string{"abs", "min", "max"}
	errSyntax = errors.New("a condition has only measures, numbers, quoted values, + - * / **, comparisons, and, or, not, in [...], ?: and abs, min and max")
)

// checker collects a condition's inputs, and its first mistake.
type checker struct {
	lookUp func(name string) (Input, bool)
	inputs []string
	// samples give Expr the type of each input.
	samples Values
	nodes   int
	err     error
}

func (c *checker) Visit(node *ast.Node) {
	c.nodes++
	if c.err == nil {
		c.err = c.check(*node)
	}
}

func (c *checker) check(node ast.Node) error {
	switch node := node.(type) {
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.StringNode, *ast.ArrayNode, *ast.ConditionalNode, *ast.UnaryNode:
		return nil
	case *ast.IdentifierNode:
		return c.addInput(node.Value)
	case *ast.BuiltinNode:
		if slices.Contains(functions, node.Name) {
			return nil
		}
	case *ast.BinaryNode:
		if slices.Contains(slices.Concat(arithmetic, comparisons, logic), node.Operator) {
			return c.checkOperands(node)
		}
	}
	return errSyntax
}

func (c *checker) addInput(name string) error {
	input, isKnown := c.lookUp(name)
	if !isKnown {
		return fmt.Errorf("there is no measure %.40q", name)
	}
	if !slices.Contains(c.inputs, name) {
		c.inputs = append(c.inputs, name)
	}
	switch input.Kind {
	case Number:
		c.samples[name] = 0.0
	case YesNo:
		c.samples[name] = false
	case Word:
		c.samples[name] = ""
	}
	return nil
}

// checkOperands refuses a comparison that would be false for every patient, such as acvpu == "alert".
func (c *checker) checkOperands(node *ast.BinaryNode) error {
	others := []ast.Node{node.Right}
	if list, isList := node.Right.(*ast.ArrayNode); isList {
		others = list.Nodes
	}
	for _, other := range others {
		if err := errors.Join(c.checkPair(node.Left, other, node.Operator), c.checkPair(other, node.Left, node.Operator)); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) checkPair(one, other ast.Node, operator string) error {
	name, isName := one.(*ast.IdentifierNode)
	if !isName {
		return nil
	}
	input, _ := c.lookUp(name.Value)
	word, isWord := other.(*ast.StringNode)
	switch {
	case input.Kind != Word && isWord:
		return fmt.Errorf("%s has no value %.40q: write a number, true or false without quotes", name.Value, word.Value)
	case input.Kind != Word:
		return checkNumber(input, other, operator)
	case operator != "==" && operator != "!=" && operator != "in":
		return fmt.Errorf("%s is no number: compare it with ==, != or in", name.Value)
	case !isWord || !slices.Contains(input.Words, word.Value):
		return fmt.Errorf("%s is one of %q, in quotes, and never %.40s", name.Value, input.Words, other)
	default:
		return nil
	}
}

// checkNumber lets 0 through, with which people guard a division.
func checkNumber(input Input, other ast.Node, operator string) error {
	var number float64
	switch other := other.(type) {
	case *ast.IntegerNode:
		number = float64(other.Value)
	case *ast.FloatNode:
		number = other.Value
	}
	if number == 0 || input.CheckNumber == nil || !slices.Contains(comparisons, operator) {
		return nil
	}
	return input.CheckNumber(number)
}
