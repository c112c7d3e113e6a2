package fhirapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
)

var errEntryFailed = errors.New("an entry of the Bundle failed")

// commit stores all of some entries or none. With errEntryFailed, those at fault have their failures.
// The text is what to keep of their Observations, or nil to keep each by itself.
func (e *exchange) commit(ctx context.Context, entries []*entry, text []byte) error {
	if !slices.ContainsFunc(entries, (*entry).needsTransaction) {
		return e.commitObservations(ctx, entries, text)
	}
	// Reads come last, so if the first entry is one, all are.
	err := e.call.poolFor(entries[0].Request).InTx(ctx, func(tx *postgres.Tx) error {
		e.reset(entries) // a deadlock runs this again
		c := e.call
		c.tx = tx
		return e.perform(ctx, c, entries, text)
	})
	if err != nil {
		e.forgetAddresses(entries)
	}
	return err
}

// needsTransaction is false of an entry that only adds an Observation to the parcel.
func (e *entry) needsTransaction() bool {
	return !e.body.isSimple() || e.Request.Method != http.MethodPost || e.Request.IfNoneExist != "" || strings.Contains(e.Request.URL, "?")
}

// commitObservations leaves the transaction to the inbox, which shares it among the requests that come at once.
func (e *exchange) commitObservations(ctx context.Context, entries []*entry, text []byte) error {
	e.reset(entries)
	c := e.call
	c.parcel = &inbox.Parcel{By: c.by, Bundle: text}
	if err := e.begin(ctx, c, entries); err != nil {
		return err
	}
	if err := verdict(entries); err != nil {
		return err
	}
	if err := c.Inbox.CommitFHIR(ctx, *c.parcel); err != nil {
		if err := blame(entries, err); err != nil {
			return err
		}
		return errEntryFailed
	}
	if !slices.ContainsFunc(entries, func(entry *entry) bool { return entry.begun.needsChart() }) {
		return e.respond(ctx, c, entries)
	}
	return c.Inbox.DB.InTx(ctx, func(tx *postgres.Tx) error {
		c.tx = tx
		return e.respond(ctx, c, entries)
	})
}

func (e *exchange) reset(entries []*entry) {
	e.forgetAddresses(entries)
	for _, entry := range entries {
		entry.failure = nil
		entry.response = fhir.Entry{}
	}
}

// perform files the entries' Observations as one parcel, and then runs the entries that had to see them stored.
func (e *exchange) perform(ctx context.Context, c call, entries []*entry, text []byte) error {
	together, afterwards := separate(entries)
	if err := e.performTogether(ctx, c, together, text); err != nil {
		return err
	}
	for _, alone := range afterwards {
		if err := e.performTogether(ctx, c, []*entry{alone}, nil); err != nil {
			return err
		}
	}
	return verdict(entries)
}

func verdict(entries []*entry) error {
	if slices.ContainsFunc(entries, (*entry).hasFailed) {
		return errEntryFailed
	}
	return nil
}

// performTogether goes on past an entry that is refused. It returns only an error that ends the transaction.
func (e *exchange) performTogether(ctx context.Context, c call, entries []*entry, text []byte) error {
	c.parcel = &inbox.Parcel{By: c.by, Bundle: text}
	if err := e.begin(ctx, c, entries); err != nil {
		return err
	}
	if len(c.parcel.Observations) > 0 {
		if err := c.Inbox.ReceiveFHIR(ctx, c.tx, *c.parcel); err != nil {
			return blame(entries, err)
		}
	}
	return e.respond(ctx, c, entries)
}

// begin stores each entry's patient or stay, and adds its Observations to the parcel.
func (e *exchange) begin(ctx context.Context, c call, entries []*entry) error {
	for _, entry := range entries {
		if entry.reads() && e.bytesRead() > mostBytesRead {
			entry.failure = problem.TooLarge("", "the reads of one Bundle stop at %d MiB; ask for the rest in another", mostBytesRead>>20)
			continue
		}
		body := entry.body
		switch {
		case body.isSimple():
			body.resolve = e.resolve
		case entry.kind.IsTreatment():
			body = e.treatmentIn(entry)
		default:
			body = newDocument(entry.kind, fhir.Rereference(body.text, e.resolve))
		}
		gathered := len(c.parcel.Observations)
		var err error
		entry.begun, err = c.performEntry(ctx, entry, body)
		if isRefusal(err) {
			entry.failure = err
			c.parcel.Observations = c.parcel.Observations[:gathered]
			continue
		}
		if err != nil {
			return err
		}
		e.noteAddress(entry, entry.begun.location)
	}
	return nil
}

// mostBytesRead keeps a small Bundle of searches from filling the memory.
const mostBytesRead = 4 << 20

func (e *exchange) bytesRead() (size int) {
	for _, entry := range e.entries {
		size += len(entry.response.Resource)
	}
	return size
}

func isRefusal(err error) bool {
	_, isOwn := errors.AsType[refusal](err)
	_, isProblem := errors.AsType[*problem.Error](err)
	return isOwn || isProblem
}

