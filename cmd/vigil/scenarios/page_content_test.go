package scenarios_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
)

func TestAPageSaysWhatIsAskedAndWhere(t *testing.T) {
	t.Parallel()
	hospital := wardtest.Start(t, wardtest.Policy(patientSteps))
	story := func(name string, tell func(*testing.T, *wardtest.Ward, *wardtest.Bed, func() pager.Page)) {
		t.Run(name, func(t *testing.T) {
			ward := hospital.For(t)
			bed := ward.Admit("4B-12", func(admission *api.Admission) { admission.AdmittedAt = time.Now().Add(-time.Hour) })
			tell(t, ward, bed, func() pager.Page { return ward.Pager("nurse in charge").Expect(bed) })
		})
	}
	readmit := func(ward *wardtest.Ward, earlier *wardtest.Bed, place string) *wardtest.Bed {
		return ward.Admit(place, func(admission *api.Admission) { admission.Patient.MRN = earlier.Patient.MRN })
	}

	story("one round, sent a reading at a time, calls once", func(t *testing.T, ward *wardtest.Ward, bed *wardtest.Bed, paged func() pager.Page) {
		began := time.Now().Add(-time.Minute)
		var first pager.Page
		for i, reading := range []api.NewReading{
			wardtest.RespRate(28), wardtest.SpO2(89), wardtest.Pulse(134), wardtest.Systolic(78), wardtest.Reading(clinical.Temperature, 39.4),
		} {
			bed.RecordAt(began.Add(time.Duration(2*i)*time.Second), reading)
			bed.AwaitScoring()
			if i == 0 {
				first = paged()
			}
		}
		assert.Equal(t, 1, bed.PageRequests())
		answerPage(ward, auth.Nurse, first, "acknowledge")
		assert.Equal(t, triage.BecauseUnseen, paged().Reason)
	})

	for answer, body := range map[string]string{"acknowledge": "", "snooze": `{"minutes": 30, "reason": "known"}`, "resolve": `{"reason": "artefact"}`} {
		story("a retried "+answer+" leaves a worsening", func(t *testing.T, ward *wardtest.Ward, bed *wardtest.Bed, paged func() pager.Page) {
			bed.Record(wardtest.Reading(clinical.Potassium, 7.1))
			paged()
			path := "/alerts/" + bed.Alert(highPotassium).ID.String() + "/" + answer
			first := post[answeredAlert](ward, path, body, "Idempotency-Key", answer)
			bed.Record(wardtest.Reading(clinical.Potassium, 8.4))
			page := paged()
			assert.Equal(t, first, post[answeredAlert](ward, path, body, "Idempotency-Key", answer))
			assert.Equal(t, escalation.Escalating, phaseOf(ward, page))
		})
	}

	story("a retried answer to a page gets the first reply", func(t *testing.T, ward *wardtest.Ward, bed *wardtest.Bed, paged func() pager.Page) {
		bed.Record(wardtest.Reading(clinical.Potassium, 7.1))
		path := "/pages/" + paged().ID.String()
		first := post[api.Page](ward, path+"/acknowledge", "", "Idempotency-Key", "page")
		bed.Record(wardtest.Reading(clinical.Potassium, 8.4))
		paged()
		assert.Equal(t, first, post[api.Page](ward, path+"/acknowledge", "", "Idempotency-Key", "page"))
		assert.Equal(t, http.StatusUnprocessableEntity, ward.Send(auth.Nurse, "POST /api/v1"+path+"/decline", "", "Idempotency-Key", "page").Status)
	})

	story("a result of an earlier stay calls the present ward", func(t *testing.T, ward *wardtest.Ward, bed *wardtest.Bed, paged func() pager.Page) {
		collected := time.Now()
		bed.Discharge()
		present := readmit(ward, bed, "7A-3")
		bed.RecordAt(collected, wardtest.Reading(clinical.Potassium, 7.1))
		page := paged()
		assert.Contains(t, page.Text, "CRITICAL 7A bed 3")
		assert.Contains(t, page.Text, "earlier stay")
		assert.Contains(t, wardtest.Fetch(t, http.MethodGet, page.Link, "").Body, "7A bed 3")
		post[api.Encounter](ward, present.Path+"/transfer", `{"ward": "ICU", "bed": "1"}`)
		assert.Contains(t, paged().Text, "ICU bed 1")
	})

	story("a readmission brings a running call to the ward", func(t *testing.T, ward *wardtest.Ward, bed *wardtest.Bed, paged func() pager.Page) {
		collected := time.Now()
		bed.Discharge()
		bed.RecordAt(collected, wardtest.Reading(clinical.Potassium, 7.1))
		ward.Pager("duty doctor").Expect(bed)
		readmit(ward, bed, "4B-12")
		assert.Contains(t, paged().Text, "4B bed 12")
	})

	story("a link is headed as its page was, and tells of more", func(t *testing.T, _ *wardtest.Ward, bed *wardtest.Bed, paged func() pager.Page) {
		open := func(page pager.Page) string { return wardtest.Fetch(t, http.MethodGet, page.Link, "").Body }
		bed.Record(unwell...)
		urgent := paged()
		bed.AwaitScoring()
		assert.NotContains(t, open(urgent), "There is more")
		bed.Record(collapsed...)
		critical := paged()
		assert.Contains(t, open(urgent), "<h1>URGENT")
		assert.Regexp(t, "There is more.*critical", open(urgent))
		bed.Discharge()
		assert.Contains(t, open(critical), "<h1>CRITICAL")
	})

	story("a cancelled discharge is no relapse", func(t *testing.T, ward *wardtest.Ward, bed *wardtest.Bed, paged func() pager.Page) {
		bed.Record(unwell...)
		paged()
		bed.Discharge()
		post[api.Encounter](ward, bed.Path+"/cancel-discharge", "")
		assert.Contains(t, paged().Text, "The discharge was cancelled")
	})

	story("a move to another bed is paged", func(t *testing.T, ward *wardtest.Ward, bed *wardtest.Bed, paged func() pager.Page) {
		bed.Record(unwell...)
		paged()
		post[api.Encounter](ward, bed.Path+"/transfer", `{"ward": "4B", "bed": "3"}`)
		assert.Equal(t, "3", paged().Bed)
	})

	story("what is asked comes first, and once", func(t *testing.T, ward *wardtest.Ward, bed *wardtest.Bed, paged func() pager.Page) {
		bed.Record(wardtest.Reading(clinical.Potassium, 7.1))
		answerPage(ward, auth.Nurse, paged(), "acknowledge")
		for _, key := range []string{"first", "second"} {
			post[events.Alert](ward, bed.Path+"/concerns", `{"reason": "Chest pain"}`, "Idempotency-Key", key)
			assert.Regexp(t, `^Staff concern: Chest pain\. Already answered: Potassium 7\.1`, paged().Summary)
		}
	})

	story("the timeline says which settings changed", func(t *testing.T, ward *wardtest.Ward, bed *wardtest.Bed, _ func() pager.Page) {
		for _, order := range []string{
			`"treatment_limits": ["comfort_care"], "pregnant": true`, `"off_ward": true`, `"treatment_limits": ["no_cpr"], "off_ward": false`,
		} {
			response := ward.Send(auth.Physician, "PATCH /api/v1"+bed.Path+"/settings", `{"reason": "agreed", `+order+`}`)
			assert.Less(t, response.Status, http.StatusMultipleChoices, response.Body)
		}
		var changes []string
		for _, entry := range wardtest.All[timelineEntry](ward, bed.Path+"/timeline?limit=2") {
			if strings.HasPrefix(entry.Text, "Settings changed") {
				changes = append(changes, entry.Text)
			}
		}
		assertLines(t, changes, "comfort care ordered; pregnant — ordered by .*agreed", ": off the ward until", "no CPR ordered; comfort care lifted; back on the ward")
	})
}
