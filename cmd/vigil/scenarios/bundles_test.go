package scenarios_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/clinical/rules"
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

// sepsisBed is a bed as the bundles' scenarios see it.
type sepsisBed struct {
	*wardtest.Bed
	ward *wardtest.Ward
}

var sepsisSigns = wardtest.FullSet(wardtest.RespRate(23), wardtest.Pulse(118), wardtest.Systolic(98))

func (b sepsisBed) infection(answer clinical.Infection) { b.Order(api.Order{Infection: &answer}) }

func (b sepsisBed) bundles() []care.Bundle {
	b.AwaitScoring()
	return wardtest.All[care.Bundle](b.ward, b.Path+"/sepsis-bundles")
}

func (b sepsisBed) bundle() care.Bundle {
	b.ward.T.Helper()
	all := b.bundles()
	require.Len(b.ward.T, all, 1)
	return all[0]
}

func (b sepsisBed) open(ago time.Duration) care.Bundle {
	return wardtest.Call[care.Bundle](b.ward, auth.Nurse, "POST "+b.Path+"/sepsis-bundles", api.BundleOpening{Protocol: "hour-1", TimeZero: time.Now().Add(-ago)})
}

func (b sepsisBed) did(name care.ElementName, ago time.Duration) care.Bundle {
	route := fmt.Sprintf("PUT /sepsis-bundles/%s/elements/%s", b.bundle().ID, name)
	return wardtest.Call[care.Bundle](b.ward, auth.Nurse, route, api.ElementOutcome{Status: care.Done, At: time.Now().Add(-ago)})
}

func (b sepsisBed) paging() bool {
	return b.ward.Count(fmt.Sprintf("SELECT count(*) FROM episodes WHERE encounter_id = '%s' AND closed_at IS NULL", b.ID)) > 0
}

