package reporting

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/fhirclient"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

const (
	idsPerSearch = 50
	// referenceCacheTTL is how long a facility's locations, drugs and the like are trusted not to have changed.
	referenceCacheTTL = 24 * time.Hour
	beforeStay        = 4 * 24 * time.Hour
)

func (q *queryRun) fetch(ctx context.Context) error {
	switch {
	case q.report.ID == uuid.Nil:
		return q.fetchLists(ctx)
	case q.work.Phase == state.Census:
		return q.fetchStays(ctx)
	case q.row.Query.Reference != "":
		return q.fetchReferred(ctx)
	case len(q.row.Query.Parameters) == 0:
		return q.read(ctx, q.work.PatientID)
	default:
		searches := q.searches()
		q.skipped = len(searches) == 0
		return q.search(ctx, searches)
	}
}

// read drops a resource that is another patient's.
func (q *queryRun) read(ctx context.Context, id string) error {
	kind := q.row.Query.ResourceType
	raw, err := q.client.Read(ctx, kind, id)
	resource := fhirclient.Resource{Base: fhir.Base{ResourceType: kind, ID: id}, Raw: raw}
	if err == nil && mismatchOf(resource, kind, q.work.PatientID, nil) == "" {
		q.found = append(q.found, resource)
	}
	return err
}

// fetchLists gives all of them or none: a missing list would look like a mass discharge.
func (q *queryRun) fetchLists(ctx context.Context) error {
	q.lists.AcquiredAt = postgres.Now()
	for _, wanted := range q.facility.Census.Lists {
		raw, err := q.client.Read(ctx, typeList, wanted.ID)
		if err != nil {
			return err
		}
		var list struct {
			Entry []struct {
				Item    fhir.Reference
				Deleted bool
			}
		}
		if json.Unmarshal(raw, &list) != nil {
			return problem.Permanent(fhirclient.CauseRefused, fmt.Errorf("the entries of List %s cannot be read", wanted.ID))
		}
		read := PatientList{wanted.Type, wanted.TimeFrame, []string{}}
		for _, entry := range list.Entry {
			kind, id := entry.Item.Target()
			if kind != fhir.TypePatient || !facility.IsResourceID(id) {
				return problem.Permanent(fhirclient.CauseRefused, fmt.Errorf("an entry of List %s does not refer to a Patient", wanted.ID))
			}
			if !entry.Deleted {
				read.PatientIDs = append(read.PatientIDs, id)
			}
		}
		q.lists.PatientLists = append(q.lists.PatientLists, read)
	}
	return nil
}

// searches gives none when there is nothing to ask for.
func (q *queryRun) searches() []url.Values {
	variables := q.planVariables()
	common := url.Values{}
	q.unsent = url.Values{}
	for _, p := range q.row.Query.Parameters {
		value := p.Formatted(cmp.Or(p.Literal, variables[p.Variable]))
		switch {
		case p.Unsent:
			q.unsent.Add(p.Name, value)
		case p.IDsOf == "":
			common.Add(p.Name, value)
		}
	}
	batched := slices.IndexFunc(q.row.Query.Parameters, func(p facility.Parameter) bool { return p.IDsOf != "" })
	if batched < 0 {
		return []url.Values{common}
	}
	var ids []string
	p := q.row.Query.Parameters[batched]
	for _, resource := range q.resources {
		if fhir.Type(resource.Type) == p.IDsOf {
			ids = append(ids, p.Formatted(resource.ID))
		}
	}
	return inBatches(common, p.Name, distinct(ids))
}

// planVariables gives the value of each that a query plan may use.
func (w *Work) planVariables() map[facility.Variable]string {
	// Resources that cannot be judged fail the step that evaluates them, where the cause is clearer.
	judgements, _ := w.judge()
	firstAdmission := w.report.StartsAt
	for _, j := range judgements {
		if j.InPopulation && j.Admitted.Before(firstAdmission) {
			firstAdmission = j.Admitted
		}
	}
	lookBack := w.plan().LookBack.Value()
	return map[facility.Variable]string{
		facility.PatientID:     w.work.PatientID,
		facility.PeriodStart:   utc(w.report.StartsAt),
		facility.PeriodEnd:     utc(w.report.EndsAt),
		facility.LookbackStart: utc(w.report.StartsAt.Add(-lookBack)),
		facility.StayStart:     utc(firstAdmission.Add(-beforeStay)),
	}
}

