package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"

	"github.com/vigil-health/vigil/internal/format/fhir"
)

// documents gives each JSON value of a file to a function, until that returns false.
type documents func(yield func(piece) bool) error

// decodedJSON is FHIR resources, or else perhaps a flat object.
type decodedJSON struct {
	line   int
	items  []fhir.Item
	err    error
	object map[string]string
}

// readJSON takes FHIR resources, and flat objects such as a dry run prints, which are the rows of a table.
func (c *Collection) readJSON(path string, text content, split func(content) (documents, error)) error {
	each, err := split(text)
	if err != nil {
		return err
	}
	flat := flatTable{rows: newQueue[flatRow](c.scratch)}
	pieces := func(yield func(piece) bool) { err = each(yield) }
	for decoded := range decodeAll(pieces, c.decodeJSON) {
		c.here = place{path, decoded.line}
		if decoded.err != nil && !flat.add(decoded.line, decoded.object) {
			c.Tally.add("JSON", c.reject(decoded.err))
		}
		for _, item := range decoded.items {
			c.addResource(item)
		}
	}
	if err != nil || flat.count == 0 {
		return err
	}
	c.here = place{file: path}
	if err := c.findAndReadTable(&table{file: path, name: path, rows: flat.all()}); err != nil {
		return fmt.Errorf("the JSON has no resourceType, so it is not FHIR, and as a table: %w", err)
	}
	return nil
}

func (c *Collection) decodeJSON(document piece) decodedJSON {
	decoded := decodedJSON{line: document.line}
	decoded.items, decoded.err = fhir.Decoder{Mapped: c.profile.measureOf, Source: c.profile.Source}.Decode(document.text)
	if decoded.err != nil {
		decoded.object = flatObject(document.text)
	}
	return decoded
}

// splitArray gives an array's elements, once it has seen that the array is whole.
func splitArray(text content) (documents, error) {
	elements := func(yield func(piece) bool) error {
		decoder := json.NewDecoder(text())
		if _, err := decoder.Token(); err != nil {
			return err
		}
		for decoder.More() {
			var element json.RawMessage
			if err := decoder.Decode(&element); err != nil {
				return err
			}
			if !yield(piece{text: element}) {
				return nil
			}
		}
		if _, err := decoder.Token(); err != nil {
			return err
		}
		return checkEnd(decoder)
	}
	if elements(func(piece) bool { return true }) == nil {
		return elements, nil
	}
	// Only a parser that has all of it says well what is wrong.
	whole, err := io.ReadAll(text())
	if err != nil {
		return nil, err
	}
	var all []json.RawMessage
	if err := json.Unmarshal(bytes.TrimSpace(whole), &all); err != nil {
		return nil, fmt.Errorf("not a JSON array: %w", err)
	}
	return held(all...), nil
}

// checkEnd fails unless only white space is left.
func checkEnd(decoder *json.Decoder) error {
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("more follows the JSON")
	}
	return nil
}

func held(values ...json.RawMessage) documents {
	return func(yield func(piece) bool) error {
		for _, value := range values {
			if !yield(piece{text: value}) {
				break
			}
		}
		return nil
	}
}

// splitObjects reads NDJSON by the line, so that a damaged line costs only itself. A single object is read whole.
func splitObjects(text content) (documents, error) {
	decoder := json.NewDecoder(text())
	var first json.RawMessage
	if decoder.Decode(&first) == nil && checkEnd(decoder) == nil {
		return held(first), nil
	}
	lines := jsonLines(text)
	tried, isNDJSON := 0, false
	err := lines(func(line piece) bool {
		tried++
		isNDJSON = json.Valid(line.text)
		return !isNDJSON && tried < 2
	})
	if err != nil || isNDJSON {
		return lines, err
	}
	whole, err := io.ReadAll(text())
	if err != nil {
		return nil, err
	}
	if trimmed := bytes.TrimSpace(whole); json.Valid(trimmed) {
		return held(trimmed), nil // it is padded with spaces that JSON does not know
	}
	var broken fhir.Base
	return held(), fhir.Parse(whole, &broken)
}

func jsonLines(text content) documents {
	return func(yield func(piece) bool) error {
		lines := text.lines(maxFileBytes)
		for number := 1; lines.Scan(); number++ {
			isBlank := len(bytes.TrimSpace(lines.Bytes())) == 0
			if !isBlank && !yield(piece{number, bytes.Clone(lines.Bytes())}) {
				break
			}
		}
		return lines.Err()
	}
}

// flatObject gives an object's values as cells. It is nil for anything else, and for FHIR.
func flatObject(text []byte) map[string]string {
	var object map[string]json.RawMessage
	if json.Unmarshal(text, &object) != nil || object["resourceType"] != nil {
		return nil
	}
	cells := make(map[string]string, len(object))
	for key, value := range object {
		var cell string
		if json.Unmarshal(value, &cell) != nil {
			cell = unmistakable(string(value))
		}
		cells[key] = trim(cell)
	}
	return cells
}

// flatTable makes objects rows, and their keys columns. The rows wait, since the last can still add to the header.
type flatTable struct {
	header []string
	rows   queue[flatRow]
	count  int
}

type flatRow struct {
	Line  int
	Cells []string
}

func (t *flatTable) add(line int, object map[string]string) (added bool) {
	if object == nil || len(t.header)+len(object) > maxColumns {
		return false
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if !slices.Contains(t.header, key) {
			t.header = append(t.header, key)
		}
	}
	cells := make([]string, len(t.header))
	for i, key := range t.header {
		cells[i] = object[key]
	}
	t.rows.add(&flatRow{line, cells})
	t.count++
	return true
}

func (t *flatTable) all() iter.Seq[row] {
	return func(yield func(row) bool) {
		if !yield(row{line: 1, cells: t.header}) {
			return
		}
		for r := range t.rows.all() {
			if !yield(row{line: r.Line, cells: r.Cells}) {
				return
			}
		}
	}
}