func TestSepsisBundles(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t, wardtest.Policy("sepsis_bundles: {remind_before: 2s}"))
	ward.AwaitSearchAttributes()
	temporal := ward.Temporal()
	admit := func(name string) sepsisBed { return sepsisBed{ward.Admit(name), ward} }
	// admitSick is for a patient whose scores page too; what the bundle adds is counted in page requests.
	admitSick := func(name string) sepsisBed {
		bed := admit(name)
		ward.IgnorePages(func(page pager.Page) bool { return page.EncounterID != nil && *page.EncounterID == bed.ID })
		return bed
	}
	ended := func(bundle care.Bundle) (status care.Status) {
		testenv.Eventually(t, func() error {
			return temporal.GetWorkflow(t.Context(), flow.BundleID(bundle.ID), "").Get(t.Context(), &status)
		})
		return status
	}
	nurse := ward.Pager("nurse in charge")

	t.Log("a bleed has the signs of sepsis, and history has its screen; neither gets a bundle")
	bleeding := admitSick("4B-1")
	bleeding.Record(sepsisSigns...)
	bleeding.Alert(clinical.RuleInfectionQuestion)
	bleeding.infection(clinical.InfectionNotSuspected)
	bleeding.Record(sepsisSigns...)
	assert.Empty(t, bleeding.bundles())
	history := admit("4B-2")
	history.infection(clinical.InfectionSuspected)
	wardtest.Call[api.Receipt](ward, auth.Nurse, "POST "+history.Path+"/observations", api.Submission{Observations: sepsisSigns, Backfill: true})
	assert.True(t, history.Alert(clinical.RuleSepsisScreen).Historical)
	assert.Empty(t, history.bundles())

	t.Log("a positive screen opens one, and results and records complete it")
	septic := admitSick("4B-3")
	septic.infection(clinical.InfectionSuspected)
	septic.Record(sepsisSigns...)
	screen := septic.Alert(clinical.RuleSepsisScreen)
	bundle := septic.bundle()
	assert.Equal(t, &screen.ID, bundle.ScreenID)
	assert.Equal(t, screen.OnsetAt.Add(time.Hour), bundle.Elements.Named("antibiotics").DueAt)
	assert.Equal(t, http.StatusConflict, ward.Send(auth.Nurse, "POST /api/v1"+septic.Path+"/sepsis-bundles", `{"protocol":"sep-1"}`).Status)
	septic.Record(wardtest.Reading(clinical.Lactate, 4.6), wardtest.Reading(clinical.Weight, 81.5))
	assert.EqualValues(t, 2445, septic.bundle().Elements.Named("fluids").VolumeML)
	assert.True(t, septic.did("antibiotics", 0).OutOfOrder)
	assert.False(t, septic.did("blood_cultures", time.Minute).OutOfOrder)
	septic.did("fluids", 0)
	septic.Record(wardtest.Reading(clinical.Lactate, 1.7))
	assert.Equal(t, care.Compliant, ended(bundle))
	septic.Record(sepsisSigns...)
	assert.Equal(t, care.Compliant, septic.bundle().Status, "the same illness opens no second bundle")

	t.Log("a screen on the wrong patient's readings takes its bundle with it")
	mistaken := admitSick("4B-4")
	mistaken.infection(clinical.InfectionSuspected)
	mistaken.Record(sepsisSigns...)
	require.Equal(t, care.Open, mistaken.bundle().Status)
	for _, reading := range wardtest.All[events.Observation](ward, mistaken.Path+"/observations") {
		wardtest.Call[client.Nothing](ward, auth.Nurse, "POST /observations/"+reading.ID.String()+"/withdraw", api.Reason{Reason: "wrong patient"})
	}
	assert.Equal(t, "the positive screen was retracted", mistaken.bundle().EndReason)

	t.Log("a deadline passes while Vigil is being restarted")
	neglected := admit("4B-5")
	bundle = neglected.open(time.Hour - 5*time.Second)
	testenv.Eventually(t, func() error {
		_, err := temporal.QueryWorkflow(t.Context(), flow.BundleID(bundle.ID), "", flow.StatusQuery)
		return err
	})
	ward.Vigil.Stop()
	ward.Serve(nil)
	nurse.Expect(neglected.Bed)
	assert.Equal(t, "Sepsis bundle overdue: lactate, blood cultures, antibiotics", neglected.Alert(clinical.RuleBundleOverdue).Explanation.Summary)
	neglected.Record(wardtest.Reading(clinical.Lactate, 1.2))
	neglected.did("blood_cultures", 0)
	assert.Equal(t, care.Late, neglected.did("antibiotics", 0).Status)
	assert.False(t, neglected.paging())
	assert.Equal(t, care.Late, ended(bundle))
	flowtest.Record(t, temporal, flow.BundleID(bundle.ID), "bundles", "late")

	t.Log("discharge, comfort care and death each stop a running page")
	dying := admit("4B-6")
	bundle = dying.open(2 * time.Hour)
	nurse.Expect(dying.Bed)
	dying.Discharge()
	assert.Equal(t, care.Discharged, dying.bundle().Status)
	wardtest.Call[api.Encounter](ward, auth.Nurse, "POST "+dying.Path+"/cancel-discharge", client.Nothing{})
	nurse.Expect(dying.Bed)
	dying.Order(api.Order{TreatmentLimits: &[]clinical.TreatmentLimit{clinical.ComfortCare}})
	assert.Equal(t, care.Open, dying.bundle().Status)
	assert.False(t, dying.paging())
	wardtest.Call[api.Encounter](ward, auth.Physician, "POST "+dying.Path+"/discharge", api.Discharge{Disposition: clinical.Died})
	assert.Equal(t, "the patient died", dying.bundle().EndReason)
	assert.Equal(t, care.Discharged, ended(bundle))

	t.Log("a clinician rules sepsis out")
	doubtful := admit("4B-7")
	bundle = doubtful.open(0)
	ruleOut := "POST /api/v1/sepsis-bundles/" + bundle.ID.String() + "/rule-out"
	assert.Contains(t, ward.Send(auth.Nurse, ruleOut, `{"reason":"pancreatitis"}`).Body, "name the clinician")
	assert.Equal(t, http.StatusForbidden, ward.Send(auth.Device, ruleOut, `{"reason":"pancreatitis"}`).Status)
	assert.Equal(t, http.StatusOK, ward.Send(auth.Physician, ruleOut, `{"reason":"pancreatitis"}`).Status)
	assert.Equal(t, care.RuledOut, ended(bundle))
	assert.Equal(t, 1, ward.Count("SELECT count(*) FROM audit_entries WHERE action = 'bundle.rule_out' AND actor = 'test physician'"))
	bundle = doubtful.open(0)
	wardtest.Call[api.Encounter](ward, auth.Nurse, "POST "+doubtful.Path+"/transfer", api.Transfer{Location: api.Location{Ward: "ICU"}})
	testenv.Eventually(t, func() error {
		described, err := temporal.DescribeWorkflow(t.Context(), flow.BundleID(bundle.ID), "")
		if err != nil {
			return err
		}
		label, _ := described.TypedSearchAttributes.GetKeyword(flow.WardKey)
		return testenv.Unless(label == "ICU", "the workflow is labelled with ward %q", label)
	})
	flowtest.Record(t, temporal, flow.BundleID(bundle.ID), "bundles", "waiting")

	t.Log("every event comes again")
	const everything = "SELECT (SELECT sum(version) FROM sepsis_bundles) + (SELECT count(*) FROM page_requests)"
	before := ward.Count(everything)
	ward.Redeliver(rules.SepsisScorer, "notification-publisher", "workflow-waker")
	for _, bed := range []sepsisBed{septic, mistaken, neglected, dying} {
		ended(bed.bundle())
	}
	assert.Equal(t, before, ward.Count(everything))
	assert.Equal(t, 6, ward.Count("SELECT count(*) FROM sepsis_bundles"))
	ward.CheckHistoriesArePrivate()
}
