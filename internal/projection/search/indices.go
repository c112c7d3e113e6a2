package search

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

// definition is the same for every kind, so that one query can sort and count across them.
//
//go:embed index.json
var definition []byte

// alias names the index that is searched.
func (s *Server) alias(kind Kind) string { return s.prefix + string(kind) }

// nextAlias names the index that is being rebuilt, while one is.
func (s *Server) nextAlias(kind Kind) string { return s.alias(kind) + "-next" }

// indices gives the index behind each alias that exists.
func (s *Server) indices(ctx context.Context) (map[string]string, error) {
	listed, err := call[map[string]struct{ Aliases map[string]nothing }](ctx, s, esapi.IndicesGetAliasRequest{Index: []string{s.prefix + "*"}})
	if err != nil {
		return nil, err
	}
	indexOf := map[string]string{}
	for index, entry := range listed {
		for alias := range entry.Aliases {
			indexOf[alias] = index
		}
	}
	return indexOf, nil
}

// Prepare creates the indices that are missing.
func (s *Server) Prepare(ctx context.Context) error {
	_, err := s.prepared(ctx)
	return err
}

func (s *Server) prepared(ctx context.Context) (map[string]string, error) {
	indexOf, err := s.indices(ctx)
	if err != nil {
		return nil, err
	}
	for _, kind := range Kinds {
		if indexOf[s.alias(kind)] != "" {
			continue
		}
		// The name is fixed, so of two processes that start together one fails, and finds the other's index.
		failure := s.create(ctx, s.alias(kind)+"-0", s.alias(kind))
		indexOf, err = s.indices(ctx)
		if err != nil {
			return nil, err
		}
		if indexOf[s.alias(kind)] == "" && failure != nil {
			return nil, fmt.Errorf("%w: %w", ErrUnavailable, failure)
		}
	}
	return indexOf, nil
}

func (s *Server) create(ctx context.Context, index, alias string) error {
	var content object
	if err := json.Unmarshal(definition, &content); err != nil {
		return err
	}
	// An alias can have only one write index, so this also keeps a second index from joining it.
	content["aliases"] = object{alias: object{"is_write_index": true}}
	if _, err := call[nothing](ctx, s, esapi.IndicesCreateRequest{Index: index, Body: body(content)}); err != nil {
		return fmt.Errorf("create index %s: %w", index, err)
	}
	return nil
}

// promote swaps every alias at once. It names the indices that were filled, so it fails if one has been replaced since.
func (s *Server) promote(ctx context.Context, indexOf map[string]string) error {
	var actions []object
	var filled []string
	for _, kind := range Kinds {
		next := indexOf[s.nextAlias(kind)]
		filled = append(filled, next)
		actions = append(actions,
			object{"remove_index": object{"index": indexOf[s.alias(kind)]}},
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
	indexOf, err := s.indices(ctx)
	if err != nil {
		return err
	}
	for _, kind := range Kinds {
		index := indexOf[s.nextAlias(kind)]
		if index == "" {
			continue
		}
		if _, err := call[nothing](ctx, s, esapi.IndicesDeleteRequest{Index: []string{index}}); err != nil {
			return fmt.Errorf("delete index %s: %w", index, err)
		}
	}
	return nil
}
