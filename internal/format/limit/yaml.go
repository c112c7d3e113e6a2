package limit

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// The parser gives every node its whole path, so its memory is the product of the last three.
const (
	maxYAMLBytes  = 1 << 20
	maxYAMLTokens = 150_000
	maxYAMLDepth  = 16
	maxYAMLKey    = 200
)

var errTooMuchYAML = fmt.Errorf("the YAML is over the limit of %d keys, values and marks, with its aliases written out", maxYAMLTokens)

// ReadYAML reads a file that is no larger than YAML may be.
func ReadYAML(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxYAMLBytes+1))
	if len(text) > maxYAMLBytes {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", path, maxYAMLBytes>>20)
	}
	return text, err
}

// CheckYAML refuses a text that would cost too much to decode, or be misread. It leaves syntax to the decoder.
func CheckYAML(text string) error {
	tokens := lexer.Tokenize(text)
	if len(tokens) > maxYAMLTokens {
		return errTooMuchYAML
	}
	if err := checkPaths(tokens); err != nil {
		return err
	}
	if err := cmp.Or(checkNumbers(tokens), checkCommas(tokens), checkTags(tokens), checkOneDocument(tokens)); err != nil {
		return err
	}
	file, err := parser.Parse(tokens, 0)
	if err != nil {
		return nil //nolint:nilerr // The decoder meets the same fault, and its caller words it.
	}
	size := expansion{anchors: map[string]int{}}
	for _, document := range file.Docs {
		ast.Walk(&size, document)
	}
	if size.nodes > maxYAMLTokens {
		return errTooMuchYAML
	}
	return nil
}

// checkPaths follows nesting by brackets and, outside them, by the columns of keys and dashes.
func checkPaths(tokens token.Tokens) error {
	var columns []int
	brackets := 0
	for _, t := range tokens {
		isKey := t.NextType() == token.MappingValueType || t.PreviousType() == token.MappingKeyType
		if isKey && t.Type != token.CommentType && len(t.Value) > maxYAMLKey {
			return fmt.Errorf("line %d: a key is over the limit of %d bytes", t.Position.Line, maxYAMLKey)
		}
		switch {
		case t.Type == token.SequenceStartType, t.Type == token.MappingStartType:
			brackets++
		case t.Type == token.SequenceEndType, t.Type == token.MappingEndType:
			brackets = max(brackets-1, 0)
		case brackets > 0:
		case isKey, t.Type == token.SequenceEntryType, t.Type == token.MappingKeyType:
			for len(columns) > 0 && columns[len(columns)-1] >= t.Position.Column {
				columns = columns[:len(columns)-1]
			}
			columns = append(columns, t.Position.Column)
		}
		if brackets+len(columns) > maxYAMLDepth {
			return fmt.Errorf("line %d: the YAML is nested more deeply than the limit of %d levels", t.Position.Line, maxYAMLDepth)
		}
	}
	return nil
}

// expansion counts nodes as a decoder would build them. A long text counts as several, since each alias copies it.
type expansion struct {
	nodes   int
	anchors map[string]int
}

func (e *expansion) Visit(node ast.Node) ast.Visitor {
	const bytesPerNode = 64
	if e.nodes > maxYAMLTokens {
		return nil
	}
	switch node := node.(type) {
	case *ast.AnchorNode:
		before := e.nodes
		ast.Walk(e, node.Value)
		e.anchors[node.Name.GetToken().Value] = e.nodes - before
		return nil
	case *ast.AliasNode:
		e.nodes += e.anchors[node.Value.GetToken().Value]
		return nil
	case *ast.StringNode:
		e.nodes += len(node.Value) / bytesPerNode
	}
	e.nodes++
	return e
}
