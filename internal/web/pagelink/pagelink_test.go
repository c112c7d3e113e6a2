package pagelink_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/pagelink"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const secret pager.Secret = "a synthetic secret"

// site serves the links and the API. A request to the API is a physician's, by the name in its From header.
type site struct {
	*scoringtest.Hospital
	router *web.Router
}

func openSite(t *testing.T) site {
	t.Parallel()
	s := site{Hospital: scoringtest.Open(t)}
	s.Start = postgres.Now().Add(-20 * time.Minute)
	s.router = web.NewRouter(s.DB, "test")
	s.router.Session = func(r *http.Request) (auth.Principal, error) {
		return auth.Principal{Name: r.Header.Get("From"), Role: auth.Physician}, nil
	}
	pagelink.Register(s.router, paging.Service{Policy: s.Policy}, secret)
	api.Register(s.router, s.DB, s.Policy)
	return s
}

// bed has a patient about whom someone has been paged.
type bed struct {
	scoringtest.Stay
	t    *testing.T
	site site
	page uuid.UUID
}

func (s site) pageAbout(t *testing.T) bed {
	b := bed{Stay: s.Admit("4B"), t: t, site: s}
	b.Record(charttest.Well + " respiratory_rate=21 heart_rate=111 spo2=95")
	b.page = b.Page()
	return b
}

