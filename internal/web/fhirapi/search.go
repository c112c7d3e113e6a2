package fhirapi

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
)

const usualCount, maxCount = 50, 200

// parameter is a search parameter, with its FHIR type.
type parameter struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// match is a resource that a search found, and its place in the order.
type match struct {
	Rank int64
	Key  string
}

// search is a checked query. A parameter's repeats must all hold, and of the values between its commas, any one.
type search struct {
	given       url.Values
	count       int32
	after       match
	newestFirst bool
	// byUpdate puts the matches in order of their last update.
	byUpdate bool
	// scoresOnly keeps readings from a caller who may not read them.
	scoresOnly bool
}

// newSearch refuses a parameter that it does not know: ignoring one would match everybody.
func newSearch(k kind, query url.Values) (*search, error) {
	s := &search{given: url.Values{}, count: usualCount}
	for name, values := range query {
		var err error
		name = strings.TrimSuffix(name, ":Patient")
		switch value := values[0]; {
		case name == "_format", name == "_pretty", name == "_total":
		case name == "_count":
			count, invalid := strconv.ParseUint(value, 10, 30)
			s.count = int32(min(count, maxCount))
			if invalid != nil || count == 0 {
				err = badRequest("_count must be a number from 1; at most %d are given at a time", maxCount)
			}
		case name == "_cursor":
			s.after, err = web.After(web.ListParams{Cursor: value}, match{})
		case name == "_sort" && k.sortsBy(strings.TrimPrefix(value, "-")):
			s.newestFirst = strings.HasPrefix(value, "-")
		case slices.Contains(values, ""):
			err = badRequest("the parameter %.60q has no value", name)
		case name == "_id" || slices.ContainsFunc(k.parameters, func(p parameter) bool { return p.Name == name }):
			s.given[name] = append(s.given[name], values...)
		default:
			err = badRequest("%s has no search parameter %.60q here; see %s/metadata", k.name, name, prefix)
		}
		if err != nil {
			return nil, err
		}
	}
	order := strings.TrimPrefix(query.Get("_sort"), "-")
	s.byUpdate = order == lastUpdated || s.given.Has(lastUpdated)
	if s.byUpdate && order != "" && order != lastUpdated {
		return nil, badRequest("a search by %s can be sorted by nothing else", lastUpdated)
	}
	return s, nil
}

func (k kind) sortsBy(name string) bool {
	return slices.Contains(k.parameters, parameter{name, "date"})
}

func (c call) searchPage(ctx context.Context, k kind, query url.Values) (fhir.Bundle, error) {
	bundle := fhir.Bundle{Base: fhir.Base{ResourceType: fhir.TypeBundle}, Type: "searchset"}
	s, err := newSearch(k, query)
	if err != nil {
		return bundle, err
	}
	s.scoresOnly = c.by.IsFeed()
	matches, err := k.search(c, ctx, s)
	if err != nil {
		return bundle, err
	}
	same := func(m match) match { return m }
	page, err := web.Paginate(web.ListParams{Limit: s.pageSize(matches)}, matches, same, same)
	if err != nil {
		return bundle, err
	}
	address := func(query url.Values) string {
		return strings.TrimSuffix(c.base+"/"+string(k.name)+"?"+query.Encode(), "?")
	}
	bundle.Link = []fhir.Link{{Relation: "self", URL: address(query)}}
	if page.Next != nil {
		next := maps.Clone(query)
		next.Set("_cursor", *page.Next)
		bundle.Link = append(bundle.Link, fhir.Link{Relation: "next", URL: address(next)})
	}
	keys := make([]string, len(page.Items))
	for i, item := range page.Items {
		keys[i] = item.Key
	}
	found, err := k.readPage(c, ctx, keys)
	if err != nil {
		return bundle, err
	}
	for _, item := range page.Items {
		resource, exists := found[item.Key]
		if !exists || s.hasMovedOn(item, resource) {
			continue
		}
		entry, err := fhir.NewEntry(c.base+"/"+fhir.Refer(k.name, resource.Head().ID).Reference, resource)
		if err != nil {
			return bundle, err
		}
		entry.Search.Mode = "match"
		bundle.Entry = append(bundle.Entry, entry)
	}
	if page.Next == nil && s.after == (match{}) {
		bundle.Total = new(len(bundle.Entry))
	}
	return bundle, nil
}