func utc(at time.Time) string { return at.UTC().Format(time.RFC3339) }

func distinct(ids []string) []string {
	slices.Sort(ids)
	return slices.Compact(ids)
}

func inBatches(common url.Values, name string, ids []string) (searches []url.Values) {
	for batch := range slices.Chunk(ids, idsPerSearch) {
		search, _ := url.ParseQuery(common.Encode())
		search.Add(name, strings.Join(batch, ","))
		searches = append(searches, search)
	}
	return searches
}

// ask keeps the server's notes, even of a search that fails.
func (q *queryRun) ask(ctx context.Context, search url.Values) (fhirclient.Found, error) {
	found, err := q.client.Search(ctx, q.row.Query.ResourceType, search)
	for _, note := range found.Notes {
		q.note("%s", note)
	}
	return found, err
}

// search checks the results again, since a server may silently ignore a parameter.
func (q *queryRun) search(ctx context.Context, searches []url.Values) error {
	dropped := map[string]int{}
	for _, search := range searches {
		found, err := q.ask(ctx, search)
		if err != nil {
			return err
		}
		if len(found.Resources) < found.Total {
			q.note("the server counted %d, and gave %d", found.Total, len(found.Resources))
		}
		for _, resource := range found.Resources {
			if why := mismatchOf(resource, q.row.Query.ResourceType, q.work.PatientID, search); why != "" {
				dropped[why]++
			} else if len(q.unsent) == 0 || mismatchOf(resource, q.row.Query.ResourceType, q.work.PatientID, q.unsent) == "" {
				q.found = append(q.found, resource)
			}
		}
	}
	for why, count := range dropped {
		q.note("dropped %d that the server should not have sent: %s", count, why)
	}
	return nil
}

func (q *queryRun) fetchReferred(ctx context.Context) error {
	kind := q.row.Query.ResourceType
	ids := referredIDs(q.resources, kind)
	if len(ids) == 0 {
		q.skipped = true
		return nil
	}
	cached, err := q.Queries().KnownReferences(ctx, reportingdb.KnownReferencesParams{
		FacilityID: q.facility.ID, Type: string(kind), Ids: ids, Since: postgres.Now().Add(-referenceCacheTTL),
	})
	if err != nil {
		return err
	}
	for _, row := range cached {
		q.found = append(q.found, fhirclient.Resource{Base: fhir.Base{ResourceType: kind, ID: row.ID}, Raw: row.Raw})
	}
	if err := q.fetchByID(ctx, q.notFound(ids)); err != nil {
		return err
	}
	for _, id := range q.notFound(ids) {
		q.note("%s/%s is referred to, and the server does not have it", kind, id)
	}
	// One patient's specimen is nobody else's, so only what names no patient is cached.
	for _, resource := range q.found[len(cached):] {
		if searchableOf(resource.Raw).patientID() == "" {
			q.cacheable = append(q.cacheable, resource)
		}
	}
	slices.SortFunc(q.cacheable, func(a, b fhirclient.Resource) int { return cmp.Compare(a.ID, b.ID) })
	return nil
}

// referredIDs lists, once each, the resources of a type that others refer to.
func referredIDs(resources []reportingdb.ReportResource, kind fhir.Type) []string {
	var ids []string
	for _, resource := range resources {
		for _, reference := range fhir.References(resource.Raw) {
			if target, id := reference.Target(); target == kind && facility.IsResourceID(id) {
				ids = append(ids, id)
			}
		}
	}
	return distinct(ids)
}

func (q *queryRun) notFound(ids []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		return slices.ContainsFunc(q.found, func(resource fhirclient.Resource) bool { return resource.ID == id })
	})
}

func (q *queryRun) fetchByID(ctx context.Context, ids []string) error {
	if q.row.Query.Reference == facility.BySearch {
		return q.search(ctx, inBatches(nil, "_id", ids))
	}
	for _, id := range ids {
		if err := q.read(ctx, id); err != nil && !errors.Is(err, fhirclient.ErrGone) {
			return err
		}
	}
	return nil
}
