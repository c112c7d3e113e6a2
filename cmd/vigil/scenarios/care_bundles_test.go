package scenarios_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/client"
)

// lowSugar is a bundle that no Go knows of. Its reading is too mild to page by itself.
const lowSugar = `
bundles:
  low-sugar:
    label: Low sugar
    trigger: {reading: {glucose: below 4 mmol/L}}
    remind_before: 2s
    elements:
      - {name: juice, label: fruit juice, within: 1h}
      - {name: recheck, label: second glucose, within: %s, done_by: {reading: glucose}}
      - {name: snack, when: {after: juice}, within: 1h}
`

func careBundles(ward *wardtest.Ward, bed *wardtest.Bed) []care.Bundle {
	bed.AwaitScoring()
	return wardtest.All[care.Bundle](ward, bed.Path+"/bundles")
}

// historyLines are a workflow's summaries and the names of its signals.
func historyLines(t *testing.T, ward *wardtest.Ward, id string) string {
	var lines []string
	for _, event := range flowtest.History(t, ward.Temporal(), id, "").GetEvents() {
		lines = append(lines, string(event.GetUserMetadata().GetSummary().GetData()), event.GetWorkflowExecutionSignaledEventAttributes().GetSignalName())
	}
	return strings.Join(strings.Fields(strings.Join(lines, " ")), " ")
}

func TestAHospitalsOwnBundle(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t, wardtest.WithObjectStore(), wardtest.Policy(fmt.Sprintf(lowSugar, "8s")+"paging: {backstop_after: 1m}\n"))
	ward.AwaitSearchAttributes()
	board := func(path string) string { return ward.Send(auth.Nurse, "GET "+path, "").Body }
	done := api.ElementOutcome{Status: care.Done}
	assert.Contains(t, board("/api/v1/bundle-kinds"), `"glucose":"below 72.064"`)

	t.Log("a reading opens it, beside two that staff start, and the board shows all three")
	bed := ward.Admit("4B-1")
	fall := wardtest.Call[care.Bundle](ward, auth.Nurse, "POST "+bed.Path+"/bundles", api.BundleOpening{Protocol: "post-fall"})
	wardtest.Call[care.Bundle](ward, auth.Nurse, "POST "+bed.Path+"/bundles", api.BundleOpening{Protocol: "sepsis-six"})
	bed.Record(wardtest.Reading(clinical.Glucose, 71), wardtest.Reading(clinical.GCSTotal, 15))
	all := careBundles(ward, bed)
	require.Len(t, all, 3)
	assert.Equal(t, 1, all[0].Elements.Named("neuro_observations").Rounds.Done)
	sugar := all[2]
	stay := board("/stays/" + bed.ID.String())
	for _, shown := range []string{"Low sugar bundle", "Fruit juice", "Sepsis Six", "GCS, pupils and limb movements", "PUT /bundles/" + sugar.ID.String() + "/elements/juice"} {
		assert.Contains(t, stay, shown)
	}
	wardtest.Call[care.Bundle](ward, auth.Nurse, "PUT /bundles/"+sugar.ID.String()+"/elements/juice", done)

	t.Log("the element that nobody does pages")
	assert.Contains(t, ward.Pager("nurse in charge").Expect(bed).Summary, "Low sugar bundle overdue: second glucose")
	assert.Contains(t, board("/?ward=4B"), "Low sugar: second glucose")

	t.Log("the routes of sepsis know only sepsis, and one illness has one bundle")
	assert.Len(t, wardtest.All[care.Bundle](ward, bed.Path+"/sepsis-bundles"), 1)
	for route, want := range map[string]int{
		"GET /sepsis-bundles/" + fall.ID.String() + " ":                         http.StatusNotFound,
		"POST /sepsis-bundles/" + fall.ID.String() + `/rule-out {"reason":"x"}`: http.StatusNotFound,
		"POST " + bed.Path + `/sepsis-bundles {"protocol":"aki"}`:               http.StatusUnprocessableEntity,
		"POST " + bed.Path + `/bundles {}`:                                      http.StatusUnprocessableEntity,
		"POST " + bed.Path + `/bundles {"protocol":"hour-1"}`:                   http.StatusConflict,
	} {
		parts := strings.SplitN(route, " ", 3)
		assert.Equal(t, want, ward.Send(auth.Physician, parts[0]+" /api/v1"+parts[1], parts[2]).Status, route)
	}
	assert.NotContains(t, board("/api/v1/analytics/wards"), `"of":1`, "the late bundle is no sepsis figure")

	t.Log("it runs to its end after the hospital has removed it")
	testenv.Eventually(t, func() error {
		lines := historyLines(t, ward, flow.BundleID(sugar.ID))
		return testenv.Unless(strings.Contains(lines, "Second glucose overdue since"), "the history is %s", lines)
	})
	ward.Vigil.Stop()
	without := filepath.Join(t.TempDir(), "policy.yaml")
	require.NoError(t, os.WriteFile(without, nil, 0o600))
	ward.Serve(wardtest.Settings{"CONFIG": without})
	assert.NotContains(t, board("/api/v1/bundle-kinds"), "low-sugar")
	wardtest.Call[care.Bundle](ward, auth.Nurse, "PUT /bundles/"+sugar.ID.String()+"/elements/snack", done)
	bed.Record(wardtest.Reading(clinical.Glucose, 99))
	assert.Equal(t, care.Late, careBundles(ward, bed)[2].Status)
	awaitRun(t, ward.Temporal(), flow.BundleID(sugar.ID), enums.WORKFLOW_EXECUTION_STATUS_COMPLETED, "")
	lines := historyLines(t, ward, flow.BundleID(sugar.ID))
	// Which step first finds the deadline passed is a race, so the steps are checked on the virtual clock.
	for _, line := range []string{"juice_done", "Second glucose overdue since", "Second glucose done late", "Complete, but late"} {
		assert.Contains(t, lines, line)
	}
	flowtest.Record(t, ward.Temporal(), flow.BundleID(sugar.ID), "bundles", "own")

	t.Log("the timeline and the summary name each bundle")
	wardtest.Call[care.Bundle](ward, auth.Physician, "POST /bundles/"+fall.ID.String()+"/cancel", api.Reason{Reason: "a slide to the floor"})
	timeline := board("/api/v1" + bed.Path + "/timeline")
	for _, line := range []string{"Sepsis bundle started", "Low sugar bundle started", "Low sugar bundle: juice done", "observations bundle cancelled: a slide to the floor"} {
		assert.Contains(t, timeline, line)
	}
	bed.Discharge()
	awaitRows(ward, 1, summariesOf(bed, "status = 'draft'"))
	summary := board("/api/v1" + bed.Path + "/discharge-summary/html")
	for _, line := range []string{"Care bundles", "sepsis-six: discharged", "Low sugar: late", "observations: cancelled", "fruit juice"} {
		assert.Contains(t, summary, line)
	}
	ward.CheckHistoriesArePrivate()
}

