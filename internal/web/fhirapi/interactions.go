package fhirapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/problem"
)

// kind is what Vigil can do with one type of resource.
type kind struct {
	name       fhir.Type
	parameters []parameter
	read       func(c call, ctx context.Context, id string) (fhir.Resource, error)
	// readPage reads what a search found, in the same number of queries however many they are.
	readPage func(c call, ctx context.Context, keys []string) (resources, error)
	search   func(c call, ctx context.Context, query *search) (ids []match, err error)
	// save is nil for a type that only Vigil writes. The nil id asks for a new resource.
	save func(c call, ctx context.Context, id uuid.UUID, body document) (saved, error)
}

// saved has the nil id for a resource that was accepted and has not become one of Vigil's.
type saved struct {
	id      uuid.UUID
	created bool
	notes   []string
	// observation is set instead of the rest, until the parcel has been filed.
	observation *inbox.Observation
}

// answer describes the resource that was saved, without its content.
func (s saved) answer(head fhir.Base) answer {
	described := answer{status: http.StatusOK, location: fhir.Refer(head.ResourceType, head.ID).Reference, etag: etagOf(head), notes: s.notes}
	if s.created {
		described.status = http.StatusCreated
	}
	return described
}

// kinds are in the order in which a transaction stores them.
var kinds = sync.OnceValue(func() []kind {
	identifier := parameter{"identifier", "token"}
	patient := []parameter{{"patient", "reference"}, {"subject", "reference"}}
	return []kind{
		{fhir.TypePatient, []parameter{identifier, {"name", "string"}}, call.readPatient, call.readPatients, call.searchPatients, call.savePatient},
		{
			fhir.TypeEncounter, append(patient, identifier, parameter{"status", "token"}),
			call.readEncounter, call.readEncounters, call.searchEncounters, call.saveEncounter,
		},
		{
			fhir.TypeObservation,
			append(
				patient, identifier, parameter{"encounter", "reference"}, parameter{"code", "token"},
				parameter{"category", "token"}, parameter{"date", "date"}, parameter{"status", "token"}, parameter{lastUpdated, "date"},
			),
			call.readObservation, call.readObservations, call.searchObservations, call.saveObservation,
		},
		{
			fhir.TypeFlag,
			append(
				patient, parameter{"encounter", "reference"}, parameter{"code", "token"}, parameter{"category", "token"},
				parameter{"status", "token"}, parameter{lastUpdated, "date"},
			),
			call.readFlag, call.readFlags, call.searchFlags, nil,
		},
	}
})

func kindOf(name fhir.Type) (kind, int) {
	for rank, k := range kinds() {
		if k.name == name {
			return k, rank
		}
	}
	return kind{}, len(kinds())
}

// answer is to one request, whether it came alone or in a Bundle.
type answer struct {
	// header says when to send again the entries of a batch that could not be taken.
	header         http.Header
	status         int
	location, etag string
	resource       fhir.Resource
	notes          []string
	// These are the request's Observations, which complete answers for.
	observation *inbox.Observation
	contained   []*inbox.Observation
}

func (a answer) outcome() fhir.OperationOutcome {
	outcome := fhir.OperationOutcome{Base: fhir.Base{ResourceType: fhir.TypeOperationOutcome}}
	for _, note := range a.notes {
		outcome.Issue = append(outcome.Issue, fhir.Issue{Severity: "warning", Code: "incomplete", Diagnostics: note})
	}
	if len(a.notes) == 0 {
		outcome.Issue = []fhir.Issue{{Severity: "information", Code: "informational", Diagnostics: http.StatusText(a.status)}}
	}
	return outcome
}

func etagOf(resource fhir.Resource) string {
	if version := resource.Head().Meta.VersionID; version != "" {
		return `W/"` + version + `"`
	}
	return ""
}

