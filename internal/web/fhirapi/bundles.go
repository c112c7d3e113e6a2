package fhirapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/problem"
)

// maxEntries bounds how long a transaction holds its locks.
const maxEntries = 1000

type transactor func(work func(call) (answer, error)) (answer, error)

// exchange is a Bundle being processed.
type exchange struct {
	entries   []fhir.Entry
	responses []fhir.Entry
	// addresses say what the Bundle's own names for its resources have become.
	addresses map[string]string
}

func processBundle(ctx context.Context, body []byte, transact transactor) (answer, error) {
	var bundle fhir.Bundle
	switch err := parse(body, &bundle); {
	case err != nil:
		return answer{}, err
	case bundle.ResourceType != fhir.TypeBundle || bundle.Type != "transaction" && bundle.Type != "batch":
		return answer{}, badRequest("the base address takes a Bundle of type transaction or batch")
	case len(bundle.Entry) > maxEntries:
		return answer{}, problem.TooLarge("entry", "%d entries are more than the limit of %d", len(bundle.Entry), maxEntries)
	}
	e := exchange{entries: bundle.Entry, responses: make([]fhir.Entry, len(bundle.Entry)), addresses: map[string]string{}}
	done := answer{
		status:   http.StatusOK,
		resource: fhir.Bundle{Base: fhir.Base{ResourceType: fhir.TypeBundle}, Type: bundle.Type + "-response", Entry: e.responses},
	}
	if bundle.Type == "batch" {
		for _, i := range e.order() {
			if _, err := transact(func(c call) (answer, error) { return answer{}, e.process(ctx, c, i) }); err != nil {
				explained, outcome := explain(ctx, err)
				e.responses[i] = fhir.Entry{Response: fhir.Response{Status: statusLine(explained.Status), Outcome: outcome}}
			}
		}
		return done, nil
	}
	return transact(func(c call) (answer, error) {
		clear(e.addresses) // a deadlock runs this again
		for _, i := range e.order() {
			err := e.process(ctx, c, i)
			if own, isOwn := errors.AsType[refusal](err); isOwn {
				return answer{}, refusal{own.status, fmt.Sprintf("entry[%d]: %s", i, own.cause)}
			}
			if err != nil {
				return answer{}, problem.Within(fmt.Sprintf("entry[%d]", i), err)
			}
		}
		return done, nil
	})
}

func statusLine(status int) string { return fmt.Sprintf("%d %s", status, http.StatusText(status)) }

func typeOf(entry fhir.Entry) fhir.Type {
	path, _, _ := strings.Cut(entry.Request.URL, "?")
	for part := range strings.SplitSeq(path, "/") {
		if k, _ := kindOf(fhir.Type(part)); k.name != "" {
			return k.name
		}
	}
	return ""
}

// order puts patients before stays before readings, and reads last, so that entries can come in any order.
func (e exchange) order() []int {
	ranks := make([]int, len(e.entries))
	order := make([]int, len(e.entries))
	for i, entry := range e.entries {
		_, ranks[i] = kindOf(typeOf(entry))
		if entry.Request.Method == http.MethodGet {
			ranks[i] = len(kinds()) + 1
		}
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(ranks[a], ranks[b]) })
	return order
}

func (e exchange) resolve(written fhir.Reference) fhir.Reference {
	return fhir.Reference{Reference: cmp.Or(e.addresses[written.Reference], written.Reference)}
}

func (e exchange) process(ctx context.Context, c call, i int) error {
	entry := e.entries[i]
	if entry.Request.Method == "" || entry.Request.URL == "" {
		return badRequest("an entry needs request.method and request.url")
	}
	result, err := c.performEntry(ctx, entry, fhir.Rereference(entry.Resource, e.resolve))
	if err != nil {
		return err
	}
	var response fhir.Entry
	if entry.Request.Method == http.MethodGet {
		response, err = fhir.NewEntry("", result.resource)
		if err != nil {
			return err
		}
	}
	response.Response = fhir.Response{Status: statusLine(result.status), Location: result.location, ETag: result.etag}
	if len(result.notes) > 0 {
		response.Response.Outcome = result.outcome()
	}
	e.responses[i] = response
	if result.location != "" && entry.FullURL != "" {
		e.addresses[entry.FullURL] = result.location
		if kind, id := (fhir.Reference{Reference: entry.FullURL}).Target(); id != "" {
			e.addresses[fhir.Refer(kind, id).Reference] = result.location
		}
	}
	return nil
}

// performEntry accepts a resource of a type that Vigil does not keep, for the sake of the Bundle's other entries.
func (c call) performEntry(ctx context.Context, entry fhir.Entry, body []byte) (answer, error) {
	writes := entry.Request.Method == http.MethodPost || entry.Request.Method == http.MethodPut
	if typeOf(entry) != "" || !writes {
		return c.perform(ctx, entry.Request, body)
	}
	notes, err := c.saveContained(ctx, body)
	return answer{status: http.StatusAccepted, notes: append([]string{string(fhir.OtherType)}, notes...)}, err
}
