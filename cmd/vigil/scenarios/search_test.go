package scenarios_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/projection/search"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/client"
)

// searchWard is a ward with indices of its own.
type searchWard struct{ *wardtest.Ward }

func (w searchWard) admit(bed, name, mrn string) *wardtest.Bed {
	return w.Admit(bed, func(admission *api.Admission) {
		admission.Patient.Name = name
		admission.Patient.MRN = mrn
	})
}

func (w searchWard) find(query string) (api.SearchResults, error) {
	return client.Get[api.SearchResults](w.T.Context(), w.As(auth.Nurse), "/search?"+query)
}

func describeFound(d search.Document) string {
	switch d.Kind {
	case search.Patient:
		return d.Name
	case search.Reading:
		return fmt.Sprint(d.Measure, " ", d.Value)
	case search.GCS:
		return d.Summary
	default:
		return fmt.Sprint(d.Rule, d.Protocol, " ", d.Status)
	}
}

// finds waits until a search gives exactly these, in order.
func (w searchWard) finds(query string, want ...string) {
	w.T.Helper()
	testenv.Eventually(w.T, func() error {
		results, err := w.find(query)
		var got []string
		for _, document := range results.Items {
			got = append(got, describeFound(document))
		}
		return testenv.Unless(err == nil && slices.Equal(got, want), "%s finds %q, not %q (%v)", query, got, want, err)
	})
}

func (w searchWard) reading(bed *wardtest.Bed, measure clinical.Measure) string {
	readings := wardtest.All[events.Observation](w.Ward, bed.Path+"/observations")
	return "/observations/" + readings[slices.IndexFunc(readings, func(o events.Observation) bool { return o.Measure == measure })].ID.String()
}

func (w searchWard) amend(reading, value string) {
	wardtest.Call[events.Observation](w.Ward, auth.Nurse, "POST "+reading+"/amend", map[string]string{"value": value, "reason": "misread"})
}

func (w searchWard) withdraw(reading string) {
	wardtest.Call[events.Observation](w.Ward, auth.Nurse, "POST "+reading+"/withdraw", api.Reason{Reason: "wrong patient"})
}

func typed(text string) string { return "q=" + url.QueryEscape(text) }

