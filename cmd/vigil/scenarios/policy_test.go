package scenarios_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
)

func molar(measure, value string) api.NewReading {
	return api.NewReading{Measure: measure, Measurement: api.Measurement{Value: web.Scalar(value), Unit: "mmol/L"}}
}

func TestATwoSiteHospitalFromOnePolicyFile(t *testing.T) {
	t.Parallel()
	example, err := os.ReadFile("../../../docs/examples/two-sites.yaml")
	require.NoError(t, err)
	// One process takes readings and policies. Another, which was given no file, scores and pages.
	w := wardtest.Start(t, wardtest.Policy(string(example)), wardtest.WithSearch(testenv.Search(t)), wardtest.With(wardtest.Settings{"ROLES": "api"}))
	config := w.Settings["CONFIG"]
	delete(w.Settings, "CONFIG")
	w.Serve(wardtest.Settings{"ROLES": "relay,consumers,worker,pager"})
	apply := func(text string) *wardtest.Process {
		file := filepath.Join(t.TempDir(), "hospital.yaml")
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		return w.Command("policy", "apply", file)
	}
	fastPulse := wardtest.FullSet(wardtest.Pulse(140))

	general, intensive := w.Admit("5a-1"), w.Admit("ICU-1")
	general.Record(fastPulse...)
	intensive.Record(fastPulse...)
	w.Pager("nurse in charge").Expect(general)
	assert.Zero(t, intensive.PageRequests(), "intensive care has its own limits")
	intensive.Record(wardtest.Pulse(165))
	w.Pager("intensivist").Expect(intensive)

	island := w.Admit("Harbour-1")
	island.Record(wardtest.FullSet(wardtest.Pulse(115), wardtest.RespRate(22), wardtest.Systolic(98))...)
	page := w.Pager("resident doctor").Expect(island)
	assert.Contains(t, page.Summary, "MEWS 5")
	scores := island.Scores()
	assert.EqualValues(t, "mews", scores.Primary)
	assert.EqualValues(t, "high", scores.ByName["mews"].Risk)

	myeloma := w.Admit("5A-2")
	myeloma.Record(molar("calcium", "3.3"))
	assert.Contains(t, w.Pager("nurse in charge").Expect(myeloma).Summary, "3.3 mmol/L")

	diabetic := w.Admit("5A-3")
	diabetic.Record(molar("ketones", "4.1"))
	standing := wardtest.All[api.CustomRule](w, diabetic.Path+"/rules")
	require.Len(t, standing, 1)
	assert.Equal(t, rules.RuleLacksInput, standing[0].State)
	assert.Equal(t, []string{"glucose"}, standing[0].Missing)
	assert.Zero(t, diabetic.PageRequests())
	diabetic.Record(wardtest.Reading(clinical.Glucose, 360))
	page = w.Pager("nurse in charge").Expect(diabetic)
	assert.Contains(t, page.Summary, "Possible diabetic ketoacidosis")
	assert.Contains(t, page.Summary, "mmol/L (reported as 360 mg/dL)")
	assert.EqualValues(t, 1, diabetic.Alert("ketoacidosis").Explanation.PolicyVersion)

	// A hospital's own score is found as NEWS2 is, and a result reads as it does on the chart.
	for score, bed := range map[string]*wardtest.Bed{"news2": general, "mews": island} {
		searchWard{w}.finds("q="+strings.ToUpper(score)+"&rule="+score+"&encounter_id="+bed.ID.String(), score+" open")
	}
	searchWard{w}.finds("measure=glucose", "glucose 360")
	const glucose = "20 mmol/L (reported as 360 mg/dL)"
	assert.Equal(t, glucose, wardtest.Get[api.SearchResults](w, "/search?measure=glucose").Items[0].Display)
	assert.Contains(t, w.Send(auth.Nurse, "GET /search?kind=reading&q=glucose", "").Body, "Glucose "+glucose)

	mistaken := strings.Replace(string(example), "ketones >= 3", "ketone >= 3", 1)
	refusal := w.Send(auth.Admin, "PUT /api/v1/policy", mistaken, "Content-Type", "application/yaml")
	assert.Equal(t, http.StatusUnprocessableEntity, refusal.Status)
	assert.Contains(t, refusal.Body, "line 26: rules.custom[0].when: there is no measure")
	assert.NotZero(t, apply(mistaken).Wait())
	assert.Equal(t, http.StatusForbidden, w.Send(auth.Physician, "PUT /api/v1/policy", "{}").Status)
	assert.Equal(t, 1, wardtest.Get[api.Policy](w, "/policy").Version)

	mild := w.Admit("5A-4")
	mild.Record(molar("calcium", "3.1"))
	require.Zero(t, mild.PageRequests())
	require.Zero(t, apply(strings.Replace(string(example), "critical_high: 3.2", "critical_high: 3.0", 1)).Wait())
	mild.Record(wardtest.FullSet()...)
	assert.Zero(t, mild.PageRequests(), "a new policy pages nobody about the past")
	mild.Record(molar("calcium", "3.1"))
	w.Pager("nurse in charge").Expect(mild)
	assert.EqualValues(t, 2, mild.Alert("calcium_high").Explanation.PolicyVersion)
	assert.EqualValues(t, 2, mild.Scores().ByName[clinical.NEWS2].PolicyVersion)

	require.Zero(t, w.Vigil.Stop())
	w.Serve(wardtest.Settings{"CONFIG": config})
	assert.Equal(t, 2, wardtest.Get[api.Policy](w, "/policy").Version, "a restart with the old file undoes nothing")
}
