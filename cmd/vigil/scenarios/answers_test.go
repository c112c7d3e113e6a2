package scenarios_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/client"
)

const (
	patientSteps = `
paging:
  steps: [{roles: [nurse in charge], wait: 1h}, {roles: [registrar], wait: 1h}]
`
	highPotassium clinical.Rule = "potassium_high"
)

// The first scores NEWS2 5, and the second 13.
var (
	unwell    = wardtest.FullSet(wardtest.RespRate(22), wardtest.SpO2(95), wardtest.Pulse(115))
	collapsed = wardtest.FullSet(wardtest.RespRate(28), wardtest.SpO2(89), wardtest.Pulse(134), wardtest.Systolic(88), wardtest.Reading(clinical.Temperature, 38.5))
)

type answeredAlert struct {
	events.Alert
	Outdated   bool
	Unanswered []uuid.UUID
}

// post sends a body as it is written, and reads the reply to a request that must succeed.
func post[Reply any](ward *wardtest.Ward, path, body string, headers ...string) (reply Reply) {
	ward.T.Helper()
	response := ward.Send(auth.Nurse, "POST /api/v1"+path, body, headers...)
	require.Less(ward.T, response.Status, http.StatusMultipleChoices, response.Body)
	require.NoError(ward.T, json.Unmarshal([]byte(response.Body), &reply))
	return reply
}

func answerAlert(ward *wardtest.Ward, alert events.Alert, answer, body string) answeredAlert {
	ward.T.Helper()
	return post[answeredAlert](ward, "/alerts/"+alert.ID.String()+"/"+answer, body)
}

func phaseOf(ward *wardtest.Ward, page pager.Page) escalation.Phase {
	return wardtest.Get[api.Episode](ward, "/episodes/"+page.EpisodeID.String()).Phase
}

type timelineEntry struct {
	At                time.Time
	Kind, Actor, Text string
	AlertID           uuid.UUID `json:"alert_id"`
}

// storyOf is the changes to an alert, read two entries at a time, as "kind by actor: text".
func storyOf(ward *wardtest.Ward, bed *wardtest.Bed, alert uuid.UUID) (story []string) {
	entries := wardtest.All[timelineEntry](ward, bed.Path+"/timeline?limit=2")
	assert.True(ward.T, slices.IsSortedFunc(entries, func(a, b timelineEntry) int { return a.At.Compare(b.At) }))
	for _, entry := range entries {
		if entry.AlertID == alert && entry.Kind != "page" {
			story = append(story, fmt.Sprintf("%s by %s: %s", entry.Kind, entry.Actor, entry.Text))
		}
	}
	return story
}

func assertLines(t *testing.T, got []string, patterns ...string) {
	t.Helper()
	require.Len(t, got, len(patterns), "%q", got)
	for i, pattern := range patterns {
		assert.Regexp(t, pattern, got[i])
	}
}