func TestWhichPatientsATriggerOpensABundleFor(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t, wardtest.Policy(fmt.Sprintf(lowSugar, "1h")))
	ward.IgnorePages(func(page pager.Page) bool { return !strings.Contains(page.Summary, "bundle") })
	triggers := []api.NewReading{wardtest.Reading(clinical.Creatinine, 2.2), wardtest.Reading(clinical.Glucose, 71)}
	admit := func(name string, changes ...func(*api.Admission)) *wardtest.Bed {
		bed := ward.Admit(name, changes...)
		bed.RecordAt(time.Now().Add(-20*time.Hour), wardtest.Reading(clinical.Creatinine, 1.0))
		return bed
	}
	statuses := func(bed *wardtest.Bed) map[care.Protocol]care.Status {
		found := map[care.Protocol]care.Status{}
		for _, bundle := range careBundles(ward, bed) {
			found[bundle.Protocol] = bundle.Status
		}
		return found
	}

	adult := admit("4B-1")
	adult.RecordAt(time.Now().Add(-9*time.Hour), wardtest.Reading(clinical.Creatinine, 1.6))
	assert.Empty(t, statuses(adult), "stage 1")
	adult.RecordAt(time.Now().Add(-8*time.Hour), triggers[0])
	adult.Record(triggers[1])
	assert.Equal(t, map[care.Protocol]care.Status{"aki": care.Open, "low-sugar": care.Open}, statuses(adult))
	for _, bundle := range careBundles(ward, adult) {
		assert.WithinDuration(t, time.Now(), bundle.TimeZero, time.Minute, "a slow result's clock starts with its alert")
	}
	for _, reading := range wardtest.All[events.Observation](ward, adult.Path+"/observations") {
		wardtest.Call[client.Nothing](ward, auth.Nurse, "POST /observations/"+reading.ID.String()+"/withdraw", api.Reason{Reason: "wrong patient"})
	}
	assert.Equal(t, map[care.Protocol]care.Status{"aki": care.RuledOut, "low-sugar": care.RuledOut}, statuses(adult))
	timeline := ward.Send(auth.Nurse, "GET /api/v1"+adult.Path+"/timeline", "").Body
	assert.Contains(t, timeline, "Low sugar bundle ended: the reading that opened it was amended or withdrawn")
	assert.Contains(t, timeline, "Acute kidney injury bundle ended: the alert that opened it was retracted")

	t.Log("a reading that takes the place of the one that opened it is not also its repeat")
	retyped := ward.Admit("4B-6")
	retyped.RecordAt(time.Now().Add(-10*time.Minute), triggers[1])
	recheck := func() care.ElementStatus { return careBundles(ward, retyped)[0].Elements.Named("recheck").Status }
	retyped.RecordAt(time.Now().Add(-5*time.Minute), triggers[1])
	require.Equal(t, care.Done, recheck())
	opening := careBundles(ward, retyped)[0].ObservationID
	wardtest.Call[client.Nothing](ward, auth.Nurse, "POST /observations/"+opening.String()+"/withdraw", api.Reason{Reason: "wrong time"})
	assert.Equal(t, care.Pending, recheck())
	retyped.Record(wardtest.Reading(clinical.Glucose, 99))
	assert.Equal(t, care.Done, recheck())

	child := admit("4B-2", func(admission *api.Admission) {
		admission.Patient.BirthDate = time.Now().AddDate(-9, 0, 0).Format(time.DateOnly)
	})
	child.Record(triggers...)
	dying := admit("4B-3")
	dying.Order(api.Order{TreatmentLimits: &[]clinical.TreatmentLimit{clinical.ComfortCare}})
	dying.Record(triggers...)
	history := admit("4B-4")
	wardtest.Call[api.Receipt](ward, auth.Nurse, "POST "+history.Path+"/observations", api.Submission{Observations: triggers, Backfill: true})
	overtaken := admit("4B-5")
	overtaken.Record(wardtest.Reading(clinical.Creatinine, 1.0), wardtest.Reading(clinical.Glucose, 99))
	overtaken.RecordAt(time.Now().Add(-10*time.Hour), triggers...)
	for name, bed := range map[string]*wardtest.Bed{"child": child, "dying": dying, "history": history, "overtaken": overtaken} {
		assert.Empty(t, statuses(bed), name)
		assert.Equal(t, clinical.Urgent, bed.Alert(clinical.RuleAKI).Severity, name)
	}
}

