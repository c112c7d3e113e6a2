package fhirapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
)

// maxEntries bounds how long a transaction holds its locks.
const maxEntries = 1000

// exchange is a Bundle being processed.
type exchange struct {
	call    call
	text    []byte
	entries []*entry
	// addresses say what the Bundle's own names for its resources have become.
	addresses map[string]string
}

// entry is one request of a Bundle.
type entry struct {
	*fhir.Entry
	index int
	kind  fhir.Type
	rank  int
	body  document

	// These are of the latest attempt.
	begun    answer
	response fhir.Entry
	failure  error
}

func (e *entry) reads() bool { return e.Request.Method == http.MethodGet }

func (e *entry) hasFailed() bool { return e.failure != nil }

func (c call) processBundle(ctx context.Context, body []byte) (answer, error) {
	var bundle fhir.Bundle
	switch err := parse(body, &bundle); {
	case err != nil:
		return answer{}, err
	case bundle.ResourceType != fhir.TypeBundle || bundle.Type != "transaction" && bundle.Type != "batch":
		return answer{}, badRequest("the base address takes a Bundle of type transaction or batch")
	case len(bundle.Entry) > maxEntries:
		return answer{}, problem.TooLarge("entry", "%d entries are more than the limit of %d", len(bundle.Entry), maxEntries)
	}
	e := &exchange{call: c, text: body, entries: inOrder(bundle.Entry), addresses: map[string]string{}}
	if bundle.Type == "batch" {
		e.processBatch(ctx)
	} else if err := e.processTransaction(ctx); err != nil {
		return answer{}, err
	}
	responses := make([]fhir.Entry, len(e.entries))
	for _, entry := range e.entries {
		responses[entry.index] = entry.response
		if entry.hasFailed() {
			explained, outcome := explain(ctx, entry.failure)
			responses[entry.index] = fhir.Entry{Response: fhir.Response{Status: statusLine(explained.Status), Outcome: outcome}}
		}
	}
	response := fhir.Bundle{Base: fhir.Base{ResourceType: fhir.TypeBundle}, Type: bundle.Type + "-response", Entry: responses}
	return answer{status: http.StatusOK, resource: response}, nil
}

// inOrder puts patients before stays before readings, and reads last, so that entries can come in any order.
func inOrder(sent []fhir.Entry) []*entry {
	entries := make([]*entry, len(sent))
	for i := range sent {
		e := &entry{Entry: &sent[i], index: i, kind: typeOf(sent[i].Request)}
		_, e.rank = kindOf(e.kind)
		if e.reads() {
			e.rank = len(kinds()) + 1
		}
		e.body = newDocument(e.kind, e.Resource)
		entries[i] = e
	}
	slices.SortStableFunc(entries, func(a, b *entry) int { return cmp.Compare(a.rank, b.rank) })
	return entries
}

func typeOf(request fhir.Request) fhir.Type {
	path, _, _ := strings.Cut(request.URL, "?")
	for part := range strings.SplitSeq(path, "/") {
		if k, _ := kindOf(fhir.Type(part)); k.name != "" {
			return k.name
		}
	}
	return ""
}

func statusLine(status int) string { return strconv.Itoa(status) + " " + http.StatusText(status) }

func (e *exchange) processTransaction(ctx context.Context) error {
	err := e.commit(ctx, e.entries, e.text)
	if !errors.Is(err, errEntryFailed) {
		return err
	}
	failed := e.entries[slices.IndexFunc(e.entries, (*entry).hasFailed)]
	name := fmt.Sprintf("entry[%d]", failed.index)
	if own, isOwn := errors.AsType[refusal](failed.failure); isOwn {
		return refusal{own.status, name + ": " + own.cause}
	}
	return problem.Within(name, failed.failure)
}

// processBatch commits together the writes that can succeed, so that the readings of one time still make one set.
// An attempt finds every entry that fails, and the next leaves those out.
func (e *exchange) processBatch(ctx context.Context) {
	const attempts = 4
	writes := slices.DeleteFunc(slices.Clone(e.entries), (*entry).reads)
	reads := e.entries[len(writes):]
	for range attempts {
		if len(writes) == 0 {
			break
		}
		err := e.commit(ctx, writes, e.text)
		if errors.Is(err, errEntryFailed) {
			writes = slices.DeleteFunc(writes, (*entry).hasFailed)
			continue
		}
		if err == nil {
			writes = nil
		}
		if postgres.IsOutage(err) {
			for _, entry := range writes {
				entry.failure = err
			}
			writes = nil
		}
		break
	}
	// Writes are left only if no entry could be blamed for a failure.
	for _, alone := range slices.Concat(writes, reads) {
		if err := e.commit(ctx, []*entry{alone}, nil); !errors.Is(err, errEntryFailed) {
			alone.failure = err
		}
	}
}
