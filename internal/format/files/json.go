package files

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/format/notation"
	"github.com/vigil-health/vigil/internal/problem"
)

// decodedJSON is FHIR resources, or else perhaps a flat object.
type decodedJSON struct {
	line   int
	items  []fhir.Item
	err    error
	object map[string]string
}

func (c *Collection) jsonPasses(path string, text content, split func(content) (spans, error)) passes {
	return passes{
		count: func(counted *census) error { return counted.countFHIR(text) },
		read:  func() error { return c.readJSON(path, text, split) },
	}
}

// readJSON takes FHIR resources, and flat objects such as a dry run prints, which are the rows of a table.
func (c *Collection) readJSON(path string, text content, split func(content) (spans, error)) error {
	each, err := split(text)
	if err != nil {
		return err
	}
	flat := flatTable{rows: newRowQueue(c.scratch)}
	pieces := func(yield func(piece) bool) {
		err = each(maxValueBytes, func(value span) bool { return yieldPieces(text, value, yield) })
	}
	for decoded := range decodeAll(pieces, c.decodeJSON) {
		c.here = place{path, decoded.line}
		if decoded.err != nil && !flat.add(decoded.line, decoded.object) {
			c.Tally.add("JSON", c.reject(decoded.err))
		}
		for _, item := range decoded.items {
			c.addResource(item)
		}
		if err := c.checkSize(); err != nil {
			return err
		}
	}
	if err != nil || flat.count == 0 {
		return err
	}
	c.here = place{file: path}
	if err := c.findAndReadTable(&table{file: path, name: path, rows: flat.all(), keys: "its keys"}); err != nil {
		return fmt.Errorf("the JSON has no resourceType, so it is not FHIR, and as a table: %w", err)
	}
	return nil
}

func (c *Collection) decodeJSON(document piece) decodedJSON {
	decoded := decodedJSON{line: document.line, err: document.fault}
	decoder := c.fhirDecoder()
	switch {
	case document.fault != nil:
	case document.entries > 0:
		decoded.items = fhir.DecodeOutline(document.text, document.entries)
	case document.entry > 0:
		decoded.items = decoder.DecodeEntry(document.entry-1, document.text)
	default:
		decoded.items, decoded.err = decoder.Decode(document.text)
		if decoded.err != nil && !problem.Is(decoded.err, problem.KindTooLarge) {
			decoded.object = flatObject(document.text)
		}
	}
	return decoded
}

func (c *Collection) fhirDecoder() fhir.Decoder {
	return fhir.Decoder{Mapped: c.profile.mappingOf, Source: c.profile.Source}
}

// flatObject gives an object's values as cells. It is nil for anything else, and for FHIR.
func flatObject(text []byte) map[string]string {
	var object map[string]json.RawMessage
	if json.Unmarshal(text, &object) != nil || object["resourceType"] != nil || len(object) > maxColumns {
		return nil
	}
	cells := make(map[string]string, len(object))
	for key, value := range object {
		var cell string
		if json.Unmarshal(value, &cell) != nil {
			cell = notation.Unmistakable(string(value))
		}
		cells[key] = trim(cell)
	}
	return cells
}

// flatTable makes objects rows, and their keys columns. The rows wait, since the last can still add to the header.
type flatTable struct {
	header []string
	rows   rowQueue
	count  int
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
	t.rows.add(row{line: line, cells: cells})
	t.count++
	return true
}

func (t *flatTable) all() iter.Seq[row] {
	return func(yield func(row) bool) {
		if yield(row{line: 1, cells: t.header}) {
			t.rows.all(yield)
		}
	}
}
