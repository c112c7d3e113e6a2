package search

import (
	"encoding/json"
	"slices"

	"github.com/vigil-health/vigil/internal/clinical"
)

// source is a document, or a group of readings, as an index holds it.
// Any field there can take several values, so an alert's past needs no mapping of its own.
type source struct {
	Document
	// Severities start with the present one.
	Severities list[clinical.Severity] `json:"severity,omitempty"`
	Measures   list[clinical.Measure]  `json:"measure,omitempty"`

	// These are for finding it by.
	Words  []string  `json:"words,omitempty"`
	NameAs spellings `json:"name_as,omitzero"`
	MRNAs  spellings `json:"mrn_as,omitzero"`

	// Only a group has these.
	Count    *int     `json:"count,omitzero"`
	Numbers  []string `json:"numbers,omitempty"`
	Readings *packed  `json:"readings,omitempty"`
}

// entry is one write to an index.
type entry struct {
	name    string
	version int64
	source  *source
}

func entryOf(document *Versioned) entry {
	stored := &source{Document: document.Document, NameAs: spellingsOf(document.Name), MRNAs: spellingsOf(document.MRN)}
	said := append([]string{string(document.Rule), string(document.Protocol), document.Summary}, document.past.summaries...)
	for _, text := range said {
		stored.Words = append(stored.Words, wordsOf(text)...)
	}
	if document.Severity != clinical.Normal {
		stored.Severities = append([]clinical.Severity{document.Severity}, document.past.severities...)
	}
	if document.Measure != "" {
		stored.Measures = []clinical.Measure{document.Measure}
	}
	return entry{name: document.ID.String(), version: document.Version, source: stored}
}

func (s *source) documents() []Document {
	if s.Readings != nil {
		return s.unpack()
	}
	document := s.Document
	if len(s.Severities) > 0 {
		document.Severity = s.Severities[0]
	}
	if len(s.Measures) > 0 {
		document.Measure = s.Measures[0]
	}
	return []Document{document}
}

type list[Value ~string] []Value

// UnmarshalJSON takes one value or a list, as the index does.
func (l *list[Value]) UnmarshalJSON(encoded []byte) error {
	if encoded[0] == '"' {
		encoded = slices.Concat([]byte("["), encoded, []byte("]"))
	}
	return json.Unmarshal(encoded, (*[]Value)(l))
}