func TestAnAnswerCoversWhatWasShown(t *testing.T) {
	t.Parallel()
	hospital := wardtest.Start(t, wardtest.Policy(patientSteps))
	story := func(name string, tell func(*testing.T, *wardtest.Ward, *wardtest.Bed, func() pager.Page)) {
		t.Run(name, func(t *testing.T) {
			ward := hospital.For(t)
			bed := ward.Admit("4B-12")
			tell(t, ward, bed, func() pager.Page { return ward.Pager("nurse in charge").Expect(bed) })
		})
	}
	for _, first := range []string{"concern", "potassium"} {
		story("a concern never answers a potassium, "+first+" first", func(t *testing.T, ward *wardtest.Ward, bed *wardtest.Bed, paged func() pager.Page) {
			var page pager.Page
			for _, now := range []bool{first == "concern", first != "concern"} {
				if now {
					post[events.Alert](ward, bed.Path+"/concerns", `{"reason": "Looks grey"}`)
				} else {
					bed.Record(wardtest.Reading(clinical.Potassium, 7.1))
				}
				page = paged()
			}
			reply := answerAlert(ward, bed.Alert(clinical.RuleStaffConcern), "snooze", `{"minutes": 30, "reason": "seen"}`)
			potassium := bed.Alert(highPotassium)
			assert.Equal(t, triage.Open, potassium.Status)
			assert.Equal(t, []uuid.UUID{potassium.ID}, reply.Unanswered)
			assert.Equal(t, escalation.Escalating, phaseOf(ward, page))
			answerAlert(ward, potassium, "acknowledge", "")
			assert.NotEqual(t, escalation.Escalating, phaseOf(ward, page))
		})
	}

	story("an old version does not answer a worsening", func(t *testing.T, ward *wardtest.Ward, bed *wardtest.Bed, paged func() pager.Page) {
		bed.Record(unwell...)
		paged()
		drawn := bed.Alert(clinical.RuleNEWS2)
		bed.Record(wardtest.FullSet(wardtest.RespRate(22), wardtest.SpO2(93), wardtest.Pulse(115), wardtest.Reading(clinical.Temperature, 38.5))...)
		page := paged()
		bed.AwaitScoring()
		for _, answer := range [][2]string{{"acknowledge", `"note": "on my way"`}, {"snooze", `"minutes": 30, "reason": "known"`}, {"resolve", `"reason": "artefact"`}} {
			reply := answerAlert(ward, drawn, answer[0], fmt.Sprintf(`{"version": %d, %s}`, drawn.Version, answer[1]))
			assert.True(t, reply.Outdated)
			assert.Equal(t, triage.Open, reply.Status)
			assert.Nil(t, reply.SnoozedUntil)
		}
		assert.Equal(t, escalation.Escalating, phaseOf(ward, page))
		path := "POST /api/v1/alerts/" + drawn.ID.String() + "/acknowledge"
		assert.Equal(t, http.StatusUnprocessableEntity, ward.Send(auth.Nurse, path, `{"version": 99}`).Status)
		assert.Equal(t, http.StatusUnprocessableEntity, ward.Send(auth.Nurse, path, `{"also": [{"id": "`+uuid.NewString()+`", "version": 1}]}`).Status)

		// The versions since the worsening asked for nothing.
		for range 2 {
			answerAlert(ward, drawn, "acknowledge", fmt.Sprintf(`{"version": %d, "note": "at the bedside"}`, drawn.Version+1))
		}
		answerAlert(ward, drawn, "snooze", `{"minutes": 30, "reason": "in theatre"}`)
		assert.NotEqual(t, escalation.Escalating, phaseOf(ward, page))
		assertLines(t, storyOf(ward, bed, drawn.ID), "^raised by : .*NEWS2 5", "^worsened by : .*NEWS2 7",
			"^answered_earlier_version by test nurse: .*on my way", "known$", "artefact$",
			"^acknowledged by test nurse: .*at the bedside", "^snoozed by test nurse: Snoozed until .*in theatre")
	})

	story("a page does not answer a result that it did not show", func(t *testing.T, ward *wardtest.Ward, bed *wardtest.Bed, paged func() pager.Page) {
		taken := time.Now()
		bed.RecordAt(taken, collapsed...)
		first := paged()
		bed.RecordAt(taken, wardtest.Reading(clinical.Potassium, 7.1))
		bed.AwaitScoring()
		answerPage(ward, auth.Nurse, first, "acknowledge")
		for _, alert := range bed.Alerts() {
			assert.Equal(t, alert.Rule == highPotassium || !alert.Pages, alert.Status == triage.Open, alert.Rule)
		}
		require.Equal(t, escalation.Escalating, phaseOf(ward, first))
		second := paged()
		assert.Contains(t, second.Text, "Potassium 7.1")
		answerPage(ward, auth.Nurse, first, "acknowledge")
		assert.Contains(t, wardtest.Fetch(t, http.MethodGet, first.Link, "").Body, "did not show")
		answerPage(ward, auth.Nurse, second, "acknowledge")
		assert.NotEqual(t, escalation.Escalating, phaseOf(ward, first))
	})

	story("each concern is kept, and a retry pages once", func(t *testing.T, ward *wardtest.Ward, bed *wardtest.Bed, paged func() pager.Page) {
		raise := func(reason string, headers ...string) uuid.UUID {
			return post[events.Alert](ward, bed.Path+"/concerns", `{"reason": "`+reason+`"}`, headers...).ID
		}
		pain := raise("Chest pain")
		paged()
		assert.Equal(t, pain, raise("Chest pain"))
		family := raise("Family asking for update", "Idempotency-Key", "one")
		assert.Contains(t, paged().Text, "Chest pain")
		assert.Equal(t, family, raise("Family asking for update", "Idempotency-Key", "one"))
		assert.NotEqual(t, pain, family)
		assert.Equal(t, 2, bed.PageRequests())
		assertLines(t, storyOf(ward, bed, pain), "^raised by test nurse: .*Chest pain")

		bed.Discharge()
		post[api.Encounter](ward, bed.Path+"/cancel-discharge", "")
		assert.Regexp(t, "Chest pain.*Family|Family.*Chest pain", paged().Summary)
	})

	story("escalating is nobody's decline", func(t *testing.T, ward *wardtest.Ward, bed *wardtest.Bed, paged func() pager.Page) {
		bed.Record(unwell...)
		first := paged()
		path := "/episodes/" + first.EpisodeID.String() + "/escalate"
		post[api.Episode](ward, path, `{"reason": "no sign of anyone"}`)
		assert.EqualValues(t, "escalated", ward.Pager("registrar").Expect(bed).Cause)
		assert.Nil(t, wardtest.Get[api.Page](ward, "/pages/"+first.ID.String()).DeclinedAt)
		assertLines(t, storyOf(ward, bed, bed.Alert(clinical.RuleNEWS2).ID), "^raised", "^escalated by test nurse: .*no sign of anyone")
		bed.Acknowledge()
		assert.Equal(t, http.StatusConflict, ward.Send(auth.Nurse, "POST /api/v1"+path, "").Status)
	})

	story("a page about a discharged patient names no bed", func(t *testing.T, ward *wardtest.Ward, bed *wardtest.Bed, _ func() pager.Page) {
		taken := time.Now()
		bed.Discharge()
		bed.RecordAt(taken, wardtest.Reading(clinical.Potassium, 7.1))
		page := ward.Pager("duty doctor").Expect(bed)
		assert.Empty(t, page.Bed)
		assert.NotContains(t, page.Text, "bed 12")
		assert.Contains(t, page.Text, bed.Patient.MRN)
		assert.Contains(t, page.Text, ward.URL+"/stays/"+bed.ID.String())
		assert.NotContains(t, wardtest.Fetch(t, http.MethodGet, page.Link, "").Body, "bed 12")
		var kinds []string
		for _, entry := range wardtest.All[timelineEntry](ward, bed.Path+"/timeline") {
			kinds = append(kinds, entry.Kind)
		}
		assert.Equal(t, []string{"admitted", "discharged", "raised", "page"}, kinds)
		assert.Positive(t, ward.Count("SELECT count(*) FROM audit_entries WHERE action = 'timeline.read' AND encounter_id = '"+bed.ID.String()+"'"))
	})

	t.Run("only those whom an alert is for answer it", func(t *testing.T) {
		ward := hospital.For(t)
		for audience, outsider := range map[triage.Audience]auth.Role{
			triage.ForStrayResult: auth.Operator, triage.ForWard: auth.Operator, triage.ForOperator: auth.Nurse,
		} {
			var alert *triage.Alert
			require.NoError(t, ward.DB.InTx(t.Context(), func(tx *postgres.Tx) error {
				return alerts.Update(t.Context(), tx, policies.NewLive(policy.Default()), uuid.New(), func(account *alerts.Subject) error {
					account.Audience = audience
					account.Apply(clinical.Finding{Rule: highPotassium, At: tx.Now, Severity: clinical.Critical, Summary: "Words for " + string(audience)}, triage.Origin{})
					alert = account.Alerts[0]
					return nil
				})
			}))
			page := ward.ExpectPage("for "+string(audience), func(page pager.Page) bool { return page.EpisodeID == *alert.EpisodeID })
			for path, body := range map[string]string{
				"alerts/" + alert.ID.String() + "/acknowledge": "", "alerts/" + alert.ID.String() + "/resolve": `{"reason": "noise"}`,
				"alerts/" + alert.ID.String() + "/snooze":    `{"minutes": 5, "reason": "noise"}`,
				"pages/" + page.ID.String() + "/acknowledge": "", "pages/" + page.ID.String() + "/decline": "",
			} {
				assert.Equal(t, http.StatusForbidden, ward.Send(outsider, "POST /api/v1/"+path, body).Status, "%s, for %s", path, audience)
			}
			assert.Equal(t, escalation.Escalating, phaseOf(ward, page))
		}
		health := ward.Send(auth.Operator, "GET /operations", "").Body
		assert.Contains(t, health, "Words for operator")
		assert.NotContains(t, health, "Words for stray_result")
	})
}

