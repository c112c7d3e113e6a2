package scenarios_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/projection/analytics"
	"github.com/vigil-health/vigil/internal/projection/search"
	"github.com/vigil-health/vigil/internal/testkit/recordtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
)

const southInNewYork = `
sites: {North: {}, South: {time_zone: America/New_York}}
wards:
`

func TestAWardHasOneNameInEveryWayInAndOut(t *testing.T) {
	t.Parallel()
	records := recordtest.Listen(t, nil)
	f := openFeed(t, wardtest.WithSearch(testenv.Search(t)), wardtest.With(wardtest.Settings{"ORU_TO": records.Address, "ORU_PLAIN": "true"}))
	apply := func(wards string) wardtest.Response {
		return f.Send(auth.Admin, "PUT /api/v1/policy", southInNewYork+wards, "Content-Type", "application/yaml")
	}
	listed := func(query string) (lines []string) {
		for _, ward := range wardtest.All[api.WardSummary](f.Ward, "/wards?limit=1"+query) {
			lines = append(lines, fmt.Sprintf("%s at %s in %s: %d", ward.Name, ward.Site, ward.TimeZone, ward.Patients))
		}
		return lines
	}

	f.send("AA", "ADT^A01", pid("SYNTHETIC-N"), pv1("7A^^1^NORTH", "V1"))
	f.send("AA", "ADT^A01", pid("SYNTHETIC-S"), pv1("7a^^1^South", "V2"))
	f.Admit("7 a-2")
	fhirCall[fhir.Encounter](f.Ward, http.StatusCreated, "POST /Encounter", `{"resourceType": "Encounter", "status": "in-progress",
		"class": {"code": "IMP"}, "subject": {"identifier": {"value": "SYNTHETIC-F"}}, "location": [
		{"location": {"display": "7 A"}}, {"location": {"display": "south"}, "physicalType": {"coding": [{"code": "si"}]}}]}`)
	file := filepath.Join(t.TempDir(), "readings.csv")
	require.NoError(t, os.WriteFile(file, []byte("mrn,time,heart_rate\nSYNTHETIC-I,"+time.Now().Format(time.RFC3339)+",70\n"), 0o600))
	f.Run("import", "--live", "--ward", "7a(south)", file)
	wardtest.Call[rota.Shift](f.Ward, auth.Nurse, "POST /rota/shifts", rota.Shift{
		Post: rota.Post{Role: "nurse in charge", Ward: "7a (south)"}, Person: rota.Contact{Name: "Synthetic southerner"}, Start: "00:00", End: "24:00",
	})
	require.NoError(t, os.WriteFile(file, []byte("Date;SpR\n"+time.Now().AddDate(0, 0, 2).Format("2 Jan 2006")+";Synthetic Locum\n"), 0o600))
	importRota := []string{"rota", "import", file, "--ward", "7a(south)", "--hours", "20:00-08:00", "--means", "SpR=registrar"}
	assert.Regexp(t, `registrar +7A \(SOUTH\) +Synthetic Locum`, f.Run(importRota...))
	assert.Contains(t, f.Run(importRota...), "0 added, 0 removed, 1 unchanged")
	assert.Equal(t, "FROM (UTC)  TO  ROLE  ON", strings.TrimSpace(f.Run("rota", "gaps")))
	assert.Equal(t, []string{"7A at NORTH in UTC: 2", "7A (SOUTH) at SOUTH in UTC: 3"}, listed("&known=false"))

	bed := f.stay("SYNTHETIC-S", clinical.Active)
	bed.Record(wardtest.FullSet(wardtest.Pulse(140))...)
	assert.Equal(t, "Synthetic southerner", f.Pager("nurse in charge").Expect(bed).Person.Name)
	sent := records.Await(1, func(m recordtest.Message) bool { return m.MRN() == "SYNTHETIC-S" })
	assert.Equal(t, "7A^^1^South", sent[0].Field("PV1", 3))

	refused := apply("  7A: {site: South}")
	assert.Equal(t, http.StatusUnprocessableEntity, refused.Status)
	assert.Contains(t, refused.Body, `line 4: wards.7A: the patients now on \"7A\" were sent from North`)

	// The page is still unanswered when the ward gets a name of its own.
	require.Equal(t, http.StatusOK, apply("  7A: {site: North}\n  Cedar: {site: South, also: [7A]}").Status)
	page := f.ExpectPage("from Cedar", func(page pager.Page) bool { return page.Ward == "Cedar" && page.Recipient == "nurse in charge" })
	assert.Equal(t, "Synthetic southerner", page.Person.Name)
	newYork, err := time.LoadLocation("America/New_York")
	require.NoError(t, err)
	assert.Contains(t, page.Text, page.Vitals[0].At.In(newYork).Format("(15:04"))
	bed.Acknowledge()
	assert.Equal(t, []string{"7A at North in UTC: 2", "Cedar at South in America/New_York: 3"}, listed(""))
	assert.Empty(t, listed("&known=false"))
	assert.True(t, slices.ContainsFunc(wardtest.All[rota.Shift](f.Ward, "/rota/shifts"), func(shift rota.Shift) bool { return shift.Ward == "Cedar" }))

	assert.Len(t, wardtest.All[api.Encounter](f.Ward, "/encounters?ward=7a"), 2)
	assert.Len(t, wardtest.All[api.Encounter](f.Ward, "/encounters?ward=CEDAR"), 3)
	alerts := bed.Alerts()
	assert.Len(t, wardtest.All[events.Alert](f.Ward, "/alerts?ward=cedar"), len(alerts))
	assert.Len(t, wardtest.All[api.Page](f.Ward, "/pages?ward=7a(south)"), len(wardtest.All[api.Page](f.Ward, "/pages")))
	figures := wardtest.Get[analytics.Figures](f.Ward, "/analytics/wards?ward=cedar").Wards
	require.Len(t, figures, 1)
	assert.EqualValues(t, len(alerts), figures[0].Alerts.Raised)
	want := []search.FacetCount{{Value: "Cedar", Count: int64(3 + len(alerts))}}
	testenv.Eventually(t, func() error {
		found, err := searchWard{f.Ward}.find("kind=patient,alert&ward=cedar&facets=ward")
		return testenv.Unless(err == nil && slices.Equal(found.Facets["ward"], want), "search counts %v (%v)", found.Facets, err)
	})
}
