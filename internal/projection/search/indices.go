package search

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

// definition is the same for every kind, so that one query can sort and count across them.
//
//go:embed index.json
var definition []byte

// readingsRefresh is how long a reading can take to show. Other kinds take the server's second.
const readingsRefresh = "5s"

// format says how an index is written. Searches need not know: a reading on its own is the same in each.
type format string

const (
	// ungrouped has a document for each reading. A group there would repeat readings when their event is replayed.
	ungrouped format = "1"
	// grouped has one for each set. Like ungrouped, it leaves the spellings of names to the server's analysers.
	grouped format = "2"
	current format = "3"
)

const formatMark = "-format-"

type index struct {
	name   string
	format format
	// marked means that it has its writeAlias. One that has none is ungrouped.
	marked bool
}

// writeAlias belongs to one index, so a write that a rebuild overtakes fails, and cannot reach an index of another format.
func (i index) writeAlias() string { return i.name + formatMark + string(i.format) }

// generation is indices that are used together.
type generation map[Kind]index

// generations are the indices that are searched, and those that are being rebuilt, if any are.
type generations struct{ live, next generation }

// alias names the index that is searched.
func (s *Server) alias(kind Kind) string { return s.prefix + string(kind) }

// nextAlias names the index that is being rebuilt, while one is.
func (s *Server) nextAlias(kind Kind) string { return s.alias(kind) + "-next" }

// indices gives those that exist.
func (s *Server) indices(ctx context.Context) (generations, error) {
	listed, err := call[map[string]struct{ Aliases map[string]nothing }](ctx, s, esapi.IndicesGetAliasRequest{Index: []string{s.prefix + "*"}})
	if err != nil {
		return generations{}, err
	}
	found := generations{live: generation{}, next: generation{}}
	for name, details := range listed {
		described := describe(name, details.Aliases)
		for _, kind := range Kinds {
			if _, isLive := details.Aliases[s.alias(kind)]; isLive {
				found.live[kind] = described
			}
			if _, isNext := details.Aliases[s.nextAlias(kind)]; isNext {
				found.next[kind] = described
			}
		}
	}
	return found, nil
}

func describe(name string, aliases map[string]nothing) index {
	described := index{name: name, format: ungrouped}
	// An index that was restored under another name has the aliases of its first.
	for alias := range aliases {
		for _, known := range []format{grouped, current} {
			if strings.HasSuffix(alias, formatMark+string(known)) {
				described.format = known
			}
		}
	}
	_, described.marked = aliases[described.writeAlias()]
	return described
}

// Prepare creates the indices that are missing.
func (s *Server) Prepare(ctx context.Context) error {
	_, err := s.prepared(ctx)
	return err
}

// prepared gives indices that can all be written.
func (s *Server) prepared(ctx context.Context) (generations, error) {
	found, err := s.indices(ctx)
	if err != nil {
		return generations{}, err
	}
	for _, kind := range Kinds {
		if _, exists := found.live[kind]; exists {
			continue
		}
		// The name is fixed, so of two processes that start together one fails, and finds the other's index.
		failure := s.create(ctx, kind, s.alias(kind)+"-0", s.alias(kind))
		found, err = s.indices(ctx)
		if err != nil {
			return generations{}, err
		}
		if _, exists := found.live[kind]; !exists {
			return generations{}, errors.Join(ErrUnavailable, failure)
		}
	}
	return found, s.mark(ctx, found)
}

func (s *Server) mark(ctx context.Context, found generations) error {
	var actions []object
	for _, indices := range []generation{found.live, found.next} {
		for _, i := range indices {
			if !i.marked {
				actions = append(actions, object{"add": object{"index": i.name, "alias": i.writeAlias()}})
			}
		}
	}
	if len(actions) == 0 {
		return nil
	}
	if _, err := call[nothing](ctx, s, esapi.IndicesUpdateAliasesRequest{Body: body(object{"actions": actions})}); err != nil {
		return fmt.Errorf("%w: mark the format of the indices: %w", ErrUnavailable, err)
	}
	return nil
}

func (s *Server) create(ctx context.Context, kind Kind, name, alias string) error {
	var content map[string]object
	if err := json.Unmarshal(definition, &content); err != nil {
		return err
	}
	if kind == Reading {
		content["settings"]["refresh_interval"] = readingsRefresh
	}
	// An alias can have only one write index, so this keeps a second index from joining it.
	aliases := object{alias: object{"is_write_index": true}, index{name: name, format: current}.writeAlias(): nothing{}}
	request := object{"settings": content["settings"], "mappings": content["mappings"], "aliases": aliases}
	if _, err := call[nothing](ctx, s, esapi.IndicesCreateRequest{Index: name, Body: body(request)}); err != nil {
		return fmt.Errorf("create index %s: %w", name, err)
	}
	return nil
}

// promote swaps every alias at once. It names the indices that were filled, so it fails if one has been replaced since.
func (s *Server) promote(ctx context.Context, indices generations) error {
	var actions []object
	var filled []string
	for _, kind := range Kinds {
		next := indices.next[kind].name
		filled = append(filled, next)
		actions = append(actions,
			object{"remove_index": object{"index": indices.live[kind].name}},
			object{"remove": object{"index": next, "alias": s.nextAlias(kind)}},
			object{"add": object{"index": next, "alias": s.alias(kind), "is_write_index": true}},
		)
	}
	_, err := call[nothing](ctx, s, esapi.IndicesRefreshRequest{Index: filled})
	if err != nil {
		return fmt.Errorf("refresh the new indices: %w", err)
	}
	_, err = call[nothing](ctx, s, esapi.IndicesUpdateAliasesRequest{Body: body(object{"actions": actions})})
	if err != nil {
		return fmt.Errorf("put the new indices in place: %w", err)
	}
	return nil
}

func (s *Server) dropNext(ctx context.Context) error {
	found, err := s.indices(ctx)
	if err != nil {
		return err
	}
	for _, next := range found.next {
		// A rebuild that gave way may have asked for the same, and not waited for the answer.
		request := esapi.IndicesDeleteRequest{Index: []string{next.name}, IgnoreUnavailable: new(true)}
		if _, err := call[nothing](ctx, s, request); err != nil {
			return fmt.Errorf("delete index %s: %w", next.name, err)
		}
	}
	return nil
}
