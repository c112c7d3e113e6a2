package files

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/vigil-health/vigil/internal/format/fhir"
)

// document is one JSON value of a file.
type document struct {
	line int
	text []byte
}

// readJSON takes FHIR resources, and flat objects such as a dry run prints, which are the rows of a table.
func (c *Collection) readJSON(path string, text []byte) error {
	documents, err := splitJSON(text)
	if err != nil {
		return err
	}
	flat := &table{file: path, name: path, rows: []row{{line: 1}}}
	for _, d := range documents {
		c.here = place{path, d.line}
		items, err := fhir.Decoder{Mapped: c.profile.measureOf, Source: c.profile.Source}.Decode(d.text)
		if err != nil && !flat.addObject(d) {
			c.Tally.add("JSON", c.reject(err))
		}
		for _, item := range items {
			c.resources.add(c, item)
		}
		if flat.cells > maxCells {
			return errTooManyCells
		}
	}
	if len(flat.rows) == 1 {
		return nil
	}
	c.here = place{file: path}
	if err := c.readTable(flat); err != nil {
		return fmt.Errorf("the JSON has no resourceType, so it is not FHIR, and as a table: %w", err)
	}
	return nil
}

// splitJSON reads NDJSON by the line, so that a damaged line costs only itself.
func splitJSON(text []byte) ([]document, error) {
	if whole := bytes.TrimSpace(text); whole[0] == '[' {
		var elements []json.RawMessage
		if err := json.Unmarshal(whole, &elements); err != nil {
			return nil, fmt.Errorf("not a JSON array: %w", err)
		}
		documents := make([]document, len(elements))
		for i, element := range elements {
			documents[i].text = element
		}
		return documents, nil
	} else if json.Valid(whole) {
		return []document{{text: whole}}, nil
	}
	var lines []document
	for i, line := range bytes.Split([]byte(lineEnds.Replace(string(text))), []byte("\n")) {
		if len(bytes.TrimSpace(line)) > 0 {
			lines = append(lines, document{i + 1, line})
		}
	}
	if slices.ContainsFunc(lines[:min(len(lines), 2)], func(d document) bool { return json.Valid(d.text) }) {
		return lines, nil
	}
	var broken fhir.Base
	return nil, fhir.Parse(text, &broken)
}

// addObject makes an object a row, and its keys columns. It reports false for anything else, and for FHIR.
func (t *table) addObject(d document) bool {
	var object map[string]json.RawMessage
	if json.Unmarshal(d.text, &object) != nil || object["resourceType"] != nil || len(t.rows[0].cells)+len(object) > maxColumns {
		return false
	}
	header := &t.rows[0].cells
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if !slices.Contains(*header, key) {
			*header = append(*header, key)
		}
	}
	cells := make([]string, len(*header))
	for i, key := range *header {
		if json.Unmarshal(object[key], &cells[i]) != nil {
			cells[i] = unmistakable(string(object[key]))
		}
		cells[i] = trim(cells[i])
	}
	t.rows = append(t.rows, row{line: d.line, cells: cells})
	t.cells += len(cells)
	return true
}
