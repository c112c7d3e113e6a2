package fhirapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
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
	// treatmentReferents is nil until a treatment needs them.
	treatmentReferents *fhir.TreatmentReferents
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

func (c call) processBundle(ctx context.Context, w http.ResponseWriter, body []byte) (answer, error) {
	var bundle fhir.Bundle
	switch err := parse(body, &bundle); {
	case err != nil:
		return answer{}, err
	case bundle.ResourceType != fhir.TypeBundle || bundle.Type != "transaction" && bundle.Type != "batch":
		cause := "the base address takes a Bundle of type transaction or batch; " + bundle.Shortfall(bundle.Matches())
		return answer{}, badRequest("%s", strings.TrimSuffix(cause, "; "))
	case len(bundle.Entry) > maxEntries:
		return answer{}, problem.TooLarge("entry", "%d entries are more than the limit of %d", len(bundle.Entry), maxEntries)
	}
	bundle.EncloseSpecimens()
	e := &exchange{call: c, text: body, entries: inOrder(bundle.Entry), addresses: map[string]string{}}
	if slices.ContainsFunc(e.entries, (*entry).reads) {
		if err := web.AwaitTurn(ctx, w, mostBytesRead); err != nil {
			return answer{}, err
		}
	}
	if bundle.Type == "batch" {
		e.processBatch(ctx)
	} else if err := e.processTransaction(ctx); err != nil {
		return answer{}, err
	}
	responses := make([]fhir.Entry, len(e.entries))
	header := http.Header{}
	for _, entry := range e.entries {
		responses[entry.index] = entry.response
		if entry.hasFailed() {
			explained, outcome := explain(ctx, entry.failure)
			maps.Copy(header, explained.Header)
			responses[entry.index] = fhir.Entry{Response: fhir.Response{Status: statusLine(explained.Status), Outcome: outcome}}
		}
	}
	if shortfall := bundle.Shortfall(bundle.Matches()); shortfall != "" && len(responses) > 0 {
		// The answer to a Bundle has no outcome of its own.
		warning := answer{notes: []string{shortfall}}.outcome()
		warning.Issue = append(responses[0].Response.Outcome.Issue, warning.Issue...)
		responses[0].Response.Outcome = warning
	}
	response := fhir.Bundle{Base: fhir.Base{ResourceType: fhir.TypeBundle}, Type: bundle.Type + "-response", Entry: responses}
	return answer{status: http.StatusOK, resource: response, header: header}, nil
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
		if fhir.Type(part).IsTreatment() {
			return fhir.Type(part)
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

func (e *exchange) processBatch(ctx context.Context) {
	writes := slices.DeleteFunc(slices.Clone(e.entries), (*entry).reads)
	reads := e.entries[len(writes):]
	e.commitWrites(ctx, writes, e.text)
	e.commitPastLocks(ctx, writes)
	e.commitEach(ctx, reads)
}

// commitWrites commits together the writes that can succeed, so that the readings of one time still make one set.
// An attempt finds every entry that fails, and the next leaves those out.
func (e *exchange) commitWrites(ctx context.Context, writes []*entry, text []byte) {
	const attempts = 4
	writes = slices.Clone(writes)
	for range attempts {
		if len(writes) == 0 {
			return
		}
		err := e.commit(ctx, writes, text)
		if errors.Is(err, errEntryFailed) {
			writes = slices.DeleteFunc(writes, (*entry).hasFailed)
			continue
		}
		if err == nil || postgres.IsOutage(err) || postgres.IsLocked(err) {
			for _, entry := range writes {
				entry.failure = err
			}
			return
		}
		break
	}
	// No entry could be blamed for the failure.
	e.commitEach(ctx, writes)
}

// commitPastLocks takes a patient at a time, so that one whose record is locked does not keep out the others.
func (e *exchange) commitPastLocks(ctx context.Context, writes []*entry) {
	var parts [][]*entry
	places := map[string]int{}
	for _, entry := range writes {
		if !postgres.IsLocked(entry.failure) {
			continue
		}
		subject := entry.subject()
		place, known := places[subject]
		if !known {
			place = len(parts)
			places[subject] = place
			parts = append(parts, nil)
		}
		parts[place] = append(parts[place], entry)
	}
	for _, part := range parts {
		e.commitWrites(postgres.WithoutWaiting(ctx), part, nil)
	}
}

// subject is whom an Observation is about, as it was written. Any other entry stands by itself.
func (e *entry) subject() string {
	observation := e.body.observation
	if observation == nil {
		return strconv.Itoa(e.index)
	}
	return observation.Subject.Key() + " " + observation.Encounter.Key()
}

func (e *exchange) commitEach(ctx context.Context, entries []*entry) {
	for _, alone := range entries {
		if err := e.commit(ctx, []*entry{alone}, nil); !errors.Is(err, errEntryFailed) {
			alone.failure = err
		}
	}
}
