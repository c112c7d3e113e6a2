package board_test

import (
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/browsertest"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/web/board"
)

// These tests put a policy in force, which sets the catalogue of the whole process, so none is parallel.

var tagPattern = regexp.MustCompile(`<[^>]*>`)

func wordsOf(markup string) string {
	return strings.Join(strings.Fields(html.UnescapeString(tagPattern.ReplaceAllString(markup, " "))), " ")
}

func (s *site) wordsAt(as session, path string) string {
	status, page := s.get(as, path)
	require.Equal(s.t, http.StatusOK, status, page)
	return wordsOf(page)
}

func TestAWardOnItsOwnScoreAndUnits(t *testing.T) {
	s := openSite(t)
	s.Apply(board.OwnPolicy)
	nurse := s.signIn("nurse", auth.Nurse)
	const calm = charttest.Well + " pain=1 drain=clear"
	var last scoringtest.Stay
	for _, chart := range []string{calm, "heart_rate=72", calm + " heart_rate=131", calm + " drain=fresh_blood temperature=104.2@[degF] glucose=90 gravity=1.025 wound_leak=no"} {
		last = s.Admit("5A")
		last.Record(chart)
	}

	screen := s.watch(nurse, "ward=5A")
	require.Len(t, screen.rows, 4)
	for i, want := range []struct{ tone, words string }{
		{"high", "MEWS 11 call team"}, {"low-medium", "MEWS 3 amber"}, {"unscored", "MEWS ≥0 Not known"}, {"low", "MEWS 0 green"},
	} {
		assert.Contains(t, screen.rows[i], `<tr class="`+want.tone+`"`)
		assert.Contains(t, wordsOf(screen.rows[i]), want.words)
	}
	assert.Contains(t, screen.overview, "Temp °F")
	assert.Contains(t, wordsOf(screen.rows[0]), "104.2")
	assert.Contains(t, screen.rows[0], `part p3">Drain fluid fresh blood`)

	chart := s.wordsAt(nurse, "/stays/"+last.ID.String())
	for _, words := range []string{
		"Temperature °F", "5 mmol/L (reported as 90 mg/dL)", "1.025", "Wound leaking no", "orange 2, red 3 or more", "Comfort 0 Settled",
		"Cannot fire High ammonia lacks Ammonia", "Not met: 1", "policy version 1",
	} {
		assert.Contains(t, chart, words)
	}

	s.Apply(strings.NewReplacer(`"[degF]"`, "Cel", "[95, 0], [101.3, 2]", "[35, 0], [38.5, 2]").Replace(board.OwnPolicy))
	s.look(screen)
	assert.Contains(t, screen.rows[0], `title="40.1 °C (reported as 104.2 °F)"`, "an open board follows the policy")
	assert.NotContains(t, screen.overview, "°F")
}

func (s *site) enterAs(browser *browsertest.Browser, role, path string) {
	browser.Go(s.url + "/sign-in?next=" + path)
	browser.Press(role)
	browser.Sees(".who", role)
}

// choose picks a line of the open dialog's first select, as a person would.
func choose(browser *browsertest.Browser, value string) {
	browser.Until(`(field => (field.value = "` + value + `", field.dispatchEvent(new Event("change", {bubbles: true})), field.value))(document.querySelector("dialog[open] select"))`)
}

func confirm(browser *browsertest.Browser, button string) {
	browser.Press(button)
	browser.Until(`!document.querySelector("dialog[open]")`)
}

func inTwoHours() string { return time.Now().UTC().Add(2 * time.Hour).Format("2006-01-02T15:04") }