// The names are made up.
func TestSearchFindsPatientsAsPeopleTypeThem(t *testing.T) {
	t.Parallel()
	ward := searchWard{wardtest.Start(t, wardtest.WithSearch(testenv.Search(t)))}
	const jose, siobhan, lukasz, anna, annabel, xiaoming = "José Müller-Lindqvist", "Siobhán O’Reilly", "Łukasz Strauß", "Anna Berg", "Annabel Bergström", "王小明"
	var beds []*wardtest.Bed
	for i, name := range []string{jose, siobhan, lukasz, anna, annabel, xiaoming} {
		beds = append(beds, ward.admit(fmt.Sprint("4B-", i), name, fmt.Sprint("SYNTHETIC-00412", i)))
	}
	ward.finds("kind=patient", xiaoming, annabel, anna, lukasz, siobhan, jose)

	for text, want := range map[string][]string{
		"jose muller": {jose}, "MÜLLER, josé": {jose}, "Mu\u0308ller": {jose}, "Mueller": {jose}, "lindq": {jose}, "qvist": {jose}, "Lindqvsit": {jose},
		"o'reilly": {siobhan}, "oreilly": {siobhan}, "reilly": {siobhan}, "Siobahn": {siobhan}, "lukasz strauss": {lukasz}, "小明": {xiaoming},
		"anna berg": {anna, annabel}, "  A. Bergstrom ": {annabel}, "synthetic-004122": {lukasz}, "004123": {anna}, "4124": {annabel},
		// An MRN that is one digit out belongs to nobody here.
		"SYNTHETIC-004129": nil, "anna muller": nil,
		"*": nil, "name:*": nil, "anna OR jose": nil, `"}},{"match_all":{}`: nil, "/.*/": nil, `(anna* -berg~ \`: {anna, annabel},
	} {
		ward.finds(typed(text), want...)
	}
	// Pages of ranked results join up.
	var paged []string
	for query := "limit=1&q=anna"; query != ""; {
		results, err := ward.find(query)
		require.NoError(t, err)
		paged = append(paged, results.Items[0].Name)
		query = ""
		if results.Next != nil {
			query = "limit=1&q=anna&cursor=" + *results.Next
		}
	}
	assert.Equal(t, []string{anna, annabel}, paged)

	wardtest.Call[api.Patient](ward.Ward, auth.Nurse, "PATCH /patients/"+beds[3].Patient.ID.String(), api.PatientChange{Name: "Anna Okafor"})
	beds[3].Discharge()
	ward.admit("7A-1", "", beds[3].Patient.MRN)
	ward.finds("q=okafor&ward=7A&status=active", "Anna Okafor")
	ward.finds("q=004123", "Anna Okafor")
	ward.finds("q=berg", annabel)

	assert.Positive(t, ward.Count(fmt.Sprintf("SELECT count(*) FROM audit_entries WHERE action = 'search.read' AND actor = 'test nurse' AND encounter_id = '%s'", beds[0].ID)))
	assert.Equal(t, http.StatusForbidden, ward.Send(auth.Operator, "GET /api/v1/search?q=anna", "").Status)
	for query, want := range map[string]string{
		typed(strings.Repeat("a ", 13)): "12 words", "q=%00": "NUL", "cursor=nonsense": "not a cursor", "kind=_all": "query.kind", "facets=name": "query.facets",
		"measure=mood": "unknown measure", "min=3": "exactly one measure", "measure=spo2&max=NaN": "is not a number", "measure=spo2&min=2&max=1": "more than max",
		"from=2026-02-01T00:00:00Z&to=2026-01-01T00:00:00Z": "before to", "status=opne": "query.status",
	} {
		refusal := ward.Send(auth.Nurse, "GET /api/v1/search?"+query, "")
		assert.Equal(t, http.StatusUnprocessableEntity, refusal.Status, query)
		assert.Contains(t, refusal.Body, want)
	}
	ward.finds(typed(strings.Repeat("語", 150)))
	assert.NotContains(t, ward.Vigil.Stderr.String(), "Lindqvist")
}

func TestSearchFollowsTheChartThroughAnOutageAndARebuild(t *testing.T) {
	t.Parallel()
	var link *testenv.Link
	ward := searchWard{wardtest.Start(t, wardtest.WithSearch(testenv.Search(t)), wardtest.Through("SEARCH", &link))}
	hourAgo := time.Now().Add(-time.Hour).Truncate(time.Second)
	well := ward.Admit("7A-1", func(admission *api.Admission) { admission.AdmittedAt = hourAgo.Add(-time.Minute) })
	well.RecordAt(hourAgo, wardtest.Pulse(61), wardtest.SpO2(97), wardtest.Reading(clinical.GCSEye, 4), wardtest.Reading(clinical.GCSVerbal, 5), wardtest.Reading(clinical.GCSMotor, 6))
	well.RecordAt(hourAgo.Add(time.Minute), wardtest.Pulse(75), wardtest.Reading(clinical.GCSTotal, 15))
	ward.finds("kind=gcs&min=15&ward=7A", "GCS", "GCS E4 V5 M6")

	link.Cut()
	down := ward.Send(auth.Nurse, "GET /api/v1/search?q=anyone", "")
	assert.Equal(t, http.StatusServiceUnavailable, down.Status)
	assert.Contains(t, down.Body, "search is unavailable")
	ill := ward.Admit("4B-12")
	ill.Record(wardtest.Pulse(134))
	ward.Pager("nurse in charge").Expect(ill)
	ward.IgnorePages(func(page pager.Page) bool { return *page.EncounterID == ill.ID })
	ill.Acknowledge()
	assert.Equal(t, http.StatusOK, ward.Send(auth.Operator, "GET /api/v1/analytics/wards", "").Status)
	ward.amend(ward.reading(well, clinical.HeartRate), "64")
	ward.withdraw(ward.reading(well, clinical.SpO2))
	ward.withdraw(ward.reading(well, clinical.GCSTotal))
	ward.withdraw(ward.reading(well, clinical.GCSVerbal))
	bundle := wardtest.Call[care.Bundle](ward.Ward, auth.Nurse, "POST "+ill.Path+"/sepsis-bundles", api.BundleOpening{Protocol: "hour-1"})
	wardtest.Call[care.Bundle](ward.Ward, auth.Physician, "POST /sepsis-bundles/"+bundle.ID.String()+"/rule-out", api.Reason{Reason: "atrial fibrillation"})
	link.Restore()

	moment := func(at time.Time) string { return url.QueryEscape(at.Format(time.RFC3339)) }
	check := func() {
		ward.finds("measure=heart_rate", "heart_rate 134", "heart_rate 75", "heart_rate 64")
		ward.finds("q=Heart+rate&kind=reading&ward=7A", "heart_rate 75", "heart_rate 64")
		ward.finds("measure=heart_rate&min=64&max=75", "heart_rate 75", "heart_rate 64")
		ward.finds("measure=heart_rate&from="+moment(hourAgo)+"&to="+moment(hourAgo.Add(time.Minute)), "heart_rate 64")
		ward.finds("measure=spo2")
		ward.finds("kind=reading&measure=gcs_total,gcs_verbal")
		ward.finds("measure=spo2&status=withdrawn", "spo2 97")
		ward.finds("measure=heart_rate&status=amended", "heart_rate 61")
		ward.finds("kind=gcs", "GCS E4 M6")
		ward.finds("rule=heart_rate_high&severity=urgent,critical&status=acknowledged&encounter_id="+ill.ID.String(), "heart_rate_high acknowledged")
		ward.finds("kind=bundle&ward=4B&q=sepsis", "hour-1 ruled_out")
		ward.finds("kind=bundle&status=open")
	}
	check()
	results, err := ward.find("kind=reading&facets=ward,measure&limit=2")
	require.NoError(t, err)
	assert.EqualValues(t, 5, results.Total)
	assert.Equal(t, []search.FacetCount{{Value: "7A", Count: 4}, {Value: "4B", Count: 1}}, results.Facets["ward"])
	assert.Equal(t, search.FacetCount{Value: "heart_rate", Count: 3}, results.Facets["measure"][0])
	// Words that name a measure also find alerts, and a count of several kinds counts each reading.
	mixed := wardtest.Get[api.SearchResults](ward.Ward, "/search?q=heart+rate&ward=4B&facets=kind")
	assert.Len(t, mixed.Items, int(mixed.Total))
	assert.Contains(t, mixed.Facets["kind"], search.FacetCount{Value: "reading", Count: 1})
	assert.Len(t, mixed.Facets["kind"], 2)
	mixed = wardtest.Get[api.SearchResults](ward.Ward, "/search?kind=patient,reading,gcs&ward=7A&facets=kind")
	assert.EqualValues(t, 6, mixed.Total)
	assert.Equal(t, []search.FacetCount{{Value: "reading", Count: 4}, {Value: "gcs", Count: 1}, {Value: "patient", Count: 1}}, mixed.Facets["kind"])
	// Three of these share one time, and a page ends among them.
	seen := map[uuid.UUID]bool{}
	for range 3 {
		for _, document := range results.Items {
			seen[document.ID] = true
		}
		if results.Next != nil {
			results = wardtest.Get[api.SearchResults](ward.Ward, "/search?kind=reading&limit=2&cursor="+*results.Next)
		}
	}
	assert.Len(t, seen, 5)
	assert.Nil(t, results.Next)

	const everyReading = "/search?kind=reading&status=current,amended,withdrawn"
	fromEvents := wardtest.All[search.Document](ward.Ward, everyReading)
	assert.Contains(t, ward.Run("reindex"), "search now uses the new indices")
	assert.Equal(t, fromEvents, wardtest.All[search.Document](ward.Ward, everyReading))
	check()
	assert.Zero(t, ward.Count("SELECT count(*) FROM cases"), "an outage parks nothing")
}

func TestRebuildKeepsWhatChangesBehindIt(t *testing.T) {
	t.Parallel()
	ward := searchWard{wardtest.Start(t, wardtest.WithSearch(testenv.Search(t)))}
	bed := ward.admit("4B-1", "Synthetic Before", "SYNTHETIC-1")
	bed.Record(wardtest.Pulse(61))
	ward.finds("kind=reading", "heart_rate 61")
	server, err := search.Open(ward.Settings["SEARCH"], ward.Settings["SEARCH_PREFIX"])
	require.NoError(t, err)
	// Only Postgres knows this, so finding it shows that the rebuilt index is the one in use.
	_, err = ward.DB.Exec(t.Context(), "UPDATE patients SET name = 'Synthetic After'")
	require.NoError(t, err)

	changed := false
	require.NoError(t, search.Rebuild{Server: server, DB: ward.DB, Progress: func(done, total int64) {
		if done < total || changed {
			return
		}
		changed = true
		ward.amend(ward.reading(bed, clinical.HeartRate), "64")
		ward.finds("kind=reading", "heart_rate 64")
		ward.finds("kind=patient", "Synthetic Before")
		second := ward.Command("reindex")
		assert.Equal(t, 1, second.Wait())
		assert.Contains(t, second.Stderr.String(), "another reindex is running")
	}}.Run(t.Context()))

	require.True(t, changed)
	ward.finds("kind=patient", "Synthetic After")
	ward.finds("kind=reading", "heart_rate 64")
	bed.Record(wardtest.Pulse(66))
	ward.finds("kind=reading", "heart_rate 66", "heart_rate 64")
	indices := wardtest.Fetch(t, "GET", ward.Settings["SEARCH"]+"/_cat/indices/"+ward.Settings["SEARCH_PREFIX"]+"*?h=index", "").Body
	assert.Len(t, strings.Fields(indices), len(search.Kinds), "the old indices are gone")
}
