package scenarios_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/discharge"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
)

func aMonthOld(admission *api.Admission) {
	admission.Patient.BirthDate = time.Now().UTC().AddDate(0, 0, -31).Format(time.DateOnly)
}

func TestTheBoardGoesByEachPatientsPrimaryScore(t *testing.T) {
	t.Parallel()
	d := openWorkstation(t)
	d.ward.IgnorePages(func(pager.Page) bool { return true })
	infant := d.ward.Admit("4B-1", aMonthOld)
	mother := d.ward.Admit("4B-2")
	row := func(bed *wardtest.Bed) string { return "[data-stay='" + bed.ID.String() + "']" }

	d.signIn("Synthetic nurse", auth.Nurse, "/stays/"+infant.ID.String()+"/observe")
	for field, value := range map[string]string{
		"respiratory_rate": "42", "respiratory_distress": "none", "spo2": "98", "oxygen_device": "air", "heart_rate": "55",
		"systolic_bp": "80", "capillary_refill": "2", "acvpu": "A",
	} {
		d.Fill(field, value)
	}
	d.Fill("temperature", "")
	d.Type("36.8")
	d.Audit("bedside-child")
	d.Press("Save")
	d.Sees("#outcome", "PEWS 4")
	d.Until(`document.querySelector(".verdict.medium") && !document.querySelector("#outcome").innerText.includes("Low risk")`)
	d.Press("Open the chart")
	d.Sees(".identity", "31 d")
	d.Sees("#main", "PEWS shading")
	d.Sees(".chart", "Capillary refill")
	d.Audit("patient-child")

	mother.Order(api.Order{Pregnant: new(true)})
	mother.Record(wardtest.FullSet(wardtest.Systolic(140), wardtest.Reading(clinical.DiastolicBP, 98))...)
	d.Go(d.ward.URL + "/?ward=4B")
	d.Sees(row(infant)+" .score.medium", "PEWS")
	d.Sees(row(mother)+" .score", "Maternity score")
	d.Sees(row(mother)+" .p3", "●●●")
	d.Audit("ward-mixed")
}

func TestAScoreThatRestsOnOldOrLostValuesSaysSo(t *testing.T) {
	t.Parallel()
	d := openWorkstation(t, wardtest.Policy("paging: {shadow: true}"))
	carried := d.ward.Admit("4B-1", func(admission *api.Admission) { admission.AdmittedAt = time.Now().Add(-4 * time.Hour) })
	carried.RecordAt(time.Now().Add(-3*time.Hour), wardtest.FullSet()...)
	carried.Record(wardtest.Pulse(70))
	d.signIn("Synthetic nurse", auth.Nurse, "/")
	d.Sees(".board", "Values carried forward, 3 h old")
	d.Sees("#main", "Vigil is in shadow")

	carried.Record(wardtest.Reading(clinical.SpO2, "not_measurable"), wardtest.Reading(clinical.SystolicBP, "not_measurable"))
	d.Sees(".board", "Not measurable: ")
	d.Sees(".score.unscored", "≥0")
}

func TestAChildsSummaryGoesByPEWS(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t, wardtest.WithObjectStore())
	infant := ward.Admit("4B-1", aMonthOld)
	infant.Record(wardtest.FullSet(wardtest.Pulse(140), wardtest.RespRate(42), wardtest.Systolic(80))...)
	infant.AwaitScoring()
	infant.Discharge()
	testenv.Eventually(t, func() error {
		return testenv.Unless(ward.Count("SELECT count(*) FROM discharge_summaries") > 0, "there is no summary")
	})
	summary := wardtest.Get[discharge.Summary](ward, infant.Path+"/discharge-summary")
	assert.Len(t, summary.PEWSCourse, 1)
	assert.Empty(t, summary.NEWS2Course)
	assert.Empty(t, summary.AbnormalResults, "an adult's limits do not apply")
	assert.Contains(t, ward.Send(auth.Nurse, "GET /api/v1"+infant.Path+"/discharge-summary/html", "").Body, "PEWS through the stay")
}
