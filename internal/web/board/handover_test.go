package board_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/monitor/bundles"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/response"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/browsertest"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/web/board"
	"github.com/vigil-health/vigil/internal/web/pagelink"
	"github.com/vigil-health/vigil/internal/web/signin"
)

var (
	markup = regexp.MustCompile(`(?s)<style>.*?</style>|<script>.*?</script>|<[^>]*>`)
	// internalWords are an id, or a name with an underscore.
	internalWords = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f]{4}|[a-z]_[a-z]|episode|encounter`)
)

func (s *site) admitNamed(ward, bed, name string) scoringtest.Stay {
	stay := s.AdmitBorn(ward, new(time.Date(1951, time.March, 14, 0, 0, 0, 0, time.UTC)))
	s.exec("UPDATE patients SET name = $2, mrn = 'SYNTHETIC-' || $3 WHERE id = $1", stay.Patient().ID, name, ward+bed)
	s.exec("UPDATE encounters SET bed = $2 WHERE id = $1", stay.ID, bed)
	return stay
}

func (s *site) respond(stay scoringtest.Stay, report response.Report) (receipt response.Receipt) {
	page := stay.Page()
	s.Do(func(tx *postgres.Tx) (err error) {
		receipt, err = response.Service{Policy: s.Policy}.ToPage(s.t.Context(), tx, scoringtest.Physician, page, report)
		return err
	})
	return receipt
}

func (s *site) transfer(stay scoringtest.Stay, ward string) {
	s.Do(func(tx *postgres.Tx) error {
		return s.Intake.Transfer(s.t.Context(), tx, scoringtest.Physician, stay.ID, ward, "1", time.Time{})
	})
	stay.Score()
}

// getAs makes a token, and sends it.
func (s *site) getAs(by auth.Principal, path string) (status int, body string) {
	token := auth.NewToken()
	by.Name += " " + uuid.NewString()[:4]
	require.NoError(s.t, signin.AddUser(s.t.Context(), s.DB, auth.Vigil, by, token))
	request := httptest.NewRequestWithContext(s.t.Context(), http.MethodGet, path, http.NoBody)
	request.Header.Set("Authorization", "Bearer "+string(token))
	answer := httptest.NewRecorder()
	s.board.Router.ServeHTTP(answer, request)
	return answer.Code, answer.Body.String()
}

func (s *site) handover(by auth.Principal, query string) (handover board.Handover) {
	status, body := s.getAs(by, "/api/v1/handover?"+query)
	require.Equal(s.t, http.StatusOK, status, body)
	require.NoError(s.t, json.Unmarshal([]byte(body), &handover))
	return handover
}

func names(patients []board.HandoverPatient) (names []string) {
	for _, p := range patients {
		names = append(names, strings.TrimPrefix(p.Name, "Synthetic "))
	}
	return names
}

// busyWard fills 4B with a patient of each sort, and puts another on 7A.
func (s *site) busyWard() (seen scoringtest.Stay) {
	s.Start = postgres.Now().Add(-14 * time.Hour)
	s.admitNamed("4B", "1", "Synthetic Well").Record("13h " + charttest.Well)
	late := s.admitNamed("4B", "2", "Synthetic Late")
	late.Record(charttest.Well)
	late.Order(intake.Order{TreatmentLimits: &[]clinical.TreatmentLimit{clinical.NoCPR}, Reason: "Discussed with her"})
	seen = s.admitNamed("4B", "3", "Synthetic Seen")
	seen.Record("1h " + charttest.Well + "; 830m " + collapsed + " temperature=39.5")
	s.respond(seen, response.Report{Step: response.AtBedside})
	slip := s.respond(seen, response.Report{Step: response.Found, Choice: "bleeding"})
	s.respond(seen, response.Report{Step: response.Outcome, Choice: "stays_on_ward", Note: "Gas at <22:00>"})
	s.Do(func(tx *postgres.Tx) error {
		if _, err := (response.Service{Policy: s.Policy}).Withdraw(s.t.Context(), tx, scoringtest.Physician, seen.ID, slip.ID, ""); err != nil {
			return err
		}
		_, err := bundles.Service{Policy: s.Policy}.Open(s.t.Context(), tx, scoringtest.Physician, seen.ID, "hour-1", time.Time{})
		return err
	})
	waiting := s.admitNamed("4B", "4", "Synthetic Waiting")
	waiting.Record("830m " + collapsed)
	waiting.Page()
	moved := s.admitNamed("4B", "5", "Synthetic Moved")
	moved.Record("830m " + collapsed)
	s.respond(moved, response.Report{Step: response.Outcome, Choice: "higher_care"})
	s.transfer(moved, "ICU")
	s.discharge(s.admitNamed("4B", "6", "Synthetic Home"))
	s.admitNamed("7A", "1", "Synthetic Elsewhere").Record("830m " + charttest.Well)
	raise(s.t.(*testing.T), s.Hospital, uuid.New(), triage.ForWard, "4B", clinical.Finding{
		Rule: clinical.RuleWardFeedSilent, Severity: clinical.Urgent, Summary: "The monitors are silent",
	})
	return seen
}

// It sets the units of the whole process, and so is not parallel.
func TestAHandoverSaysWhoIsSickWhatIsDueAndWhatChanged(t *testing.T) {
	s := openSite(t)
	s.Apply(`{display_units: {temperature: "[degF]"}, wards: {4B: {time_zone: Asia/Tokyo}}}`)
	seen := s.busyWard()
	nurse := auth.Principal{Name: "ana", Role: auth.Nurse}

	ward := s.handover(nurse, "ward=4+b")
	require.Equal(t, []string{"Seen", "Waiting", "Late", "Well"}, names(ward.Patients))
	require.Equal(t, []string{"Moved", "Home"}, names(ward.Left))
	assert.Equal(t, "The monitors are silent", ward.Notices[0].Summary)
	assert.True(t, ward.Patients[1].Alerts[0].Unanswered)
	assert.NotEmpty(t, ward.Patients[1].Paging)
	assert.True(t, ward.Patients[2].Due[0].Overdue)
	assert.Equal(t, []string{"No CPR"}, ward.Patients[2].Limits)
	assert.Contains(t, fmt.Sprint(ward.Patients[2].Changes), "Discussed with her")
	assert.Equal(t, "Outcome: For critical care or theatre", ward.Left[0].Responses[0].Text)

	sick := ward.Patients[0]
	assert.Equal(t, []string{"11", "0"}, []string{sick.Score.Total, sick.Score.Was})
	assert.Contains(t, fmt.Sprint(sick.Vitals), "Temp °F 103.1")
	assert.Regexp(t, "observations.*reassessment.*bundle Sepsis: |reassessment.*observations.*bundle Sepsis: ", fmt.Sprint(sick.Due))
	require.Len(t, sick.Responses, 2, "the slip is left out")
	_, offset := sick.Responses[1].At.Zone()
	assert.Equal(t, 9*60*60, offset)
	assert.Equal(t, 6, s.Count("SELECT count(DISTINCT encounter_id) FROM audit_entries WHERE action = 'handover.read' AND encounter_id <> $1", uuid.Nil))

	_, page := s.getAs(nurse, "/handover?ward=4B")
	assert.Contains(t, page, "Gas at &lt;22:00&gt;")
	assert.Contains(t, page, "<time>"+sick.Responses[1].At.Format("15:04"))
	assert.NotRegexp(t, internalWords, markup.ReplaceAllString(page, " "))

	next := s.handover(nurse, "ward=4B&since="+url.QueryEscape(postgres.Now().Format(time.RFC3339Nano)))
	assert.Empty(t, next.Left)
	assert.Empty(t, next.Patients[0].Responses)
	assert.Equal(t, seen.ID, next.Patients[0].EncounterID)

	assert.Equal(t, []string{"Seen", "Waiting", "Moved"}, names(s.handover(nurse, "role=Registrar").Patients))
	limited := auth.Principal{Name: "ben", Role: auth.Nurse, Limit: auth.NewLimit(nil, []string{"4B"})}
	for _, query := range []string{"", "ward=4B"} {
		own := s.handover(limited, query)
		assert.Equal(t, names(ward.Patients), names(own.Patients))
		assert.Equal(t, []string{"Home"}, names(own.Left), "a patient who has moved is beyond the limit")
	}
	for query, want := range map[string]int{"ward=7A": 403, "ward=nowhere": 403, "role=porter": 422, "since=2001-01-01T00:00:00Z": 422} {
		status, _ := s.getAs(limited, "/api/v1/handover?"+query)
		assert.Equal(t, want, status, query)
	}
}

func TestABoardsRowHasTheResponseButNeverReassuresOrTellsAWall(t *testing.T) {
	t.Parallel()
	s := openSite(t)
	stay := s.Admit("4B")
	stay.Record(collapsed)
	nurse := s.signIn("ana", auth.Nurse)
	s.respond(stay, response.Report{Step: response.OnMyWay})
	ward := s.watch(nurse, "board=ward")

	s.respond(stay, response.Report{Step: response.Outcome, Choice: "improved", Note: "Quillfeather"})
	s.look(ward)
	assert.Contains(t, ward.text(), "Outcome: Improved (test physician")
	wall := s.watch(nurse, "board=wall").text()
	assert.Contains(t, wall, "Outcome (test physician")
	assert.NotContains(t, ward.text()+wall, "Quillfeather")

	stay.Record("10m potassium=7.5")
	s.look(ward)
	assert.NotContains(t, ward.text(), "Improved")
}

func TestABoardsRowNamesARoleOnceHoweverManyHoldIt(t *testing.T) {
	t.Parallel()
	s := openSite(t)
	for _, name := range []string{"Synthetic A", "Synthetic B"} {
		s.Do(func(tx *postgres.Tx) error {
			_, err := rota.Rota{Policy: s.Policy}.AddOverride(t.Context(), tx, scoringtest.Physician, rota.Override{
				Post: rota.Post{Role: "registrar"}, Person: &rota.Contact{Name: name}, EndsAt: tx.Now.Add(time.Hour),
			})
			return err
		})
	}
	stay := s.Admit("4B")
	stay.Record(collapsed)
	stay.Page()
	require.Equal(t, 2, s.Count("SELECT count(*) FROM pages WHERE recipient = 'registrar' AND encounter_id = $1", stay.ID))
	assert.Equal(t, 1, strings.Count(s.watch(s.signIn("ana", auth.Nurse), "board=ward").text(), "registrar"))
}

func TestAPaperChartHasRoomForAllOfAChildsScore(t *testing.T) {
	t.Parallel()
	s := openSite(t)
	s.AdmitBorn("2C", new(s.Start.AddDate(-4, 0, 0)))
	s.admitNamed("4B", "1", "Synthetic Adult")
	job := auth.Principal{Name: "cron", Role: auth.Downtime}
	_, sheet := s.getAs(job, "/api/v1/downtime-sheet?ward=2C")
	for _, measure := range []clinical.Measure{clinical.RespiratoryDistress, clinical.CapillaryRefill} {
		assert.Contains(t, sheet, "<th>"+measure.Definition().Label+"</th>")
	}
	_, sheet = s.getAs(job, "/api/v1/downtime-sheet?ward=4B")
	assert.Contains(t, sheet, "<th>Temp</th><th>NEWS2</th>")
}

func TestADowntimeSheetStandsAloneAndNeedsOnlyItsOwnRole(t *testing.T) {
	t.Parallel()
	s := openSite(t)
	s.busyWard()
	s.discharge(s.Admit("9Z"))
	s.Do(func(tx *postgres.Tx) error {
		_, err := rota.Rota{Policy: s.Policy}.AddOverride(t.Context(), tx, scoringtest.Physician, rota.Override{
			Post: rota.Post{Role: "registrar"}, Person: &rota.Contact{Name: "Synthetic Locum", Phone: "4410"}, EndsAt: tx.Now.Add(time.Hour),
		})
		return err
	})
	job := auth.Principal{Name: "cron", Role: auth.Downtime, Limit: auth.NewLimit(nil, []string{"4B", "9Z"})}

	_, listed := s.getAs(job, "/api/v1/downtime-sheets")
	assert.JSONEq(t, `{"items": [{"ward": "4B"}, {"ward": "9Z"}], "next": null}`, listed)
	status, sheet := s.getAs(job, "/api/v1/downtime-sheet?ward=4B")
	require.Equal(t, http.StatusOK, status, sheet)
	assert.Regexp(t, `(?s)<meta name="vigil-downtime-sheet".*Made <strong>\w+ \d+ \w+ 20\d\d, .*Registrar.*Synthetic Locum <strong>4410.*Seen.*Waiting.*Late.*No CPR.*Well.*</html>$`, sheet)
	assert.NotRegexp(t, `Home|Moved|Elsewhere|\b(src|href)=|url\(|@import`, sheet)
	assert.NotRegexp(t, internalWords, markup.ReplaceAllString(sheet, " "))
	assert.Equal(t, 4, s.Count("SELECT count(*) FROM audit_entries WHERE action = 'downtime_sheet.read' AND encounter_id <> $1", uuid.Nil))

	_, sheet = s.getAs(job, "/api/v1/downtime-sheet?ward=9Z")
	assert.Contains(t, sheet, "The ward had no patients")
	status, _ = s.getAs(job, "/api/v1/downtime-sheet?ward=7A")
	assert.Equal(t, http.StatusForbidden, status)
	job.Limit = nil
	for ward, want := range map[string]int{"4C": http.StatusNotFound, "+": http.StatusUnprocessableEntity} {
		status, _ = s.getAs(job, "/api/v1/downtime-sheet?ward="+ward)
		assert.Equal(t, want, status, "an empty sheet for %q would pass for a quiet ward's", ward)
	}
}

func TestADoctorRespondsOnAPhoneAndTheNextShiftFindsIt(t *testing.T) {
	t.Parallel()
	browser := browsertest.Open(t)
	s := openSite(t)
	const secret pager.Secret = "a synthetic secret"
	pagelink.Register(s.board.Router, paging.Service{Policy: s.Policy}, secret)
	s.busyWard()
	stay := s.admitNamed("4B", "12", "Synthetic Featherstonehaugh-Cholmondeley")
	stay.Record("835m " + collapsed + " acvpu=C")
	onPhone := func(name string) {
		browser.Audit(name)
		browser.Resize(390)
	}

	browser.Resize(390)
	browser.Go(pager.Links{URL: s.url, Secret: secret}.To(stay.Page()))
	browser.Sees("h1", "4B bed 12")
	onPhone("link")
	browser.Press("On my way")
	browser.Sees("#recorded", "On my way")
	assert.Zero(t, stay.Unanswered())
	// In the page's first moments, which are replayed here, the second tap of a double one presses nothing.
	browser.Until(`(form => (form.replaceWith(form), form.getAnimations()[0].pause(), getComputedStyle(form.step[1]).pointerEvents === "none"))(document.forms[0])`)
	browser.Press("At the bedside")
	browser.Sees("#recorded", "At the bedside")
	browser.Press("Bleeding")
	browser.Press("Take back: Found: Bleeding")
	browser.Sees("main", "(taken back)")
	browser.Press("Infection or sepsis")
	browser.Sees("#recorded", "Found: Infection")
	browser.Fill("note", "Repeat the lactate at 22:00, and ring me if it is over 4")
	browser.Press("Stays on the ward")
	browser.Sees("#recorded", "Outcome: Stays on the ward")
	onPhone("link-outcome")

	go s.board.Run(t.Context())
	browser.Go(s.url + "/sign-in")
	browser.Press("Nurse")
	browser.Sees(fmt.Sprintf("[data-stay='%s']", stay.ID), "Outcome: Stays on the ward")
	onPhone("board-responding")
	browser.Press("Respond: Synthetic Waiting")
	browser.Sees("#unanswered", "NEWS2")
	onPhone("respond")
	browser.Fill("note", "Sitting him up")
	browser.Press("Oxygen or airway support")
	browser.Sees("#recorded", "Sitting him up")
	browser.Until(`!document.getElementById("unanswered")`)
	browser.Press("Take back")
	browser.Press("Take back")
	browser.Sees("#unanswered", "NEWS2")
	// A page with no step to confirm ignores a second tap too.
	browser.Until(`!document.getElementById("recorded") && getComputedStyle(document.getElementById("respond")).animationName === "settle"`)

	browser.Press("Synthetic Waiting")
	browser.Press("Note")
	browser.Fill("note", "Outreach know")
	browser.Press("Save")
	browser.Sees(".timeline", "Outreach know")

	browser.Press("Hand-over")
	browser.Sees("h1", "Hand-over: all wards")
	browser.Fill("ward", "4B")
	browser.Press("Show")
	browser.Sees("h1", "Hand-over: 4B")
	entry := fmt.Sprintf("article:has([href$='%s']) .responses", stay.ID)
	for _, text := range []string{"At the bedside", "Found: Infection or sepsis", "Outcome: Stays on the ward, with a plan — Repeat the lactate", scoringtest.Fallback} {
		browser.Sees(entry, text)
	}
	browser.Until(`!document.body.innerText.includes("Bleeding")`)
	browser.Sees("main", "Outreach know")
	onPhone("handover")
	assert.LessOrEqual(t, browser.Print("handover"), 2)

	// A saved sheet opens with no server, and owns up to its age.
	_, sheet := s.getAs(auth.Principal{Name: "cron", Role: auth.Downtime}, "/api/v1/downtime-sheet?ward=4B")
	madeAt := fmt.Sprintf(`data-made-at="%d"`, time.Now().Add(-3*time.Hour).UnixMilli())
	saved := filepath.Join(t.TempDir(), "sheet.html")
	require.NoError(t, os.WriteFile(saved, []byte(regexp.MustCompile(`data-made-at="\d+"`).ReplaceAllString(sheet, madeAt)), 0o600))
	browser.Offline(true)
	browser.Go("file://" + saved)
	browser.Sees("#age", "3 hours old")
	onPhone("downtime")
	assert.LessOrEqual(t, browser.Print("downtime"), 3)
}

// BenchmarkHandover reads a ward on which every fifth patient has collapsed, and has been seen.
func BenchmarkHandover(b *testing.B) {
	for _, beds := range []int{30, 300} {
		s := openSite(b)
		for i, stay := range s.admitWell(beds) {
			if i%5 == 0 {
				stay.Record("1m " + collapsed)
				s.respond(stay, response.Report{Step: response.AtBedside})
			}
		}
		s.exec("ANALYZE")
		nurse := s.signIn("ana", auth.Nurse)
		for _, path := range []string{"/handover", "/api/v1/handover", "/api/v1/downtime-sheet"} {
			b.Run(fmt.Sprint(beds, path), func(b *testing.B) {
				for b.Loop() {
					status, _ := s.get(nurse, path+"?ward=4B")
					require.Equal(b, http.StatusOK, status)
				}
			})
		}
	}
}