func (c call) perform(ctx context.Context, request fhir.Request, body document) (answer, error) {
	path, rawQuery, _ := strings.Cut(strings.TrimPrefix(request.URL, c.base), "?")
	path, version, _ := strings.Cut(strings.Trim(path, "/"), "/_history/")
	name, id, _ := strings.Cut(path, "/")
	k, _ := kindOf(fhir.Type(name))
	query, err := parseQuery(rawQuery)
	switch reading := request.Method == http.MethodGet || request.Method == http.MethodHead; {
	case err != nil:
		return answer{}, err
	case fhir.Type(name) == fhir.TypeSubscription:
		return answer{}, refusal{http.StatusMethodNotAllowed, "a Subscription is sent alone, and is read, updated or deleted by its id"}
	case fhir.Type(name).IsTreatment():
		return c.receiveTreatment(ctx, request.Method, fhir.Type(name), id, body)
	case k.name == "":
		return answer{}, problem.NotFound("Vigil keeps no %.60q; see %s/metadata", name, prefix)
	case c.by.Role == auth.Device && (reading || k.name != fhir.TypeObservation):
		return answer{}, problem.Forbidden("a device may only send Observations, MedicationAdministrations and Specimens")
	case reading && c.by.IsFeed() && k.name == fhir.TypeObservation && uuid.Validate(id) == nil:
		return answer{}, errScoresOnly
	case reading && id == "":
		bundle, err := c.searchPage(ctx, k, query)
		return answer{status: http.StatusOK, resource: bundle}, err
	case reading:
		resource, err := k.read(c, ctx, id)
		if err != nil {
			return answer{}, err
		}
		if version != "" && version != resource.Head().Meta.VersionID {
			return answer{}, problem.NotFound("only the latest version of a resource can be read")
		}
		return answer{status: http.StatusOK, resource: resource, etag: etagOf(resource)}, nil
	case k.save != nil && request.Method == http.MethodPost && id == "":
		created, err := c.create(ctx, k, request.IfNoneExist, body)
		if err != nil {
			return answer{}, err
		}
		return c.withContained(ctx, created, body)
	case k.save != nil && request.Method == http.MethodPut:
		updated, err := c.update(ctx, k, id, query, request.IfMatch, body)
		if err != nil {
			return answer{}, err
		}
		return c.withContained(ctx, updated, body)
	default:
		return answer{}, refusal{
			http.StatusMethodNotAllowed,
			fmt.Sprintf("Vigil does not take %.10s here; to withdraw a resource, update it as entered-in-error", request.Method),
		}
	}
}

func checkBody(k kind, body document) (head fhir.Base, err error) {
	if body.observation != nil {
		head = body.observation.Base
	} else if err := parse(body.text, &head); err != nil {
		return head, err
	}
	if head.ResourceType != k.name {
		return head, badRequest("the body is a %s, not a %s", head.ResourceType, k.name)
	}
	return head, nil
}

func parse(body []byte, into fhir.Resource) error {
	err := fhir.Parse(body, into)
	switch {
	case err == nil, problem.Is(err, problem.KindTooLarge):
		return err
	case bytes.HasPrefix(bytes.TrimLeft(body, "\ufeff \t\r\n"), []byte("<")):
		return refusal{http.StatusUnsupportedMediaType, err.Error()}
	default:
		return badRequest("%v", err)
	}
}

func (c call) create(ctx context.Context, k kind, condition string, body document) (answer, error) {
	if _, err := checkBody(k, body); err != nil {
		return answer{}, err
	}
	if condition != "" {
		// Clients differ on whether the type, or the whole address, comes before the query.
		query, err := parseQuery(condition[strings.IndexByte(condition, '?')+1:])
		if err != nil {
			return answer{}, err
		}
		id, err := c.only(ctx, k, query)
		if err != nil {
			return answer{}, err
		}
		if id != "" {
			return c.describe(ctx, k, id, saved{})
		}
	}
	return c.store(ctx, k, uuid.Nil, body)
}

