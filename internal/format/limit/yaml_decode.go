package limit

import (
	"fmt"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// DecodeYAML refuses a key that has no field. The text must have passed CheckYAML.
func DecodeYAML(text string, into any) error {
	file, err := parser.ParseBytes([]byte(text), 0)
	if err != nil {
		return err
	}
	for _, document := range file.Docs {
		if document.Body != nil && document.Body.Type() != ast.DirectiveType {
			ast.Walk(keysAsText{}, document.Body)
			return yaml.NodeToValue(document.Body, into, yaml.Strict())
		}
	}
	return nil
}

// keysAsText is needed because the decoder, even when strict, leaves a struct empty if one of its keys is a number.
type keysAsText struct{}

func (v keysAsText) Visit(node ast.Node) ast.Visitor {
	if entry, isEntry := node.(*ast.MappingValueNode); isEntry {
		switch entry.Key.(type) {
		case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.NullNode, *ast.InfinityNode, *ast.NanNode:
			entry.Key = ast.String(entry.Key.GetToken())
		}
	}
	return v
}

// checkNumbers refuses a leading zero, which would make a limit of 040 into 32 and ward 007 into 7.
func checkNumbers(tokens token.Tokens) error {
	for _, t := range tokens {
		if t.Type == token.OctetIntegerType {
			return fmt.Errorf("line %d: YAML reads %s as an octal number. Drop the leading zero, or quote it if it is a name", t.Position.Line, t.Value)
		}
	}
	return nil
}

// checkCommas refuses {limit: 5,8}, which is a limit of 5 and a key 8.
func checkCommas(tokens token.Tokens) error {
	var brackets []token.Type
	for _, t := range tokens {
		isInBraces := len(brackets) > 0 && brackets[len(brackets)-1] == token.MappingStartType
		switch {
		case t.Type == token.SequenceStartType, t.Type == token.MappingStartType:
			brackets = append(brackets, t.Type)
		case t.Type == token.SequenceEndType, t.Type == token.MappingEndType:
			brackets = brackets[:max(len(brackets)-1, 0)]
		case isInBraces && t.Type == token.IntegerType && t.PreviousType() == token.CollectEntryType && t.NextType() != token.MappingValueType:
			return fmt.Errorf("line %d: a comma ends a value here. Write a number with a decimal point, and nothing between its thousands", t.Position.Line)
		}
	}
	return nil
}

// checkTags refuses a value that starts with !, since YAML would drop that word and so turn "! on_oxygen" into its opposite.
func checkTags(tokens token.Tokens) error {
	for _, t := range tokens {
		if _, isStandard := token.ReservedTagKeywordMap[token.ReservedTagKeyword(t.Value)]; t.Type == token.TagType && !isStandard {
			return fmt.Errorf("line %d: YAML takes %.40s for a tag, and leaves it out. Put the whole value in quotes", t.Position.Line, t.Value)
		}
	}
	return nil
}

// checkOneDocument refuses what the decoder would never read, as when two files have been joined.
func checkOneDocument(tokens token.Tokens) error {
	var hasBegun, hasEnded bool
	var directiveLine int
	for _, t := range tokens {
		switch {
		case t.Type == token.DocumentHeaderType, t.Type == token.DocumentEndType:
			hasEnded = hasBegun
		case t.Type == token.CommentType:
		case t.Type == token.DirectiveType:
			directiveLine = t.Position.Line
		case hasEnded:
			return fmt.Errorf("line %d: a second YAML document starts here. Remove the --- or ... above it", t.Position.Line)
		case t.Position.Line != directiveLine:
			hasBegun = true
		}
	}
	return nil
}
