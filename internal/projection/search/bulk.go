package search

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/go-json-experiment/json"

	"github.com/vigil-health/vigil/internal/events"
)

const bulkSize = 2000

// Changes are what is to be stored. Readings come only in Sets.
type Changes struct {
	Documents []Versioned
	Sets      []Set
}

// Write stores changes, except where the index has a version as new. They must stand for facts that Postgres has
// already committed: then a rebuild that began before this call gets a copy, and one that begins later reads them there.
func (s *Server) Write(ctx context.Context, changes Changes) error {
	if len(changes.Documents) == 0 && len(changes.Sets) == 0 {
		return nil
	}
	found, err := s.prepared(ctx)
	if err != nil {
		return err
	}
	if err := s.write(ctx, found.live, changes); err != nil {
		return err
	}
	return s.write(ctx, found.next, changes)
}

func (s *Server) write(ctx context.Context, to generation, changes Changes) error {
	if len(to) == 0 {
		return nil
	}
	entries := slices.DeleteFunc(changes.entries(to[Reading].format), func(e entry) bool {
		_, hasIndex := to[e.source.Kind]
		return !hasIndex || e.source.EncounterID == events.CanaryEncounter
	})
	for chunk := range slices.Chunk(entries, bulkSize) {
		if err := s.bulk(ctx, to, chunk); err != nil {
			return err
		}
	}
	return nil
}

func (c Changes) entries(readings format) (entries []entry) {
	addEach := func(documents []Versioned) {
		for i := range documents {
			entries = append(entries, entryOf(&documents[i]))
		}
	}
	addEach(c.Documents)
	for _, set := range c.Sets {
		addEach(set.endedComaScores())
		if readings == ungrouped {
			addEach(set)
		} else {
			entries = append(entries, set.entries()...)
		}
	}
	return entries
}

type bulkAction struct {
	Index bulkTarget `json:"index"`
}

type bulkTarget struct {
	Alias       string `json:"_index"`
	ID          string `json:"_id"`
	Version     int64  `json:"version"`
	VersionType string `json:"version_type"`
}

type bulkReply struct {
	Items []struct {
		Index refusal `json:"index"`
	} `json:"items"`
}

func (s *Server) bulk(ctx context.Context, to generation, entries []entry) error {
	const usualEntryBytes = 900
	content := bytes.NewBuffer(make([]byte, 0, usualEntryBytes*len(entries)))
	for _, e := range entries {
		action := bulkAction{bulkTarget{Alias: to[e.source.Kind].writeAlias(), ID: e.name, Version: e.version, VersionType: "external"}}
		for _, line := range []any{&action, e.source} {
			if err := json.MarshalWrite(content, line); err != nil {
				return fmt.Errorf("%s %s cannot be written as JSON", e.source.Kind, e.source.ID)
			}
			content.WriteByte('\n')
		}
	}
	return s.send(ctx, content, len(entries), func(i int) string { return "document " + entries[i].source.ID.String() })
}

// send makes one request of so many writes, and names the first that fails.
func (s *Server) send(ctx context.Context, content io.Reader, writes int, name func(int) string) error {
	// Without RequireAlias, a write that a rebuild overtook would create an index with guessed mappings.
	reply, err := call[bulkReply](ctx, s, esapi.BulkRequest{
		Body: content, RequireAlias: new(true), FilterPath: []string{"items.*.status", "items.*.error.type", "error.type"},
	})
	if err != nil {
		return err
	}
	if len(reply.Items) != writes {
		return fmt.Errorf("%w: it answered for %d of %d documents", ErrUnavailable, len(reply.Items), writes)
	}
	for i, item := range reply.Items {
		// A conflict means that the index has this version already, or a newer one.
		if result := item.Index; result.Status/100 != 2 && result.Status != http.StatusConflict {
			return fmt.Errorf("the search server answered %w for %s", result, name(i))
		}
	}
	return nil
}

// CheckWritable fails unless every index would take a document. It offers each a change to one that is not there, which stores nothing.
func (s *Server) CheckWritable(ctx context.Context) error {
	found, err := s.prepared(ctx)
	if err != nil {
		return err
	}
	indices := slices.AppendSeq(slices.Collect(maps.Values(found.live)), maps.Values(found.next))
	var content bytes.Buffer
	for _, i := range indices {
		fmt.Fprintf(&content, `{"index": {"_index": %q, "_id": "absent", "if_seq_no": 0, "if_primary_term": 1}}`+"\n{}\n", i.writeAlias())
	}
	return s.send(ctx, &content, len(indices), func(i int) string { return "index " + indices[i].name })
}