func (c call) update(ctx context.Context, k kind, id string, condition url.Values, ifMatch string, body document) (answer, error) {
	head, err := checkBody(k, body)
	if err != nil {
		return answer{}, err
	}
	if id != "" && head.ID != id {
		return answer{}, badRequest("the resource's id must be the one in the address, %.64q", id)
	}
	if id == "" {
		id, err = c.only(ctx, k, condition)
		if err != nil {
			return answer{}, err
		}
	}
	if id == "" {
		return c.store(ctx, k, uuid.Nil, body)
	}
	if err := intakedb.New(c.tx).LockName(ctx, "fhir "+id); err != nil {
		return answer{}, err
	}
	current, err := c.readToUpdate(ctx, k, id)
	own, notOwn := uuid.Parse(id)
	switch {
	case problem.Is(err, problem.KindNotFound):
		return answer{}, refusal{http.StatusMethodNotAllowed, "there is no such resource, and Vigil chooses ids itself: use POST, or a conditional update"}
	case err != nil:
		return answer{}, err
	case notOwn != nil:
		return answer{}, refusal{http.StatusMethodNotAllowed, "a score changes only with its readings"}
	}
	if err := checkVersion(ifMatch, current); err != nil {
		return answer{}, err
	}
	return c.store(ctx, k, own, body)
}

// readToUpdate allows what a limit lets someone change and not read: their own reading, a patient who may be admitted,
// and anything that a feed reports.
func (c call) readToUpdate(ctx context.Context, k kind, id string) (fhir.Resource, error) {
	reading, notReading := uuid.Parse(id)
	switch {
	case c.by.IsFeed(), k.name == fhir.TypePatient:
		c.reach = nil // store decides
	case k.name == fhir.TypeObservation && notReading == nil:
		if err := c.reach.Check(ctx, c.tx, access.Reading, reading); err != nil {
			return nil, err
		}
		c.reach = nil
	}
	return k.read(c, ctx, id)
}

func checkVersion(ifMatch string, current fhir.Resource) error {
	if ifMatch != "" && strings.TrimPrefix(ifMatch, "W/") != strings.TrimPrefix(etagOf(current), "W/") {
		return refusal{http.StatusPreconditionFailed, "the resource has changed; its version is now " + etagOf(current)}
	}
	return nil
}

// only finds the one resource that meets a condition, or none. It holds a lock on each
// identifier's value, so that clients who ask at the same time do not all find none.
func (c call) only(ctx context.Context, k kind, condition url.Values) (string, error) {
	query, err := newSearch(k, condition)
	if err != nil {
		return "", err
	}
	if len(query.given) == 0 {
		return "", badRequest("a condition needs a search parameter")
	}
	names := []string{string(k.name)}
	if tokens := condition["identifier"]; len(tokens) > 0 {
		identifier, _ := fhir.ParseToken(tokens[0])
		names = append(names, identifier.Value)
		c.reach = nil // or what is beyond a limit would be stored twice
	}
	if err := intakedb.New(c.tx).LockName(ctx, "fhir "+strings.Join(names, " ")); err != nil {
		return "", err
	}
	query.count = 1
	switch matches, err := k.search(c, ctx, query); {
	case err != nil || len(matches) == 0:
		return "", err
	case len(matches) > 1:
		return "", refusal{http.StatusPreconditionFailed, "several resources meet the condition"}
	default:
		return matches[0].Key, nil
	}
}

func (c call) store(ctx context.Context, k kind, id uuid.UUID, body document) (answer, error) {
	saver := c
	if c.by.IsFeed() {
		// Refusing a feed's patient or stay would lose the readings in the same transaction, or page the wrong ward.
		saver.reach = nil
	}
	result, err := k.save(saver, ctx, id, body)
	if err != nil || result.id == uuid.Nil {
		return answer{status: http.StatusAccepted, notes: result.notes, observation: result.observation}, err
	}
	return c.describe(ctx, k, result.id.String(), result)
}

func (c call) describe(ctx context.Context, k kind, id string, result saved) (answer, error) {
	resource, err := k.read(c, ctx, id)
	if errors.Is(err, access.ErrOutside) {
		return result.answer(fhir.Base{ResourceType: k.name, ID: id}), nil
	}
	if err != nil {
		return answer{}, err
	}
	described := result.answer(resource.Head())
	// A condition must not become a way for a feed to read the chart.
	if !c.by.IsFeed() || k.name != fhir.TypeObservation {
		described.resource = resource
	}
	return described, nil
}
