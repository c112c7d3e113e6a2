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

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/fhirclient"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

const (
	idsASearch = 50
	// referencesLast is how long a facility's locations, drugs and the like are trusted not to have changed.
	referencesLast = 24 * time.Hour
	beforeStay     = 4 * 24 * time.Hour
)

func (q *running) fetch(ctx context.Context) error {
	kind := q.query.ResourceType
	if q.work.Phase == state.Census {
		return q.fetchLists(ctx)
	} else if q.query.Reference == "" && len(q.query.Parameters) == 0 {
		raw, err := q.client.Read(ctx, kind, q.work.PatientID)
		q.found = []fhirclient.Resource{{Base: fhir.Base{ResourceType: kind, ID: q.work.PatientID}, Raw: raw}}
		return err
	}
	earlier, err := q.Queries().ResourcesOf(ctx, q.work.ID)
	if err != nil {
		return err
	} else if q.query.Reference != "" {
		return q.fetchReferred(ctx, earlier)
	}
	searches, err := q.searches(ctx, earlier)
	q.skipped = len(searches) == 0
	for _, search := range searches {
		if err == nil {
			err = q.search(ctx, search)
		}
	}
	return err
}

// fetchLists gives all of them or none: a missing list would look like a mass discharge.
func (q *running) fetchLists(ctx context.Context) error {
	q.lists.AcquiredAt = postgres.Now()
	for _, wanted := range q.site.Census.Lists {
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
			} else if !entry.Deleted {
				read.PatientIDs = append(read.PatientIDs, id)
			}
		}
		q.lists.PatientLists = append(q.lists.PatientLists, read)
	}
	return nil
}

// searches gives none when there is nothing to ask for.
func (q *running) searches(ctx context.Context, earlier []reportingdb.ReportResource) ([]url.Values, error) {
	report, err := q.Queries().GetReport(ctx, *q.work.ReportID)
	if err != nil {
		return nil, err
	}
	lookBack := q.site.PlanFor(planOf[ReportableEvent(q.work.Event)]).LookBack.Value()
	text := func(at time.Time) string { return at.UTC().Format(time.RFC3339) }
	variables := map[facility.Variable]string{
		facility.PatientID: q.work.PatientID, facility.PeriodStart: text(report.StartsAt), facility.PeriodEnd: text(report.EndsAt),
		facility.LookbackStart: text(report.StartsAt.Add(-lookBack)), facility.StayStart: text(report.StartsAt.Add(-beforeStay)),
	}
	// Resources that cannot be judged fail the step that evaluates them, where the cause is clearer.
	judgements, _ := judge(q.site, report, earlier)
	for _, j := range judgements {
		if j.InPopulation {
			variables[facility.StayStart] = min(variables[facility.StayStart], text(j.Admitted.Add(-beforeStay)))
		}
	}
	common := url.Values{}
	for _, p := range q.query.Parameters {
		if p.IDsOf == "" {
			common.Add(p.Name, strings.ReplaceAll(cmp.Or(p.Format, "{0}"), "{0}", cmp.Or(p.Literal, variables[p.Variable])))
		}
	}
	batched := slices.IndexFunc(q.query.Parameters, func(p facility.Parameter) bool { return p.IDsOf != "" })
	if batched < 0 {
		return []url.Values{common}, nil
	}
	var ids []string
	p := q.query.Parameters[batched]
	for _, resource := range earlier {
		if fhir.Type(resource.Type) == p.IDsOf {
			ids = append(ids, strings.ReplaceAll(cmp.Or(p.Format, "{0}"), "{0}", resource.ID))
		}
	}
	return inBatches(common, p.Name, ids), nil
}

func inBatches(common url.Values, name string, ids []string) (searches []url.Values) {
	for batch := range slices.Chunk(ids, idsASearch) {
		search, _ := url.ParseQuery(common.Encode())
		search.Add(name, strings.Join(batch, ","))
		searches = append(searches, search)
	}
	return searches
}

// search checks the results again, since a server may silently ignore a parameter.
func (q *running) search(ctx context.Context, search url.Values) error {
	found, err := q.client.Search(ctx, q.query.ResourceType, search)
	for _, note := range found.Notes {
		q.note("%s", note)
	}
	dropped := map[string]int{}
	for _, resource := range found.Resources {
		if why := unwanted(resource, q.query.ResourceType, q.work.PatientID, search); why != "" {
			dropped[why]++
		} else {
			q.found = append(q.found, resource)
		}
	}
	for why, count := range dropped {
		q.note("dropped %d that the server should not have sent: %s", count, why)
	}
	return err
}

func (q *running) fetchReferred(ctx context.Context, earlier []reportingdb.ReportResource) error {
	kind := q.query.ResourceType
	var ids []string
	for _, resource := range earlier {
		for _, reference := range fhir.References(resource.Raw) {
			if target, id := reference.Target(); target == kind && facility.IsResourceID(id) {
				ids = append(ids, id)
			}
		}
	}
	slices.Sort(ids)
	if ids = slices.Compact(ids); len(ids) == 0 {
		q.skipped = true
		return nil
	}
	known, err := q.Queries().KnownReferences(ctx, reportingdb.KnownReferencesParams{FacilityID: q.site.ID, Type: string(kind), Ids: ids, Since: postgres.Now().Add(-referencesLast)})
	for _, row := range known {
		q.found = append(q.found, fhirclient.Resource{Base: fhir.Base{ResourceType: kind, ID: row.ID}, Raw: row.Raw})
	}
	missing := func() []string {
		return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
			return slices.ContainsFunc(q.found, func(resource fhirclient.Resource) bool { return resource.ID == id })
		})
	}
	if err = cmp.Or(err, q.fetchByID(ctx, missing())); err != nil {
		return err
	}
	for _, id := range missing() {
		q.note("%s/%s is referred to, and the server does not have it", kind, id)
	}
	// One patient's specimen is nobody else's, so only what names no patient is shared.
	q.shared = slices.DeleteFunc(slices.Clone(q.found[len(known):]), func(resource fhirclient.Resource) bool { return aboutWhom(resource.Raw) != "" })
	slices.SortFunc(q.shared, func(a, b fhirclient.Resource) int { return cmp.Compare(a.ID, b.ID) })
	return nil
}

func (q *running) fetchByID(ctx context.Context, ids []string) error {
	if q.query.Reference == facility.BySearch {
		for _, search := range inBatches(nil, "_id", ids) {
			if err := q.search(ctx, search); err != nil {
				return err
			}
		}
		return nil
	}
	for _, id := range ids {
		raw, err := q.client.Read(ctx, q.query.ResourceType, id)
		resource := fhirclient.Resource{Base: fhir.Base{ResourceType: q.query.ResourceType, ID: id}, Raw: raw}
		if err != nil && !errors.Is(err, fhirclient.ErrGone) {
			return err
		} else if err == nil && unwanted(resource, q.query.ResourceType, q.work.PatientID, nil) == "" {
			q.found = append(q.found, resource)
		}
	}
	return nil
}