func TestAnAlertsPastIsKept(t *testing.T) {
	t.Parallel()
	hospital := wardtest.Start(t, wardtest.Policy(patientSteps), wardtest.WithObjectStore(), wardtest.WithSearch(testenv.Search(t)))
	hospital.IgnorePages(func(pager.Page) bool { return true })

	t.Run("in the summary", func(t *testing.T) {
		ward := hospital.For(t)
		bed := ward.Admit("4B-1")
		bed.Record(unwell...)
		bed.Acknowledge()
		bed.Record(collapsed...)
		bed.AwaitScoring()
		bed.Discharge()
		var summary wardtest.Response
		testenv.Eventually(t, func() error {
			summary = ward.Send(auth.Nurse, "GET /api/v1"+bed.Path+"/discharge-summary/html", "")
			return testenv.Unless(summary.Status == http.StatusOK, "there is no summary")
		})
		assert.Regexp(t, `urgent</td><td>NEWS2 5[^<]*</td><td>acknowledged in \w+ by test nurse`, summary.Body)
		assert.Regexp(t, `critical</td><td>Worse: NEWS2 13[^<]*</td><td><b>paged, not acknowledged`, summary.Body)
	})

	t.Run("in search", func(t *testing.T) {
		ward := hospital.For(t)
		now := time.Now()
		bed := ward.Admit("4B-2", func(admission *api.Admission) { admission.AdmittedAt = now.Add(-3 * time.Hour) })
		for _, result := range []struct {
			ago   time.Duration
			value float64
		}{{100 * time.Minute, 7.1}, {70 * time.Minute, 5.8}, {0, 5.7}} {
			bed.RecordAt(now.Add(-result.ago), wardtest.Reading(clinical.Potassium, result.value))
			bed.AwaitScoring()
		}
		require.Equal(t, clinical.Warning, bed.Alert(highPotassium).Severity)
		isFound := func() {
			testenv.Eventually(t, func() error {
				route := "GET /search?kind=alert&severity=critical&q=potassium+7.1&encounter_id=" + bed.ID.String()
				found, err := client.Call[api.SearchResults](t.Context(), ward.As(auth.Nurse), route, client.Nothing{})
				return testenv.Unless(found.Total == 1 && found.Items[0].Severity == clinical.Warning, "the eased alert is not found: %+v (%v)", found, err)
			})
		}
		isFound()
		ward.Run("reindex")
		isFound()
	})
}