// blame gives the entries the refusals of their Observations. It returns the parcel's error if that is none of theirs.
func blame(entries []*entry, err error) error {
	if !isRefusal(err) {
		return err
	}
	for _, entry := range entries {
		if refused := entry.begun.refusal(); refused != nil && !entry.hasFailed() {
			entry.failure = refused
			err = nil
		}
	}
	return err
}

// performEntry accepts a resource of a type that Vigil does not keep, for the sake of the Bundle's other entries.
func (c call) performEntry(ctx context.Context, entry *entry, body document) (answer, error) {
	request := entry.Request
	if request.Method == "" || request.URL == "" {
		return answer{}, badRequest("an entry needs request.method and request.url")
	}
	writes := request.Method == http.MethodPost || request.Method == http.MethodPut
	if entry.kind != "" || !writes {
		return c.perform(ctx, request, body)
	}
	return c.withContained(ctx, answer{status: http.StatusAccepted, notes: []string{string(fhir.OtherType)}}, body)
}

// respond follows the filing of the parcel.
func (e *exchange) respond(ctx context.Context, c call, entries []*entry) error {
	for _, entry := range entries {
		if entry.hasFailed() {
			continue
		}
		result, err := c.complete(ctx, entry.begun, false)
		if err != nil {
			return err
		}
		if entry.reads() {
			entry.response, err = e.entryFor(result.resource)
			if err != nil {
				return err
			}
		}
		entry.response.Response = fhir.Response{Status: statusLine(result.status), Location: result.location, ETag: result.etag}
		if len(result.notes) > 0 {
			entry.response.Response.Outcome = result.outcome()
		}
	}
	return nil
}

// entryFor wraps what a read gave. The answer is held whole, and a few bytes can ask for a page of any size.
func (e *exchange) entryFor(resource fhir.Resource) (fhir.Entry, error) {
	const mostBytes = 16 << 20
	wrapped, err := fhir.NewEntry("", resource)
	if err != nil {
		return fhir.Entry{}, err
	}
	size := len(wrapped.Resource)
	for _, entry := range e.entries {
		size += len(entry.response.Resource)
	}
	if size > mostBytes {
		return fhir.Entry{}, problem.TooLarge("", "the Bundle's reads give more than the limit of %d MiB: ask for the rest in another", mostBytes>>20)
	}
	return wrapped, nil
}

func (e *exchange) resolve(written fhir.Reference) fhir.Reference {
	return fhir.Reference{Reference: cmp.Or(e.addresses[written.Reference], written.Reference)}
}

// names are those by which other entries may refer to this one.
func (e *entry) names() []string {
	if e.FullURL == "" {
		return nil
	}
	if kind, id := (fhir.Reference{Reference: e.FullURL}).Target(); id != "" {
		return []string{e.FullURL, fhir.Refer(kind, id).Reference}
	}
	return []string{e.FullURL}
}

func (e *exchange) noteAddress(entry *entry, location string) {
	if location == "" {
		return
	}
	for _, name := range entry.names() {
		e.addresses[name] = location
	}
}

func (e *exchange) forgetAddresses(entries []*entry) {
	if len(e.addresses) == 0 {
		return
	}
	for _, entry := range entries {
		for _, name := range entry.names() {
			delete(e.addresses, name)
		}
	}
}

// separate sets aside the entries that must see earlier Observations of the Bundle stored: reads, an Observation whose
// condition an earlier one could meet, and whatever follows that under the same identifier.
func separate(entries []*entry) (together, afterwards []*entry) {
	met := map[string]bool{}
	setAside := map[string]bool{}
	for _, entry := range entries {
		asks, offers := entry.claims()
		isMet := slices.ContainsFunc(asks, func(claim string) bool { return met[claim] })
		isBehind := slices.ContainsFunc(offers, func(claim string) bool { return setAside[claim] })
		for _, claim := range offers {
			met[claim] = true
		}
		if !entry.reads() && !isMet && !isBehind {
			together = append(together, entry)
			continue
		}
		afterwards = append(afterwards, entry)
		for _, claim := range asks {
			setAside[claim] = true
		}
	}
	return together, afterwards
}

// claims gives what an Observation's condition asks for, and what the Observation could be found by.
// It takes a condition to ask for the Observation's own identifiers and, if it names a code, for its own code.
func (e *entry) claims() (asks, offers []string) {
	if e.kind != fhir.TypeObservation || e.reads() {
		return nil, nil
	}
	var condition string
	if e.Request.Method == http.MethodPut || e.Request.IfNoneExist != "" {
		condition = e.Request.URL + "?" + e.Request.IfNoneExist
		asks = append(asks, condition)
		offers = append(offers, condition)
	}
	observation := e.body.observation
	if observation == nil {
		return asks, offers
	}
	for _, identifier := range observation.Identifier {
		plain := identifier.Token()
		coded := plain
		if codings := observation.Code.Coding; len(codings) > 0 {
			coded += " " + codings[0].Code
		}
		offers = append(offers, plain, coded)
		switch {
		case strings.Contains(condition, "code="):
			asks = append(asks, coded)
		case strings.Contains(condition, "identifier="):
			asks = append(asks, plain)
		}
	}
	return asks, offers
}