func TestAFormSendsTheUnitThatItShowed(t *testing.T) {
	browser := browsertest.Open(t)
	s := openSite(t)
	s.Apply(board.OwnPolicy)
	stay := s.Admit("5A")
	stay.Record("creatinine=15@umol/L")
	path := "/stays/" + stay.ID.String()
	stored := func(where string) int {
		return s.Count("SELECT count(*) FROM observations WHERE encounter_id = $1 AND status = 'current' AND "+where, stay.ID)
	}
	inOtherUnits := strings.NewReplacer(`"[degF]", glucose: mmol/L`, "Cel", "[95, 0], [101.3, 2]", "[35, 0], [38.5, 2]").Replace(board.OwnPolicy)

	s.enterAs(browser, "Physician", path+"/observe")
	browser.Until(`document.activeElement.name === "respiratory_rate"`)
	browser.Type("18\r97\rA\r105\r120\r70\rA\r101,5\r8\rClo")
	browser.Until(`document.querySelector("details").open = true`)
	browser.Fill("own:length", "")
	browser.Type("172")
	browser.Audit("own-bedside")
	s.Apply(inOtherUnits)
	browser.Press("Save")
	browser.Sees("#outcome", "MEWS 5")
	assert.Equal(t, 2, stored("(measure = 'temperature' AND round(number, 1) = 38.6 OR measure = 'length' AND number = 172)"))

	browser.Go(s.url + path + "/observe")
	browser.Fill("temperature", "")
	browser.Type("38")
	s.Apply(board.OwnPolicy)
	browser.Go(s.url + path + "/observe")
	browser.Sees("#temperature-note", "The unit has changed since you typed 38")

	browser.Go(s.url + path + "/readings")
	browser.Press("Amend Creatinine 0.17 mg/dL (reported as 15 µmol/L)")
	browser.Fill("value", "150")
	browser.Fill("reason", "mistyped")
	browser.Audit("own-amend")
	browser.Press("Amend")
	browser.Sees("table", "1.7 mg/dL (reported as 150 µmol/L)")
	browser.Press("Amend Drain fluid")
	browser.Until(`document.activeElement.matches("select[data-codes]")`)
	browser.Type("Fre\tmisjudged\r")
	browser.Sees("table", "fresh blood")

	stay.Score()
	browser.Go(s.url + path)
	s.Apply(inOtherUnits)
	browser.Press("Record another result")
	choose(browser, "glucose")
	browser.Fill("value", "2,9")
	confirm(browser, "Record")
	assert.Equal(t, 1, stored("measure = 'glucose' AND round(number) = 52"))
	browser.Press("Thresholds")
	choose(browser, "glucose")
	browser.Fill("thresholds.$measure.warning_high", "25")
	browser.Fill("thresholds.$measure.critical_high", "off")
	browser.Fill("thresholds.$measure.until", inTwoHours())
	browser.Audit("own-thresholds")
	confirm(browser, "Save")
	browser.Sees("#own-settings", "warning high 450.4 mg/dL, critical high off")

	s.Apply(board.OwnPolicy)
	stay.Score()
	browser.Go(s.url + path)
	browser.Sees(".timeline", "Glucose thresholds (warning high 25 mmol/L, critical high off)")
	browser.Sees(".columns > :last-child", "1.7 mg/dL (reported as 150 µmol/L)")
	browser.Audit("own-patient")
}

func TestAnAdminEditsThePolicy(t *testing.T) {
	browser := browsertest.Open(t)
	s := openSite(t)
	s.Apply(board.OwnPolicy)
	_, forANurse := s.get(s.signIn("nurse", auth.Nurse), "/policy")
	assert.Contains(t, wordsOf(forANurse), "5A MEWS, PEWS")
	assert.NotContains(t, forANurse, "<textarea")
	typeAtTheEnd := func(text string) {
		browser.Until(`(text => (text.focus(), text.setSelectionRange(text.value.length, text.value.length), true))(document.getElementById("yaml"))`)
		browser.Type(text)
	}

	s.enterAs(browser, "Admin", "/policy")
	browser.Sees("#versions", "by test physician")
	browser.Audit("policy")
	browser.Press("Edit")
	typeAtTheEnd("primary: muse")
	browser.Press("Put in force")
	browser.Sees("#policy p.error", "line 27: primary")
	browser.Sees("[data-culprit]", "27: primary: muse")
	browser.Audit("policy-refused")

	browser.Type("primary: mews")
	s.Apply(board.OwnPolicy + "# a colleague's change\n")
	browser.Go(s.url + "/policy")
	browser.Press("Put in force")
	browser.Sees("#policy p.error", "now at version 2")
	browser.Until(`document.getElementById("yaml").value.endsWith("\nprimary: mews")`)

	browser.Until(`window.leaving = true`)
	browser.Press("Discard")
	browser.Until(`!window.leaving`)
	browser.Press("Edit")
	typeAtTheEnd("primary: mews")
	browser.Press("Put in force")
	browser.Sees("h1", "version 3")
	browser.Sees("#in-force tr:last-child:not(:first-child)", "MEWS")
	browser.Sees("#policy-text", "a colleague's change")

	browser.Press("Version 1")
	browser.Sees("main", "no longer in force")
	browser.Press("Edit, to put it back")
	browser.Press("Put in force")
	browser.Sees("h1", "version 4")
	browser.Sees("#in-force tr:last-child:not(:first-child)", "NEWS2")
}