// errNameAPatient refuses a limited caller the stream of every patient's changes.
var errNameAPatient = problem.Forbidden("you are limited to some sites or wards, so a search by %s must name a patient or an encounter", lastUpdated)

// narrow applies parameters to a set, in which nil stands for everything.
func narrow[T comparable](s *search, set []T, lookup func(value string) ([]T, error), names ...string) ([]T, error) {
	for _, name := range names {
		for _, alternatives := range s.given[name] {
			allowed := []T{}
			for value := range strings.SplitSeq(alternatives, ",") {
				found, err := lookup(value)
				if err != nil {
					return nil, err
				}
				allowed = append(allowed, found...)
			}
			if set != nil {
				allowed = slices.DeleteFunc(allowed, func(item T) bool { return !slices.Contains(set, item) })
			}
			set = allowed
		}
	}
	return set, nil
}

// statusesAskedFor gives those of a type's statuses that the search allows.
func statusesAskedFor(s *search, all []string) []string {
	asked, _ := narrow(s, all, func(token string) ([]string, error) { // it cannot fail
		status, _ := fhir.ParseToken(token)
		return []string{status.Value}, nil
	}, "status")
	return asked
}

// byID takes an id, or a reference that ends with one. Anything else matches nothing.
func byID(value string) ([]uuid.UUID, error) {
	_, target := fhir.Reference{Reference: value}.Target()
	if text := cmp.Or(target, value); uuid.Validate(text) == nil {
		return []uuid.UUID{uuid.MustParse(text)}, nil
	}
	return nil, nil
}

// named narrows by _id and by identifier. Some identifiers are columns, which alsoFind searches.
func (c call) named(ctx context.Context, s *search, kind fhir.Type, alsoFind func(identifier fhir.Identifier, anySystem bool) ([]uuid.UUID, error)) ([]uuid.UUID, error) {
	ids, err := narrow(s, nil, byID, "_id")
	if err != nil {
		return nil, err
	}
	return narrow(s, ids, func(token string) ([]uuid.UUID, error) {
		identifier, anySystem := fhir.ParseToken(token)
		found, err := intakedb.New(c.tx).IdentifiedResources(ctx, intakedb.IdentifiedResourcesParams{
			ResourceType: string(kind), Value: identifier.Value, System: identifier.System, AnySystem: anySystem,
		})
		if err != nil || alsoFind == nil {
			return found, err
		}
		more, err := alsoFind(identifier, anySystem)
		return append(found, more...), err
	}, "identifier")
}

// staysAskedFor gives the encounters that the patient and encounter parameters allow.
func (c call) staysAskedFor(ctx context.Context, s *search) ([]uuid.UUID, error) {
	stays, err := narrow(s, nil, byID, "encounter")
	if err != nil {
		return nil, err
	}
	return c.narrowToPatients(ctx, s, stays)
}

// narrowToPatients applies the patient parameter, and the caller's limit, to a set of stays.
func (c call) narrowToPatients(ctx context.Context, s *search, stays []uuid.UUID) ([]uuid.UUID, error) {
	stays, err := narrow(s, stays, func(patient string) (ids []uuid.UUID, err error) {
		patients, _ := byID(patient)
		if len(patients) == 0 {
			return nil, nil
		}
		encounters, err := chartdb.New(c.tx).EncountersOfPatient(ctx, patients[0])
		for _, encounter := range encounters {
			ids = append(ids, encounter.ID)
		}
		return ids, err
	}, "patient", "subject")
	if err != nil {
		return nil, err
	}
	return c.reach.Keep(ctx, c.tx, access.Stay, stays)
}

func (s *search) afterID() uuid.UUID {
	id, _ := uuid.Parse(s.after.Key) // the first page has none
	return id
}

func matchesOf(ids []uuid.UUID, err error) ([]match, error) {
	matches := make([]match, len(ids))
	for i, id := range ids {
		matches[i].Key = id.String()
	}
	return matches, err
}