func (b bed) serve(method, address, body string, headers ...string) (status int, answer string) {
	request := httptest.NewRequestWithContext(b.t.Context(), method, address, strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	recorder := httptest.NewRecorder()
	b.site.router.ServeHTTP(recorder, request)
	return recorder.Code, recorder.Body.String()
}

func (b bed) link() string { return pager.Links{URL: "http://127.0.0.1", Secret: secret}.To(b.page) }

func (b bed) open() string {
	_, page := b.serve(http.MethodGet, b.link(), "")
	return page
}

func (b bed) press(form string) (status int, page string) {
	return b.serve(http.MethodPost, b.link(), form, "Content-Type", "application/x-www-form-urlencoded")
}

// call needs success. Its path may name the stay, the page, its alert and its episode.
func (b bed) call(by, route, body string, headers ...string) string {
	b.t.Helper()
	alert := b.Alerts(clinical.RuleNEWS2)[0]
	ids := strings.NewReplacer("STAY", b.ID.String(), "PAGE", b.page.String(), "ALERT", alert.ID.String(), "EPISODE", alert.EpisodeID.String())
	method, path, _ := strings.Cut(ids.Replace(route), " ")
	status, answer := b.serve(method, web.Prefix+path, ids.Replace(body), append(headers, "From", by, "Content-Type", "application/json")...)
	require.Less(b.t, status, http.StatusMultipleChoices, answer)
	return answer
}

func (b bed) steps() int {
	return b.site.Count("SELECT count(*) FROM responses WHERE encounter_id = $1", b.ID)
}

func TestNoWayOfAnsweringDropsItsNote(t *testing.T) {
	s := openSite(t)
	byAPI := func(route, body string) func(bed) {
		return func(b bed) { b.call("second", route, body) }
	}
	byLink := func(form string) func(bed) {
		return func(b bed) {
			status, page := b.press(form)
			require.Equal(b.t, http.StatusOK, status, page)
		}
	}
	ways := map[string]func(bed){
		"acknowledging an alert": byAPI("POST /alerts/ALERT/acknowledge", `{"note": "Quillfeather"}`),
		"resolving an alert":     byAPI("POST /alerts/ALERT/resolve", `{"reason": "Quillfeather"}`),
		"acknowledging a page":   byAPI("POST /pages/PAGE/acknowledge", `{"note": "Quillfeather"}`),
		"declining a page":       byAPI("POST /pages/PAGE/decline", `{"reason": "Quillfeather"}`),
		"acknowledging a link":   byLink("answer=acknowledge&note=Quillfeather"),
		"declining a link":       byLink("answer=decline&note=Quillfeather"),
	}
	befores := map[string]func(bed){
		"first":                 func(bed) {},
		"after someone else":    func(b bed) { b.call("first", "POST /pages/PAGE/acknowledge", "") },
		"after the alert ended": func(b bed) { b.call("first", "POST /alerts/ALERT/resolve", `{"reason": "artefact"}`) },
	}
	expectOnce := func(b bed) {
		assert.Equal(b.t, 1, strings.Count(b.call("reader", "GET /encounters/STAY/timeline", ""), "Quillfeather"))
		assert.Zero(b.t, s.Count("SELECT count(*) FROM audit_entries WHERE encounter_id = $1 AND detail ~ 'Quillfeather'", b.ID))
	}
	for way, answer := range ways {
		for when, before := range befores {
			t.Run(way+" "+when, func(t *testing.T) {
				b := s.pageAbout(t)
				before(b)
				answer(b)
				answer(b)
				expectOnce(b)
			})
		}
	}
	t.Run("escalating after someone else", func(t *testing.T) {
		b := s.pageAbout(t)
		b.call("first", "POST /episodes/EPISODE/escalate", "")
		for range 2 {
			b.call("second", "POST /episodes/EPISODE/escalate", `{"reason": "Quillfeather"}`)
		}
		expectOnce(b)
	})
}

var withdrawButton = regexp.MustCompile(`name="withdraw" value="(.*?)"`)

func TestALinkShowsWhoIsRespondingAndNothingOfThePatient(t *testing.T) {
	b := openSite(t).pageAbout(t)
	byChart := b.call("Synthetic nurse", "POST /encounters/STAY/responses", `{"step": "outcome", "choice": "still_unwell", "note": "Quillfeather"}`)
	_, page := b.press("drawing=1&step=found:bleeding&note=Quillfeather")
	assert.Contains(t, page, "Found: Bleeding", "whoever pressed it sees what they pressed")
	assert.Zero(t, b.Unanswered())

	page = b.open()
	assert.Contains(t, page, "<strong>Outcome</strong>, Synthetic nurse")
	assert.Contains(t, page, "<strong>Found</strong>, "+scoringtest.Fallback)
	assert.NotRegexp(t, "Quillfeather|Found: |Outcome: |SYNTHETIC-|NEWS2", page)
	own := withdrawButton.FindAllStringSubmatch(page, -1)
	require.Len(t, own, 1)

	status, _ := b.press("withdraw=" + regexp.MustCompile(`"id":"(.*?)"`).FindStringSubmatch(byChart)[1])
	assert.Equal(t, http.StatusForbidden, status, "that step was not made from this page")
	_, page = b.press("withdraw=" + own[0][1])
	assert.Contains(t, page, "a newer one is waiting")
	b.press("drawing=1&step=found:bleeding&note=Quillfeather")
	assert.Equal(t, 3, b.steps(), "a tab that was reloaded brings nothing back")
}

func TestALinkThatRefusesKeepsWhatWasTyped(t *testing.T) {
	b := openSite(t).pageAbout(t)
	longest := url.QueryEscape(strings.Repeat("😀\r\n", 499) + "😀😀")
	for form, want := range map[string]int{
		"step=outcome:cured&note=%3CQuillfeather%3E":                   http.StatusUnprocessableEntity,
		"step=at_bedside&minutes_ago=-5&note=%3CQuillfeather%3E":       http.StatusUnprocessableEntity,
		"answer=acknowledge&note=%3CQuillfeather%3E" + longest:         http.StatusUnprocessableEntity,
		"withdraw=" + uuid.NewString() + "&note=%3CQuillfeather%3E%20": http.StatusNotFound,
	} {
		status, page := b.press(form)
		assert.Equal(t, want, status)
		assert.Contains(t, page, "&lt;Quillfeather&gt;")
		assert.Contains(t, page, "On my way")
	}
	for _, note := range []string{"%00", "%ff", strings.Repeat("x", 20000)} {
		status, _ := b.press("step=on_my_way&note=" + note)
		assert.Equal(t, http.StatusUnprocessableEntity, status)
	}
	_, refused := b.press("step=found:other")
	assert.Contains(t, refused, "Nothing was changed: the note needs a few words")
	assert.Positive(t, b.Unanswered())
	status, _ := b.press("step=on_my_way&note=" + longest)
	assert.Equal(t, http.StatusOK, status)

	_, err := b.site.DB.Exec(t.Context(), "UPDATE pages SET created_at = created_at - interval '3 hours'")
	require.NoError(t, err)
	status, page := b.press("step=outcome:improved&note=Quillfeather")
	assert.Equal(t, http.StatusForbidden, status)
	assert.Regexp(t, "(?s)the link has expired.*/chart.*Quillfeather", page)
	assert.NotContains(t, b.open(), "4B")
	assert.Equal(t, 1, b.steps())
}

func TestTheAPIRecordsAStepOnceForAKey(t *testing.T) {
	b := openSite(t).pageAbout(t)
	version := b.Alerts(clinical.RuleNEWS2)[0].Version
	body := fmt.Sprintf(`{"step": "done", "choice": "oxygen", "note": "2 L", "shown": [{"id": "ALERT", "version": %d}]}`, version)
	first := b.call("ana", "POST /encounters/STAY/responses", body, "Idempotency-Key", "one")
	assert.Contains(t, first, `"unanswered":[]`)
	id := regexp.MustCompile(`"id":"(.*?)"`).FindStringSubmatch(first)[1]
	b.call("ben", "POST /encounters/STAY/responses/"+id+"/withdraw", "")

	assert.JSONEq(t, first, b.call("ana", "POST /encounters/STAY/responses", body, "Idempotency-Key", "one"))
	assert.Positive(t, b.Unanswered(), "the retry does not answer the call that the withdrawal made")
	b.page = b.Page()
	assert.Contains(t, b.call("ana", "POST /pages/PAGE/responses", `{"step": "on_my_way"}`), `"unanswered":[]`)
	assert.Regexp(t, `"text":"Done: Oxygen or airway support","note":"2 L","by":"ana".*"withdrawn":.*"by":"ben".*"step":"on_my_way"`,
		b.call("ana", "GET /encounters/STAY/responses", ""))
}

func TestAGatewayMaySendFieldsOfItsOwnWithAnAcknowledgement(t *testing.T) {
	b := openSite(t).pageAbout(t)
	b.call("gateway", "POST /pages/PAGE/acknowledge", `{"device": {"bleep": 4410}, "note": "Quillfeather"}`)
	assert.Zero(t, b.Unanswered())
	assert.Contains(t, b.call("ana", "GET /encounters/STAY/timeline", ""), "Quillfeather")
}

// Every answer moves the buttons, so a second tap would land on another one.
func TestALinkTakesNoTapJustAfterAnyOther(t *testing.T) {
	b := openSite(t).pageAbout(t)
	const settling = `<form method="post" class="settling">`
	assert.NotContains(t, b.open(), settling)
	for _, form := range []string{"answer=decline", "answer=acknowledge", "step=found:other", "step=at_bedside"} {
		_, page := b.press(form)
		assert.Contains(t, page, settling, form)
	}
	_, page := b.press("withdraw=" + withdrawButton.FindStringSubmatch(b.open())[1])
	assert.Contains(t, page, settling)
}