func TestAHospitalsOwnBundleOnTheBoard(t *testing.T) {
	t.Parallel()
	d := openWorkstation(t, wardtest.Policy(fmt.Sprintf(lowSugar, "5s")))
	bed := d.ward.Admit("4B-1")
	d.signIn("Synthetic nurse in charge", auth.Nurse, "/stays/"+bed.ID.String())
	for _, protocol := range []string{"post-fall", "hour-1", "low-sugar"} {
		d.Press("Start a bundle")
		d.Fill("protocol", protocol)
		d.confirm("Start")
	}
	d.Press("Record fruit juice")
	d.confirm("Save")
	d.Sees("#bundle-low_sugar", "Snack")
	d.Sees("#bundle-low_sugar .tag.overdue", "overdue")
	assert.Contains(t, d.ward.Pager("nurse in charge").Expect(bed).Summary, "second glucose")
	d.Audit("bundles")
	d.Press("Record the second glucose")
	d.Fill("value", "99")
	d.confirm("Record")
	d.Until(`!document.querySelector("#bundle-low_sugar .tag.overdue")`)
	d.Press("Cancel bundle: Low sugar")
	d.Fill("reason", "a faulty meter")
	d.Fill("ordered_by", "Synthetic physician")
	d.confirm("End the bundle")
	d.Sees("#bundle-low_sugar", "cancelled")
	assert.Equal(t, care.DoneLate, careBundles(d.ward, bed)[2].Elements.Named("recheck").Status)
}
