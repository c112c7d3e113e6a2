package formula

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/expr-lang/expr/ast"
)

var errSyntax = errors.New("a condition has only measures, numbers, quoted values, + - * / **, comparisons, and, or, not, in [...], ?: and abs, min and max")

// checker collects a condition's inputs, and its first mistake.
type checker struct {
	lookUp func(name string) (Input, bool)
	inputs []string
	// samples give Expr the type of each input.
	samples Values
	edges   map[string][]float64
	terms   int
	err     error
}

func (c *checker) note(err error) { c.err = cmp.Or(c.err, err) }

// visit checks a term, and gives its slope. Unlike ast.Walk it can stop, which it must:
// a < b < c has b in the tree twice, so a short text can make a vast one.
func (c *checker) visit(node ast.Node) slope {
	c.terms++
	if c.terms > mostTerms {
		c.note(fmt.Errorf("a condition has at most %d names, numbers and operators", mostTerms))
	}
	if c.err != nil {
		return slope{}
	}
	switch node := node.(type) {
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.StringNode:
		return slope{}
	case *ast.IdentifierNode:
		return c.visitInput(node.Value)
	case *ast.ArrayNode:
		return c.visitAll(node.Nodes)
	case *ast.ConditionalNode:
		return slopeOfChoice(node, c.visit(node.Cond), c.visit(node.Exp1), c.visit(node.Exp2))
	case *ast.UnaryNode:
		if node.Operator == "+" {
			return c.visit(node.Node)
		}
		return c.visit(node.Node).negated()
	case *ast.BuiltinNode:
		switch node.Name {
		case "min", "max":
			return c.visitAll(node.Arguments)
		case "abs":
			size := c.visitAll(node.Arguments).unknown()
			size.mayBeNegative = false
			return size
		}
	case *ast.BinaryNode:
		if slices.Contains(slices.Concat(arithmetic, comparisons, logic), node.Operator) {
			result := slopeOfOperator(node.Operator, c.visit(node.Left), c.visit(node.Right))
			if c.err == nil {
				c.err = c.checkOperands(node)
			}
			return result
		}
	}
	c.note(errSyntax)
	return slope{}
}

func (c *checker) visitAll(nodes []ast.Node) (all slope) {
	for _, node := range nodes {
		all = all.with(c.visit(node))
	}
	return all
}

func (c *checker) visitInput(name string) slope {
	input, isKnown := c.lookUp(name)
	if !isKnown {
		c.note(fmt.Errorf("there is no measure %.40q", name))
	}
	if !slices.Contains(c.inputs, name) {
		c.inputs = append(c.inputs, name)
	}
	if len(c.inputs) > mostInputs {
		c.note(fmt.Errorf("a condition uses at most %d measures", mostInputs))
	}
	switch input.Kind {
	case YesNo:
		c.samples[name] = false
	case Word:
		c.samples[name] = ""
	case Number:
		c.samples[name] = 0.0
		return slope{raises: 1 << slices.Index(c.inputs, name), mayBeNegative: input.MayBeNegative}
	}
	return slope{}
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
		return c.checkNumber(name.Value, input, other, operator)
	case operator != "==" && operator != "!=" && operator != "in":
		return fmt.Errorf("%s is no number: compare it with ==, != or in", name.Value)
	case !isWord || !slices.Contains(input.Words, word.Value):
		return fmt.Errorf("%s is one of %q, in quotes, and never %.40s", name.Value, input.Words, other)
	default:
		return nil
	}
}

// checkNumber lets 0 through, with which people guard a division.
func (c *checker) checkNumber(name string, input Input, other ast.Node, operator string) error {
	number, _ := numberIn(other)
	if number == 0 || input.CheckNumber == nil || !slices.Contains(comparisons, operator) {
		return nil
	}
	c.edges[name] = append(c.edges[name], number)
	return input.CheckNumber(number)
}
